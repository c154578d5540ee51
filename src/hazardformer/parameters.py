"""The schema of the parameters, which are checked before any work starts."""

import inspect
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.elsa.variables import Variables
from hazardformer.limits import LIMITS
from hazardformer.models import MODELS, HazardModel
from hazardformer.parallel import Compute
from hazardformer.strict import Strict

People = Annotated[int, Field(ge=50, le=LIMITS["people"])]
_BOUNDS: dict[str, dict[str, Any]] = {
    "steps": {"ge": 1, "le": LIMITS["steps"]},
    "penalty": {"ge": 0},
    "l1_ratio": {"ge": 0, "le": 1},
    "device": {"pattern": r"^(auto|cpu|cuda(:\d+)?)$"},
}


class Files(Strict):
    cohort: str
    visits: str | None
    validation: str | None
    validation_visits: str | None
    reports: str
    predictions: str
    models: str
    best_model: str
    checkpoints: str
    model: str
    risks: str | None


class Simulated(Strict):
    family: str = "paper"
    people: People = 10_000


class Evaluation(Strict):
    horizons: list[PositiveFloat]
    intervals: Literal["influence", "bootstrap"]
    margin: float = Field(ge=0, lt=1)
    attribution_people: NonNegativeInt
    fold: str | None


class Prediction(Strict):
    intervals: bool


class Study(Strict):
    sizes: list[People]
    repeats: PositiveInt


class Settings(Strict):
    """Everything in `conf/base/parameters.yml`."""

    seed: NonNegativeInt
    files: Files
    cohort: Layout
    simulation: Simulated | None
    elsa: Variables | None
    validation: Validation
    models: list[str] = Field(min_length=1)
    evaluation: Evaluation
    prediction: Prediction
    compute: Compute
    study: Study

    @field_validator("models")
    @classmethod
    def _known_models(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(MODELS):
            raise ValueError(
                f"there is no model {', '.join(unknown)}; choose from {', '.join(MODELS)}"
            )
        return names

    @model_validator(mode="after")
    def _study_simulates(self) -> Self:
        if self.study.sizes and not self.simulation:
            raise ValueError("a study needs a simulation")
        return self

    def estimator(self, name: str) -> HazardModel:
        """Build a model with its parameters and the seed."""
        model = MODELS[name](**getattr(self, name).model_dump())
        return model.set_params(random_state=self.seed) if hasattr(model, "random_state") else model


def check_settings(parameters: dict[str, Any]) -> Settings:
    """Check all parameters. Each model's schema follows from its constructor."""
    schemas: dict[str, Any] = {name: (_schema(model), ...) for name, model in MODELS.items()}
    return create_model("Settings", __base__=Settings, **schemas).checked(parameters)


def _schema(model: type[HazardModel]) -> type[Strict]:
    fields: dict[str, Any] = {
        name: (argument.annotation, Field(argument.default, **_BOUNDS.get(name, {"gt": 0})))
        for name, argument in inspect.signature(model).parameters.items()
        if name != "random_state"
    }
    return create_model(model.__name__, __base__=Strict, **fields)

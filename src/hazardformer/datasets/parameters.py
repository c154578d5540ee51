"""The schema of the parameters, which are checked before any work starts."""

import inspect
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from hazardformer.cohort.elsa.variables import Variables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.common.limits import LIMITS
from hazardformer.common.strict import Strict
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.models import MODELS, HazardModel
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.production.gate import Retraining
from hazardformer.production.scoring import Prediction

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
    store: str | None


class Simulated(Strict):
    family: str = "paper"
    people: People = 10_000


class Size(Strict):
    people: PositiveInt | None = None
    columns: PositiveInt | None = None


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
    skip_above: dict[str, Size | None]
    evaluation: Evaluation
    report: Wording
    prediction: Prediction
    retraining: Retraining
    compute: Compute
    study: Study

    @field_validator("models", "skip_above", "retraining")
    @classmethod
    def _known_models(cls, value: Any) -> Any:
        names = [value.model] if isinstance(value, Retraining) else value
        if unknown := set(names) - set(MODELS):
            raise ValueError(
                f"there is no model {', '.join(unknown)}; choose from {', '.join(MODELS)}"
            )
        return value

    @model_validator(mode="after")
    def _study_simulates(self) -> Self:
        if self.study.sizes and not self.simulation:
            raise ValueError("a study needs a simulation")
        return self

    def estimator(self, name: str) -> HazardModel:
        """Build a model with its parameters and the seed."""
        model = MODELS[name](**getattr(self, name).model_dump())
        return model.set_params(random_state=self.seed) if hasattr(model, "random_state") else model

    def too_large_for(self, name: str, training: TrainingSet) -> str | None:
        """Say why a model is not fitted to so large a cohort, if it is not."""
        sizes = dict(zip(("people", "columns"), training.inputs.x.shape, strict=True))
        for what, most in self.skip_above.get(name) or ():
            if most and sizes[what] > most:
                return (
                    f"is skipped: it takes too much time and memory above {most:,} {what}, and "
                    "this "
                    f"cohort has {sizes[what]:,}. To fit it anyway, raise "
                    f"`skip_above.{name}.{what}`"
                )
        return None

    def behind_a_run(self) -> dict[str, Any]:
        """Return the settings that a run's results depend on."""
        groups = {
            "seed",
            "cohort",
            "simulation",
            "validation",
            "models",
            "evaluation",
            *self.models,
        }
        return self.model_dump(include=groups | ({"study"} if self.study.sizes else set()))

    def behind_a_version(self) -> dict[str, Any]:
        """Return the settings that a retraining's result depends on, beyond the cohort as read."""
        chosen = self.model_dump(include={"seed", "retraining", self.retraining.model})
        del chosen["retraining"]["held_out_share"]  # fixed for a store
        return chosen | {
            "cohort": self.cohort.model_dump(include={"id", "missing", "landmark"}),
            "evaluation": self.evaluation.model_dump(include={"horizons", "intervals"}),
        }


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

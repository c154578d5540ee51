"""The schema of the parameters, which are checked before any work starts."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, create_model, model_validator

from hazardformer.cohort.elsa.variables import Variables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.common.errors import InputError
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.common.limits import LIMITS
from hazardformer.common.strict import Strict
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.models import RiskModel
from hazardformer.production.gate import Retraining
from hazardformer.production.scoring import Prediction
from hazardformer.validation.held_out import Size
from hazardformer.validation.questions import Questions

People = Annotated[int, Field(ge=50, le=LIMITS["people"])]


class Files(Strict):
    cohort: str
    visits: str | None
    validation: str | None
    validation_visits: str | None
    reports: str
    predictions: str
    models: str
    best_model: str
    recalibrated: str = "data/06_models/recalibrated"
    layers: str = "data"
    subfolder: str = "."
    checkpoints: str
    model: str
    risks: str | None
    store: str | None


class Simulated(Strict):
    family: str = "paper"
    people: People = 10_000


class Study(Strict):
    sizes: list[People]
    repeats: PositiveInt


class Settings(Strict):
    """Everything in `conf/base/parameters.yml`. Projects keep theirs, so new keys need defaults."""

    seed: NonNegativeInt
    files: Files
    cohort: Layout
    simulation: Simulated | None
    elsa: Variables | None
    validation: Validation
    models: list[str] = Field(min_length=1)
    skip_above: dict[str, Size | None]
    evaluation: Evaluation
    questions: Questions = Questions()
    report: Wording
    prediction: Prediction
    retraining: Retraining
    compute: Compute
    study: Study

    @model_validator(mode="after")
    def _study_simulates(self) -> Self:
        if self.study.sizes and not self.simulation:
            raise ValueError("a study needs a simulation")
        return self


def check_settings(
    parameters: Mapping[str, Any], models: Mapping[str, type[RiskModel]]
) -> dict[str, Any]:
    """Return each group of settings as its class, and each model's as a dictionary."""
    schemas: dict[str, Any] = {name: kind.parameter_schema() for name, kind in models.items()}
    schema = create_model("Settings", __base__=Settings, **schemas)
    settings = schema.checked({**parameters, **{n: parameters.get(n) or {} for n in models}})
    if unknown := {*settings.models, *settings.skip_above, settings.retraining.model} - {*models}:
        raise InputError(
            f"There is no model {', '.join(sorted(unknown))}: choose from {', '.join(models)}. "
            "A project's own models are listed in its pipeline_registry.py."
        )
    return {name: dict(group) if name in models else group for name, group in settings}

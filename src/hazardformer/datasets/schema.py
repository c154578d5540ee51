"""The schema of the parameters, which are checked before any work starts."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, create_model, model_validator

from hazardformer.cohort.elsa.variables import Variables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.common.errors import InputError
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import ColumnLabels, StudyLabels
from hazardformer.common.limits import LIMITS
from hazardformer.common.strict import Strict
from hazardformer.common.writing import local_path
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.models import MODELS, RiskModel
from hazardformer.production.batch import PredictionOptions
from hazardformer.production.promotion import Retraining
from hazardformer.validation.further_analyses import FurtherAnalyses
from hazardformer.validation.held_out import SizeLimit
from hazardformer.validation.study import Variant

_FEWEST_SIMULATED = 50  # people; fewer leave too few events in a fold
SimulatedPeople = Annotated[int, Field(ge=_FEWEST_SIMULATED, le=LIMITS["people"])]


class FilePaths(Strict):
    """Where inputs are read from, and outputs are written to."""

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

    @model_validator(mode="after")
    def _are_local(self) -> Self:
        for _, path in self:
            local_path(path or "")
        return self


class Simulated(Strict):
    """A simulated cohort, to use in place of a file."""

    family: str = "paper"
    people: SimulatedPeople = 10_000


class Study(Strict):
    """A simulation study: the sizes of its cohorts, and how often each is drawn."""

    sizes: list[SimulatedPeople]
    repeats: PositiveInt
    variants: dict[str, Variant] = {}


class Settings(Strict):
    """Everything in `conf/base/parameters.yml`.

    A user's project keeps its own copy of that file, so a new key needs a default in its class.
    """

    seed: NonNegativeInt
    files: FilePaths
    cohort: Layout
    simulation: Simulated | None
    elsa: Variables | None
    validation: Validation
    models: list[str] = Field(min_length=1)
    skip_above: dict[str, SizeLimit | None]
    evaluation: Evaluation
    questions: FurtherAnalyses = FurtherAnalyses()
    report: StudyLabels
    columns: dict[str, ColumnLabels] = {}
    prediction: PredictionOptions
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
    of_models = {name: parameters.get(name) or {} for name in models}
    settings = schema.checked({**parameters, **of_models})
    named = {*settings.models, *settings.skip_above, settings.retraining.model}
    named |= {variant.model for variant in settings.study.variants.values()}
    known = dict.fromkeys([*MODELS, *models])
    unknown = named - known.keys()
    if unknown:
        raise InputError(
            f"There is no model {', '.join(sorted(unknown))}: choose from {', '.join(known)}. "
            "A project's own models are listed in its pipeline_registry.py."
        )
    for name, variant in settings.study.variants.items():
        if name in known:
            raise InputError(f"`study.variants` has {name}, which is a model's name. Rename it.")
        schemas[variant.model].checked(of_models[variant.model] | variant.parameters)
    groups = {name: dict(group) if name in models else group for name, group in settings}
    # Nodes get all labels as one group.
    columns = settings.report.columns | settings.columns
    return groups | {"report": settings.report.model_copy(update={"columns": columns})}

"""All the pipelines, for the built-in models and any of a project's own."""

from collections.abc import Sequence

from kedro.pipeline import Pipeline

from hazardformer.common.errors import InputError
from hazardformer.datasets.parameters import Settings
from hazardformer.models import MODELS, RiskModel
from hazardformer.pipelines import (
    data_processing,
    evaluation,
    modeling,
    prediction,
    reporting,
    retraining,
    study,
    validation,
)
from hazardformer.pipelines.data_processing.pipeline import READ_TABLE


def create_pipelines(
    models: Sequence[type[RiskModel]] = (), features: Pipeline | None = None
) -> dict[str, Pipeline]:
    """The main job is three pipelines in a row. Its study only works where it is given sizes."""
    kinds = dict(MODELS)
    for kind in models:
        if not kind.name.isidentifier() or kind.name in {*kinds, *Settings.model_fields, "best"}:
            raise InputError(
                f"Give {kind.__name__} a `name` of letters, digits and underscores, which no other "
                "model or group of settings has."
            )
        kinds[kind.name] = kind
    before, source = _before_the_cohort(features)
    main_job = {
        "data_processing": before + data_processing.create_pipeline(source),
        "modeling": modeling.create_pipeline(kinds) + study.create_pipeline(kinds),
        "reporting": reporting.create_pipeline(kinds),
    }
    return {
        "__default__": Pipeline(main_job.values()),
        **main_job,
        "study": study.create_pipeline(kinds),
        "prediction": before + prediction.create_pipeline(source),
        "evaluation": evaluation.create_pipeline(),
        "validation": before + validation.create_pipeline(source),
        "retraining": before + retraining.create_pipeline(kinds, source),
    }


def _before_the_cohort(features: Pipeline | None) -> tuple[Pipeline, str]:
    """Return the nodes that make the table of people, and its dataset."""
    if features is None:
        return Pipeline([]), "cohort_file"
    if "cohort_features" not in features.all_outputs():
        raise InputError("The last node of `features` must write the dataset `cohort_features`.")
    reading = [READ_TABLE] if "cohort_table" in features.inputs() else []
    return Pipeline([*reading, features]), "cohort_features"

"""All the pipelines, for the built-in models and any of a project's own."""

from collections.abc import Container, Sequence

from kedro.pipeline import Pipeline

from hazardformer.common.errors import InputError
from hazardformer.datasets.schema import Settings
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
    models: Sequence[type[RiskModel]] = (),
    features: Pipeline | None = None,
    built_in: Container[str] = MODELS,
) -> dict[str, Pipeline]:
    """Return the pipelines by name. The default one is three others in a row.

    Only the `built_in` models are imported, and get nodes.
    """
    kinds = {name: MODELS[name] for name in MODELS if name in built_in}
    for kind in models:
        # A model's name is also that of its group of settings, and of its folder.
        taken = {*kinds, *Settings.model_fields, "best"}
        if not kind.name.isidentifier() or kind.name in taken:
            raise InputError(
                f"Give {kind.__name__} a `name` of letters, digits and underscores, which no other "
                "model or group of settings has."
            )
        kinds[kind.name] = kind
    feature_nodes, source = _feature_nodes(features)
    has_notes = READ_TABLE in feature_nodes.nodes
    main_job = {
        "data_processing": feature_nodes + data_processing.create_pipeline(source, has_notes),
        "modeling": modeling.create_pipeline(kinds) + study.create_pipeline(kinds),
        "reporting": reporting.create_pipeline(kinds),
    }
    return {
        "__default__": Pipeline(main_job.values()),
        **main_job,
        "study": study.create_pipeline(kinds),
        "prediction": feature_nodes + prediction.create_pipeline(source),
        "evaluation": evaluation.create_pipeline(),
        "validation": feature_nodes + validation.create_pipeline(source),
        "retraining": feature_nodes + retraining.create_pipeline(kinds, source, has_notes),
    }


def _feature_nodes(features: Pipeline | None) -> tuple[Pipeline, str]:
    """Return a project's own nodes that make the table of people, and that table's dataset."""
    if features is None:
        return Pipeline([]), "cohort_file"
    if "cohort_features" not in features.all_outputs():
        raise InputError("The last node of `features` must write the dataset `cohort_features`.")
    reading = [READ_TABLE] if "cohort_table" in features.inputs() else []
    return Pipeline([*reading, features]), "cohort_features"

"""The project's pipelines."""

from kedro.pipeline import Pipeline

from hazardformer.pipelines import (
    data_processing,
    evaluation,
    modeling,
    prediction,
    reporting,
    retraining,
    study,
)


def register_pipelines() -> dict[str, Pipeline]:
    """The main job is four pipelines in a row; the study only works where it is given sizes."""
    main_job = {
        "data_processing": data_processing.create_pipeline(),
        "modeling": modeling.create_pipeline(),
        "study": study.create_pipeline(),
        "reporting": reporting.create_pipeline(),
    }
    return {
        "__default__": Pipeline(list(main_job.values())),
        **main_job,
        "prediction": prediction.create_pipeline(),
        "evaluation": evaluation.create_pipeline(),
        "retraining": retraining.create_pipeline(),
    }

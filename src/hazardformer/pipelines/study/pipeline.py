from kedro.pipeline import Pipeline

from hazardformer.pipelines import step

from .nodes import repeat_simulation


def create_pipeline() -> Pipeline:
    return Pipeline([step("study", repeat_simulation, ["checkpoints", "settings"], "study_errors")])

from collections.abc import Mapping

from kedro.pipeline import Pipeline

from hazardformer.models import RiskModel
from hazardformer.pipelines.steps import params, step, with_models

from .nodes import repeat_simulation


def create_pipeline(models: Mapping[str, type[RiskModel]]) -> Pipeline:
    inputs = {"checkpoints": "checkpoints"}
    inputs |= params("simulation", "study", "models", "seed", "compute", *models)
    return Pipeline([step("study", with_models(repeat_simulation, models), inputs, "study_errors")])

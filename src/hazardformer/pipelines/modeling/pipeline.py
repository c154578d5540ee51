from collections.abc import Mapping

from kedro.pipeline import Pipeline

from hazardformer.models import RiskModel
from hazardformer.pipelines.steps import COHORT_IN_FOLDS, params, step

from .nodes import FitModel


def create_pipeline(models: Mapping[str, type[RiskModel]]) -> Pipeline:
    inputs = COHORT_IN_FOLDS | params("models", "skip_above", "seed", "compute")
    return Pipeline(
        step(
            "modeling",
            FitModel(kind),
            inputs | {"parameters": f"params:{name}"},
            [f"fitted_{name}", f"held_out_{name}"],
            name,
        )
        for name, kind in models.items()
    )

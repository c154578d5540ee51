from collections.abc import Mapping

from kedro.pipeline import Pipeline

from hazardformer.models import STANDARD_MODEL, RiskModel
from hazardformer.pipelines.steps import COHORT_IN_FOLDS, params, step
from hazardformer.validation.further_analyses import PLAIN_COX

from .nodes import FitCox, FitModel


def create_pipeline(models: Mapping[str, type[RiskModel]]) -> Pipeline:
    inputs = COHORT_IN_FOLDS | params("models", "skip_above", "seed", "compute")
    steps = []
    for name, kind in models.items():
        fit, forms = (FitCox, [name, PLAIN_COX]) if name == STANDARD_MODEL else (FitModel, [name])
        outputs = [f"{stage}_{form}" for form in forms for stage in ("fitted", "held_out")]
        own = inputs | {"parameters": f"params:{name}"}
        steps.append(step("modeling", fit(kind).run, own, outputs, name))
    return Pipeline(steps)

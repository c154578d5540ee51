from collections.abc import Mapping
from functools import partial

from kedro.pipeline import Pipeline

from hazardformer.models import RiskModel
from hazardformer.pipelines.data_processing.pipeline import cohort_node
from hazardformer.pipelines.steps import params, step, with_models

from . import nodes


def create_pipeline(
    models: Mapping[str, type[RiskModel]], source: str = "cohort_file", has_notes: bool = False
) -> Pipeline:
    node = partial(step, "retraining")
    shared = {"cohort": "latest_cohort", "store": "store", "layout": "params:cohort"}
    shared |= params("retraining", "evaluation", "report", "skip_above", "seed", *models)
    for_comparison = {"candidate": "candidate", "source": source, "visits": "visits_file"}
    train = with_models(nodes.train_candidate, models)
    return Pipeline(
        [
            cohort_node(source, has_notes, "latest_cohort", "retraining"),
            node(train, shared, "candidate"),
            node(
                nodes.compare_candidate,
                shared | for_comparison | params("compute"),
                ["new_version", "findings"],
            ),
            node(nodes.announce, ["new_version", "findings"], "summary"),
        ]
    )

from functools import partial

from kedro.pipeline import Pipeline

from hazardformer.pipelines import step
from hazardformer.pipelines.data_processing.pipeline import BUILD_COHORT, CHECK_SETTINGS

from . import nodes


def create_pipeline() -> Pipeline:
    node, files = partial(step, "retraining"), ["cohort_file", "visits_file"]
    return Pipeline(
        [
            CHECK_SETTINGS,
            BUILD_COHORT,
            node(nodes.split_by_id, ["cohort", "store", "settings"], "plan"),
            node(nodes.train_candidate, ["plan", "settings"], "candidate"),
            node(nodes.compare_models, ["plan", "candidate", *files, "settings"], "trial"),
            node(
                nodes.write_version,
                ["plan", "candidate", "trial", "settings"],
                ["new_version", "findings"],
            ),
            node(nodes.announce, ["new_version", "findings"], "summary"),
        ]
    )

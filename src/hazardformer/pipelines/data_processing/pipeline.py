from functools import partial

from kedro.pipeline import Node, Pipeline

from hazardformer.datasets.parameters import check_settings
from hazardformer.pipelines import step

from . import nodes

node = partial(step, "data_processing")
CHECK_SETTINGS = Node(check_settings, "parameters", "settings", name="check_settings")
BUILD_COHORT = node(nodes.build_cohort, ["cohort_file", "visits_file", "settings"], "cohort")


def create_pipeline() -> Pipeline:
    second = ["validation_file", "validation_visits_file", "cohort"]
    return Pipeline(
        [
            CHECK_SETTINGS,
            BUILD_COHORT,
            node(nodes.read_second_cohort, second, "second_cohort"),
            node(nodes.split_cohort, ["cohort", "second_cohort", "settings"], "splits"),
            node(nodes.impute, ["cohort", "splits"], "training_sets"),
            node(nodes.plan_times, ["splits", "training_sets", "settings"], "schedule"),
        ]
    )

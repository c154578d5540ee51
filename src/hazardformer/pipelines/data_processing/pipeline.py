from kedro.pipeline import Node, Pipeline

from hazardformer.parameters import check_settings

from . import nodes

CHECK_SETTINGS = Node(check_settings, "parameters", "settings", name="check_settings")


def create_pipeline() -> Pipeline:
    second = ["validation_file", "validation_visits_file", "cohort"]
    return Pipeline(
        [
            CHECK_SETTINGS,
            Node(
                nodes.build_cohort,
                ["cohort_file", "visits_file", "settings"],
                "cohort",
                name="build_cohort",
            ),
            Node(
                nodes.split_cohort,
                ["cohort", "second_cohort", "settings"],
                "splits",
                name="split_cohort",
            ),
            Node(nodes.read_second_cohort, second, "second_cohort", name="read_second_cohort"),
            Node(nodes.impute, ["cohort", "splits"], "training_sets", name="impute"),
            Node(
                nodes.plan_times,
                ["splits", "training_sets", "settings"],
                "schedule",
                name="plan_times",
            ),
        ]
    )

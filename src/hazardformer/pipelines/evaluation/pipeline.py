from kedro.pipeline import Node, Pipeline

from hazardformer.pipelines.data_processing.pipeline import CHECK_SETTINGS
from hazardformer.pipelines.reporting.pipeline import WRITE_REPORT

from . import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            CHECK_SETTINGS,
            Node(
                nodes.score_risks,
                ["cohort_file", "risks_file", "settings"],
                "assessment",
                name="score_risks",
            ),
            Node(
                nodes.describe_scores,
                ["assessment", "risks_file", "settings"],
                "page",
                name="describe_scores",
            ),
            WRITE_REPORT,
        ]
    )

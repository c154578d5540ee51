from kedro.pipeline import Pipeline

from hazardformer.pipelines import step
from hazardformer.pipelines.data_processing.pipeline import CHECK_SETTINGS
from hazardformer.pipelines.reporting.pipeline import WRITE_REPORT

from . import nodes


def create_pipeline() -> Pipeline:
    inputs = ["cohort_file", "risks_file", "settings"]
    return Pipeline(
        [
            CHECK_SETTINGS,
            step("scoring", nodes.score_risks, inputs, "assessment"),
            step("reporting", nodes.describe_scores, ["assessment", *inputs], "page"),
            WRITE_REPORT,
        ]
    )

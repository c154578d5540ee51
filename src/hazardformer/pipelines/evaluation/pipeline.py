from kedro.pipeline import Pipeline

from hazardformer.pipelines.reporting.pipeline import REPORT
from hazardformer.pipelines.steps import params, step

from .nodes import score_risks


def create_pipeline() -> Pipeline:
    files = {"outcomes": "cohort_file", "risks_file": "risks_file"}
    settings = params("cohort", "evaluation", "questions", "report", "seed", "compute")
    return Pipeline([step("evaluation", score_risks, files | settings, REPORT)])

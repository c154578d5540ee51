from kedro.pipeline import Pipeline

from hazardformer.pipelines.reporting.pipeline import REPORT
from hazardformer.pipelines.steps import params, step

from .nodes import validate_model


def create_pipeline(source: str = "cohort_file") -> Pipeline:
    files = {"folder": "model_folder", "source": source, "visits": "visits_file"}
    settings = params("cohort", "evaluation", "questions", "report", "seed", "compute")
    outputs = [*REPORT, "predictions", "recalibrated_model"]
    return Pipeline([step("validation", validate_model, files | settings, outputs)])

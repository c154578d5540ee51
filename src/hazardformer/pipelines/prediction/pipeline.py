from kedro.pipeline import Pipeline

from hazardformer.pipelines import step
from hazardformer.pipelines.data_processing.pipeline import CHECK_SETTINGS

from .nodes import predict_risks, summarise


def create_pipeline() -> Pipeline:
    inputs = ["model_folder", "cohort_file", "visits_file", "settings"]
    return Pipeline(
        [
            CHECK_SETTINGS,
            step("prediction", predict_risks, inputs, "risks"),
            step("prediction", summarise, "risks", "summary"),
        ]
    )

from kedro.pipeline import Node, Pipeline

from hazardformer.pipelines.data_processing.pipeline import CHECK_SETTINGS

from .nodes import predict_risks


def create_pipeline() -> Pipeline:
    inputs = ["model_folder", "cohort_file", "visits_file", "settings"]
    return Pipeline([CHECK_SETTINGS, Node(predict_risks, inputs, "risks", name="predict_risks")])

from kedro.pipeline import Pipeline

from hazardformer.pipelines.steps import params, step

from .nodes import predict_risks


def create_pipeline(source: str = "cohort_file") -> Pipeline:
    inputs = {"folder": "model_folder", "people": source, "visits": "visits_file"}
    inputs |= params("cohort", "prediction") | {"horizons": "params:evaluation.horizons"}
    return Pipeline([step("prediction", predict_risks, inputs, ["risks", "summary"])])

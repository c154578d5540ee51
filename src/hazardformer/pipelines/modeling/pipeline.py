from kedro.pipeline import Pipeline

from hazardformer.models import MODELS
from hazardformer.pipelines import step

from .nodes import model_node


def create_pipeline() -> Pipeline:
    inputs = ["training_sets", "splits", "schedule", "settings"]
    return Pipeline([step("modeling", model_node(n), inputs, f"{n}_result", n) for n in MODELS])

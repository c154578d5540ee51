from kedro.pipeline import Node, Pipeline

from hazardformer.models import MODELS

from .nodes import model_node


def create_pipeline() -> Pipeline:
    inputs = ["training_sets", "splits", "schedule", "settings"]
    return Pipeline(
        [
            Node(model_node(name), inputs, [f"{name}_result", f"{name}_model"], name=name)
            for name in MODELS
        ]
    )

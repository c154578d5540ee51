from kedro.pipeline import Node, Pipeline

from .nodes import repeat_simulation


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                repeat_simulation,
                ["checkpoints", "settings"],
                "study_errors",
                name="repeat_simulation",
            )
        ]
    )

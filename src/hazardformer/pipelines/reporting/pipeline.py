from kedro.pipeline import Node, Pipeline

from hazardformer.models import MODELS

from . import nodes

WRITE_REPORT = Node(
    nodes.write_report,
    ["page", "assessment"],
    ["report", "metrics", "tables", "figures", "summary"],
    name="write_report",
)


def create_pipeline() -> Pipeline:
    results = {name: f"{name}_result" for name in MODELS}
    findings = [
        "assessment",
        "cohort",
        "splits",
        "results",
        "cox_analysis",
        "attributions",
        "study_errors",
        "settings",
    ]
    return Pipeline(
        [
            Node(nodes.gather_results, results, "results", name="gather_results"),
            Node(
                nodes.score_models,
                ["results", "splits", "schedule", "settings"],
                "assessment",
                name="score_models",
            ),
            Node(nodes.analyse_cox, "cohort", "cox_analysis", name="analyse_cox"),
            Node(
                nodes.attribute_risks,
                ["results", "cohort", "schedule", "settings"],
                "attributions",
                name="attribute_risks",
            ),
            Node(nodes.choose_model, ["results", "assessment"], "best_model", name="choose_model"),
            Node(
                nodes.list_predictions,
                ["assessment", "cohort"],
                "predictions",
                name="list_predictions",
            ),
            Node(nodes.compose_page, findings, "page", name="compose_page"),
            WRITE_REPORT,
        ]
    )

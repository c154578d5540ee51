from functools import partial

from kedro.pipeline import Pipeline

from hazardformer.models import MODELS
from hazardformer.pipelines import step

from . import nodes

WRITE_REPORT = step(
    "reporting",
    nodes.write_report,
    ["page", "assessment", "settings"],
    ["report", "metrics", "tables", "figures", "summary"],
)


def create_pipeline() -> Pipeline:
    scoring, explaining = partial(step, "scoring"), partial(step, "explanation")
    scored = ["results", "assessment", "cohort", "splits", "settings"]
    models = [*(f"{name}_model" for name in MODELS), "best_model"]
    found = ["second_cohort", "cox_analysis", "drivers", "study_errors"]
    return Pipeline(
        [
            scoring(nodes.gather_results, {name: f"{name}_result" for name in MODELS}, "results"),
            scoring(
                nodes.score_models, ["results", "splits", "schedule", "settings"], "assessment"
            ),
            scoring(nodes.keep_models, scored, {name: name for name in models}),
            scoring(nodes.list_predictions, ["assessment", "cohort"], "predictions"),
            explaining(nodes.analyse_cox, ["cohort", "cox_result"], "cox_analysis"),
            explaining(
                nodes.explain_models, ["results", "cohort", "schedule", "settings"], "drivers"
            ),
            step("reporting", nodes.compose_page, [*scored, *found], "page"),
            WRITE_REPORT,
        ]
    )

"""The graph of the nodes that score, explain and report."""

from collections.abc import Collection

from kedro.pipeline import Pipeline

from hazardformer.models import STANDARD_MODEL
from hazardformer.pipelines.steps import COHORT_IN_FOLDS, each, params, step
from hazardformer.validation.further_analyses import PLAIN_COX

from . import nodes

REPORT = ["report", "metrics", "tables", "figures", "summary", "people_tables"]


def create_pipeline(models: Collection[str]) -> Pipeline:
    """Return the pipeline, for a project that has these models."""
    if STANDARD_MODEL in models:
        models = [*models, PLAIN_COX]
    fitted = each("fitted_{}", models)
    held_out = each("held_out_{}", models)
    run = COHORT_IN_FOLDS | params("models")
    sample = {"attribution_people": "params:evaluation.attribution_people"}
    found = {name: name for name in ("scores", "importance", "study_errors")}
    found |= {"cox": "cox_analysis", "residuals": "schoenfeld_residuals", "gain": "added_value"}
    settings = params("evaluation", "seed", "compute")
    scored = run | fitted | {"scores": "scores"}
    return Pipeline(
        [
            step(
                "scoring",
                nodes.score_models,
                run | fitted | held_out | params("evaluation", "seed"),
                ["scores", "predictions"],
            ),
            step(
                "scoring",
                nodes.keep_models,
                scored | {"margin": "params:evaluation.margin"} | params("report"),
                each("validated_{}", models) | {"best_model": "best_model"},
            ),
            step(
                "scoring",
                nodes.refit_without_added,
                scored
                | held_out
                | settings
                | {"added": "params:questions.added"}
                | params("report"),
                "added_value",
            ),
            step(
                "explanation", nodes.analyse_cox, "cohort", ["cox_analysis", "schoenfeld_residuals"]
            ),
            step(
                "explanation",
                nodes.explain_models,
                run | fitted | sample | params("seed", "compute"),
                "importance",
            ),
            step(
                "reporting",
                nodes.write_report,
                run | fitted | held_out | found | settings | params("questions", "report"),
                REPORT,
            ),
        ]
    )

from collections.abc import Collection

from kedro.pipeline import Pipeline

from hazardformer.pipelines.steps import COHORT_IN_FOLDS, each, params, step

from . import nodes

REPORT = ["report", "metrics", "tables", "figures", "summary"]


def create_pipeline(models: Collection[str]) -> Pipeline:
    fitted, held_out = each("fitted_{}", models), each("held_out_{}", models)
    run = COHORT_IN_FOLDS | params("models")
    sample = {"attribution_people": "params:evaluation.attribution_people"}
    found = {name: name for name in ("scores", "importance", "study_errors")}
    found |= {"cox": "cox_analysis", "residuals": "schoenfeld_residuals"}
    return Pipeline(
        [
            step(
                "scoring",
                nodes.score_models,
                run | held_out | params("evaluation", "seed"),
                ["scores", "predictions"],
            ),
            step(
                "scoring",
                nodes.keep_models,
                run | fitted | {"scores": "scores"} | params("report"),
                each("validated_{}", models) | {"best_model": "best_model"},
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
                run | fitted | held_out | found | params("evaluation", "report", "seed", "compute"),
                REPORT,
            ),
        ]
    )

"""Each node takes a dataset of every model, and uses those of the models in `models`."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, NotFitted
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.evaluation.tables import Scores
from hazardformer.evaluation.verdict import main_scores, recommend
from hazardformer.explanation.cox_analysis import CoxAnalysis, cox_analysis
from hazardformer.explanation.importance import Importance, find_importance
from hazardformer.io.csv_output import stamped
from hazardformer.models import RiskModel
from hazardformer.pipelines import tables
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.modeling.nodes import LEFT_OUT
from hazardformer.pipelines.tables import Partitions
from hazardformer.report.page import Files, Page
from hazardformer.report.pages import Findings, run_page
from hazardformer.validation.questions import Questions, added_value, answer
from hazardformer.validation.scoring import predictions, score, with_validation

Json = dict[str, Any]
Report = tuple[str, pd.DataFrame, Files, Files, str, Files]
_SHARING = (
    "To share: report.html, figures/ and tables/. Not to share: confidential/ and any "
    "predictions.csv, which have people's rows, and metrics.csv, whose scores can count few events."
)


def score_models(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    models: list[str],
    evaluation: Evaluation,
    seed: int,
    **results: Any,
) -> tuple[Json, pd.DataFrame]:
    """Return the scores, and everyone's held-out risks at the horizons."""
    lineage = _scoring_lineage("scoring.score_models", models, evaluation, seed)
    splits, schedule = tables.read_splits(cohort, second, folds, lineage)
    risks, chosen = _risks(results, models, lineage), _models(results, models, lineage)
    assessment = score(risks, chosen, splits, schedule, evaluation, seed)
    table = stamped(predictions(assessment), splits.cohort.stamp)
    return lineage.mark(tables.to_json(assessment.scores)), table


def keep_models(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    scores: Json,
    models: list[str],
    margin: float,
    report: Wording,
    **fitted: RiskModel | NotFitted,
) -> dict[str, RiskModel | NotFitted]:
    """Return each final model with its scores and labels, and as the best the one to use."""
    lineage = Lineage("scoring.keep_models", models=models)
    splits, _ = tables.read_splits(cohort, second, folds, lineage)
    chosen = _models(fitted, models, lineage)
    lineage.take(scores)
    found, wording = tables.from_json(Scores, scores), splits.cohort.wording.under(report)
    kept = {
        f"validated_{name}": fit if name in models else LEFT_OUT
        for name, fit in _by_name(fitted, "fitted_").items()
    }
    for name, model in chosen.items():
        kept[f"validated_{name}"] = with_validation(model, name, found, splits, wording)
    return kept | {"best_model": kept[f"validated_{recommend(found, margin).model}"]}


def refit_without_added(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    scores: Json,
    added: list[str],
    models: list[str],
    evaluation: Evaluation,
    seed: int,
    compute: Compute,
    **results: Any,
) -> Json:
    """Measure what some columns add to the model to use, or else to the best with covariates."""
    lineage = _scoring_lineage("scoring.refit_without_added", models, evaluation, seed)
    lineage.add(added=added)
    if not added:
        return lineage.mark({})
    splits, schedule = tables.read_splits(cohort, second, folds, lineage)
    chosen, risks = _models(results, models, lineage), _risks(results, models, lineage)
    lineage.take(scores)
    known = tables.from_json(Scores, scores)
    assessment = score(risks, chosen, splits, schedule, evaluation, seed, known)
    ranked = [assessment.recommendation.model, *main_scores(assessment.scores)]
    model = next((chosen[name] for name in ranked if chosen[name].uses_covariates), None)
    if model is None:
        return lineage.mark({"reason": "uses no covariates"})
    gain = added_value(model, added, assessment, splits, compute)
    return lineage.mark(tables.to_json(gain))


def analyse_cox(cohort: Partitions) -> tuple[Json, pd.DataFrame]:
    """Find hazard ratios and test proportional hazards. Each event's residuals are kept apart."""
    lineage = Lineage("explanation.analyse_cox")
    people = tables.read_cohort(cohort, lineage)
    found = cox_analysis(people.X, people.y, people.visits, people.landmark)
    rest = tables.to_json(replace(found, residuals=pd.DataFrame()))
    labels = dict.fromkeys(found.residuals.columns.intersection(["cause"]), str)
    return lineage.mark(rest), lineage.mark(found.residuals.astype(labels))


def explain_models(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    models: list[str],
    attribution_people: int,
    seed: int,
    compute: Compute,
    **fitted: RiskModel | NotFitted,
) -> Json:
    """Find which covariates matter to the final models' risks, and when."""
    lineage = Lineage(
        "explanation.explain_models",
        models=models,
        attribution_people=attribution_people,
        seed=seed,
    )
    splits, schedule = tables.read_splits(cohort, second, folds, lineage)
    chosen, horizon = _models(fitted, models, lineage), schedule.horizons[-1]
    found = find_importance(chosen, splits.cohort, horizon, attribution_people, seed, compute)
    return lineage.mark(tables.to_json(found))


def write_report(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    scores: Json,
    importance: Json,
    cox: Json,
    residuals: pd.DataFrame,
    study_errors: pd.DataFrame,
    gain: Json,
    models: list[str],
    evaluation: Evaluation,
    questions: Questions,
    report: Wording,
    seed: int,
    compute: Compute,
    **results: Any,
) -> Report:
    """Put the findings on a page. Its settings are those that they were made with."""
    lineage = _scoring_lineage("reporting.write_report", models, evaluation, seed)
    lineage.add(attribution_people=evaluation.attribution_people, added=questions.added)
    splits, schedule = tables.read_splits(cohort, second, folds, lineage)
    chosen, risks = _models(results, models, lineage), _risks(results, models, lineage)
    lineage.take(scores, importance, cox, residuals, study_errors, gain)
    report.check(splits.cohort.causes)
    fits = _by_name(results, "fitted_")
    shown = ["seed", "cohort", "simulation", "validation", "models", *chosen, "study"]
    known = tables.from_json(Scores, scores)
    assessment = score(risks, chosen, splits, schedule, evaluation, seed, known)
    centre = lineage.facts["validation"]["centre"]
    answers = answer(questions, assessment, splits.tests, report.smallest_cell, centre)
    if questions.added:
        kind: Any = NotFitted if "reason" in gain else Scores
        answers = replace(answers, gain=tables.from_json(kind, gain))
    findings = Findings(
        splits,
        chosen,
        {name: fits[name] for name in models if name not in chosen},
        {name: results[f"held_out_{name}"].attrs["seconds"] for name in chosen},
        assessment,
        answers,
        replace(tables.from_json(CoxAnalysis, cox), residuals=residuals),
        tables.from_json(Importance, importance),
        study_errors,
        {key: lineage.facts.get(key) for key in shown}
        | {
            "evaluation": evaluation.model_dump(),
            "questions": questions.model_dump(exclude_defaults=True),
        },
    )
    return report_outputs(run_page(findings, splits.cohort.wording.under(report)), compute)


def report_files(page: Page, compute: Compute) -> tuple[str, pd.DataFrame, Files, Files, str]:
    """Return the page, the metrics, the files of tables and figures, and a summary."""
    html, figures = page.render(compute)
    return html, stamped(page.metrics, page.stamp), page.table_files(), figures, page.summary()


def report_outputs(page: Page, compute: Compute) -> Report:
    """Add the files with people's rows, and log the summary."""
    html, metrics, table_files, figures, summary = report_files(page, compute)
    summary = f"{summary}\n\n{_SHARING}"
    logging.getLogger(__name__).info("Results\n%s", summary)
    return html, metrics, table_files, figures, summary, page.private_files()


def _scoring_lineage(node: str, models: list[str], evaluation: Evaluation, seed: int) -> Lineage:
    scoring = evaluation.model_dump(exclude={"margin", "attribution_people", "fold"})
    return Lineage(node, models=models, seed=seed, **scoring)


def _by_name(datasets: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {k.removeprefix(prefix): value for k, value in datasets.items() if k.startswith(prefix)}


def _models(datasets: dict[str, Any], asked: list[str], lineage: Lineage) -> dict[str, RiskModel]:
    """Return the final models of those asked for. That another has none is a fact too."""
    found = {name: fit for name, fit in _by_name(datasets, "fitted_").items() if name in asked}
    models = {name: fit for name, fit in found.items() if not isinstance(fit, NotFitted)}
    lineage.take(*models.values())
    lineage.add(**dict.fromkeys(found.keys() - models.keys()))
    return models


def _risks(datasets: dict[str, Any], asked: list[str], lineage: Lineage) -> dict[str, np.ndarray]:
    """Return the held-out risks of the models asked for, of which one at least was fitted."""
    saved = {name: t for name, t in _by_name(datasets, "held_out_").items() if name in asked}
    lineage.take(*saved.values())
    found = {name: tables.read_risks(table) for name, table in saved.items()}
    failed = {name: why.reason for name, why in found.items() if isinstance(why, NotFitted)}
    if len(failed) == len(found):
        reasons = "; ".join(f"{name} {reason}" for name, reason in failed.items())
        raise InputError(f"No model is left to score: {reasons}.")
    lineage.add(**dict.fromkeys(failed))
    return {name: risk for name, risk in found.items() if not isinstance(risk, NotFitted)}

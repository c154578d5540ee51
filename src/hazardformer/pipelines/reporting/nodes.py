"""The nodes that score, explain and report. They load and save: the statistics are elsewhere.

Kedro's graph is fixed, so a node gets a dataset for every model that the project has. It uses
those of the models that the setting `models` names.
"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, NotFitted
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import RunResults
from hazardformer.evaluation.assessment import Assessment, Evaluation, with_likelihood
from hazardformer.evaluation.tabulation import PooledScores, Scores
from hazardformer.explanation.added_value import added_value_tests
from hazardformer.explanation.cox_analysis import CoxAnalysis, analyse_cohort
from hazardformer.explanation.importance import Importance, find_importance
from hazardformer.io.csv_output import stamped
from hazardformer.models import STANDARD_MODEL, RiskModel
from hazardformer.pipelines import saved_results
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.modeling.nodes import LEFT_OUT
from hazardformer.pipelines.saved_results import Partitions
from hazardformer.report.page import Files, Page
from hazardformer.report.pages import run_page
from hazardformer.validation.further_analyses import (
    PLAIN_COX,
    FurtherAnalyses,
    FurtherResults,
    added_value,
    analyse_further,
    value_of_history,
)
from hazardformer.validation.held_out_scores import HeldOutScoring, predictions, with_validation
from hazardformer.validation.performance import best_with_covariates
from hazardformer.validation.verdict import recommend

Json = dict[str, Any]
# The page, the metrics, the tables, the figures, the summary and the confidential files.
Report = tuple[str, pd.DataFrame, Files, Files, str, Files]
_PLAIN_FIT = f"fitted_{PLAIN_COX}"
_SHARING = (
    "To share: report.html, figures/ and tables/. Not to share: confidential/ and any "
    "predictions.csv, which have rows about single people, and metrics.csv, from which small "
    "numbers of events can be calculated."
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
    """Return the scores, and everyone's held-out risks at the horizons.

    Any plain form of Cox is scored apart, beside Cox alone, so that it changes no other result.
    """
    lineage = _scoring_lineage("scoring.score_models", models, evaluation, seed)
    splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
    risks = _risks(results, models, lineage)
    chosen = _models(results, models, lineage)
    scoring = HeldOutScoring(splits, schedule, evaluation, seed)
    assessment = scoring.assess(risks, chosen)
    log_likelihoods = {
        name: saved_results.read_log_likelihood(results[f"held_out_{name}"], len(assessment.y))
        for name in risks
    }
    assessment = with_likelihood(assessment, log_likelihoods)
    table = stamped(predictions(assessment), splits.cohort.stamp)
    saved = _to_json(assessment)
    if STANDARD_MODEL in chosen and not isinstance(results[_PLAIN_FIT], NotFitted):
        forms = [STANDARD_MODEL, PLAIN_COX]
        both = scoring.assess(_risks(results, forms, lineage), _models(results, forms, lineage))
        saved[PLAIN_COX] = _to_json(both)
    return lineage.mark(saved), table


def keep_models(
    cohort: Partitions,
    second: Partitions,
    folds: pd.DataFrame,
    scores: Json,
    models: list[str],
    margin: float,
    report: StudyLabels,
    **fitted: RiskModel | NotFitted,
) -> dict[str, RiskModel | NotFitted]:
    """Return each final model with its scores and labels, and the recommended one as the best."""
    lineage = Lineage("scoring.keep_models", models=models)
    splits, _ = saved_results.read_splits(cohort, second, folds, lineage)
    chosen = _models(fitted, models, lineage)
    lineage.take(scores)
    found, pooled = _from_json(scores)
    labels = splits.cohort.labels.under(report)
    kept = {
        f"validated_{name}": fit if name in models else LEFT_OUT
        for name, fit in _by_name(fitted, "fitted_").items()
    }
    for name, model in chosen.items():
        kept[f"validated_{name}"] = with_validation(model, name, found, splits, labels)
    if STANDARD_MODEL in chosen:
        plain = fitted[_PLAIN_FIT]
        if not isinstance(plain, NotFitted):
            plain = with_validation(
                plain, PLAIN_COX, _from_json(scores[PLAIN_COX])[0], splits, labels
            )
        kept[f"validated_{PLAIN_COX}"] = plain
    best = recommend(pooled or found, margin, labels.leading(splits.cohort.causes)).model
    return kept | {"best_model": kept[f"validated_{best}"]}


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
    report: StudyLabels,
    **results: Any,
) -> Json:
    """Measure what any history, and any added columns, add to the best model with covariates."""
    lineage = _scoring_lineage("scoring.refit_without_added", models, evaluation, seed)
    lineage.add(added=added)
    splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
    people = splits.cohort
    if not added and people.visits is None:
        return lineage.mark({})
    chosen = _models(results, models, lineage)
    risks = _risks(results, models, lineage)
    lineage.take(scores)
    known, pooled = _from_json(scores)
    cause = people.labels.under(report).leading(people.causes)
    best = best_with_covariates(pooled or known, evaluation.margin, chosen, cause)
    scoring = HeldOutScoring(splits, schedule, evaluation, seed)
    found: Json = {}
    if added:
        gain: Assessment | NotFitted = NotFitted("uses no covariates")
        if best is not None:
            gain = added_value(chosen[best], risks[best], added, scoring, compute)
        found = saved_results.to_json(gain) if isinstance(gain, NotFitted) else _to_json(gain)
        tests = added_value_tests(people.X, people.y, added, people.visits, people.landmark)
        found["tests"] = tests.to_dict("list")
    if people.visits is not None and best is not None:
        history = value_of_history(chosen[best], risks[best], scoring, compute)
        if history is not None:
            found["history"] = saved_results.to_json(history)
    return lineage.mark(found)


def analyse_cox(cohort: Partitions) -> tuple[Json, pd.DataFrame]:
    """Return the hazard ratios and their tests, and separately the confidential residuals."""
    lineage = Lineage("explanation.analyse_cox")
    people = saved_results.read_cohort(cohort, lineage)
    found = analyse_cohort(people)
    rest = saved_results.to_json(replace(found, residuals=pd.DataFrame()))
    # Causes may be numbers and text, and a Parquet column has one type.
    as_text = dict.fromkeys(found.residuals.columns.intersection(["cause"]), str)
    return lineage.mark(rest), lineage.mark(found.residuals.astype(as_text))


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
    splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
    chosen = _models(fitted, models, lineage)
    horizon = schedule.horizons[-1]
    found = find_importance(chosen, splits.cohort, horizon, attribution_people, seed, compute)
    return lineage.mark(saved_results.to_json(found))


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
    questions: FurtherAnalyses,
    report: StudyLabels,
    seed: int,
    compute: Compute,
    **results: Any,
) -> Report:
    """Put the findings on a page. Its settings are those that they were made with."""
    lineage = _scoring_lineage("reporting.write_report", models, evaluation, seed)
    lineage.add(attribution_people=evaluation.attribution_people, added=questions.added)
    splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
    chosen = _models(results, models, lineage)
    risks = _risks(results, models, lineage)
    lineage.take(scores, importance, cox, residuals, study_errors, gain)
    report.check(splits.cohort.causes)
    scoring = HeldOutScoring(splits, schedule, evaluation, seed)
    assessment = scoring.assess(risks, chosen, *_from_json(scores))
    centre = lineage.facts["validation"]["centre"]
    further = analyse_further(questions, assessment, splits.tests, report.smallest_cell, centre)
    further = _with_gains(further, gain)
    if PLAIN_COX in scores:
        plain, pooled_plain = _from_json(scores[PLAIN_COX])
        further = replace(further, plain=plain, pooled_plain=pooled_plain)
    groups = ["seed", "cohort", "simulation", "validation", "models", *chosen, "study"]
    settings = {group: lineage.facts.get(group) for group in groups}
    settings["evaluation"] = evaluation.model_dump()
    settings["questions"] = questions.model_dump(exclude_defaults=True)
    found = RunResults(
        splits=splits,
        models=chosen,
        failures={name: results[f"fitted_{name}"] for name in models if name not in chosen},
        fit_seconds={
            name: saved_results.read_fit_seconds(results[f"held_out_{name}"]) for name in chosen
        },
        assessment=assessment,
        further=further,
        cox=replace(saved_results.from_json(CoxAnalysis, cox), residuals=residuals),
        importance=saved_results.from_json(Importance, importance),
        study_errors=study_errors,
        settings=settings,
        plain_cox=results[_PLAIN_FIT] if PLAIN_COX in scores else None,
    )
    return report_outputs(run_page(found, splits.cohort.labels.under(report)), compute)


def report_files(page: Page, compute: Compute) -> tuple[str, pd.DataFrame, Files, Files, str]:
    """Return the page, the metrics, the files of tables and figures, and a summary."""
    html, figures = page.render(compute)
    return html, stamped(page.metrics, page.stamp), page.table_files(), figures, page.summary()


def report_outputs(page: Page, compute: Compute) -> Report:
    """Add the files with people's rows, and log the summary."""
    html, metrics, table_files, figures, summary = report_files(page, compute)
    summary = f"{summary}\n\n{_SHARING}"
    logging.getLogger(__name__).info("Results\n%s", summary)
    return html, metrics, table_files, figures, summary, page.confidential_files()


def _to_json(assessment: Assessment) -> Json:
    """Return the scores, with those over all landmarks if there are several."""
    saved = saved_results.to_json(assessment.scores)
    if assessment.pooled:
        saved["pooled"] = saved_results.to_json(assessment.pooled)
    return saved


def _from_json(saved: Json) -> tuple[Scores, PooledScores | None]:
    return saved_results.from_json(Scores, saved), _pooled(saved, "pooled")


def _pooled(saved: Json, key: str) -> PooledScores | None:
    return saved_results.from_json(PooledScores, saved[key]) if key in saved else None


def _with_gains(further: FurtherResults, saved: Json) -> FurtherResults:
    """Add what `refit_without_added` found."""
    further = replace(further, history=_pooled(saved, "history"))
    if "tests" not in saved:
        return further
    further = replace(further, tests=saved_results.table_from_json(saved["tests"]))
    if "reason" in saved:
        return replace(further, gain=saved_results.from_json(NotFitted, saved))
    gain, pooled = _from_json(saved)
    return replace(further, gain=gain, pooled_gain=pooled)


def _scoring_lineage(node: str, models: list[str], evaluation: Evaluation, seed: int) -> Lineage:
    scoring = evaluation.model_dump(exclude={"margin", "attribution_people", "fold"})
    return Lineage(node, models=models, seed=seed, **scoring)


def _by_name(datasets: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {k.removeprefix(prefix): value for k, value in datasets.items() if k.startswith(prefix)}


def _models(datasets: dict[str, Any], asked: list[str], lineage: Lineage) -> dict[str, RiskModel]:
    """Return the final models that were asked for. The lineage also records those that failed."""
    found = {name: fit for name, fit in _by_name(datasets, "fitted_").items() if name in asked}
    models = {name: fit for name, fit in found.items() if not isinstance(fit, NotFitted)}
    lineage.take(*models.values())
    lineage.add(**dict.fromkeys(found.keys() - models.keys()))
    return models


def _risks(datasets: dict[str, Any], asked: list[str], lineage: Lineage) -> dict[str, np.ndarray]:
    """Return the held-out risks of the models that were asked for. Refuse if all failed."""
    saved = {name: t for name, t in _by_name(datasets, "held_out_").items() if name in asked}
    lineage.take(*saved.values())
    found = {name: saved_results.read_risks(table) for name, table in saved.items()}
    failed = {name: why.reason for name, why in found.items() if isinstance(why, NotFitted)}
    if len(failed) == len(found):
        reasons = "; ".join(f"{name} {reason}" for name, reason in failed.items())
        raise InputError(f"No model is left to score: {reasons}.")
    lineage.add(**dict.fromkeys(failed))
    return {name: risk for name, risk in found.items() if not isinstance(risk, NotFitted)}

import logging

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.risks import Risks, long_table
from hazardformer.cohort.splits import Splits
from hazardformer.errors import InputError
from hazardformer.evaluation.assessment import Assessment, assess, with_truth
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.regression import CoxAnalysis, cox_analysis
from hazardformer.evaluation.scores import COLUMNS
from hazardformer.evaluation.times import Schedule
from hazardformer.evaluation.verdict import main_scores
from hazardformer.models import HazardModel
from hazardformer.models.neural import NeuralModel
from hazardformer.models.validation import Fitted
from hazardformer.parameters import Settings
from hazardformer.report import about, explanation, performance, simulation
from hazardformer.report.files import for_spreadsheets
from hazardformer.report.page import Page

Results = dict[str, Fitted | str]


def gather_results(**results: Fitted | str) -> Results:
    """Collect the models' results, of which one at least must be a fit."""
    if not _fitted(results):
        reasons = "; ".join(f"{name} {reason}" for name, reason in results.items())
        raise InputError(f"No model is left to score: {reasons}.")
    return results


def score_models(
    results: Results, splits: Splits, schedule: Schedule, settings: Settings
) -> Assessment:
    """Score all models on the same people and times."""
    fits, options = _fitted(results), settings.evaluation
    causes = next(iter(fits.values())).model.causes_
    risks = Risks({name: fit.risk for name, fit in fits.items()}, causes, schedule.times)
    refitting = Refitting(splits.fold, splits.inflation)
    assessment = assess(
        splits.y,
        risks,
        schedule.horizons,
        refitting,
        options.intervals,
        options.margin,
        settings.seed,
    )
    truth = [test.true_hazards for _, test in splits.pairs if test.true_hazards is not None]
    return with_truth(assessment, np.concatenate(truth)) if truth else assessment


def analyse_cox(cohort: Cohort) -> CoxAnalysis:
    """Find hazard ratios, and test proportional hazards and independent censoring."""
    return cox_analysis(cohort.X, cohort.y, cohort.visits, cohort.landmark)


def attribute_risks(
    results: Results, cohort: Cohort, schedule: Schedule, settings: Settings
) -> pd.DataFrame:
    """Return the mean absolute integrated gradient of each covariate, in a sample of people."""
    X = cohort.at_landmark().X
    X = X.sample(min(len(X), settings.evaluation.attribution_people), random_state=settings.seed)
    means = {
        name: fit.model.attribute(X, schedule.horizons[-1], cohort.visits, cohort.landmark)
        .abs()
        .mean()
        for name, fit in _fitted(results).items()
        if isinstance(fit.model, NeuralModel)
        and len(X)
        and fit.model.preprocessor_.covariates.columns
    }
    return (
        pd.concat(means, names=["model"]).reset_index(name="importance")
        if means
        else pd.DataFrame()
    )


def choose_model(results: Results, assessment: Assessment) -> HazardModel:
    """Return the final model with the lowest integrated Brier score."""
    return _fitted(results)[next(iter(main_scores(assessment.scores)))].model


def list_predictions(assessment: Assessment, cohort: Cohort) -> pd.DataFrame:
    """Return everyone's risks at the horizons, from models that had not seen them."""
    axes = (assessment.y.index, assessment.risks.causes, assessment.horizons)
    tables = {name: long_table(*axes, risk=risk) for name, risk in assessment.at_horizons.items()}
    return for_spreadsheets(pd.concat(tables, names=["model"]).reset_index("model"), cohort.stamp)


def compose_page(
    assessment: Assessment,
    cohort: Cohort,
    splits: Splits,
    results: Results,
    cox: CoxAnalysis,
    attributions: pd.DataFrame,
    study_errors: pd.DataFrame,
    settings: Settings,
) -> Page:
    """Put the sections of a run's report in order."""
    fits = _fitted(results)
    preprocessor = next(iter(fits.values())).model.preprocessor_
    failures = [f"{name} {results[name]}." for name in settings.models if name not in fits]
    sections = [
        performance.verdict(assessment, failures + explanation.censoring_warning(cox)),
        about.cohort(cohort, preprocessor),
        about.validation(cohort, splits, results),
        *performance.sections(assessment),
        explanation.attributions(attributions, assessment.horizons[-1]),
        explanation.regression(cox),
        simulation.truth(splits.pairs[0][1], assessment),
        simulation.study(study_errors),
        about.methods(assessment, settings.model_dump(exclude={"files", "compute", "elsa"})),
    ]
    return Page(cohort.name, sections, cohort.stamp)


def write_report(
    page: Page, assessment: Assessment
) -> tuple[str, pd.DataFrame, dict[str, str], dict[str, str], str]:
    """Return the page, the metrics, the files of tables and figures, and a summary."""
    metrics = for_spreadsheets(assessment.scores.metrics[COLUMNS], page.stamp)
    summary = page.summary()
    logging.getLogger(__name__).info("Results\n%s", summary)
    return page.html(), metrics, page.table_files(), page.figure_files, summary


def _fitted(results: Results) -> dict[str, Fitted]:
    return {name: fit for name, fit in results.items() if isinstance(fit, Fitted)}

import logging

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError
from hazardformer.common.jobs import Pending
from hazardformer.datasets.parameters import Settings
from hazardformer.evaluation.assessment import Assessment, assess, with_truth
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks, long_table
from hazardformer.evaluation.scores import COLUMNS
from hazardformer.evaluation.times import Schedule
from hazardformer.evaluation.verdict import main_scores
from hazardformer.explanation.cox_analysis import CoxAnalysis, cox_analysis
from hazardformer.explanation.importance import Importance, find_importance
from hazardformer.io.csv_output import stack, stamped
from hazardformer.models import HazardModel
from hazardformer.report import cohort as cohort_report
from hazardformer.report import effects, methods, performance, simulation, verdict
from hazardformer.report.page import Files, Page
from hazardformer.validation.held_out import Fitted, with_validation

Results = dict[str, Fitted | str]


def gather_results(**started: Pending[Fitted | str] | str) -> Results:
    """Wait for the models' results, of which one at least must be a fit."""
    results = {
        name: fit if isinstance(fit, str) else fit() for name, fit in sorted(started.items())
    }
    results = {name: results[name] for name in started}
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
        options,
        settings.seed,
    )
    truth = [test.true_hazards for _, test in splits.pairs if test.true_hazards is not None]
    return with_truth(assessment, np.concatenate(truth)) if truth else assessment


def analyse_cox(cohort: Cohort, _: object) -> CoxAnalysis:
    """Find hazard ratios, and test proportional hazards and independent censoring.

    The second input only holds it back until the fits have started, so that it runs beside them.
    """
    return cox_analysis(cohort.X, cohort.y, cohort.visits, cohort.landmark)


def explain_models(
    results: Results, cohort: Cohort, schedule: Schedule, settings: Settings
) -> Pending[Importance]:
    """Start finding which covariates drive the final models' risks, and when."""
    people = settings.evaluation.attribution_people
    return find_importance(
        _models(results), cohort, schedule.horizons[-1], people, settings.seed, settings.compute
    )


def keep_models(
    results: Results, assessment: Assessment, cohort: Cohort, splits: Splits, settings: Settings
) -> dict[str, HazardModel | str]:
    """Return each final model with its scores, and as the best that with the lowest."""
    wording = cohort.wording.under(settings.report)
    models = {
        f"{name}_model": fit
        if isinstance(fit, str)
        else with_validation(fit.model, name, assessment, splits, cohort, wording)
        for name, fit in results.items()
    }
    return models | {"best_model": models[f"{next(iter(main_scores(assessment.scores)))}_model"]}


def list_predictions(assessment: Assessment, cohort: Cohort) -> pd.DataFrame:
    """Return everyone's risks at the horizons, from models that had not seen them."""
    axes = (assessment.y.index, assessment.risks.causes, assessment.horizons)
    tables = {name: long_table(*axes, risk=risk) for name, risk in assessment.at_horizons.items()}
    return stamped(stack(tables, "model"), cohort.stamp)


def compose_page(
    results: Results,
    assessment: Assessment,
    cohort: Cohort,
    splits: Splits,
    settings: Settings,
    second: list[Cohort],
    cox: CoxAnalysis,
    pending_drivers: Pending[Importance],
    study_errors: pd.DataFrame,
) -> Page:
    """Put the sections of a run's report in order."""
    drivers = pending_drivers()
    models, causes = _models(results), assessment.risks.causes
    wording, fitted = (
        cohort.wording.under(settings.report),
        next(iter(models.values())).preprocessor_,
    )
    failures = [f"{name} {results[name]}." for name in settings.models if name not in models]
    paragraphs = [
        *methods.development(cohort, splits, models, assessment.horizons, wording),
        methods.scoring(assessment, wording, settings.evaluation.margin),
        methods.explanation(drivers, wording),
    ]
    data = {
        name: digest for people in (cohort, *second) for name, digest in people.hashes().items()
    }
    how = methods.section(paragraphs, data, settings.behind_a_run(), assessment.scores.notes)
    how.files["fit_seconds"] = pd.DataFrame(
        [(n, fit.seconds) for n, fit in _fitted(results).items()], columns=["model", "seconds"]
    )
    sections = [
        verdict.section(assessment, wording, failures + effects.censoring_warning(cox), saved=True),
        cohort_report.section(cohort, fitted, wording, second, drivers.ranked),
        performance.section(assessment, wording),
        effects.section(drivers, cox, causes, wording),
        *simulation.truth(splits.pairs[0][1], assessment),
        *simulation.study(study_errors),
        how,
    ]
    subtitle = f"Events: {joined(map(wording.cause, causes))}. Validated by {splits.description}."
    return Page(f"Risk prediction in {cohort.name}", subtitle, sections, cohort.stamp)


def write_report(
    page: Page, assessment: Assessment, settings: Settings
) -> tuple[str, pd.DataFrame, Files, Files, str]:
    """Return the page, the metrics, the files of tables and figures, and a summary."""
    figures, summary = page.figure_files(settings.compute), page.summary()
    logging.getLogger(__name__).info("Results\n%s", summary)
    metrics = stamped(assessment.scores.metrics[COLUMNS], page.stamp)
    return page.html(figures), metrics, page.table_files(), figures, summary


def _models(results: Results) -> dict[str, HazardModel]:
    return {name: fit.model for name, fit in _fitted(results).items()}


def _fitted(results: Results) -> dict[str, Fitted]:
    return {name: fit for name, fit in results.items() if isinstance(fit, Fitted)}

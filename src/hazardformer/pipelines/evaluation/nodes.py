from pathlib import Path

import numpy as np

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.predicted_risks import read_scored
from hazardformer.common.errors import InputError, in_file, listed
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.pipelines.reporting.nodes import Report, report_outputs
from hazardformer.report.pages import scores_page
from hazardformer.validation.censoring_predictors import censoring_predictors
from hazardformer.validation.further_analyses import FurtherAnalyses, analyse_further

_MOST_HORIZONS = 6  # more would crowd the report's figures


def score_risks(
    outcomes: Path,
    risks_file: Path | None,
    cohort: Layout,
    evaluation: Evaluation,
    questions: FurtherAnalyses,
    report: StudyLabels,
    seed: int,
    compute: Compute,
) -> Report:
    """Score a file of risks at all its times, and draw curves at the horizons."""
    if risks_file is None:
        raise InputError("Name the file of risks with `files.risks`.")
    with_covariates = evaluation.censoring != "marginal"
    named = cohort.with_cause_names(report.cause_names)
    people, risks, fold = read_scored(outcomes, risks_file, named, evaluation.fold, with_covariates)
    report.check(list(dict.fromkeys([*people.causes, *risks.causes])))
    horizons = np.unique(evaluation.horizons or _default_horizons(risks.times))
    with in_file(risks_file):
        absent = np.setdiff1d(horizons, risks.times)
        if len(absent):
            raise InputError(
                f"There are no risks at the horizon {listed(absent)}. Choose a time that this "
                "file has."
            )
        predictors = censoring_predictors(people)
        X = predictors if predictors.shape[1] else None
        assessment = assess(people.y, risks, horizons, Refitting.of(fold), evaluation, seed, X)
    further = analyse_further(questions, assessment, [people], report.smallest_cell)
    settings = {"seed": seed, "evaluation": evaluation.model_dump()}
    labels = people.labels.under(report)
    page = scores_page(people, risks_file.name, assessment, further, settings, labels)
    return report_outputs(page, compute)


def _default_horizons(times: np.ndarray) -> np.ndarray:
    """Return all the file's times if they are few, and otherwise three of them."""
    if len(times) <= _MOST_HORIZONS:
        return times
    return np.quantile(times, [0.25, 0.5, 1], method="lower")

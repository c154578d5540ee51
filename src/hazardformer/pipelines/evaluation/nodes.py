from pathlib import Path

import numpy as np

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.risks import read_scored
from hazardformer.common.errors import InputError, in_file, listed
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.pipelines.reporting.nodes import Report, report_outputs
from hazardformer.report.pages import scores_page
from hazardformer.validation.questions import Questions, answer


def score_risks(
    outcomes: Path,
    risks_file: Path | None,
    cohort: Layout,
    evaluation: Evaluation,
    questions: Questions,
    report: Wording,
    seed: int,
    compute: Compute,
) -> Report:
    """Score a file of risks at all its times. Curves come at the horizons, or at up to six."""
    if risks_file is None:
        raise InputError("Name the file of risks with `files.risks`.")
    covariates = evaluation.censoring != "marginal"
    people, risks, fold = read_scored(outcomes, risks_file, cohort, evaluation.fold, covariates)
    report.check([*people.causes, *risks.causes])
    spread = np.quantile(risks.times, [0.25, 0.5, 1], method="lower")
    horizons = np.unique(evaluation.horizons or (risks.times if len(risks.times) <= 6 else spread))
    with in_file(risks_file):
        if len(absent := np.setdiff1d(horizons, risks.times)):
            raise InputError(
                f"There are no risks at the horizon {listed(absent)}. Choose among its times."
            )
        refitting, X = Refitting.of(fold), people.X if people.X.shape[1] else None
        assessment = assess(people.y, risks, horizons, refitting, evaluation, seed, X)
    answers = answer(questions, assessment, [people], report.smallest_cell)
    settings = {"seed": seed, "evaluation": evaluation.model_dump()}
    wording = people.wording.under(report)
    page = scores_page(people, risks_file.name, assessment, answers, settings, wording)
    return report_outputs(page, compute)

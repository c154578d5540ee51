import logging
from pathlib import Path

import numpy as np

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.risks import read_scored
from hazardformer.common.errors import InputError, in_file, listed
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.pipelines.reporting.nodes import Report, report_files
from hazardformer.report.pages import scores_page


def score_risks(
    outcomes: Path,
    risks_file: Path | None,
    cohort: Layout,
    evaluation: Evaluation,
    report: Wording,
    seed: int,
    compute: Compute,
) -> Report:
    """Score a file of risks at all its times. Curves come at the horizons, or at up to six."""
    if risks_file is None:
        raise InputError("Name the file of risks with `files.risks`.")
    people, risks, fold = read_scored(outcomes, risks_file, cohort, evaluation.fold)
    report.check(risks.causes)
    refitting = Refitting() if fold is None else Refitting(fold, 2 + 1 / max(fold.max(), 1))
    spread = np.quantile(risks.times, [0.25, 0.5, 1], method="lower")
    horizons = np.unique(evaluation.horizons or (risks.times if len(risks.times) <= 6 else spread))
    with in_file(risks_file):
        if len(absent := np.setdiff1d(horizons, risks.times)):
            raise InputError(
                f"There are no risks at the horizon {listed(absent)}. Choose among its times."
            )
        assessment = assess(people.y, risks, horizons, refitting, evaluation, seed)
    page = scores_page(
        assessment,
        (outcomes.name, risks_file.name),
        people.sources,
        {"seed": seed, "evaluation": evaluation.model_dump()},
        people.wording.under(report),
    )
    logging.getLogger(__name__).info("Results\n%s", page.summary())
    return report_files(page, compute)

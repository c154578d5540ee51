from pathlib import Path

import numpy as np

from hazardformer.cohort.cohort import checksums
from hazardformer.cohort.reading import time_unit
from hazardformer.cohort.risks import read_scored
from hazardformer.common.errors import InputError, in_file, listed
from hazardformer.common.labels import Wording
from hazardformer.datasets.parameters import Settings
from hazardformer.evaluation.assessment import Assessment, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.report import cohort, methods, performance, verdict
from hazardformer.report.page import Page, Section


def score_risks(outcomes: Path, risks_file: Path | None, settings: Settings) -> Assessment:
    """Score a file of risks at all its times. Curves come at the horizons, or at up to six."""
    if risks_file is None:
        raise InputError("Name the file of risks with `files.risks`.")
    options = settings.evaluation
    y, risks, fold = read_scored(outcomes, risks_file, settings.cohort, options.fold)
    settings.report.check(risks.causes)
    refitting = Refitting() if fold is None else Refitting(fold, 2 + 1 / max(fold.max(), 1))
    spread = np.quantile(risks.times, [0.25, 0.5, 1], method="lower")
    horizons = np.unique(options.horizons or (risks.times if len(risks.times) <= 6 else spread))
    with in_file(risks_file):
        if len(absent := np.setdiff1d(horizons, risks.times)):
            raise InputError(
                f"There are no risks at the horizon {listed(absent)}. Choose among its times."
            )
        return assess(y, risks, horizons, refitting, options, settings.seed)


def describe_scores(
    assessment: Assessment, outcomes: Path, risks_file: Path, settings: Settings
) -> Page:
    """Put the sections of the report in order."""
    wording = Wording(time_unit=time_unit(settings.cohort)).under(settings.report)
    people = assessment.sample.outcomes
    sections = [
        verdict.section(assessment, wording, []),
        Section(
            "The cohort", [cohort.overview(people, wording), cohort.incidence(people, wording)]
        ),
        performance.section(assessment, wording),
        methods.section(
            [methods.scoring(assessment, wording, settings.evaluation.margin)],
            checksums(outcomes, risks_file),
            settings.model_dump(include={"seed", "evaluation"}),
            assessment.scores.notes,
        ),
    ]
    return Page(
        f"Scoring predicted risks: {risks_file.name}",
        f"Against the outcomes in {outcomes.name}",
        sections,
    )

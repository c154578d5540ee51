"""The sections that only the validation of a saved model has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.common.cells import interval, p_value, percent, value
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_external import CovariateShift, SharedRecalibration
from hazardformer.report.cohort_section import summary_cell
from hazardformer.report.landmarks_section import landmarks_note
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.sentences import EMPTY, HIDDEN, sentences
from hazardformer.report.subgroups_section import subgroups_warning
from hazardformer.report.verdict_section import (
    at_a_glance_table,
    censoring_remarks,
    first_landmark_summary,
    ranking_table,
)
from hazardformer.validation.description import LARGE_DIFFERENCE, Quartiles
from hazardformer.validation.performance import CALIBRATION_TOLERANCE


def external_verdict_section(findings: SharedFindings) -> Section | None:
    """Say whether the model's risks are right in this cohort, and whether recalibration helps."""
    external = findings.external
    if external is None:
        return None
    say = sentences("external", findings.labels)
    recalibration = external.recalibration
    faults = [
        (row, interval(row.value, row.lower, row.upper, style=".2f"))
        for row in external.miscalibrations.itertuples()
    ]
    parts: list[Part] = []
    if recalibration:
        evidence = say("recalibration_evidence", recalibration, faults)
        parts.append(Text(evidence, "finding", say("recalibration_lead", recalibration)))
    horizon = findings.scores.horizons[-1]
    evidence = say(
        "calibration_evidence", external, faults, horizon, CALIBRATION_TOLERANCE, findings.landmarks
    )
    parts += [
        Text(evidence, "finding", say("calibration_lead", external, faults)),
        *(
            Text(say("unrecorded", cause, recalibration), "warning")
            for cause in external.unrecorded
        ),
        subgroups_warning(findings),
        landmarks_note(findings),
        *censoring_remarks(findings),
        replace(at_a_glance_table(findings, findings.scores.models), in_summary=True),
        Fold("The prediction error", [replace(ranking_table(findings), in_summary=False)]),
        Fold("The update", [_updates_table(recalibration, findings.labels)])
        if recalibration
        else None,
    ]
    return Section("Verdict", parts, first_landmark_summary(findings))


def shifts_section(findings: SharedFindings) -> Section | None:
    """Compare these people with those who trained the model."""
    external = findings.external
    if external is None:
        return None
    say = sentences("external", findings.labels)
    shifts = external.shifts
    data = pd.DataFrame(
        {
            "covariate": [_row_label(shift, StudyLabels()) for shift in shifts],
            "training": [_training_cell(shift.training) for shift in shifts],
            "here": [_cell(shift.here) for shift in shifts],
            "standardised_difference": [shift.standardised_difference for shift in shifts],
        }
    )
    differences = data["standardised_difference"].astype(float)
    shown = data.assign(
        covariate=[_row_label(shift, findings.labels) for shift in shifts],
        standardised_difference=differences.map(_signed),
    )
    shown.columns = ["Covariate", "In training", "Here", "Standardised difference"]
    sizes = differences.abs().sort_values(ascending=False)
    large = shown["Covariate"][sizes.index[sizes > LARGE_DIFFERENCE]].tolist()
    lead = say("shifts_lead", large, LARGE_DIFFERENCE)
    note = say("shifts_note", has_hidden=any(shift.here is None for shift in shifts))
    parts: list[Part] = [
        Text(say("trained_on", external.training_rows), "finding", lead),
        ReportTable("cohort_differences", say("shifts_caption"), shown, note, data),
    ]
    return Section("How the two cohorts differ", parts)


def _updates_table(recalibration: SharedRecalibration, labels: StudyLabels) -> ReportTable:
    say = sentences("external", labels)
    data = recalibration.updates
    shown = {
        "Cause": data["cause"].map(labels.title),
        "Update": data["update"],
        "p": [p_value(p) or EMPTY for p in data["p"]],
        "Level": data["level"],
        "Slope": data["slope"],
    }
    caption = say("updates_caption")
    return ReportTable("recalibration", caption, pd.DataFrame(shown), say("updates_note"), data)


def _row_label(shift: CovariateShift, labels: StudyLabels) -> str:
    name = labels.column(shift.covariate)
    if shift.missing:
        return f"{name} missing"
    if shift.level is None:
        return name
    return f"{name} = {labels.level(shift.covariate, shift.level) or value(shift.level)}"


def _training_cell(cell: Quartiles | float) -> str:
    """Write a share in whole percents: more digits could reveal a small count in training."""
    return summary_cell(cell) if isinstance(cell, Quartiles) else f"{cell:.0%}"


def _cell(cell: Quartiles | float | None) -> str:
    if cell is None:
        return HIDDEN
    return summary_cell(cell) if isinstance(cell, Quartiles) else percent(cell)


def _signed(difference: float) -> str:
    return EMPTY if np.isnan(difference) else interval(difference, np.nan, np.nan, style="+.2f")

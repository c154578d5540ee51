"""The sections that only the report on a retraining has: the decision, and drift."""

from collections.abc import Iterator

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.production.drift import FEWEST_NEW
from hazardformer.report.landmarks_section import landmarks_note
from hazardformer.report.page import Part, ReportTable, Section, Text
from hazardformer.report.sentences import sentences
from hazardformer.report.verdict_section import (
    censoring_remarks,
    first_landmark_summary,
    ranking_table,
)

_YES_OR_NO = {True: "yes", False: "no"}


def decision_section(findings: SharedFindings) -> Section | None:
    """Say which model is now in use, and why."""
    if findings.retraining is None:
        return None
    version = findings.retraining.version
    say = sentences("retraining", findings.labels)
    is_steady = version.compared_with is not None and not version.drift
    parts: list[Part] = [
        Text(version.reason, "finding", say("lead", version)),
        Text("", "finding", say("drift_lead", [])) if is_steady else None,
        *(Text(warning, "warning") for warning in (*version.changes, *version.drift)),
        *(Text(check, "finding") for check in version.checks),
        landmarks_note(findings),
        *censoring_remarks(findings),
        ranking_table(findings),
    ]
    return Section("Decision", parts, first_landmark_summary(findings))


def drift_section(findings: SharedFindings) -> Section | None:
    """Compare the people now with those behind the model that was in use."""
    retraining = findings.retraining
    if retraining is None:
        return None
    say = sentences("retraining", findings.labels)
    version = retraining.version
    if version.compared_with is None:
        return Section("Drift", [Text("", "finding", say("first_version"))])
    kinds = {
        "the covariates": retraining.covariate_drift,
        "calibration": retraining.calibration_drift,
    }
    lead = say("drift_lead", [kind for kind, table in kinds.items() if _drifted(table)])
    parts: list[Part] = [
        Text(say("drift_opening", version, FEWEST_NEW), "finding", lead),
        _covariate_table(retraining.covariate_drift, findings.labels),
        _calibration_table(retraining.calibration_drift, findings.labels),
    ]
    return Section("Drift", parts)


def drift_sentences(
    covariates: pd.DataFrame, calibration: pd.DataFrame, labels: StudyLabels
) -> Iterator[str]:
    """Yield a sentence for each kind of drift, and each group of people that shows it."""
    say = sentences("retraining", labels)
    for people, rows in _drifted(covariates):
        names = rows.sort_values("stability_index", ascending=False)["covariate"]
        yield say("covariate_drift", people, names.tolist())
    for people, rows in _drifted(calibration):
        latest = rows.drop_duplicates("cause", keep="last")
        yield say("calibration_drift", people, [say("ratio", row) for row in latest.itertuples()])


def _drifted(table: pd.DataFrame) -> list:
    return list(table[table["drifted"]].groupby("people", sort=False)) if len(table) else []


def _covariate_table(table: pd.DataFrame, labels: StudyLabels) -> ReportTable | None:
    if table.empty:
        return None
    say = sentences("retraining", labels)
    table = table.sort_values(["drifted", "stability_index"], ascending=False)
    shown = {
        "Covariate": table["covariate"].map(labels.column),
        "Among": table["people"],
        "Stability index": table["stability_index"].map("{:.3f}".format),
        "Missing then": table["missing_then"].map("{:.1%}".format),
        "Missing now": table["missing_now"].map("{:.1%}".format),
        "Drifted": table["drifted"].map(_YES_OR_NO),
    }
    caption = say("covariates_caption")
    note = say("covariates_note")
    return ReportTable("covariate_drift", caption, pd.DataFrame(shown), note, table)


def _calibration_table(table: pd.DataFrame, labels: StudyLabels) -> ReportTable | None:
    if table.empty:
        return None
    say = sentences("retraining", labels)
    estimates = table[["value", "lower", "upper"]].to_numpy()
    shown = {
        "Among": table["people"],
        "Cause": table["cause"].map(labels.title),
        "Horizon": table["time"].map(labels.time),
        "When stored": table["then"].map("{:.2f}".format, na_action="ignore"),
        "Now": [interval(*row, style=".2f") for row in estimates],
        "Drifted": table["drifted"].map(_YES_OR_NO),
    }
    caption = say("calibration_caption")
    note = say("calibration_note")
    return ReportTable("calibration_drift", caption, pd.DataFrame(shown), note, table)

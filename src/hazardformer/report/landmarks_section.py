"""Accuracy against the time of prediction, and what the history adds to baseline covariates."""

from dataclasses import replace
from typing import Any

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_landmarks import SharedLandmarks
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.panels import Curves, Line, time_axis
from hazardformer.report.model_labels import looks, model_label
from hazardformer.report.page import Part, ReportTable, Section, Text
from hazardformer.report.performance_figures import models_to_draw
from hazardformer.report.sentences import EMPTY, sentences
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.further_analyses import NO_HISTORY


def history_finding(findings: SharedFindings) -> Text | None:
    """Say how much the history lowers the prediction error."""
    if findings.history is None:
        return None
    say = sentences("landmarks", findings.labels)
    verdict = findings.history.verdict
    return Text(say("history_evidence", verdict), "finding", say("history_lead", verdict))


def landmarks_note(findings: SharedFindings) -> Text | None:
    """Say which results are over all landmarks, and which are about the first."""
    if findings.landmarks is None:
        return None
    return Text(sentences("landmarks", findings.labels)("scope", findings), "note")


def landmarks_section(findings: SharedFindings) -> Section | None:
    """Show the scores at each landmark, if there are several."""
    landmarks = findings.landmarks
    if landmarks is None:
        return None
    say = sentences("landmarks", findings.labels)
    model = findings.history.verdict.model if findings.history else findings.scores.first
    scores = landmarks.scores
    if findings.history:
        without = findings.history.scores
        scores = pd.concat([scores, without[without["model"] == NO_HISTORY]], ignore_index=True)
    at_horizon = scores[scores["time"] == landmarks.horizon]
    removed = _rows(at_horizon, "ipa", None)
    own = [(row, _percent(row)) for row in removed[removed["model"] == model].itertuples()]
    parts: list[Part] = [
        Text(say("scoring"), "finding", say("trend", model, landmarks.horizon, own)),
        _figure(findings, at_horizon, model, landmarks.horizon),
        _table(findings, landmarks, removed, model),
        Text(say("left_out", landmarks.left_out), "warning"),
        *(Text(say("assumption", note), "note") for note in landmarks.notes),
    ]
    return Section("Accuracy by the time of prediction", parts, {"scores_by_landmark": scores})


def _figure(findings: SharedFindings, scores: pd.DataFrame, model: str, horizon: float) -> Plot:
    labels = findings.labels
    say = sentences("landmarks", labels)
    models = list(dict.fromkeys([model, *models_to_draw(findings.scores)]))
    look = looks(findings.scores.models, emphasised=model)
    look[NO_HISTORY] = replace(look[model], dash="dotted", width=1.0)
    names = {name: model_label(name) for name in models}
    names[NO_HISTORY] = f"{names[model]} {NO_HISTORY}"
    axis, unit = time_axis(labels, scores["landmark"].max())
    axis = axis.replace("Time", "Time of prediction")

    def panel(
        rows: pd.DataFrame, title: str, label: str, guide: float, percent: str = ""
    ) -> Curves:
        lines = []
        for name, shown in names.items():
            own = rows[rows["model"] == name]
            limits = (own["lower"], own["upper"]) if name == model else None
            if len(own):
                lines.append(Line(shown, look[name], own["landmark"], own["value"], limits))
        return Curves(title, axis, label, lines, guide, percent, x_unit=unit, x_range=(None, None))

    panels = [panel(_rows(scores, "ipa", None), "All causes", "Error removed (IPA)", 0, "y")]
    for cause in findings.scores.causes:
        panels.append(panel(_rows(scores, "auc", cause), labels.title(cause), "AUC", 0.5))
    drawn = [own for own in panels if own.lines]
    caption = say("figure_caption", horizon)
    return Plot("landmarks", caption, say("figure_reading", model), drawn, row_height=2.3)


def _table(
    findings: SharedFindings, landmarks: SharedLandmarks, removed: pd.DataFrame, model: str
) -> ReportTable:
    labels = findings.labels
    say = sentences("landmarks", labels)
    shown = {
        "Landmark": [labels.time(landmark) for landmark in landmarks.people],
        "People": [f"{people:,}" for people in landmarks.people.values()],
        "Scored up to": [labels.time(last) for last in landmarks.last_times.values()],
    }
    for name, heading in ((model, "Error removed"), (NO_HISTORY, NO_HISTORY.capitalize())):
        cells = {
            row.landmark: _percent(row) for row in removed[removed["model"] == name].itertuples()
        }
        if cells:
            shown[heading] = [cells.get(landmark, EMPTY) for landmark in landmarks.people]
    caption = say("table_caption", model, landmarks.horizon)
    return ReportTable("landmarks", caption, pd.DataFrame(shown), say("table_note"))


def _rows(scores: pd.DataFrame, metric: str, cause: Cause | None) -> pd.DataFrame:
    """Return a metric's rows for one cause, or for all causes together."""
    of_cause = scores["cause"].isna() if cause is None else scores["cause"] == cause
    return scores[(scores["metric"] == metric) & of_cause]


def _percent(row: Any) -> str:
    return interval(row.value, row.lower, row.upper, style=".1%")

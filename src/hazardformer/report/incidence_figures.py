"""The figures of cumulative incidence: of the whole cohort, and by group of predicted risk."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_incidence import (
    IncidencePanel,
    SharedIncidence,
    SharedRiskGroups,
)
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import GRADES, Look, distinct_looks
from hazardformer.plotting.panels import Curves, Line, time_axis
from hazardformer.report.sentences import sentences

_GROUP_NAMES = {2: ("Low", "High"), 3: ("Low", "Middle", "High")}
_HIDDEN_MARK = "*"
_ROW_HEIGHT = 2.9  # inches, with room for the numbers at risk


def incidence_figure(incidence: SharedIncidence, labels: StudyLabels) -> Plot:
    """Draw the cumulative incidence of each cause."""
    say = sentences("incidence", labels)
    titled = [
        (say("since_entry_title", incidence), incidence.since_entry),
        (say("scored_title"), incidence.scored),
        (say("entry_scale_title", incidence.entry_column), incidence.on_entry_scale),
    ]
    drawn = [(title, panel) for title, panel in titled if panel and any(panel.curves)]
    names = [labels.cause(cause) for cause in incidence.causes]
    looks = distinct_looks(len(names))
    panels = [_draw(title, panel, names, looks, ["At risk"], labels) for title, panel in drawn]
    has_hidden = any(panel.has_hidden_count for _, panel in drawn)
    is_rounded = any(panel.is_rounded for _, panel in drawn)
    reading = say("cohort_reading", incidence, has_hidden, is_rounded)
    return Plot("incidence", say("cohort_caption", incidence), reading, panels, 2, _ROW_HEIGHT)


def risk_groups_figure(
    groups: SharedRiskGroups, model: str, horizon: float, labels: StudyLabels
) -> Plot:
    """Draw each cause in groups of a model's predicted risk, with the test of their difference."""
    say = sentences("incidence", labels)
    panels = []
    for (cause, panel), test in zip(groups.panels.items(), groups.tests.itertuples(), strict=True):
        title = labels.title(cause)
        if test.df:
            title += f"\n{say('test_result', groups, test.p)}"
        grades = _GROUP_NAMES[len(panel.curves)]
        names = [f"{grade} risk" for grade in grades]
        panels.append(_draw(title, panel, names, [GRADES[g] for g in grades], grades, labels))
    has_hidden = any(panel.has_hidden_count for panel in groups.panels.values())
    reading = say("groups_reading", groups, horizon, has_hidden)
    return Plot("risk_groups", say("groups_caption", model), reading, panels, 2, _ROW_HEIGHT)


def risk_group_tests(groups: SharedRiskGroups, labels: StudyLabels) -> pd.DataFrame:
    """Return the tests of the risk groups, with the name of the test."""
    name = sentences("incidence", labels)("test_name", groups)
    tests = groups.tests[:0] if groups.at_visits else groups.tests
    return tests.assign(test=name)[["model", "cause", "time", "test", "chisq", "df", "p"]]


def _draw(
    title: str,
    panel: IncidencePanel,
    names: Sequence[str],
    looks: Sequence[Look],
    at_risk_names: Sequence[str],
    labels: StudyLabels,
) -> Curves:
    axis, unit = time_axis(labels, panel.last)
    lines = [
        Line(
            name,
            look,
            curve.times,
            curve.values,
            limits=(curve.lower, curve.upper),
            kind="steps" if curve.steps else "line",
        )
        for name, look, curve in zip(names, looks, panel.curves, strict=True)
        if curve
    ]
    lines += [
        Line(f"{name}, as diagnosed", replace(look, dash="dotted"), curve.times, curve.values)
        for name, look, curve in zip(names, looks, panel.diagnosed, strict=False)
        if curve
    ]
    at_risk = {
        name: [_HIDDEN_MARK if count is None else f"{count:,}" for count in counts]
        for name, counts in zip(at_risk_names, panel.at_risk, strict=True)
    }
    return Curves(
        title,
        axis,
        "Cumulative incidence",
        lines,
        percent="y",
        y_range=(0, None),
        marks=panel.marks.tolist(),
        at_risk=at_risk,
        x_unit=unit,
        x_range=(panel.start / unit, panel.last / unit),
    )

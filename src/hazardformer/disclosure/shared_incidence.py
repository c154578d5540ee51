"""What may be shared of cumulative incidence: curves that move by several events at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import is_small, points_to_keep, rounded
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.times import last_seen
from hazardformer.plotting.panels import round_marks, time_axis
from hazardformer.survival.aalen_johansen import steady_start
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.risk_sets import RiskSets
from hazardformer.validation.incidence import (
    ObservedGroup,
    PanelByAge,
    censored_at,
    everyone_scored,
    risk_groups,
    whole_panel,
)

Group = ObservedGroup | PanelByAge
_POINTS = 60  # evenly spaced, so that no point of a curve is at one person's own time
_POINTS_OF_A_PANEL = 20  # its curves are smooth, and each point takes memory
_PEOPLE_FOR_EACH_WAVE = 10  # with fewer on average, the time of a wave may be one person's


class IncidenceCurve(NamedTuple):
    """An estimate with its 95% limits. It has `steps` if it has a point at every wave."""

    times: np.ndarray
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    steps: bool


@dataclass(frozen=True)
class IncidencePanel:
    """Curves from `start` to `last`, and each group's numbers at risk at the `marks`.

    The numbers are exact unless the panel `is_rounded`. A curve with too few events is None.
    Where illness is seen only at visits, the `curves` are estimates of onset, and those of the
    whole cohort have the `diagnosed` beside them.
    """

    curves: list[IncidenceCurve | None]
    start: float
    last: float
    marks: np.ndarray
    at_risk: list[list[int | None]]
    diagnosed: Sequence[IncidenceCurve | None] = ()
    is_rounded: bool = False

    @property
    def has_hidden_count(self) -> bool:
        """Whether any number at risk is hidden."""
        return any(None in counts for counts in self.at_risk)


@dataclass(frozen=True)
class SharedIncidence:
    """A curve for each cause since entry, and under delayed entry on the `entry_column`'s scale.

    The curves since entry use the censoring weights of the scores if `ipcw`. Where only a part
    of the cohort is scored, that part has the weighted curves, in `scored`.
    """

    causes: list[Cause]
    weighted: bool
    since_entry: IncidencePanel
    ipcw: bool = False
    scored: IncidencePanel | None = None
    on_entry_scale: IncidencePanel | None = None
    entry_column: str | None = None
    at_visits: bool = False


@dataclass(frozen=True)
class SharedRiskGroups:
    """For each cause, a curve for each group of a model's risks, and a row of `tests`.

    The test is Gray's in a `simple_sample`, and else a robust Wald test. There is none if illness
    is seen only `at_visits`.
    """

    panels: dict[Cause, IncidencePanel]
    tests: pd.DataFrame
    simple_sample: bool
    ipcw: bool
    at_visits: bool = False


def share_incidence(
    outcomes: Outcomes,
    labels: StudyLabels,
    entry_column: str | None = None,
    assessment: Assessment | None = None,
) -> SharedIncidence:
    """Estimate each cause. If the `assessment` models censoring, so do its people's curves."""
    since_entry = _whole_follow_up(outcomes.since_entry(), labels)
    shared = SharedIncidence(outcomes.causes, outcomes.weight is not None, since_entry)
    if outcomes.entry is not None:
        panel = _whole_follow_up(outcomes, labels)
        shared = replace(shared, on_entry_scale=panel, entry_column=entry_column)
    if assessment is None or not assessment.sample.modelled:
        return shared
    # The model of censoring ends at the last time scored, and so do these curves.
    last = assessment.risks.times[-1]
    scored = everyone_scored(assessment)
    truncated = replace(scored, outcomes=censored_at(scored.outcomes, last))
    codes = {cause: code for code, cause in enumerate(scored.outcomes.causes, start=1)}
    curves = [
        _curve(truncated, codes[cause], 0, last, labels.smallest_cell) if cause in codes else None
        for cause in outcomes.causes
    ]
    panel = _panel(curves, [scored.outcomes], 0, last, labels)
    if len(scored.outcomes) == len(outcomes):
        return replace(shared, since_entry=panel, ipcw=True)
    return replace(shared, scored=panel)


def share_panel_incidence(
    outcomes: Outcomes, X: pd.DataFrame, labels: StudyLabels, entry_column: str | None = None
) -> SharedIncidence:
    """Estimate each cause of a panel with the help of covariates, beside what was diagnosed."""

    def beside_diagnosed(own: Outcomes, group: Callable[[np.ndarray], Group]) -> IncidencePanel:
        diagnosed = own.as_diagnosed()
        start = steady_start(diagnosed)
        last = _last_time(replace(diagnosed, time=last_seen(own)), labels.smallest_cell)
        estimated = group(np.linspace(start, last, _POINTS_OF_A_PANEL + 1))
        curves, seen = (
            [_curve(g, k + 1, start, last, labels.smallest_cell) for k in range(len(own.causes))]
            for g in (estimated, ObservedGroup(diagnosed))
        )
        return replace(_panel(curves, [diagnosed], start, last, labels), diagnosed=seen)

    since_entry = beside_diagnosed(outcomes.since_entry(), partial(whole_panel, outcomes, X))
    weighted = outcomes.weight is not None
    shared = SharedIncidence(outcomes.causes, weighted, since_entry, at_visits=True)
    if outcomes.entry is None:
        return shared
    by_age = beside_diagnosed(outcomes, partial(PanelByAge, outcomes))
    return replace(shared, on_entry_scale=by_age, entry_column=entry_column)


def share_risk_groups(assessment: Assessment, model: str, labels: StudyLabels) -> SharedRiskGroups:
    """Estimate each cause in thirds of a model's risks, unless a group or all events are few."""
    smallest = labels.smallest_cell
    last = assessment.horizons[-1]
    panels = {}
    tests = []
    for code, cause in enumerate(assessment.risks.causes, start=1):
        found = risk_groups(assessment, model, code)
        if found is None or min(len(group.outcomes) for group in found.groups) < smallest:
            continue
        curves = [_curve(group, code, 0, last, smallest) for group in found.groups]
        if any(curves):
            groups = [group.outcomes for group in found.groups]
            panels[cause] = _panel(curves, groups, 0, last, labels)
            tests.append((model, cause, last, *found.test))
    outcomes = assessment.sample.outcomes
    return SharedRiskGroups(
        panels,
        pd.DataFrame(tests, columns=["model", "cause", "time", "chisq", "df", "p"]),
        simple_sample=outcomes.is_simple_sample,
        ipcw=assessment.sample.modelled and not assessment.is_panel,
        at_visits=assessment.is_panel,
    )


def _whole_follow_up(outcomes: Outcomes, labels: StudyLabels) -> IncidencePanel:
    start = steady_start(outcomes)
    last = _last_time(outcomes, labels.smallest_cell)
    curves = [
        _curve(ObservedGroup(outcomes), code, start, last, labels.smallest_cell)
        for code in range(1, len(outcomes.causes) + 1)
    ]
    return _panel(curves, [outcomes], start, last, labels)


def _last_time(outcomes: Outcomes, smallest: int) -> float:
    """Return a time that a smallest cell of people reach, rounded down so that it is nobody's."""
    reached = np.sort(outcomes.time)[-min(smallest, len(outcomes))] or outcomes.time.max() or 1
    second_digit = 10 ** (np.floor(np.log10(reached)) - 1)
    return np.floor(reached / second_digit + 1e-9) * second_digit


def _curve(
    group: Group, cause: int, start: float, last: float, smallest: int
) -> IncidenceCurve | None:
    """Estimate a curve at times with no events between them, or at least a smallest cell."""
    outcomes = group.outcomes
    waves = outcomes.waves[(outcomes.waves > start) & (outcomes.waves <= last)]
    at_waves = outcomes.in_waves and len(outcomes) >= _PEOPLE_FOR_EACH_WAVE * len(waves)
    times = np.append(start, waves) if at_waves else np.linspace(start, last, _POINTS + 1)
    if group.only_at is not None:
        at_waves = False
        times = np.union1d(start, group.only_at[group.only_at <= last])
    event_times = np.sort(outcomes.time[outcomes.event == cause])
    events = np.where(times > start, np.searchsorted(event_times, times, "right"), 0)
    kept = points_to_keep(smallest, events, len(event_times) - events)
    if not events[kept].any():
        return None
    # In a panel, onsets come before the first diagnosis.
    has_risen = events > 0 if group.only_at is None else times > start
    values, lower, upper = np.where(has_risen[kept], group.incidence(cause, times[kept]), 0)
    return IncidenceCurve(times[kept], values, lower, upper, bool(at_waves and kept.all()))


def _panel(
    curves: list[IncidenceCurve | None],
    groups: list[Outcomes],
    start: float,
    last: float,
    labels: StudyLabels,
) -> IncidencePanel:
    _, unit = time_axis(labels, last)
    marks = unit * round_marks(start / unit, last / unit)
    if len(groups) == 1:
        exact = _at_risk(groups[0], marks, labels.smallest_cell)
        if exact.count(None) <= len(exact) / 2:  # else rounded numbers tell more
            return IncidencePanel(curves, start, last, marks, [exact])
    at_risk = [_rounded_at_risk(group, marks, labels.smallest_cell) for group in groups]
    return IncidencePanel(curves, start, last, marks, at_risk, is_rounded=True)


def _at_risk(people: Outcomes, marks: np.ndarray, smallest: int) -> list[int | None]:
    """Count those at risk, and hide counts that are small or differ by few from another."""
    counts = RiskSets(people).number_at_risk(marks)
    if people.entry is not None:
        # People also join the risk set, so a change in the count reveals nobody.
        shown = ~is_small(counts, smallest)
    else:
        # The text gives the number censored, from which those at risk can be subtracted.
        censoring_times = np.sort(people.time[people.event == 0])
        censored = np.searchsorted(censoring_times, marks)
        remainder = np.where(censored > 0, censored, counts - len(censoring_times))
        shown = ~is_small(remainder, smallest)
        shown[shown] = points_to_keep(smallest, counts[shown], len(people) - counts[shown])
    return [int(count) if show else None for count, show in zip(counts, shown, strict=True)]


def _rounded_at_risk(group: Outcomes, marks: np.ndarray, smallest: int) -> list[int | None]:
    """Round the counts. Those of groups add up to the cohort's, and so would reveal hidden ones.

    All counts below two smallest cells are hidden, 0 included, so that a sum never singles one out.
    """
    counts = RiskSets(group).number_at_risk(marks)
    return [None if count < 2 * smallest else int(rounded(count, 2 * smallest)) for count in counts]

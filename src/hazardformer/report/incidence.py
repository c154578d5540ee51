"""Curves of cumulative incidence: of the whole cohort, and by group of predicted risk."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from hazardformer.common.cells import p_value
from hazardformer.common.labels import IN_A_YEAR, Wording, model_name
from hazardformer.common.privacy import is_small
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.curves import incidence_curves
from hazardformer.evaluation.intervals import effective_number, multiplier, variance, wilson
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import GRADES, Look, looks
from hazardformer.plotting.panels import Curves, Line, round_marks
from hazardformer.report.masking import events_by, spaced
from hazardformer.survival.aalen_johansen import steady_start
from hazardformer.survival.gray import gray_test
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

# From a cause and times, to its incidence and the two limits.
Estimator = Callable[[int, np.ndarray], np.ndarray]
_POINTS = 60
_WEIGHTED = " People are weighted by the model of censoring, as in the scores."
_GROUPS = {2: ("Low", "High"), 3: ("Low", "Middle", "High")}


def time_axis(wording: Wording, last: float) -> tuple[str, float]:
    """Return the label and the unit of an axis up to `last`: years, where there are three."""
    year = IN_A_YEAR.get(str(wording.time_unit).casefold(), np.inf)
    return ("Time (years)", year) if last >= 3 * year else (wording.time_axis, 1.0)


def of_cohort(
    outcomes: Outcomes, wording: Wording, scale: str | None = None, scored: Assessment | None = None
) -> Plot:
    """Draw each cause since entry, and under delayed entry on the `scale` of that column too.

    Where the scores model censoring, or leave people out, so does a panel of those `scored`.
    """
    panels, method = [_all_causes(outcomes.since_entry(), wording)], " (Aalen-Johansen)"
    reading = (
        "Each line is the share of people who have had that event first, with its 95% interval. "
        "Beneath the axis is how many are still followed and event-free. No stretch of a line "
        f"rests on fewer than {wording.smallest_cell} events, so a rare cause may have none."
    )
    if outcomes.entry is not None:
        title = "On the models' time scale" + f", that of {scale}" * bool(scale)
        panels = [
            replace(panels[0], title="Since each person's own entry"),
            replace(_all_causes(outcomes, wording), title=title),
        ]
        reading += (
            " On the models' scale people are at risk only from their entry, and the lines are "
            "for someone who is event-free where they start."
        )
    reading += " Lines are weighted, and numbers at risk are not." * (outcomes.weight is not None)
    if scored and (scored.sample.modelled or not scored.sample.scored.all()):
        own, method = _as_scored(scored, wording), ""
        if scored.sample.scored.sum() == len(outcomes):
            panels[0] = replace(own, title=panels[0].title)
            reading += _WEIGHTED
        else:
            everyone = replace(panels[0], title="The whole cohort (Aalen-Johansen)")
            panels[:1] = everyone, replace(own, title="The people scored")
            reading += " The curves of the people scored allow for censoring as the scores do."
        if len(panels) > 1:
            reading += " The other curves take censoring to be independent."
    caption = f"Cumulative incidence{method}, with numbers at risk"
    drawn = [panel for panel in panels if panel.lines]
    return Plot("incidence", caption, reading + _star(drawn), drawn, 2, row_height=2.9)


def by_risk(assessment: Assessment, model: str, wording: Wording) -> tuple[Plot, pd.DataFrame]:
    """Draw each cause in thirds of the model's risk of it, and test whether they differ."""
    sample, last, smallest = assessment.sample, assessment.horizons[-1], wording.smallest_cell
    outcomes, panels, tests = _until(_scored(assessment), last), [], []
    simple = outcomes.weight is None and outcomes.cluster is None
    test, risks = "Gray's test" if simple else "Robust test", assessment.at_horizons[model]
    for k, cause in enumerate(assessment.risks.causes):
        risk = risks[sample.order, k, -1]
        cuts = np.quantile(risk, [1 / 3, 2 / 3], method="inverted_cdf", weights=sample.weight)
        third = np.searchsorted(cuts, risk)
        present, group, sizes = np.unique(
            third[sample.scored], return_inverse=True, return_counts=True
        )
        varies = any(np.ptp(risk[rows]) for rows in sample.folds)
        if not varies or len(sizes) < 2 or sizes.min() < smallest:
            continue
        groups = {name: outcomes[group == g] for g, name in enumerate(_GROUPS[len(sizes)])}
        lines = [
            _line(f"{name} risk", GRADES[name], own, k + 1, 0, last, smallest, estimator)
            for (name, own), level in zip(groups.items(), present, strict=True)
            for estimator in [_estimator(sample, third == level)]
        ]
        if events_by(assessment, cause, last) < smallest or not any(lines):
            continue
        found = gray_test(outcomes, group, k + 1)
        tests.append((model, cause, last, test, *found))
        p = p_value(found.p).replace("<", "< ") if found.p < 0.001 else f"= {p_value(found.p)}"
        title = wording.title(cause) + f"\n{test}: p {p}" * bool(found.df)
        panels.append(_panel(title, lines, groups, 0, last, wording))
    reading = (
        f"People are in thirds of their predicted risk of that cause by {wording.time(last)}. "
        "Each line is what then happened, with its 95% interval: the further apart, the better "
        "the model sorts people. Numbers at risk are beneath. A group with fewer than "
        f"{smallest} events has no line."
    )
    if sample.modelled:
        reading += f"{_WEIGHTED} The test takes censoring to be independent within a group."
    if not simple:
        reading += (
            " Gray's test holds only in a simple sample, so this is the Wald test of the areas "
            "under the curves, with the design's robust variance."
        )
    caption = f"Cumulative incidence by group of predicted risk: {model_name(model)}"
    table = pd.DataFrame(tests, columns=["model", "cause", "time", "test", "chisq", "df", "p"])
    return Plot("risk_groups", caption, reading + _star(panels), panels, 2, row_height=2.9), table


def _scored(assessment: Assessment) -> Outcomes:
    """Return the people scored, in the sample's order, over the time since entry."""
    followed = assessment.sample.followed[assessment.sample.scored]
    return followed if "weight" in assessment.y else replace(followed, weight=None)


def _until(outcomes: Outcomes, last: float) -> Outcomes:
    event = np.where(outcomes.time <= last, outcomes.event, 0)
    return replace(outcomes, time=outcomes.time.clip(max=last), event=event)


def _estimator(sample: Sample, chosen: np.ndarray) -> Estimator | None:
    """Return the scores' own estimate among the chosen, if it is not Aalen and Johansen's."""

    def weighted(cause: int, times: np.ndarray) -> np.ndarray:
        found = []
        for time in times:
            value, influence = Horizon(sample, time).incidence_among(cause, chosen)
            found.append((value, np.sqrt(variance(np.array([influence]), sample.outcomes)[0, 0])))
        values, se = np.transpose(found)
        size = np.array(effective_number(sample.weight[chosen]))
        return np.vstack([values, wilson(values, se, multiplier(sample.outcomes), size)])

    return weighted if sample.modelled else None


def _aalen_johansen(outcomes: Outcomes, cause: int, times: np.ndarray) -> np.ndarray:
    against_the_rest = np.where(outcomes.event == cause, 1, 2 * (outcomes.event > 0))
    curve = incidence_curves(replace(outcomes, event=against_the_rest, causes=[1, 2]), times)
    return curve.loc[curve["cause"] == 1, ["value", "lower", "upper"]].to_numpy().T


def _star(panels: list[Curves]) -> str:
    hidden = any("*" in cells for panel in panels for cells in panel.at_risk.values())
    return " A star hides a number that would give a few people away." * hidden


def _all_causes(outcomes: Outcomes, wording: Wording) -> Curves:
    smallest, start = wording.smallest_cell, steady_start(outcomes)
    # A rounded time that several people reach is nobody's own.
    reached = np.sort(outcomes.time)[-min(smallest, len(outcomes))] or outcomes.time.max() or 1
    digit = 10 ** (np.floor(np.log10(reached)) - 1)
    return _causes(outcomes, start, np.floor(reached / digit + 1e-9) * digit, wording)


def _as_scored(assessment: Assessment, wording: Wording) -> Curves:
    """End at the last time scored, as the model of censoring does."""
    sample, last = assessment.sample, assessment.risks.times[-1]
    estimator = _estimator(sample, np.ones(sample.n, bool))
    return _causes(_scored(assessment), 0, last, wording, estimator)


def _causes(
    outcomes: Outcomes,
    start: float,
    last: float,
    wording: Wording,
    estimator: Estimator | None = None,
) -> Curves:
    look, smallest = looks(range(len(outcomes.causes))), wording.smallest_cell
    drawn = _until(outcomes, last) if estimator else outcomes
    lines = [
        _line(wording.cause(cause), look[k], drawn, k + 1, start, last, smallest, estimator)
        for k, cause in enumerate(outcomes.causes)
    ]
    return _panel("", lines, {"At risk": outcomes}, start, last, wording)


def _line(
    label: str,
    look: Look,
    outcomes: Outcomes,
    cause: int,
    start: float,
    last: float,
    smallest: int,
    estimator: Estimator | None,
) -> Line | None:
    """Join points of the curve between which there are no events, or enough of them."""
    waves = np.unique(outcomes.time[(outcomes.time > start) & (outcomes.time <= last)])
    in_waves = len(waves) <= min(len(outcomes) / 10, 2 * _POINTS)
    times = np.append(start, waves) if in_waves else np.linspace(start, last, _POINTS + 1)
    own = np.sort(outcomes.time[outcomes.event == cause])
    events = np.searchsorted(own, times, "right") * (times > start)
    kept = spaced(smallest, events, len(own) - events)
    if not events[kept].any():
        return None
    estimator = estimator or partial(_aalen_johansen, outcomes)
    value, *limits = estimator(cause, times[kept]) * (events[kept] > 0)
    kind = "steps" if in_waves and kept.all() else "line"
    return Line(label, look, times[kept], value, tuple(limits), kind)  # type: ignore[arg-type]


def _panel(
    title: str,
    lines: list[Line | None],
    groups: dict[str, Outcomes],
    start: float,
    last: float,
    wording: Wording,
) -> Curves:
    (label, unit), smallest = time_axis(wording, last), wording.smallest_cell
    marks, at_risk = unit * round_marks(start / unit, last / unit), {}
    for name, people in groups.items():
        counts = RiskSets(people).number_at_risk(marks)
        shown = ~is_small(counts, smallest)
        if people.entry is None:  # only then is a fall in the count a number of people who left
            # The text counts everyone censored: less those at risk, that can leave a few people.
            lost = np.searchsorted(np.sort(people.time[people.event == 0]), marks)
            left = np.where(lost > 0, lost, counts - (people.event == 0).sum())
            shown = ~is_small(left, smallest) | (len(groups) > 1)
            shown[shown] = spaced(smallest, counts[shown], len(people) - counts[shown])
        at_risk[name] = [f"{n:,}" if ok else "*" for n, ok in zip(counts, shown, strict=True)]
    return Curves(
        title,
        label,
        "Cumulative incidence",
        list(filter(None, lines)),
        percent="y",
        y_range=(0, None),
        marks=marks.tolist(),
        at_risk=at_risk,
        x_unit=unit,
        x_range=(start / unit, last / unit),
    )

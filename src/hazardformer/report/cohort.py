"""The section on the people: who is in, what they are like, and what happened to them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import counted, joined
from hazardformer.common.labels import Wording
from hazardformer.evaluation.curves import incidence_curves
from hazardformer.evaluation.sample import Sample
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import looks
from hazardformer.plotting.panels import Curves, Line
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.report.characteristics import by_outcome, covariates_of, missing_values
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_RARE_CAUSE = 20


def section(
    cohort: Cohort,
    fitted: Preprocessor,
    wording: Wording,
    second: Sequence[Cohort] = (),
    ranked: Sequence[str] = (),
) -> Section:
    """Describe a cohort, and any second one. Long tables put the covariates as `ranked`."""
    people = cohort.at_landmark()
    outcomes, covariates = Outcomes.from_frame(people.y), covariates_of(people, fitted, ranked)
    parts: list[Part] = [
        overview(outcomes, wording),
        _flow(cohort, wording),
        by_outcome("characteristics", "Characteristics by outcome", covariates, outcomes, wording),
    ]
    for other in map(Cohort.at_landmark, second):
        described = (
            covariates_of(other, fitted, ranked),
            Outcomes.from_frame(other.y, outcomes.causes),
        )
        parts.append(by_outcome("second_cohort", f"The same in {other.name}", *described, wording))
    parts += [missing_values(covariates, fitted), incidence(outcomes, wording)]
    notes = [note for each in (cohort, *second) for note in each.notes]
    for encoder in filter(None, [fitted.covariates, fitted.measurements]):
        notes += [f"Column {n!r} is set aside: it is constant or empty." for n in encoder.set_aside]
    counts = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)[1:]
    notes += [
        f"{wording.title(cause)} has fewer than {_RARE_CAUSE} events: expect wide intervals."
        for cause, count in zip(outcomes.causes, counts, strict=True)
        if count < _RARE_CAUSE
    ]
    return Section("The cohort", [*parts, *(Text(note, "note") for note in notes)])


def _flow(cohort: Cohort, wording: Wording) -> Table:
    flow, left = cohort.flow, len(cohort.at_landmark())
    steps = [("Simulated", 0, len(cohort))] if flow is None else [*flow.itertuples(index=False)]
    if left < len(cohort):
        at = wording.time(cohort.landmark or 0)
        steps.append(
            (f"Event-free and followed at the landmark scored, {at}", len(cohort) - left, left)
        )
    steps.append(("Analysed, with any gaps imputed", 0, left))
    data = pd.DataFrame(steps, columns=["step", "excluded", "people"])
    return Table("exclusions", "Flow of people", data.rename(columns=str.capitalize), data=data)


def overview(outcomes: Outcomes, wording: Wording) -> Text:
    """Count the people and their events."""
    counts, people = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1), len(outcomes)
    events = [
        f"{wording.cause(c)} in {counted(n, people)}"
        for c, n in zip(outcomes.causes, counts[1:], strict=True)
    ]
    half = Sample(outcomes, errors=False).marginal.median
    median = wording.time(float(f"{half:.3g}")).removeprefix("time ")
    return Text(
        f"There were {people:,} people, with a median follow-up of {median} (reverse "
        "Kaplan-Meier). "
        f"Their first events were: {joined(events, 20)}. The other {counted(counts[0], people)} "
        "were censored: free of every event when last seen."
    )


def incidence(outcomes: Outcomes, wording: Wording) -> Plot:
    """Draw each cause's cumulative incidence, above the numbers at risk."""
    from matplotlib.ticker import MaxNLocator

    # The last few times are single people's, and say little.
    last = np.sort(outcomes.time)[-min(5, len(outcomes))] or outcomes.time.max()
    times, look = np.linspace(0, last, 121), looks(range(len(outcomes.causes)))
    waves = np.unique(outcomes.time[outcomes.time <= last])
    times = np.append(0, waves) if len(waves) * 10 <= min(len(outcomes), 1200) else times
    curves = incidence_curves(outcomes, times).groupby("cause", sort=False)
    lines = [
        Line(
            wording.cause(cause),
            look[k],
            times,
            own["value"],
            (own["lower"], own["upper"]),
            "steps",
        )
        for k, cause in enumerate(outcomes.causes)
        for own in [curves.get_group(k + 1)]
    ]
    marks = np.array(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, last))
    marks = marks[(marks >= 0) & (marks <= last)]
    at_risk = dict(zip(marks, RiskSets(outcomes).number_at_risk(marks), strict=True))
    panel = Curves(
        "", wording.time_axis, "Cumulative incidence", lines, None, "y", (0, None), at_risk=at_risk
    )
    reading = (
        "Each line is the share of people who have had that event first, by each time, with its "
        "95% interval. Beneath the axis is how many are still followed and event-free; where few "
        "are, the lines are less certain."
    )
    caption = "Cumulative incidence (Aalen-Johansen), with numbers at risk"
    return Plot("incidence", caption, reading, [panel], row_height=3.1)

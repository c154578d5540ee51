"""The section on the people: who is in, what they are like, and what happened to them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import joined, percent
from hazardformer.common.labels import Wording
from hazardformer.common.privacy import is_small
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.intervals import effective_number
from hazardformer.evaluation.sample import Sample
from hazardformer.evaluation.verdict import FEWEST_EVENTS
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.report import incidence
from hazardformer.report.characteristics import by_outcome, covariates_of, missing_values
from hazardformer.report.masking import HIDDEN, pooled, why_hidden
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.survival.outcomes import Outcomes


def section(
    cohort: Cohort,
    fitted: Preprocessor | None,
    wording: Wording,
    second: Sequence[Cohort] = (),
    ranked: Sequence[str] = (),
    scored: Assessment | None = None,
) -> Section:
    """Describe a cohort, and any second one. Long tables put the covariates as `ranked`.

    The curves allow for censoring as it was `scored`.
    """
    people = cohort.at_landmark()
    outcomes, notes = Outcomes.from_frame(people.y), [*cohort.notes]
    parts: list[Part] = [overview(outcomes, wording), flow(cohort, wording)]
    if fitted:
        covariates, caption = covariates_of(people, fitted, ranked), "Characteristics by outcome"
        parts.append(by_outcome("characteristics", caption, covariates, outcomes, wording))
        for other in map(Cohort.at_landmark, second):
            own = (
                covariates_of(other, fitted, ranked),
                Outcomes.from_frame(other.y, outcomes.causes),
            )
            parts.append(by_outcome("second_cohort", f"The same in {other.name}", *own, wording))
            notes += other.notes
        parts.append(missing_values(covariates, wording.smallest_cell))
        for encoder in filter(None, [fitted.covariates, fitted.measurements]):
            notes += [
                f"Column {name!r} is set aside: it is constant or empty, or has only rare levels."
                for name in encoder.set_aside
            ]
    parts.append(incidence.of_cohort(outcomes, wording, cohort.layout.entry, scored))
    notes += [
        f"{wording.title(cause)} has fewer than {FEWEST_EVENTS} events: expect wide intervals."
        for cause, count in zip(outcomes.causes, np.bincount(outcomes.event)[1:], strict=True)
        if count < FEWEST_EVENTS
    ]
    return Section("The cohort", [*parts, *(Text(note, "note") for note in notes)])


def flow(cohort: Cohort, wording: Wording) -> Table:
    """Count those left after each exclusion. One of few people is joined with a neighbour."""
    left, smallest = len(cohort.at_landmark()), wording.smallest_cell
    given = [("Simulated", 0, len(cohort))] if cohort.flow is None else cohort.flow.to_numpy()
    steps: list[tuple] = list(map(tuple, given))
    source, _, start = steps.pop(0)
    if left < len(cohort):
        at = wording.time(cohort.landmark or 0)
        steps.append((f"Event-free and followed at the landmark, {at}", len(cohort) - left, left))
    while len(steps) > 1 and (small := is_small([step[1] for step in steps], smallest)).any():
        place = min(int(small.argmax()), len(steps) - 2)
        first, second = steps[place : place + 2]
        steps[place : place + 2] = [(f"{first[0]}; {second[0]}", first[1] + second[1], second[2])]
    if few := is_small(start - left, smallest):
        start, steps = None, [(step, None, left) for step, _, _ in steps]
    rows = [(source, 0, start), *steps, ("Analysed", 0, left)]
    data = pd.DataFrame(rows, columns=["step", "excluded", "people"])
    data = data.astype({"excluded": "Int64", "people": "Int64"})
    shown = data.astype(object).where(data.notna(), HIDDEN).rename(columns=str.capitalize)
    return Table("exclusions", "Flow of people", shown, why_hidden(smallest) if few else "", data)


def overview(outcomes: Outcomes, wording: Wording) -> Text:
    """Count the people and their events, and say how they were sampled."""
    counts, weighted = np.bincount(outcomes.event), outcomes.weight is not None
    shares = np.bincount(outcomes.event, outcomes.weights) / outcomes.weights.sum()
    names = ["censoring", *map(wording.cause, outcomes.causes)]
    pools = pooled(counts, wording.smallest_cell)
    ends = [
        f"{' or '.join(names[k] for k in pool)} in {counts[pool].sum():,} "
        f"({percent(shares[pool].sum())})"
        for pool in sorted(pools, key=lambda pool: 0 in pool)
    ]
    median = Sample(outcomes, errors=False).marginal.median
    _, unit = incidence.time_axis(wording, median)
    rounded = float(f"{median / unit:.3g}")
    length = f"{rounded:g} years" if unit > 1 else wording.time(rounded).removeprefix("time ")
    sentences = [
        f"There were {len(outcomes):,} people"
        + ("" if outcomes.cluster is None else f" in {outcomes.cluster.max() + 1:,} clusters")
        + f", with a median follow-up of {length}{' since entry' * (outcomes.entry is not None)} "
        "(reverse Kaplan-Meier).",
        f"Follow-up ended with {joined(ends, 21)}.",
        "Censored people were free of every event when last seen." * bool(counts[0]),
        f"Outcomes of fewer than {wording.smallest_cell} people are pooled."
        * (max(map(len, pools)) > 1),
        "Percents use the sampling weights, whose spread makes these people worth "
        f"{effective_number(outcomes.weights):,.0f} of equal weight (Kish)." * weighted,
    ]
    return Text(" ".join(filter(None, sentences)))

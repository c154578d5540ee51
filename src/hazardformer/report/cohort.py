"""The section on the people: who is in, what they are like, and what happened to them."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.preprocessor import Preprocessor
from hazardformer.evaluation.curves import incidence_curves
from hazardformer.evaluation.sample import Sample
from hazardformer.report.cells import counted, joined, number
from hazardformer.report.figures import Plot
from hazardformer.report.page import Section, Table, Text
from hazardformer.report.palette import looks
from hazardformer.report.panels import Curves, Line
from hazardformer.survival.life_table import LifeTable
from hazardformer.survival.outcomes import Outcomes
from hazardformer.wording import Wording

FEWEST_DESCRIBED = 10  # the summary of a smaller group comes close to being someone's row


def section(
    cohort: Cohort,
    fitted: Preprocessor,
    wording: Wording,
    second: Cohort | None = None,
    first_columns: list[str] | None = None,
) -> Section:
    """Describe a cohort, and any second one. A long table starts with `first_columns`."""
    people, flow = cohort.at_landmark(), pd.DataFrame(cohort.flow)
    if flow.empty:
        flow = pd.DataFrame({"step": ["Simulated"], "excluded": 0, "people": len(cohort)})
    if len(people) < len(cohort):
        step = (
            f"Event-free and followed at the landmark scored, {wording.time(cohort.landmark or 0)}"
        )
        flow.loc[len(flow)] = {
            "step": step,
            "excluded": len(cohort) - len(people),
            "people": len(people),
        }
    last = {"step": "Analysed, with any gaps imputed", "excluded": 0, "people": len(people)}
    flow = pd.concat([flow, pd.DataFrame([last])], ignore_index=True)
    outcomes, covariates = Outcomes.from_frame(people.y), _covariates(people, fitted, first_columns)
    encoders = filter(None, [fitted.covariates, fitted.measurements])
    unused = [name for encoder in encoders for name in encoder.set_aside]
    notes = [
        *people.notes,
        *(f"Column {n!r} is set aside: it is constant or empty." for n in unused),
    ]
    parts = [
        overview(outcomes, wording),
        Table("exclusions", "Flow of people", flow.rename(columns=str.capitalize), data=flow),
        _characteristics(
            "characteristics", "Characteristics by outcome", covariates, outcomes, wording
        ),
    ]
    if second is not None:
        other = second.at_landmark()
        described = (
            _covariates(other, fitted, first_columns),
            Outcomes.from_frame(other.y, outcomes.causes),
        )
        parts.append(
            _characteristics("second_cohort", f"The same in {other.name}", *described, wording)
        )
        notes += other.notes
    parts += [_missing(covariates, fitted), incidence(outcomes, wording)]
    return Section("The cohort", [*parts, *(Text(note, "note") for note in notes)])


def overview(outcomes: Outcomes, wording: Wording) -> Text:
    """Count the people and their events."""
    counts, people = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1), len(outcomes)
    events = [
        f"{counted(n, people)} {wording.cause(c)}"
        for c, n in zip(outcomes.causes, counts[1:], strict=True)
    ]
    sample = Sample(outcomes, errors=False)
    half = sample.table.times[min(np.sum(sample.G[1:] > 0.5), len(sample.table.times) - 1)]
    return Text(
        f"{people:,} people were followed to a median of {wording.time(float(f'{half:.3g}'))} (reverse "
        f"Kaplan-Meier). Their first events were: {joined(events, 20)}. The other "
        f"{counted(counts[0], people)} were censored: free of every event when last seen."
    )


def incidence(outcomes: Outcomes, wording: Wording) -> Plot:
    """Draw each cause's cumulative incidence, above the numbers at risk."""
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
    at_risk = dict(zip(marks, LifeTable(outcomes).number_at_risk(marks), strict=True))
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


def _covariates(people: Cohort, fitted: Preprocessor, first: list[str] | None) -> pd.DataFrame:
    table = fitted.covariates.check(fitted.tabulate(people.X, people.visits, people.landmark)[0])
    origins = fitted.origins
    order = {
        name: place
        for place, name in enumerate([*(first or []) * (len(origins) > 30), *people.X][::-1])
    }
    return table[sorted(origins, key=lambda name: -order.get(origins[name], -1))]


def _characteristics(
    name: str, caption: str, covariates: pd.DataFrame, outcomes: Outcomes, wording: Wording
) -> Table:
    titles = ["Censored", *map(wording.cause, outcomes.causes)]
    sizes = np.bincount(outcomes.event, minlength=len(titles))
    described = np.flatnonzero(sizes >= FEWEST_DESCRIBED)
    # Small groups stay out of the total too, or subtraction would bring them back.
    groups = [np.isin(outcomes.event, described), *(outcomes.event == k for k in described)]
    rows = [["People", *(f"{group.sum():,}" for group in groups)]]
    for label, column in covariates.items():
        if column.dtype.kind == "f" and column.head(500).nunique() <= 2 and column.nunique() <= 2:
            column = pd.Series(pd.Categorical(column)).cat.rename_categories(lambda x: f"{x:g}")
        if column.dtype.kind == "f":
            rows.append([label, *(_quartiles(column.to_numpy()[group]) for group in groups)])
            continue
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        counts = [np.bincount(codes[group] + 1, minlength=len(levels) + 1)[1:] for group in groups]
        for k in range(len(levels) == 2, len(levels)):
            rows.append([f"{label} = {levels[k]}", *(counted(n[k], n.sum()) for n in counts)])
    note = "Median (quartiles), or number (percent), among those with a value."
    if small := [titles[k] for k in np.flatnonzero((sizes > 0) & (sizes < FEWEST_DESCRIBED))]:
        note += f" Left out, as they are fewer than {FEWEST_DESCRIBED} people: {joined(small)}."
    shown = pd.DataFrame(rows, columns=["Covariate", "All", *(titles[k] for k in described)])
    return Table(name, caption, shown if len(described) else shown[:0], note)


def _quartiles(values: np.ndarray) -> str:
    if len(values := values[~np.isnan(values)]) < FEWEST_DESCRIBED / 2:
        return "too few"
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    years = low >= 1000 and high < 2200
    return "{} ({} to {})".format(
        *(f"{x:.0f}" if years else number(x) for x in (median, low, high))
    )


def _missing(covariates: pd.DataFrame, fitted: Preprocessor) -> Table | Text:
    gaps, fills = covariates.isna().sum(), {c.name: c.fill for c in fitted.covariates.columns}
    if not len(gaps := gaps[gaps > 0].sort_values(ascending=False, kind="stable")):
        return Text("No covariate has a missing value.")
    data = pd.DataFrame(
        {
            "covariate": gaps.index,
            "missing": gaps.array,
            "imputed with": [fills[n] for n in gaps.index],
        }
    )
    shown = data.assign(missing=[counted(count, len(covariates)) for count in gaps])
    incomplete = counted(covariates.isna().any(axis=1).sum(), len(covariates))
    note = (
        f"{incomplete} people lack at least one value. Covariates that are not listed are complete."
    )
    return Table(
        "missing_values", "Missing values", shown.rename(columns=str.capitalize), note, data
    )

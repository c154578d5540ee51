"""A cohort in a few lines: its people, their outcomes, and its columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.leaks.strongest import strongest_predictors
from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.histories.by_person import is_log
from hazardformer.cohort.summary.column_rows import COVARIATE, ColumnRow, column_rows
from hazardformer.common.cells import joined, number
from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import is_small, to_hide
from hazardformer.evaluation.sample import Sample
from hazardformer.evaluation.times import default_horizons
from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.outcomes import Outcomes

_MOST_COLUMNS = 60  # rows of the table; beyond that, plain covariates are only counted


def summary(
    cohort: Cohort,
    labels: StudyLabels,
    horizons: Sequence[float] = (),
    columns: Iterable[ColumnRow] | None = None,
) -> str:
    """Describe how a cohort was read. It may end up in a log, so it shows no small count."""
    columns = column_rows(cohort.layout, cohort) if columns is None else columns
    blocks = [
        "\n".join(_people(cohort, labels)),
        _outcomes(cohort.outcomes, labels, horizons),
        columns_table(columns),
        _strongest(cohort, labels),
        "\n".join(f"Note {number}. {note}" for number, note in enumerate(cohort.notes, 1)),
    ]
    return "\n\n".join(filter(None, blocks))


def columns_table(columns: Iterable[ColumnRow]) -> str:
    """Tabulate the columns. Of many, those with a role or a doubt go first."""
    rows = list(columns)
    telling = sorted(
        rows, key=lambda row: (row.role in (COVARIATE, "?", "not used"), not row.doubt)
    )
    shown = set(telling[:_MOST_COLUMNS])
    cells = [{k.title(): text for k, text in row._asdict().items()} for row in rows if row in shown]
    rest = len(rows) - len(cells)
    return _table(cells) + (f"\nThere are {rest:,} more columns." if rest else "")


def _people(cohort: Cohort, labels: StudyLabels) -> Iterator[str]:
    outcomes = cohort.outcomes
    design = {
        f"in {cohort.y.get('cluster', pd.Series()).nunique():,} clusters": outcomes.cluster,
        "with delayed entry": outcomes.entry,
        "with sampling weights": outcomes.weight,
    }
    people = [f"{len(cohort):,} people", *(text for text, own in design.items() if own is not None)]
    yield f"{cohort.name}: {', '.join(people)}."

    def time(value: float) -> str:
        return f"{number(value)} {labels.time_unit or ''}".strip()

    diagnosed = outcomes.as_diagnosed()
    median = Sample(diagnosed, errors=False).marginal.median
    longest = float(f"{diagnosed.since_entry().time.max():.2g}")
    usual = f"median {time(median)} (reverse Kaplan-Meier), " if np.isfinite(median) else ""
    yield f"Follow-up: {usual}longest about {time(longest)}."
    if outcomes.panel is not None:
        ill = cohort.y["event"].isin(outcomes.illnesses).to_numpy()
        gaps = (outcomes.time - outcomes.panel.last_well)[ill]
        if len(gaps) >= labels.smallest_cell:
            yield f"From the last visit when well to diagnosis: median {time(np.median(gaps))}."
        yield (
            "This is a panel. The table counts illness as diagnosed, so it misses those who fell "
            "ill and died between visits. The models and the report allow for them."
        )
    if cohort.visits is not None:
        visits = cohort.visits
        rows = f"visits with {visits.shape[1] - 2:,} measurements"
        if is_log(visits):
            rows = f"records with {visits['code'].nunique():,} codes"
        landmarks = joined(map(time, cohort.layout.landmark)) or cohort.layout.landmark_column
        yield f"Histories: {len(visits):,} {rows}, of {visits['id'].nunique():,} people."
        yield f"Landmarks: {landmarks}. The table counts from entry."


def _outcomes(outcomes: Outcomes, labels: StudyLabels, horizons: Sequence[float]) -> str:
    """Tabulate each cause's events and its crude risks (Aalen-Johansen), and then the censored."""
    outcomes = outcomes.as_diagnosed()
    followed = outcomes.since_entry()
    times = [time for time in sorted(horizons) if time <= followed.time.max()]
    times = times or list(default_horizons(outcomes, unit=labels.time_unit))
    risks = AalenJohansenCurve(followed).at(np.array(times))
    counts = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)
    hidden = to_hide(counts, labels.smallest_cell)
    people = [
        f"under {labels.smallest_cell}" if small else "hidden" if hide else f"{count:,}"
        for count, small, hide in zip(
            counts, is_small(counts, labels.smallest_cell), hidden, strict=True
        )
    ]
    leading = labels.leading(outcomes.causes)
    rows: list[dict[str, str]] = []
    for code, cause in enumerate(outcomes.causes, start=1):
        row = {"Outcome": labels.cause(cause) + (" (of interest)" if cause == leading else "")}
        row["People"] = people[code]
        for time, risk in zip(times, risks[code - 1], strict=True):
            events = ((followed.event == code) & (followed.time <= time)).sum()
            few = hidden[code] or is_small(events, labels.smallest_cell)
            row[f"Risk by {labels.time(time)}"] = "" if few else f"{risk:.1%}"
        rows.insert(0 if cause == leading else len(rows), row)
    return _table([*rows, {"Outcome": "censored", "People": people[0]}])


def _strongest(cohort: Cohort, labels: StudyLabels) -> str:
    found = strongest_predictors(cohort.X, cohort.y, labels.smallest_cell)
    if not found:
        return ""
    # The columns keep their own names, by which they can be excluded.
    words = labels.model_copy(update={"columns": {}})
    return (
        "These covariates alone predict best. When was each measured? Exclude any that was known "
        f"only after entry.\n{_table([each.cells(words) for each in found])}"
    )


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    """Align the cells on the left, under the first row's keys."""
    lines = [list(rows[0]), *([row.get(key, "") for key in rows[0]] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

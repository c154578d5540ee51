"""Each row's outcome, entry, weight and cluster, and the problems that leave a row without them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.event_coding import check_event_coding
from hazardformer.cohort.checks.outcome_columns import (
    UnusableRows,
    check_time_for_both_outcomes,
    dates_without_entry,
)
from hazardformer.cohort.columns.covariate_columns import typed_columns
from hazardformer.cohort.columns.event_codes import EventColumn
from hazardformer.cohort.columns.time_scales import (
    as_days,
    holds_years,
    is_code_for_unknown,
    numbers_or_missing,
    read_numbers,
    read_scale,
    unit_in_name,
    without_codes,
    years_after_entry,
)
from hazardformer.cohort.findings import Finding, counted_notes, shown_count
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import OutcomeRules, TimeRules
from hazardformer.cohort.steps.step2_roles import Roles
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.columns import as_numbers, blank_codes
from hazardformer.io.dates import calendar_years
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import identifier, tidy
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import plain_label

# Lines of the flow of people.
_IN_ORDER = "Follow-up ends after entry"
_WEIGHT_KNOWN = "Sampling weight known"


@dataclass
class RowOutcomes:
    """The outcomes of a table's rows.

    Attributes
    ----------
    y : DataFrame
        `time` and `event` (0 = censored), and any `entry`, `weight` and `cluster`.
    unit : str or None
        The unit of time, if the table shows it.
    unusable : list of UnusableRows
        Each problem that a row may have, in the order in which to report them.
    entry_date : Series or None
        The date of entry in calendar years, if the times came from dates.
    later_dates : dict
        Columns of calendar years that are not known at entry, each with the reason in words.
    """

    y: pd.DataFrame
    unit: str | None
    unusable: list[UnusableRows]
    notes: list[str] = field(default_factory=list)
    entry_date: pd.Series | None = None
    later_dates: dict[str, str] = field(default_factory=dict)


def read_row_outcomes(table: FileTable, roles: Roles, ids: pd.Series) -> RowOutcomes | Finding:
    """Read the outcome and the design of every row."""
    if roles.event is None:
        rows = _from_cause_dates(table, roles, ids)
    else:
        found = _from_time_and_event(table, roles, roles.event, ids)
        if isinstance(found, Finding):
            return found
        rows = found
    if rows.unit == "years" and roles.layout.entry:
        reason = "it holds dates, some after entry (--keep makes it a covariate)"
        rows.later_dates = dict.fromkeys(years_after_entry(table, roles.layout), reason)
    if roles.weight is not None:
        _add_weights(rows, table, roles, roles.weight)
    if roles.clusters:
        _add_clusters(rows, table, roles, ids)
    return rows


def _from_time_and_event(
    table: FileTable, roles: Roles, event_column: str, ids: pd.Series
) -> RowOutcomes | Finding:
    layout = roles.layout
    scale = read_scale(table, [*roles.ends, *roles.starts], layout)
    coded = scale.values[roles.ends].apply(is_code_for_unknown, args=(layout,))
    ends = scale.values[roles.ends].mask(coded)
    end = ends.bfill(axis=1)[roles.ends[0]].rename(",".join(roles.ends))  # the first one filled
    if scale.calendar_unit and not roles.starts:
        return dates_without_entry(table, layout, end)
    rows = _follow_up(end, scale.values[roles.starts], layout, ids, scale.calendar_unit)

    cells = without_codes(table.frame[[event_column]], layout)[event_column]
    events = EventColumn.of(table, cells, layout)
    if finding := check_event_coding(events, rows.y["time"], layout):
        return finding
    event = events.labels
    followed = event.mask(_never_followed(cells, end))
    if finding := check_time_for_both_outcomes(table, layout, end, followed):
        return finding
    rows.y.insert(1, "event", event)

    rows.unusable = [
        UnusableRows((end.isna() & coded.any(axis=1)).rename(end.name), "holds a code such as 999"),
        *_missing_numbers(end, scale.is_text[roles.ends].any(axis=1)),
        UnusableRows(event.isna() & ~events.invalid, "is missing"),
        UnusableRows(events.invalid, "is not an event code"),
        *rows.unusable,
    ]
    if len(roles.ends) > 1:
        note = f"The time is the first filled of {' and '.join(map(repr, roles.ends))}."
        differing = (ends.max(axis=1) > ends.min(axis=1)).sum()
        if differing:
            note += f" They differ for {shown_count(differing)} people."
        rows.notes.append(note)
    return rows


def _never_followed(event_cells: pd.Series, end: pd.Series) -> pd.Series:
    """Mark the rows with neither event nor time, if many others with an empty event have a time."""
    if not end.hasnans:
        return end.isna()
    empty = tidy(event_cells).isna()
    empty_is_censored = end[empty].count() > OutcomeRules.EMPTY_EVENT_SHARE * end.count()
    return empty & end.isna() & empty_is_censored


def _missing_numbers(
    values: pd.Series, is_text: pd.Series, step: str = UnusableRows.step
) -> list[UnusableRows]:
    return [
        UnusableRows((values.isna() & ~is_text).rename(values.name), "is missing", step),
        UnusableRows((values.isna() & is_text).rename(values.name), "is not a number", step),
    ]


def _from_cause_dates(table: FileTable, roles: Roles, ids: pd.Series) -> RowOutcomes:
    """Follow each person to their first event. On one day, the cause listed first counts."""
    layout = roles.layout
    contact_column, *cause_columns = roles.ends
    cells = without_codes(table.frame[list(dict.fromkeys([*roles.starts, *roles.ends]))], layout)
    if holds_years(numbers_or_missing(cells[contact_column].head(TimeRules.ROWS_FOR_YEARS))):
        unit = "years"
        typed = typed_columns(table, layout, list(cells))
        dates = typed.apply(as_numbers, args=("Give years, as in the other columns.",))
    else:
        unit = "days"
        dates = as_days(cells, layout, table.notes)
    last_contact = dates[contact_column].astype(float)
    by_cause = dates[cause_columns].astype(float).fillna(np.inf).to_numpy()
    first_event = by_cause.min(axis=1)
    has_event = np.isfinite(first_event)

    end = last_contact.mask(has_event, first_event)
    rows = _follow_up(end, dates[roles.starts], layout, ids, unit)
    labels = np.array([0, *map(plain_label, layout.cause_dates)], object)
    rows.y.insert(1, "event", labels[np.where(has_event, 1 + by_cause.argmin(axis=1), 0)])

    start = dates[roles.starts[0]]
    too_early = [
        UnusableRows((dates[name] < start).rename(name), "is before the entry date", _IN_ORDER)
        for name in roles.ends
    ]
    no_end = UnusableRows(last_contact.isna() & ~has_event, "is missing")
    rows.unusable = [no_end, *too_early, *rows.unusable]

    on_one_day = has_event & ((by_cause == first_event[:, None]).sum(axis=1) > 1)
    after_contact = has_event & (first_event > last_contact)
    counts = {
        "people had two events on one day: the cause listed first counts": on_one_day.sum(),
        "events are dated after the last contact, and are counted. If people are traced after "
        "that for some causes only, the risks of those causes are too high": after_contact.sum(),
    }
    rows.notes += counted_notes(counts)
    return rows


def _follow_up(
    end: pd.Series, starts: pd.DataFrame, layout: Layout, ids: pd.Series, calendar_unit: str | None
) -> RowOutcomes:
    """Return the time and any entry, counted from the origin. Dates without one count from entry.

    `starts` has the entry and then the origin, as far as the layout names them.
    """
    entry = starts.iloc[:, 0] if layout.entry else None
    origin: pd.Series | float = 0
    if layout.origin:
        origin = starts.iloc[:, -1]
    elif calendar_unit and entry is not None:
        several_rows = not layout.cluster and not ids.is_unique
        origin = entry.groupby(ids).transform("min") if several_rows else entry

    rows = RowOutcomes(
        pd.DataFrame({"time": elapsed(origin, end)}, end.index),
        calendar_unit or unit_in_name(layout.time),
        [UnusableRows(column.isna(), "is missing") for _, column in starts.items()],
    )
    if calendar_unit:
        since = repr(starts.columns[-1]) if layout.origin else "entry"
        rows.notes.append(f"Times are {calendar_unit} since {since}.")
        date = starts.iloc[:, 0]
        rows.entry_date = date if calendar_unit == "years" else calendar_years(date)

    if entry is not None:
        rows.y["entry"] = elapsed(origin, entry)
        early = (end < entry).rename(end.name)
        most = max(OutcomeRules.BEFORE_ENTRY_ROWS, OutcomeRules.BEFORE_ENTRY_SHARE * len(end))
        if not calendar_unit and early.sum() > most:
            raise InputError(
                f"Column {end.name!r} is below {entry.name!r} in {early.sum():,} rows. With "
                "--entry, both must be on one scale, such as age. If the time counts from entry, "
                "leave out --entry."
            )
        problem = "is before the entry date" if calendar_unit else "is before the entry"
        rows.unusable.append(UnusableRows(early, problem, _IN_ORDER))
    earliest = end if entry is None else entry
    problem = "is before the origin" if layout.origin else "is negative"
    rows.unusable.append(
        UnusableRows((earliest < origin).rename(earliest.name), problem, _IN_ORDER)
    )
    return rows


def _add_weights(rows: RowOutcomes, table: FileTable, roles: Roles, name: str) -> None:
    read = read_numbers(table, [name], roles.layout)
    if read.calendar_unit:
        raise InputError(f"Column {name!r} holds dates, not weights. Check --weight.")
    values = as_numbers(read.values[name], "Correct the weight.")
    refuse(values < 0, "is negative", "Correct the weight, or declare the code (--missing).")
    if roles.weight_is_inverted:
        refuse(
            (values == 0) | (values > 1),
            "is not a probability of being sampled",
            "With 1/COLUMN, each value must be above 0 and at most 1. Check --weight.",
        )
    rows.y["weight"] = 1 / values if roles.weight_is_inverted else values
    rows.unusable += _missing_numbers(values, read.is_text[name], _WEIGHT_KNOWN)


def _add_clusters(rows: RowOutcomes, table: FileTable, roles: Roles, ids: pd.Series) -> None:
    # A missing-value code for all columns, such as 99, may well be some household's number.
    codes = roles.layout.missing if isinstance(roles.layout.missing, dict) else {}
    cells = blank_codes(table.frame[roles.clusters], codes)
    first, *others = (identifier(cells[name]) for name in roles.clusters)
    cluster = first.str.cat(others, sep=", ") if others else first
    rows.y["cluster"] = cluster.fillna("(alone) " + ids) if cluster.hasnans else cluster
    alone = ids[cluster.isna()].nunique()
    rows.notes += counted_notes({"people have no cluster, and each is a cluster of one": alone})

"""Each row's outcome, entry, weight and cluster, and the problems that leave a row without them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.event_coding import (
    check_event_coding,
    check_status_coding,
    doubtful_causes,
)
from hazardformer.cohort.checks.outcome_columns import (
    UnusableRows,
    check_end_of_the_censored,
    check_time_for_both_outcomes,
    dates_without_entry,
)
from hazardformer.cohort.columns.covariate_columns import typed_columns
from hazardformer.cohort.columns.event_codes import EventColumn, causes_of_endpoint, read_statuses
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
from hazardformer.cohort.rows.first_event import FirstEvents
from hazardformer.cohort.rules import OutcomeRules, TimeRules
from hazardformer.cohort.steps.step2_roles import Roles
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.columns import as_numbers, blank_codes
from hazardformer.io.dates import calendar_years, days_since_1970
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, identifier, tidy
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import Cause, plain_label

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
    if roles.layout.cause_dates:
        rows = _from_cause_dates(table, roles, ids)
    elif roles.layout.endpoints:
        rows = _from_endpoints(table, roles, ids)
    else:
        rows = _from_time_and_event(table, roles, ids)
    if isinstance(rows, Finding):
        return rows
    if rows.unit == "years" and roles.layout.entry:
        reason = "it holds dates, some after entry (--keep makes it a covariate)"
        rows.later_dates = dict.fromkeys(years_after_entry(table, roles.layout), reason)
    if roles.weight is not None:
        _add_weights(rows, table, roles, roles.weight)
    if roles.clusters:
        _add_clusters(rows, table, roles, ids)
    return rows


def _from_time_and_event(table: FileTable, roles: Roles, ids: pd.Series) -> RowOutcomes | Finding:
    layout = roles.layout
    scale = read_scale(table, [*roles.ends, *roles.starts], layout)
    coded = scale.values[roles.ends].apply(is_code_for_unknown, args=(layout,))
    ends = scale.values[roles.ends].mask(coded)
    end = ends.bfill(axis=1)[roles.ends[0]].rename(",".join(roles.ends))  # the first one filled
    if scale.calendar_unit and not roles.starts:
        return dates_without_entry(table, layout, end)
    is_text = scale.is_text[roles.ends].any(axis=1)
    closing = _closing_time(layout, scale.calendar_unit)
    starts = scale.values[roles.starts]

    cells = without_codes(table.frame[roles.events], layout).iloc[:, 0]
    events = EventColumn.of(table, cells, layout)
    rows = _follow_up(end.fillna(closing), starts, layout, ids, scale.calendar_unit)
    if finding := check_event_coding(events, rows.y["time"], layout):
        return finding
    event = events.labels
    if layout.closing_date:
        stayed = end.isna() & ~is_text & ~events.invalid & (event.isna() | (event == 0))
        end, event, notes = _until_closing(end, event, stayed, closing)
        rows = _follow_up(end, starts, layout, ids, scale.calendar_unit)
        rows.notes += notes
    followed = event.mask(_never_followed(cells, end))
    if finding := check_time_for_both_outcomes(table, layout, end, followed):
        return finding
    rows.y.insert(1, "event", event)
    rows.notes += doubtful_causes(events)

    rows.unusable = [
        UnusableRows((end.isna() & coded.any(axis=1)).rename(end.name), "holds a code such as 999"),
        *_missing_numbers(end, is_text),
        *_missing_events(event, events.invalid),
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


def _missing_events(event: pd.Series, invalid: pd.Series) -> list[UnusableRows]:
    return [
        UnusableRows(event.isna() & ~invalid, "is missing"),
        UnusableRows(invalid, "is not an event code"),
    ]


def _from_endpoints(table: FileTable, roles: Roles, ids: pd.Series) -> RowOutcomes | Finding:
    """Follow each person to the first of their endpoints."""
    layout = roles.layout
    scale = read_scale(table, [*roles.ends, *roles.starts], layout)
    coded = scale.values.apply(is_code_for_unknown, args=(layout,))
    values = scale.values.mask(coded)
    if scale.calendar_unit and not roles.starts:
        return dates_without_entry(table, layout, values[roles.ends[0]])
    statuses = read_statuses(table, roles.events, layout)
    times = {}
    events = {}
    unusable = []
    follow_up = {}
    for cause, names in layout.endpoints.items():
        time, *status = find_columns(table.frame, names, "Check --endpoint.")
        times[cause] = values[time]
        events[cause] = _where_filled(values[time], cause)
        unusable += [
            UnusableRows(coded[time], "holds a code such as 999"),
            UnusableRows(scale.is_text[time], "is not a number"),
        ]
        for name in status:
            follow_up[name] = values[time]
            labels = statuses[name].labels
            events[cause] = causes_of_endpoint(labels, cause)
            undated = (values[time].isna() & labels.notna() & (labels != 0)).rename(time)
            unusable += _missing_events(labels, statuses[name].invalid)
            unusable.append(UnusableRows(undated, "is missing"))
    if finding := check_status_coding(statuses, follow_up, layout):
        return finding

    first = FirstEvents.of(pd.DataFrame(times), pd.DataFrame(events), ids)
    rows = _to_first_event(first, values[roles.starts], roles, ids, scale.calendar_unit)
    if isinstance(rows, RowOutcomes):
        rows.unusable = [*unusable, *rows.unusable]
        rows.notes += [note for status in statuses.values() for note in doubtful_causes(status)]
    return rows


def _from_cause_dates(table: FileTable, roles: Roles, ids: pd.Series) -> RowOutcomes | Finding:
    """Follow each person to their first event. The last contact is an endpoint that nobody has."""
    layout = roles.layout
    cells = without_codes(table.frame[list(dict.fromkeys([*roles.starts, *roles.ends]))], layout)
    fullest = roles.starts[0] if layout.closing_date else roles.ends[-1]
    if holds_years(numbers_or_missing(cells[fullest].head(TimeRules.ROWS_FOR_YEARS))):
        unit = "years"
        typed = typed_columns(table, layout, list(cells))
        dates = typed.apply(as_numbers, args=("Give years, as in the other columns.",))
    else:
        unit = "days"
        dates = as_days(cells, layout, table.notes)
    causes = [*layout.cause_dates, *([] if layout.closing_date else [0])]
    times = dates[roles.ends].astype(float)
    events = [_where_filled(times.iloc[:, place], cause) for place, cause in enumerate(causes)]
    first = FirstEvents.of(times, pd.concat(events, axis=1), ids)
    rows = _to_first_event(first, dates[roles.starts], roles, ids, unit)
    if isinstance(rows, RowOutcomes):
        start = dates[roles.starts[0]]
        rows.unusable[1:1] = [
            UnusableRows((dates[name] < start).rename(name), "is before the entry date", _IN_ORDER)
            for name in roles.ends
        ]
    return rows


def _where_filled(time: pd.Series, cause: Cause) -> pd.Series:
    """Return the cause where its time is filled, and 0 elsewhere."""
    return pd.Series(plain_label(cause), time.index, dtype=object).where(time.notna(), 0)


def _to_first_event(
    first: FirstEvents, starts: pd.DataFrame, roles: Roles, ids: pd.Series, unit: str | None
) -> RowOutcomes | Finding:
    """Return the outcomes that end with the first event, the last contact or the closing date."""
    layout = roles.layout
    end = first.time.rename(roles.ends[-1])
    event = first.event
    notes = first.notes
    if layout.closing_date:
        end, event, late = _until_closing(end, event, end.isna(), _closing_time(layout, unit))
        notes = notes + late
    if finding := check_end_of_the_censored(end, event):
        return finding
    rows = _follow_up(end, starts, layout, ids, unit)
    rows.y.insert(1, "event", event)
    rows.unusable.insert(0, UnusableRows(end.isna(), "is missing"))
    rows.notes += notes
    return rows


def _closing_time(layout: Layout, calendar_unit: str | None) -> float:
    """Return the closing date on the scale of the file's dates, or NaN if there is none."""
    if not layout.closing_date:
        return np.nan
    if not calendar_unit:
        raise InputError("A closing date (--last-contact) needs dates as the outcome's times.")
    days = days_since_1970(pd.Series([pd.Timestamp(layout.closing_date)]))
    return float((calendar_years(days) if calendar_unit == "years" else days).item())


def _until_closing(
    end: pd.Series, event: pd.Series, stayed: pd.Series, closing: float
) -> tuple[pd.Series, pd.Series, list[str]]:
    """Censor at the closing date those who `stayed`, and those whose follow-up ends after it."""
    late = end > closing
    ignored = (late & event.notna() & (event != 0)).sum()
    notes = counted_notes({"events came after the closing date, and are not counted": ignored})
    return end.mask(stayed | late, closing), event.mask(stayed | late, 0), notes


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
        calendar_unit or unit_in_name(layout.main_time),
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
            remedy = " If the time counts from entry, leave out --entry."
            raise InputError(
                f"Column {end.name!r} is below {entry.name!r} in {early.sum():,} rows. Both must "
                f"be on one scale, such as age.{'' if layout.is_panel else remedy}"
            )
        if layout.closing_date:
            too_late = entry > _closing_time(layout, calendar_unit)
            rows.unusable.append(UnusableRows(too_late, "is after the closing date", _IN_ORDER))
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

"""Each row's outcome and design, and the faults that leave a row without one."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.covariates import typed_columns
from hazardformer.cohort.columns.events import read_events
from hazardformer.cohort.columns.outcome_names import ask_for_outcome_names
from hazardformer.cohort.columns.times import (
    as_days,
    holds_dates,
    holds_years,
    later_years,
    named_columns,
    read_numbers,
    read_scale,
    rough_numbers,
    time_unit,
    without_codes,
)
from hazardformer.cohort.layout import INVERSE, Layout
from hazardformer.cohort.notes import about, counted_notes
from hazardformer.cohort.questions import Answer, Question, option
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.columns import as_numbers, blank_codes
from hazardformer.io.dates import is_date
from hazardformer.io.numbers import is_number
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, identifier, name_key, tidy
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import plain_label

IDENTICAL, NO_CLUSTERS = "identical", "none"  # what `cluster` takes besides columns
_NAME_THEM = (
    "Name the outcome's columns (--time and --event, or --entry, --last-contact and --cause-date)."
)
_TIME_NAME = re.compile(r"day|month|year|time|follow|contact|last|\bfu\b|date|cens")
_KNOWN, _IN_ORDER = "Outcome known", "Follow-up ends after entry"


@dataclass(frozen=True)
class Fault:
    """The `rows`, named after their column, that have a `problem`. `step` names it in the flow."""

    rows: pd.Series
    problem: str
    step: str = _KNOWN


@dataclass
class OutcomeRows:
    """`y` by the file's rows, of which those with `faults` cannot be used.

    The columns `aside` are no covariates, each for its reason.
    """

    y: pd.DataFrame
    unit: str | None
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    aside: dict[str, str] = field(default_factory=dict)
    entry_date: pd.Series | None = None


def read_outcome_rows(table: Table, layout: Layout, ids: pd.Series) -> OutcomeRows:
    """Read `time` and `event` (0 = censored), and any `entry`, `weight` and `cluster`."""
    rows = (_from_dates if layout.cause_dates else _from_time_and_event)(table, layout, ids)
    if rows.unit == "years" and layout.entry:
        why = "it holds dates, some after entry (--keep uses them)"
        rows.aside = dict.fromkeys(later_years(table, layout), why)
    if layout.weight:
        plain = name_key(layout.weight) in map(name_key, table.frame.columns)
        given = layout.weight if plain else layout.weight.removeprefix(INVERSE)
        (name,) = find_columns(table.frame, [given], "Check --weight.")
        read = read_numbers(table, [name], layout)
        if read.calendar:
            raise InputError(f"Column {name!r} holds dates, not weights. Check --weight.")
        weight = rows.y["weight"] = as_numbers(read.values[name], "Correct the weight.")
        refuse(weight < 0, "is negative", "Correct the weight, or declare the code (--missing).")
        if not plain:
            refuse((weight == 0) | (weight > 1), "is no chance of being sampled", "Check --weight.")
            rows.y["weight"] = 1 / weight
        rows.faults += _gaps(weight, read.stray[name], "Sampling weight known")
    if layout.cluster not in (None, IDENTICAL, NO_CLUSTERS):
        names = named_columns(table.frame, str(layout.cluster), "Check --cluster.")
        # A code for all columns, such as 99, may well be some household's number.
        cells = blank_codes(
            table.frame[names], [] if isinstance(layout.missing, list) else layout.missing
        )
        first, *others = (identifier(cells[name]) for name in names)
        cluster = first.str.cat(others, sep=", ") if others else first
        rows.y["cluster"] = cluster.fillna("(alone) " + ids) if cluster.hasnans else cluster
        alone = {"people have no cluster, and each counts as one": ids[cluster.isna()].nunique()}
        rows.notes += counted_notes(alone)
    return rows


def _gaps(values: pd.Series, stray: pd.Series, step: str = _KNOWN) -> list[Fault]:
    return [
        Fault((values.isna() & ~stray).rename(values.name), "is missing", step),
        Fault((values.isna() & stray).rename(values.name), "is not a number", step),
    ]


def _starts(table: Table, layout: Layout) -> list[str]:
    """Return the columns of the entry and the origin, so far as they are set."""
    named = filter(None, [layout.entry, layout.origin])
    return find_columns(table.frame, named, "Check --entry and --origin.")


def _from_time_and_event(table: Table, layout: Layout, ids: pd.Series) -> OutcomeRows:
    try:
        exits = named_columns(table.frame, layout.time, _NAME_THEM)
        (name,) = find_columns(table.frame, [layout.event], _NAME_THEM)
    except InputError as error:
        ask_for_outcome_names(table.frame, layout, error)
        raise
    starts = _starts(table, layout)
    if twice := {name, *starts} & set(exits):
        other = "event" if name in twice else "entry"
        raise InputError(f"The time and the {other} are both column {min(twice)!r}. {_NAME_THEM}")
    scale = read_scale(table, [*exits, *starts], layout)
    codes = scale.values[exits].apply(_is_code, args=(layout,))
    end = scale.values[exits].mask(codes).bfill(axis=1)[exits[0]].rename(",".join(exits))
    if scale.calendar and not starts:
        raise _since_when(table, layout, end)
    rows = _counted(end, scale.values[starts], layout, ids, scale.calendar)
    cells = without_codes(table.frame[[name]], layout)[name]
    event, invalid = read_events(table, cells, layout, rows.y["time"])
    # Where blank means censored and many such rows have a time, those without are not followed up.
    blank = tidy(cells).isna() if end.hasnans else end.isna()
    unfollowed = blank & end.isna() & (end[blank].count() > 0.1 * end.count())
    _check_gaps_are_not_one_group(table, layout, end, event.mask(unfollowed))
    rows.y.insert(1, "event", event)
    rows.faults[:0] = [
        Fault(end.isna() & codes.any(axis=1).rename(end.name), "holds a code such as 999"),
        *_gaps(end, scale.stray[exits].any(axis=1)),
        Fault(event.isna() & ~invalid, "is missing"),
        Fault(invalid, "is not an event code"),
    ]
    if len(exits) > 1:
        times = scale.values[exits].mask(codes)
        several = (times.max(axis=1) > times.min(axis=1)).sum()
        differ = f" They differ for {about(several)} people." * bool(several)
        rows.notes.append(
            f"The time is the first filled of {' and '.join(map(repr, exits))}.{differ}"
        )
    return rows


def _is_code(time: pd.Series, layout: Layout) -> pd.Series:
    """Mark a time such as 999 or 9999 that stands far above all others, unless it is to be kept."""
    code = time.max()
    rest = time[time < code]
    coded = re.fullmatch(r"99+|888+", f"{code:.0f}") and rest.nunique() > 10
    kept = name_key(time.name) in map(name_key, layout.keep)
    return (time == code) & bool(coded and code > 3 * rest.max() and not kept)


def _counted(
    end: pd.Series, starts: pd.DataFrame, layout: Layout, ids: pd.Series, dated: str | None
) -> OutcomeRows:
    """Count times from the origin. Dates, in the unit `dated`, without one count from entry."""
    entry, origin = None, starts.iloc[:, -1] if layout.origin else 0
    if layout.entry:
        entry = starts.iloc[:, 0]
        if dated and not layout.origin:
            several_rows = not layout.cluster and not ids.is_unique
            origin = entry.groupby(ids).transform("min") if several_rows else entry

    def since_origin(moment: pd.Series) -> pd.Series:
        return pd.Series(elapsed(origin, moment), moment.index)

    rows = OutcomeRows(pd.DataFrame({"time": since_origin(end)}), dated or time_unit(layout))
    rows.faults = [Fault(column.isna(), "is missing") for _, column in starts.items()]
    if dated:
        since = repr(starts.columns[-1]) if layout.origin else "entry"
        rows.notes.append(f"Times are {dated} since {since}.")
        rows.entry_date = (
            starts.iloc[:, 0] if dated == "years" else 1970 + starts.iloc[:, 0] / 365.25
        )
    if entry is None:
        early = "is before the origin" if layout.origin else "is negative"
        rows.faults.append(Fault((end < origin).rename(end.name), early, _IN_ORDER))
        return rows
    rows.y["entry"] = since_origin(entry).astype(float)
    early, negative = (end < entry).rename(end.name), (entry < origin).rename(entry.name)
    if not dated and early.sum() > max(5, len(end) / 5):
        raise InputError(
            f"Column {end.name!r} is below {entry.name!r} in {early.sum():,} rows. With --entry, "
            "both are on one scale, such as age. If the time counts from entry, leave out --entry."
        )
    rows.faults += [
        Fault(early, "is before the entry" + " date" * bool(dated), _IN_ORDER),
        Fault(negative, "is before the origin" if layout.origin else "is negative", _IN_ORDER),
    ]
    return rows


def _from_dates(table: Table, layout: Layout, ids: pd.Series) -> OutcomeRows:
    """Follow each person to their first event. On one day, the cause listed first wins."""
    starts = _starts(table, layout)
    ends = find_columns(table.frame, layout.outcome_columns, _NAME_THEM)
    cells = without_codes(table.frame[list(dict.fromkeys([*starts, *ends]))], layout)
    if in_years := holds_years(rough_numbers(cells[ends[0]].head(5000))):
        years = typed_columns(table, layout, list(cells))
        days = years.apply(as_numbers, args=("Give years, as in the other columns.",))
    else:
        days = as_days(cells, layout, table.notes)
    followed, by_cause = (
        days[ends[0]].astype(float),
        days[ends[1:]].astype(float).fillna(np.inf).to_numpy(),
    )
    first = by_cause.min(1)
    seen, unit = np.isfinite(first), "years" if in_years else "days"
    rows = _counted(followed.mask(seen, first), days[starts], layout, ids, unit)
    labels = np.array([0, *map(plain_label, layout.cause_dates)], object)
    rows.y.insert(1, "event", labels[seen * (1 + by_cause.argmin(1))])
    rows.faults[:0] = [
        Fault((days[name] < days[starts[0]]).rename(name), "is before the entry date", _IN_ORDER)
        for name in ends
    ]
    rows.faults.insert(0, Fault(followed.isna() & ~seen, "is missing"))
    counts = {
        "people had two events on one day: the cause listed first counts": (
            seen & ((by_cause == first[:, None]).sum(1) > 1)
        ).sum(),
        "events are dated after the last contact, and count. If people are traced for some "
        "causes only, those causes' risks are too high": (seen & (first > followed)).sum(),
    }
    rows.notes += counted_notes(counts)
    return rows


def _since_when(table: Table, layout: Layout, end: pd.Series) -> Question:
    """Ask for the date of entry, and offer the latest column of dates that precede the end."""
    head, earlier = Table(table.frame.head(2000)), {}
    for name in head.frame.columns:
        with suppress(InputError):
            values = read_numbers(head, [name], layout).values
            if holds_dates(values[name]) and holds_years(values[name]) == holds_years(end):
                days = read_scale(head, [name], layout).values[name]
                if (days < end.head(2000)).mean() > 0.9:
                    earlier[name] = days.median()
    entry: Answer = {"entry": max(earlier, key=earlier.__getitem__)} if earlier else {}
    return Question(
        f"Column {end.name!r} holds dates or timestamps, not times of follow-up. Name the column "
        "with the date of entry (--entry), from which times are then counted. If these numbers are "
        "durations after all, name the column in --keep.",
        **entry,
    )


def _check_gaps_are_not_one_group(
    table: Table, layout: Layout, end: pd.Series, event: pd.Series
) -> None:
    """Ask for a second column of times, if the first is filled only for one outcome."""
    if not (gaps := end.isna() & event.notna()).any():
        return
    censored = event == 0
    for group, who in ((censored, "without"), (event.notna() & ~censored, "with")):
        if group.sum() >= 5 and gaps[group].mean() > 0.5 > 2 * gaps[~group].mean():
            fills = [
                name
                for name, cells in table.frame[gaps].items()
                if _TIME_NAME.search(name_key(name))
                and (is_number(text := tidy(cells)) | is_date(text)).sum() > 0.8 * len(cells)
            ]
            # The column meant for these people is the one that the others lack most.
            fills.sort(key=lambda name: tidy(table.frame[name][~group]).str.contains(r"\d").sum())
            both = [layout.time, *fills[:1]][:: 1 if who == "without" else -1]
            shown = option("time", both if fills else [*both, "COLUMN"])
            answer: Answer = {"time": ",".join(both)} if fills else {}
            raise Question(
                f"Column {end.name!r} is missing for most people {who} an event, and to leave "
                "them out would bias every risk. Name the column that has their time as well "
                f"({shown}): the first filled counts.",
                **answer,
            )

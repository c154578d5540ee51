"""From a table's rows to one record a person: who is in, with which outcome."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.covariates import chosen_columns, with_decimal
from hazardformer.cohort.columns.ids import REPEATS, numbered, read_ids, refuse_missing
from hazardformer.cohort.columns.stset import stset_columns, unused_rows, with_stset
from hazardformer.cohort.columns.times import is_age
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.notes import about
from hazardformer.cohort.questions import Question, option
from hazardformer.cohort.rows.long_format import (
    ask_for_visit_times,
    counts_periods,
    has_visit_times,
    join_periods,
    repeats_outcomes,
    visit_times,
)
from hazardformer.cohort.rows.outcomes import NO_CLUSTERS, Fault, read_outcome_rows
from hazardformer.cohort.rows.selection import ask_for_one_endpoint, check_chosen, chosen_rows
from hazardformer.cohort.rows.start_stop import (
    Intervals,
    as_visits,
    chains,
    join_intervals,
    since_first,
)
from hazardformer.common.errors import InputError, in_rows
from hazardformer.io.tables import Table
from hazardformer.io.text import name_key

DesignCheck = Callable[[Table, pd.DataFrame, pd.Series, Layout], dict[str, str]]


@dataclass(frozen=True)
class Records:
    """The people of a table, each by the number of their first row.

    Attributes
    ----------
    layout : Layout
        With what the table itself has settled.
    left_out : Series
        The ids of the rows that are not among these people.
    intervals : Table or None
        Start-stop rows or those of the long format, as visits.
    aside : dict
        Columns that describe the design and so are no covariates, each with the reason.
    """

    table: Table
    y: pd.DataFrame
    ids: pd.Series
    layout: Layout
    unit: str | None
    flow: pd.DataFrame
    notes: list[str]
    left_out: pd.Series
    intervals: Table | None
    aside: dict[str, str]
    named_entry_date: pd.Series | None

    def entry_date(self, dates: pd.DataFrame | None = None) -> pd.Series | None:
        """Return the date of entry by id: the one that `entry` names, or the latest of `dates`."""
        found = self.named_entry_date
        if found is None and dates is not None:
            names = [name for name in dates if not re.search("birth|born|dob", name_key(name))]
            medians = dates[names].median().dropna()
            found = dates[medians.idxmax()] if len(medians) else None
        return None if found is None else found.loc[self.y.index].set_axis(self.index)

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.ids, name="id")

    def candidates(self, group: str | None) -> tuple[list[str], dict[str, str]]:
        """Return the columns that may be covariates, and the reason for each that is set aside."""
        layout, frame = self.layout, self.table.frame
        reserved = [str(self.ids.name), *layout.outcome_columns, *layout.design_columns]
        if layout.entry and layout.cause_dates and not layout.origin:
            reserved.remove(layout.entry)  # a date of entry, which `keep` makes a covariate
        names = chosen_columns(frame, layout, reserved)
        asked = set(map(name_key, [*layout.keep, *(layout.covariates or ())]))
        aside = stset_columns(frame) | {group or "": "validation splits by it"}
        aside |= dict.fromkeys(layout.score.values(), "it is a score to compare with")
        aside = {name: why for name, why in aside.items() if name_key(name) not in asked}
        aside["id"] = "its name is kept for the ids (rename it to use it)"
        chosen = set(map(name_key, names))
        aside = {name: why for name, why in aside.items() if name_key(name) in chosen} | self.aside
        roles = (name for name in reserved if name_key(name) in asked)
        aside |= dict.fromkeys(roles, "it gives the id, the outcome or the design")
        taken = set(map(name_key, aside))
        return [name for name in names if name_key(name) not in taken], aside


def read_records(table: Table, layout: Layout, check_design: DesignCheck | None = None) -> Records:
    """Read the outcomes, leave out those who have none, and join start-stop rows."""
    layout = with_stset(with_decimal(layout, table), table.frame)
    every_id, unused = read_ids(table.frame, layout.id), unused_rows(table.frame, layout)
    kept = chosen_rows(table, layout)
    check_chosen(kept)
    kept |= {"In Stata's analysis (_st)": ~unused} if unused.any() else {}
    chosen = np.logical_and.reduce([~unused, *kept.values()])
    table, ids = _rows(table, chosen), every_id[chosen]
    ask_for_one_endpoint(table, ids, layout)
    rows = read_outcome_rows(table, layout, ids)
    if layout.where:
        conditions = " and ".join(f"{name!r} is {value}" for name, value in layout.where.items())
        rows.notes.insert(0, f"Only the rows in which {conditions} are read.")
    complete, notes = _complete(rows.faults, layout)
    kept, notes = kept | complete, rows.notes + notes
    usable = np.logical_and.reduce([np.ones(len(rows.y), bool), *complete.values()])
    table, y, ids = _rows(table, usable), rows.y[usable], ids[usable]
    if y.empty:
        raise InputError("No row has an outcome. Check the outcome's columns (--time, --event).")
    if not layout.cause_dates:
        y = y.assign(event=y["event"].infer_objects())
    refuse_missing(ids)
    aside = rows.aside | (check_design(table, y, ids, layout) if check_design else {})

    y, own_ids, visits, joining = _one_outcome_each(table, y, ids, layout)
    people = pd.Series(range(len(every_id)), every_id.index)
    if layout.where and ids.is_unique:  # other endpoints' rows are the same people's
        people = every_id
    if visits is not None:
        people = own_ids.reindex(every_id.index).fillna(every_id)
        table = replace(table, frame=table.frame.loc[y.index])
        if not is_age(layout.visit_time):
            aside |= {layout.visit_time: "it is the time of a visit"}
    ids, notes = own_ids.loc[y.index], notes + joining

    if "entry" in y and not y["entry"].any():
        y = y.drop(columns="entry")
    counting, idle = _counting(y)
    usable = np.logical_and.reduce([np.ones(len(y), bool), *counting.values()])
    if not usable.any():
        raise InputError("Nobody has both a weight and time at risk. Check --weight and --entry.")
    table, y, ids = _rows(table, usable), y[usable], ids[usable]
    flow, left_out = _flow(people, kept | counting), every_id.drop(y.index)
    return Records(
        table,
        y,
        ids,
        layout,
        rows.unit,
        flow,
        notes + idle,
        left_out,
        visits,
        aside,
        rows.entry_date,
    )


def _rows(table: Table, kept: pd.Series | np.ndarray) -> Table:
    return table if kept.all() else replace(table, frame=table.frame[kept])


def _sentence(rows: pd.Series, problem: str) -> str:
    return f"Column {rows.name!r} {problem} {in_rows(rows.index[rows.to_numpy(bool)])}."


def _complete(faults: list[Fault], layout: Layout) -> tuple[dict[str, pd.Series], list[str]]:
    """Return who passes each step of the flow that leaves anyone out, and notes that say why."""
    kept: dict[str, pd.Series] = {}
    sentences, reasons, told = [], [], pd.Series(False, faults[0].rows.index)
    for fault in faults:
        if (fault.rows & ~told).any():
            kept[fault.step] = kept.get(fault.step, True) & ~fault.rows
            sentences.append(_sentence(fault.rows, fault.problem))
            reasons.append(f"{fault.rows.name!r} {fault.problem}")
            told |= fault.rows
    problems, count = " ".join(sentences), f"{told.sum():,} of {len(told):,} rows"
    if sentences and not layout.drop_incomplete:
        codes = (
            " The codes in --missing count here too, unless `missing` lists them by column."
            * bool(layout.missing)
        )
        raise Question(
            f"{problems}{codes} Correct that, or leave out these {count} (--drop-incomplete): "
            "the report's flow then counts them.",
            drop_incomplete=True,
        )
    note = f"{about(told.sum())} rows are left out as incomplete: {' or '.join(reasons)}."
    return kept, [note] * bool(reasons)


def _one_outcome_each(
    table: Table, y: pd.DataFrame, ids: pd.Series, layout: Layout
) -> tuple[pd.DataFrame, pd.Series, Table | None, list[str]]:
    """Return the outcomes on people's first rows, each row's id, any rows as visits, and notes."""
    if repeats_outcomes(y, ids):
        if has_visit_times(table, layout):
            when = visit_times(table, ids, layout)
            first = np.sort(when.groupby(ids).idxmin())
            note = f"The {len(y):,} rows are the visits of {len(first):,} people."
            return y.loc[first], ids, as_visits(table, ids, when, layout), [note]
        if not layout.cluster:
            ask_for_visit_times(table, ids, layout)
    if counts_periods(y, ids):
        joined, when = join_periods(y, ids)
        note = f"The {len(y):,} rows are periods of {len(joined):,} people, whose last row counts."
        return joined, ids, as_visits(table, ids, when, layout), [note]
    ids, intervals, notes = _people_of(y, ids, layout)
    if intervals is None:
        return y, ids, None, notes
    joined, used, joining = join_intervals(y, intervals)
    own, start = replace(table, frame=table.frame.iloc[used]), since_first(y["entry"], ids)
    visits = as_visits(own, ids.iloc[used], start.iloc[used], layout)
    return joined.sort_index(), ids, visits, notes + joining


def _people_of(
    y: pd.DataFrame, ids: pd.Series, layout: Layout
) -> tuple[pd.Series, Intervals | None, list[str]]:
    """Say whose each row is: a person's only one, an interval of theirs, or one of a cluster."""
    timed = "entry" in y and y["entry"].any()
    if ids.is_unique:
        kept = (layout.entry or "") in layout.keep
        if not timed or kept or (person := chains(y["entry"], y["time"])) is None:
            return ids, None, []
        ids = ids.groupby(person).transform("first")
        note = "A row that starts where the one above it stops is taken as the same person's."
        return ids, Intervals.of(ids, y["entry"], y["time"]), [note]
    intervals = Intervals.of(ids, y["entry"], y["time"]) if timed else None
    clustered = layout.cluster not in (None, NO_CLUSTERS)
    if intervals and not len(intervals.overlapping):
        return ids, intervals, []
    if clustered and not (intervals and intervals.joined > 0.5):
        note = f"{about(ids.duplicated().sum())} rows repeat an id, and each counts as a record."
        return numbered(ids), None, [note]
    as_clusters = (
        "If each row is a record of its own, as of two eyes, keep each person's together with "
        f"{option('cluster', ids.name)}."
    )
    if intervals:
        early = pd.Series(np.isin(range(len(y)), intervals.overlapping), y.index, name=layout.entry)
        text = _sentence(early, "is before the end of the same person's previous row")
        text += " Start-stop rows may not overlap: correct them."
    else:
        text = f"{_sentence(ids.duplicated(keep=False), 'repeats an id')} {REPEATS}"
        text += " For start-stop rows, name the column of starts (--entry)."
    apart = not (layout.cluster or (intervals and intervals.joined > 0.05))
    raise Question(f"{text} {as_clusters}", likely=apart, cluster=layout.cluster or ids.name)


def _counting(y: pd.DataFrame) -> tuple[dict[str, pd.Series], list[str]]:
    """Return who passes the steps that leave out people who add nothing to any estimate."""
    kept, notes = {}, []
    if "weight" in y and (zero := y["weight"] == 0).any():
        kept["Sampling weight above 0"] = ~zero
        notes.append(f"{about(zero.sum())} people are left out, as their weight is 0.")
    if "entry" in y and (none := y["time"] <= y["entry"]).any():
        kept["At risk for some time after entry"] = ~none
        notes.append(
            f"{about(none.sum())} people are left out, as their follow-up ends when they enter; "
            f"{about((none & (y['event'] != 0)).sum())} of them had an event."
        )
    return kept, notes


def _flow(people: pd.Series, kept: dict[str, pd.Series]) -> pd.DataFrame:
    """Count the people who still have a row after each step."""
    left = [people]
    for passes in kept.values():
        left.append(left[-1][passes.reindex(left[-1].index, fill_value=False)])
    counts = np.array([rows.nunique() for rows in left])
    excluded = -np.diff(counts, prepend=counts[0])
    return pd.DataFrame({"step": ["In the file", *kept], "excluded": excluded, "people": counts})

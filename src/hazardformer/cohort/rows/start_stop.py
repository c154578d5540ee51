"""Start-stop rows: each person's follow-up, cut into intervals (entry, time]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.findings import counted_notes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import RowRules
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import identifier, name_key, name_keys
from hazardformer.survival.near_ties import elapsed


@dataclass(frozen=True)
class Intervals:
    """A table's rows, sorted by person and start.

    Attributes
    ----------
    order : ndarray
        The positions of the rows in the table. The other arrays are in this order.
    first : ndarray
        Marks each person's first row.
    pause : ndarray
        The time from the stop of the person's previous row to this row's start.
    """

    order: np.ndarray
    first: np.ndarray
    pause: np.ndarray

    @classmethod
    def of(cls, ids: pd.Series, start: pd.Series, stop: pd.Series) -> Self:
        """Sort rows with these ids, starts and stops."""
        person = pd.factorize(ids)[0]
        order = np.lexsort((stop, start, person))
        starts = start.to_numpy(float)[order]
        stops = stop.to_numpy(float)[order]
        first = np.diff(person[order], prepend=np.inf) != 0
        previous_stops = np.roll(stops, 1)
        pause = np.where(first | _meet(starts, previous_stops), 0, starts - previous_stops)
        # Some files count whole days inclusively: 1 to 30, and then 31 to 60.
        mostly_one_day = (pause == 1).sum() > (~first).sum() / 2
        if mostly_one_day and not (stops % 1 > 0).any():
            pause = np.where(pause == 1, 0, pause)
        return cls(order, first, pause)

    @property
    def overlapping(self) -> np.ndarray:
        """The positions of the rows that start before the person's previous one stops."""
        return np.sort(self.order[self.pause < 0])

    @property
    def joined_share(self) -> float:
        """The share of people's later rows that start just where the one before stops."""
        return 0.0 if self.first.all() else float(np.mean(self.pause[~self.first] == 0))


def _meet(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    return np.isclose(starts, stops, rtol=RowRules.JOIN_TOLERANCE, atol=0)


def people_by_links(start: pd.Series, stop: pd.Series) -> np.ndarray | None:
    """Number the people in rows without ids, if many start where the row above them stops."""
    starts = start.to_numpy(float)
    stops = stop.to_numpy(float)

    def continues(rows_above: int) -> np.ndarray:
        return _meet(starts, np.roll(stops, rows_above)) & (np.roll(starts, rows_above) < starts)

    linked = continues(1) & (starts < stops)
    late_starts = (starts > np.nanmin(starts)).sum()
    by_chance = continues(len(starts) // 2).sum()
    needed = max(
        RowRules.FEWEST_LINKS,
        RowRules.LINKED_SHARE * late_starts,
        RowRules.LINKS_OVER_CHANCE * by_chance,
    )
    if linked.sum() < needed:
        return None
    linked[0] = False
    return np.cumsum(~linked)


def join_intervals(
    y: pd.DataFrame, intervals: Intervals
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Return each person's outcome on their first row, the positions of the rows used, and notes.

    Follow-up ends at the first event, or at the first pause: an event in a pause would be missed.
    """
    rows = y.iloc[intervals.order]
    first = intervals.first
    person = np.cumsum(first) - 1
    notes = [f"The {len(y):,} start-stop rows are those of {first.sum():,} people."]
    if _event_is_on_every_row(rows["event"].to_numpy(), first):
        rows = rows.assign(event=rows["event"].where(np.roll(first, -1), 0))
        notes.append("Each person's event is on all their rows, and counts at the last.")

    after_event = np.roll((rows["event"] != 0).to_numpy(), 1) & ~first
    breaks_so_far = np.cumsum(after_event | (intervals.pause > 0))
    used = breaks_so_far == breaks_so_far[first][person]
    last = used & np.append(first[1:] | ~used[1:], True)
    joined = rows[first].assign(time=rows["time"][last].array, event=rows["event"][last].array)

    first_unused = ~used & np.roll(used, 1)
    recurring = (first_unused & after_event).sum()
    pausing = (first_unused & ~after_event).sum()
    counts = {
        "people have rows after their first event; only the first is predicted": recurring,
        "people are censored where a gap between their rows begins": pausing,
    }
    for name in rows.columns.intersection(["weight", "cluster"]):
        differs = rows[name].to_numpy() != joined[name].to_numpy()[person]
        changing = len(np.unique(person[differs & used]))
        counts[f"people have several values of {name}: the first is used"] = changing
    return joined, intervals.order[used], notes + counted_notes(counts)


def _event_is_on_every_row(event: np.ndarray, first: np.ndarray) -> bool:
    """Tell whether the event never changes between a person's rows, as recurrences would.

    People with several rows and no event show that it is not events that cut the rows.
    """
    later = event[~first]
    previous = np.roll(event, 1)[~first]
    enough = (later != 0).sum() >= RowRules.FEWEST_REPEATED_EVENTS
    return bool((later == previous).all() and enough and (later == 0).any())


def since_first(start: pd.Series, ids: pd.Series) -> pd.Series:
    """Count from each person's first row."""
    first = start.groupby(ids).transform("min")
    return pd.Series(elapsed(first, start), start.index, name=start.name)


def as_visits(table: FileTable, ids: pd.Series, when: pd.Series, layout: Layout) -> FileTable:
    """Return rows as visits: what each holds is known from `when` on, in time since entry."""
    keys = {layout.id_column: ids, layout.visit_time: when}
    replaced = name_keys([ids.name, *keys])
    others = table.frame[[name for name in table.frame if name_key(name) not in replaced]]
    return replace(table, frame=others.assign(**keys))


def changing_columns(visits: FileTable, layout: Layout) -> list[str]:
    """Return the columns of `as_visits` in which someone has a value that their first row lacks."""
    frame = visits.frame
    person = pd.factorize(frame[layout.id_column])[0]
    when = pd.Series(frame[layout.visit_time].to_numpy())
    first_row = when.groupby(person).idxmin().to_numpy()[person]

    def changes(column: pd.Series) -> bool:
        place, distinct = pd.factorize(column)
        # Two spellings of one value get one code, and a missing value gets -1.
        code = np.append(pd.factorize(identifier(pd.Series(distinct)))[0], -1)[place]
        return bool(((code >= 0) & (code != code[first_row])).any())

    others = frame.drop(columns=[layout.id_column, layout.visit_time])
    return [str(name) for name, column in others.items() if changes(column)]

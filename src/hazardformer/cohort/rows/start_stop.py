"""Start-stop rows: each person's follow-up, cut into intervals (entry, time]."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.notes import counted_notes
from hazardformer.io.tables import Table
from hazardformer.io.text import identifier, name_key
from hazardformer.survival.near_ties import elapsed


@dataclass(frozen=True)
class Intervals:
    """Rows by person and start, as places in the table. `gap` is the time since the row before."""

    order: np.ndarray
    first: np.ndarray
    gap: np.ndarray

    @classmethod
    def of(cls, ids: pd.Series, start: pd.Series, stop: pd.Series) -> "Intervals":
        person = pd.factorize(ids)[0]
        order = np.lexsort((stop, start, person))
        start_, stop_ = start.to_numpy(float)[order], stop.to_numpy(float)[order]
        first, before = np.diff(person[order], prepend=-2) != 0, np.roll(stop_, 1)
        gap = np.where(first | np.isclose(start_, before, 1e-6, 0), 0, start_ - before)
        # Some files count whole days inclusively: 1 to 30, and then 31 to 60.
        if (gap == 1).sum() > (~first).sum() / 2 and not (stop_ % 1 > 0).any():
            gap = np.where(gap == 1, 0, gap)
        return cls(order, first, gap)

    @property
    def overlapping(self) -> np.ndarray:
        """The places of rows that start before the person's previous one stops."""
        return np.sort(self.order[self.gap < 0])

    @property
    def joined(self) -> float:
        """The share of people's later rows that start just where the one before stops."""
        return float(np.mean(self.gap[~self.first] == 0)) if not self.first.all() else 0.0


def chains(start: pd.Series, stop: pd.Series) -> np.ndarray | None:
    """Number the people in rows without ids, if many start where the row above them stops."""
    start_, stop_ = start.to_numpy(float), stop.to_numpy(float)

    def goes_on(lag: int) -> np.ndarray:
        before = np.roll(stop_, lag)
        return np.isclose(start_, before, 1e-6, 0) & (np.roll(start_, lag) < start_)

    linked = goes_on(1) & (start_ < stop_)
    later, by_chance = (start_ > np.nanmin(start_)).sum(), goes_on(len(start) // 2).sum()
    if linked.sum() < max(5, 0.3 * later, 3 * by_chance):
        return None
    linked[0] = False
    return np.cumsum(~linked)


def join_intervals(
    y: pd.DataFrame, intervals: Intervals
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Return one outcome a person, on their first row; the places of the rows used; and notes.

    Follow-up ends at the first event, or at the first gap: an event in a gap would be missed.
    """
    rows, first = y.iloc[intervals.order], intervals.first
    person = np.cumsum(first) - 1
    notes = []
    if _status_is_the_persons(rows["event"].to_numpy(), first):
        rows = rows.assign(event=rows["event"].where(np.roll(first, -1), 0))
        notes.append("Each person's event stands on all their rows, and counts at the last.")
    after_event = np.roll((rows["event"] != 0).to_numpy(), 1) & ~first
    breaks = np.cumsum(after_event | (intervals.gap > 0))
    used = breaks == breaks[first][person]
    last = used & np.append(first[1:] | ~used[1:], True)
    joined = rows[first].assign(**{name: rows[name][last].array for name in ("time", "event")})
    cut = ~used & np.roll(used, 1)
    counts = {
        "have rows after their first event, which alone is predicted": (cut & after_event).sum(),
        "are censored where a gap between their rows begins": (cut & ~after_event).sum(),
    }
    for name in rows.columns.intersection(["weight", "cluster"]):
        differs = rows[name].to_numpy() != joined[name].to_numpy()[person]
        counts[f"change their {name}, and keep the first"] = len(np.unique(person[differs & used]))
    notes.insert(0, f"The {len(y):,} start-stop rows are those of {len(joined):,} people.")
    notes += counted_notes({f"people {what}": count for what, count in counts.items()})
    return joined, intervals.order[used], notes


def _status_is_the_persons(event: np.ndarray, first: np.ndarray) -> bool:
    """Tell whether the event never changes between a person's rows, as recurrences would.

    People with several rows and no event show that it is not events that cut the rows.
    """
    later, before = event[~first], np.roll(event, 1)[~first]
    return bool((later == before).all() and (later != 0).sum() >= 5 and (later == 0).any())


def since_first(start: pd.Series, ids: pd.Series) -> pd.Series:
    """Count from each person's first row."""
    return pd.Series(
        elapsed(start.groupby(ids).transform("min"), start), start.index, name=start.name
    )


def as_visits(table: Table, ids: pd.Series, when: pd.Series, layout: Layout) -> Table:
    """Return rows as visits: what each holds is known from `when` on, in time since entry."""
    keys = {layout.id or "id": ids, layout.visit_time: when}
    taken = set(map(name_key, [ids.name, *keys]))
    others = table.frame[[name for name in table.frame if name_key(name) not in taken]]
    return replace(table, frame=others.assign(**keys))


def changing(visits: Table, layout: Layout) -> list[str]:
    """Return the columns of `as_visits` in which someone has a value that their first row lacks."""
    keys = [layout.id or "id", layout.visit_time]
    person = pd.factorize(visits.frame[keys[0]])[0]
    first = pd.Series(visits.frame[keys[1]].to_numpy()).groupby(person).idxmin().to_numpy()[person]

    def changes(column: pd.Series) -> bool:
        place, distinct = pd.factorize(column)
        value = np.append(pd.factorize(identifier(pd.Series(distinct)))[0], -1)[place]
        return bool(((value >= 0) & (value != value[first])).any())

    return [str(n) for n, column in visits.frame.drop(columns=keys).items() if changes(column)]

"""Outcomes as arrays: a time and an event code for each person, and the study's design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.common.frames import as_pandas, as_typed
from hazardformer.common.limits import LIMITS, check_limit
from hazardformer.survival.near_ties import elapsed, merge_near_ties, snap
from hazardformer.survival.panel import DEATH, Panel, death_after, notes_on_deaths
from hazardformer.survival.waves import find_waves

Cause = int | float | str
DESIGN = ("entry", "weight", "cluster")
PLAINLY_CENSORED = ("0", "false", "censored", "censor")
_COLUMNS_NEEDED = "The outcomes need the columns 'time' and 'event' (0 = censored)."


@dataclass(frozen=True)
class Outcomes:
    """Each person's follow-up.

    Attributes
    ----------
    time : ndarray
        The time of the event, or of censoring.
    event : ndarray
        0 for censored, and k for ``causes[k - 1]``.
    causes : list
        The labels of the causes.
    entry : ndarray or None
        With delayed entry (left truncation), when observation began, on the scale of `time`.
    weight : ndarray or None
        Sampling weights, if they are unequal.
    cluster : ndarray or None
        Each person's cluster, numbered from 0, if any cluster has several people.
    panel : Panel or None
        If illness is seen only at visits, the times around each diagnosis and of death. `time`
        and `event` are then as diagnosed.
    """

    time: np.ndarray
    event: np.ndarray
    causes: list[Cause]
    entry: np.ndarray | None = None
    weight: np.ndarray | None = None
    cluster: np.ndarray | None = None
    panel: Panel | None = None

    @classmethod
    def from_frame(cls, y: Any, causes: Sequence[Cause] | None = None) -> Self:
        """Check outcomes in any form that `outcome_table` takes.

        By default, the `causes` are those that occur in `y`, sorted. Times that differ only by
        rounding error are made equal, and weights are scaled to a mean of 1. A design that changes
        nothing is dropped: entries all at 0, equal weights, or clusters of one.
        """
        y = outcome_table(y)
        time, entry = _times_and_entries(y)
        event, causes = _event_codes(y, causes)
        panel = Panel.from_frame(y, time, np.array([0, *causes], object)[event])
        return cls(time, event, causes, entry, _sampling_weights(y), _cluster_codes(y), panel)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        design = (self.entry, self.weight, self.cluster)
        entry, weight, cluster = (None if column is None else column[rows] for column in design)
        panel = None if self.panel is None else self.panel[rows]
        time, event = self.time[rows], self.event[rows]
        return Outcomes(time, event, self.causes, entry, weight, cluster, panel)

    @property
    def illnesses(self) -> list[Cause]:
        """The causes of a panel other than death, in their order. Other outcomes have none."""
        return [] if self.panel is None else [cause for cause in self.causes if cause != DEATH]

    @property
    def transitions(self) -> list[Cause]:
        """The causes, and then death after each of a panel's illnesses."""
        return [*self.causes, *map(death_after, self.illnesses)]

    @property
    def cautions(self) -> list[str]:
        """What a panel lacks for a fit that can be trusted."""
        if self.panel is None:
            return []
        is_illness = np.array([False, *(cause != DEATH for cause in self.causes)])
        return notes_on_deaths(is_illness[self.event], self.panel.died)

    def as_diagnosed(self) -> "Outcomes":
        """Return the outcomes without their panel, as if each illness began at its diagnosis."""
        return self if self.panel is None else replace(self, panel=None)

    @property
    def weights(self) -> np.ndarray:
        """Each person's sampling weight, which is 1 without any."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def is_simple_sample(self) -> bool:
        """Whether people are independent and of equal weight. Entry may still be delayed."""
        return self.weight is None and self.cluster is None

    @property
    def effective_size(self) -> float:
        """The number of equally weighted people that would be as precise as these."""
        return effective_size(self.weights)

    @property
    def effective_clusters(self) -> float:
        """The effective number of independent units: clusters, or else people."""
        return effective_size(self.by_cluster(self.weights))

    @cached_property
    def waves(self) -> np.ndarray:
        """The few times at which outcomes were recorded, sorted. Empty for continuous times."""
        return find_waves(self.time, self.event > 0)

    @property
    def in_waves(self) -> bool:
        """Whether the times are grouped, by the rule of `find_waves`."""
        return len(self.waves) > 0

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Add up values (..., people) within each cluster, which gives independent sums."""
        if self.cluster is None:
            return values
        cluster = self.cluster
        return np.apply_along_axis(lambda row: np.bincount(cluster, row), -1, values)

    def with_causes(self, causes: Sequence[Cause]) -> "Outcomes":
        """Number the events by these causes. Any others that occur here come after them."""
        ordered = [plain_label(cause) for cause in causes]
        occurring = [self.causes[code - 1] for code in np.unique(self.event) if code]
        ordered += [cause for cause in occurring if cause not in ordered]
        new_code = {cause: code for code, cause in enumerate(ordered, 1)}
        recoded = np.array([0, *(new_code.get(cause, 0) for cause in self.causes)])
        return replace(self, event=recoded[self.event], causes=ordered)

    def since_entry(self) -> "Outcomes":
        """Return the outcomes with each person's time counted from their own entry."""
        if self.entry is None:
            return self
        return replace(self._counted_from(self.entry), entry=None)

    def snapped_to(self, horizons: np.ndarray) -> "Outcomes":
        """Move times that nearly equal a horizon onto it, so that comparisons are exact."""
        entry = None if self.entry is None else snap(self.entry, horizons)
        panel = self.panel and self.panel.with_times(lambda times: snap(times, horizons))
        return replace(self, time=snap(self.time, horizons), entry=entry, panel=panel)

    def followed_past(self, landmark: float | np.ndarray) -> np.ndarray:
        """Tell who is event-free and still followed after this time since their entry."""
        start = landmark if self.entry is None else self.entry + landmark
        return elapsed(start, self.time) > 0

    def from_landmark(self, landmark: float | np.ndarray) -> "Outcomes":
        """Start the follow-up of people who are `followed_past` a landmark at that landmark.

        Times then count from the landmark. With delayed entry they keep their scale, such as age,
        and the entry moves.
        """
        if self.entry is None:
            return self._counted_from(landmark)
        entry = snap(self.entry + landmark, self.time)
        return replace(self, entry=np.minimum(entry, np.nextafter(self.time, 0)))

    def entering_at(self, entry: np.ndarray) -> "Outcomes":
        """Undo `since_entry`: add each person's `entry`, such as their age, to their times."""
        panel = self.panel and self.panel.with_times(lambda times: entry + times)
        return replace(self, time=entry + self.time, entry=entry, panel=panel)

    def _counted_from(self, start: float | np.ndarray) -> "Outcomes":
        time = elapsed(start, self.time)
        return replace(self, time=time, panel=self.panel and self.panel.since(start, time))


def effective_size(weights: np.ndarray) -> float:
    """Return how many equal weights would be as precise as these: Kish's (sum w)² / sum w²."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def rescaled(weights: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Scale all weights to a mean of 1 `among` some rows, which by default are all."""
    return weights / weights[among].mean()


def outcome_table(y: Any) -> pd.DataFrame:
    """Return outcomes as a pandas frame with the columns `time` and `event`, and any others.

    `y` is a frame or a dict, in which the time may be called `duration`; a structured array of
    the event and the time; or an array of those two columns, if their values tell which is which.
    """
    try:
        table = as_pandas(y)
    except (TypeError, ValueError):
        raise InputError(_COLUMNS_NEEDED) from None
    if table.empty:
        raise InputError("The outcomes have no rows.")
    if "time" not in table:
        table = table.rename(columns={"duration": "time"})
    names = list(table.columns)
    if names == [0, 1]:
        table = table.set_axis(_names_from_values(table), axis=1).infer_objects()
    elif isinstance(y, np.ndarray) and len(names) == 2:
        if names[0] == "time" or names[1] == "event":
            table = table.set_axis(["time", "event"], axis=1)
        elif y.dtype[0].kind in "biu":
            table = table.set_axis(["event", "time"], axis=1)
    if not {"time", "event"} <= set(table.columns):
        raise InputError(_COLUMNS_NEEDED)
    repeated = set(table.columns[table.columns.duplicated()]) & {"time", "event", *DESIGN}
    if repeated:
        raise InputError(f"The outcomes have two columns called {listed(repeated)}. Keep one.")
    return table


def with_declared_causes(y: pd.DataFrame) -> pd.DataFrame:
    """Declare that every label but 0 is a cause, by making `event` a category that includes 0.

    Outcomes in which nobody is censored need this: 1 and 2 could also mean censored and dead.
    """
    labels = y["event"].map(plain_label)
    categories = [0, *sort_causes(set(labels) - {0})]
    return y.assign(event=pd.Categorical(labels, categories, ordered=True))


def _names_from_values(table: pd.DataFrame) -> list[str]:
    """Name two columns, of which exactly one must look like events: labels, or a few codes."""

    def looks_like_events(column: pd.Series) -> bool:
        codes = pd.to_numeric(column.dropna(), errors="coerce").astype(float)
        return bool(codes.isna().any() or codes.isin(range(LIMITS["causes"] + 1)).all())

    events_come_first = looks_like_events(table[0])
    if events_come_first == looks_like_events(table[1]):
        raise InputError(f"It is ambiguous which column of y is the time. {_COLUMNS_NEEDED}")
    return ["event", "time"] if events_come_first else ["time", "event"]


def _declared_causes(event: pd.Series) -> set[Cause]:
    """Return the other categories of a categorical column that has the category 0."""
    if not isinstance(event.dtype, pd.CategoricalDtype):
        return set()
    categories = set(map(plain_label, event.cat.categories))
    return categories - {0} if 0 in categories else set()


def _event_codes(y: pd.DataFrame, causes: Sequence[Cause] | None) -> tuple[np.ndarray, list[Cause]]:
    """Return the codes, and the causes: those asked for, and then any others."""
    refuse(y["event"].isna(), "is missing", "Give each person an event, or 0 for censored.")
    codes, distinct = pd.factorize(y["event"])
    asked = [] if causes is None else [plain_label(cause) for cause in causes]
    declared = {*asked, *_declared_causes(y["event"])}
    labels = [
        0 if label not in declared and str(label).strip().casefold() in PLAINLY_CENSORED else label
        for label in map(plain_label, distinct)
    ]
    seen = set(labels) - {0}
    check_limit("causes", len(seen), "Check the event column, or merge causes.")
    if not (seen if causes is None else asked):
        raise InputError("Everyone is censored. Check the event column: 0 means censored.")
    if causes is None and 0 not in labels and seen != {1} and not seen <= declared:
        raise InputError(
            f"Column 'event' holds {listed(sort_causes(seen), 20)}, and it is ambiguous which "
            "means censored. Code censored people as 0. If nobody is censored, make 0 a category: "
            f"y['event'] = pd.Categorical(y['event'], {[0, *sort_causes(seen)]})."
        )
    order = [0, *asked, *sort_causes(seen - set(asked))]
    return np.array([order.index(label) for label in labels])[codes], order[1:]


def _times_and_entries(y: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    time = check_times(y["time"])
    entry = check_times(y["entry"], "time of entry") if "entry" in y else None
    if entry is None or not entry.any():
        return merge_near_ties(time), None
    refuse(
        pd.Series(entry >= time, y.index, name="entry"),
        "is not before the time",
        "Give both on one scale, such as age, and remove those who were never at risk.",
    )
    merged_time, merged_entry = merge_near_ties(np.stack([time, entry]))
    # Even the shortest follow-up must stay above 0.
    return merged_time, np.minimum(merged_entry, np.nextafter(merged_time, 0))


def _sampling_weights(y: pd.DataFrame) -> np.ndarray | None:
    if "weight" not in y:
        return None
    weight = pd.to_numeric(y["weight"], errors="coerce").astype(float)
    refuse(
        ~(np.isfinite(weight) & (weight > 0)),
        "is missing, or not a number above 0",
        "Give each person a sampling weight, and remove those whose weight is 0.",
    )
    scaled = weight.to_numpy() / weight.max()
    return None if scaled.min() == 1 else rescaled(scaled)


def _cluster_codes(y: pd.DataFrame) -> np.ndarray | None:
    if "cluster" not in y:
        return None
    refuse(
        y["cluster"].isna(), "is missing", "Give each person a cluster. A cluster of one is fine."
    )
    codes, clusters = pd.factorize(y["cluster"])
    return None if len(clusters) == len(y) else codes


def plain_label(label: Any) -> Cause:
    """Spell a cause one way: 1, 1.0, "1" and True are all 1."""
    try:
        number = float(label)
    except (TypeError, ValueError):
        return str(label)
    return int(number) if number.is_integer() else number


def sort_causes(causes: set[Cause]) -> list[Cause]:
    """Sort numbers first, then text."""
    return sorted(causes, key=lambda cause: (isinstance(cause, str), cause))


def check_times(column: pd.Series, what: str = "follow-up time") -> np.ndarray:
    """Return a column of times as floats."""
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates or durations. Give plain numbers.")
    refuse(column.isna(), "is missing", f"Give each person a {what}, or remove the row.")
    time = pd.to_numeric(column, errors="coerce").astype(float)
    refuse(~np.isfinite(time), "is not a finite number", "Correct the time, or remove the row.")
    refuse(time < 0, "is negative", "Times count from entry. Correct it, or remove the row.")
    return as_typed(time).to_numpy()


def check_horizons(times: Any, last: float) -> np.ndarray:
    """Return times as floats, refusing any outside the follow-up, which ends at `last`."""
    horizons = np.atleast_1d(np.asarray(times, float))
    if horizons.ndim != 1 or not len(horizons) or not (horizons >= 0).all():
        raise InputError("Horizons must be a list of one or more times, none negative or missing.")
    late = horizons[snap(horizons, last) > last]
    if len(late):
        raise InputError(
            f"The horizon {listed(f'{time:g}' for time in late)} is past the last follow-up "
            f"time, {last:g}. Risks are not extrapolated: choose an earlier horizon."
        )
    return horizons

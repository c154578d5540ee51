"""Outcomes as arrays: a time and an event code for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.common.frames import as_pandas
from hazardformer.common.limits import LIMITS, check_limit

Cause = int | float | str
FEW_TIMES = 60  # up to this many distinct times can be waves
DESIGN = ("entry", "weight", "cluster")
PLAINLY_CENSORED = ("0", "false", "censored", "censor")
_NEEDED = "The outcomes need the columns 'time' and 'event' (0 = censored)."


@dataclass(frozen=True)
class Outcomes:
    """`event` is 0 for censored, and k for `causes[k - 1]`.

    A study's design may add when each person came under observation (`entry`, on the scale of
    `time`), a sampling `weight`, and a `cluster`, numbered from 0.
    """

    time: np.ndarray
    event: np.ndarray
    causes: list[Cause]
    entry: np.ndarray | None = None
    weight: np.ndarray | None = None
    cluster: np.ndarray | None = None

    @classmethod
    def from_frame(cls, y: Any, causes: Sequence[Cause] | None = None) -> Self:
        """Check outcomes in any form that `outcome_table` takes. Causes default to theirs, sorted.

        Weights are scaled to a mean of 1. A design that changes nothing is dropped: entries all
        at 0, equal weights, or clusters of one.
        """
        y = outcome_table(y)
        time = check_times(y["time"])
        event, known = _events(y, causes)
        return cls(time, event, known, _entry(y, time), _weight(y), _cluster(y))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        design = (None if a is None else a[rows] for a in (self.entry, self.weight, self.cluster))
        return Outcomes(self.time[rows], self.event[rows], self.causes, *design)

    def since_entry(self) -> "Outcomes":
        """Return the outcomes with each person's time counted from their own entry."""
        if self.entry is None:
            return self
        # Rounded, or 65.3 - 60.3 would fall just short of a horizon of 5.
        digits = 12 - int(np.ceil(np.log10(self.time.max(initial=1))))
        return replace(self, time=(self.time - self.entry).round(digits), entry=None)

    @property
    def weights(self) -> np.ndarray:
        """Each person's sampling weight, which is 1 without any."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Add up values (..., people) within each cluster, which gives independent sums."""
        if self.cluster is None:
            return values
        cluster = self.cluster
        return np.apply_along_axis(lambda row: np.bincount(cluster, row), -1, values)


def outcome_table(y: Any) -> pd.DataFrame:
    """Return outcomes as a pandas frame with the columns `time` and `event`, and any others.

    `y` is a frame or a dict, in which the time may be called `duration`; a structured array of
    the event and the time; or an array of those two columns, if their values tell which is which.
    """
    try:
        table = as_pandas(y)
    except (TypeError, ValueError):
        raise InputError(_NEEDED) from None
    if table.empty:
        raise InputError("The outcomes have no rows.")
    if "time" not in table:
        table = table.rename(columns={"duration": "time"})
    names = list(table.columns)
    if names == [0, 1]:
        table = table.set_axis(_by_values(table), axis=1).infer_objects()
    elif isinstance(y, np.ndarray) and len(names) == 2:
        if names[0] == "time" or names[1] == "event":
            table = table.set_axis(["time", "event"], axis=1)
        elif y.dtype[0].kind in "biu":
            table = table.set_axis(["event", "time"], axis=1)
    if not {"time", "event"} <= set(table.columns):
        raise InputError(_NEEDED)
    if twice := set(table.columns[table.columns.duplicated()]) & {"time", "event", *DESIGN}:
        raise InputError(f"The outcomes have two columns called {listed(twice)}. Keep one.")
    return table


def remember_causes(y: pd.DataFrame) -> None:
    """Note in checked outcomes which labels are causes, for rows of which none is censored."""
    y.attrs["causes"] = sort_causes({plain_label(label) for label in y["event"].unique()} - {0})


def _by_values(table: pd.DataFrame) -> list[str]:
    """Name two columns, of which exactly one must look like events: labels, or a few codes."""

    def like_events(column: pd.Series) -> bool:
        codes = pd.to_numeric(column.dropna(), errors="coerce").astype(float)
        return bool(codes.isna().any() or codes.isin(range(LIMITS["causes"] + 1)).all())

    first, second = like_events(table[0]), like_events(table[1])
    if first == second:
        raise InputError(f"It is ambiguous which column of y is the time. {_NEEDED}")
    return ["event", "time"] if first else ["time", "event"]


def _events(y: pd.DataFrame, causes: Sequence[Cause] | None) -> tuple[np.ndarray, list[Cause]]:
    """Return the codes, and the causes: those asked for, and then any others."""
    refuse(y["event"].isna(), "is missing", "Give each person an event, or 0 for censored.")
    codes, found = pd.factorize(y["event"])
    asked = [] if causes is None else [plain_label(cause) for cause in causes]
    settled = {*asked, *map(plain_label, y.attrs.get("causes", ()))}
    labels = [
        0 if label not in settled and str(label).strip().casefold() in PLAINLY_CENSORED else label
        for label in map(plain_label, found)
    ]
    seen = set(labels) - {0}
    check_limit("causes", len(seen), "Check the event column, or merge causes.")
    if not (asked if causes is not None else seen):
        raise InputError("Everyone is censored. Check the event column: 0 means censored.")
    if causes is None and 0 not in labels and seen != {1} and not seen <= settled:
        raise InputError(
            f"Column 'event' holds {listed(sort_causes(seen), 20)}, and it is ambiguous which "
            "means censored. Code censored people as 0. If nobody is censored, say so in a pandas "
            f"frame: y.attrs['causes'] = {sort_causes(seen)}."
        )
    order = [0, *asked, *sort_causes(seen - set(asked))]
    return np.array([order.index(label) for label in labels])[codes], order[1:]


def _entry(y: pd.DataFrame, time: np.ndarray) -> np.ndarray | None:
    if "entry" not in y or not (entry := check_times(y["entry"], "time of entry")).any():
        return None
    refuse(
        pd.Series(entry >= time, y.index, name="entry"),
        "is not before the time",
        "Give both on one scale, such as age, and remove those who were never at risk.",
    )
    return entry


def _weight(y: pd.DataFrame) -> np.ndarray | None:
    if "weight" not in y:
        return None
    weight = pd.to_numeric(y["weight"], errors="coerce").astype(float)
    refuse(
        ~(np.isfinite(weight) & (weight > 0)),
        "is missing, or not a number above 0",
        "Give each person a sampling weight, and remove those whose weight is 0.",
    )
    scaled = weight.to_numpy() / weight.max()
    return None if scaled.min() == 1 else scaled / scaled.mean()


def _cluster(y: pd.DataFrame) -> np.ndarray | None:
    if "cluster" not in y:
        return None
    refuse(y["cluster"].isna(), "is missing", "Give each person a cluster, if only of their own.")
    codes, found = pd.factorize(y["cluster"])
    return None if len(found) == len(y) else codes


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
    refuse(time < 0, "is negative", "Times count from entry: correct it, or remove the row.")
    return time.to_numpy()


def check_horizons(times: Any, last: float) -> np.ndarray:
    """Return times as floats, refusing any outside the follow-up, which ends at `last`."""
    horizons = np.atleast_1d(np.asarray(times, float))
    if horizons.ndim != 1 or not len(horizons) or not (horizons >= 0).all():
        raise InputError("Horizons must be a list of one or more times, none negative or missing.")
    if len(late := horizons[horizons > last]):
        raise InputError(
            f"The horizon {listed(f'{time:g}' for time in late)} is past the last follow-up "
            f"time, {last:g}. Risks are not extrapolated: choose an earlier horizon."
        )
    return horizons

"""Outcomes as arrays: a time and an event code for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.common.limits import check_limit

Cause = int | float | str
FEW_TIMES = 60  # up to this many distinct times can be waves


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
        """Check a table with columns `time` and `event`. The causes default to its own, sorted."""
        y = pd.DataFrame(y)
        if not {"time", "event"} <= set(y.columns):
            raise InputError("The outcomes need the columns 'time' and 'event' (0 = censored).")
        if y.empty:
            raise InputError("The outcomes have no rows.")
        time = check_times(y["time"])
        refuse(y["event"].isna(), "is missing", "Give each person an event, or 0 for censored.")
        codes, found = pd.factorize(y["event"])
        labels = [plain_label(label) for label in found]
        seen = set(labels) - {0}
        check_limit("causes", len(seen), "Check the event column, or merge causes.")
        known = sort_causes(seen) if causes is None else [plain_label(cause) for cause in causes]
        if not known:
            raise InputError("Everyone is censored. Check the event column: 0 means censored.")
        if causes is None and "censored" in {str(cause).casefold() for cause in known}:
            raise InputError("Code censored people as 0, or read the file with `read_cohort`.")
        order = [0, *known, *sort_causes(seen - set(known))]
        return cls(time, np.array([order.index(label) for label in labels])[codes], order[1:])

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        design = (None if a is None else a[rows] for a in (self.entry, self.weight, self.cluster))
        return Outcomes(self.time[rows], self.event[rows], self.causes, *design)

    def since_entry(self) -> "Outcomes":
        """Return the outcomes with each person's time counted from their own entry."""
        return (
            self if self.entry is None else replace(self, time=self.time - self.entry, entry=None)
        )


def plain_label(label: Any) -> Cause:
    """Spell a cause one way: 1, 1.0, "1" and True are all 1."""
    try:
        number = float(label)
    except ValueError:
        return str(label)
    return int(number) if number.is_integer() else number


def sort_causes(causes: set[Cause]) -> list[Cause]:
    """Sort numbers first, then text."""
    return sorted(causes, key=lambda cause: (isinstance(cause, str), cause))


def check_times(column: pd.Series) -> np.ndarray:
    """Return a column of follow-up times as floats."""
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates or durations. Give plain numbers.")
    refuse(column.isna(), "is missing", "Give each person a follow-up time, or remove the row.")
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

"""From a person's hazards to their risks between two times."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, RangeWarning, refuse
from hazardformer.models.calibration import Calibration
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import Array, event_chances
from hazardformer.survival.outcomes import check_horizons

_TINY = 1e-300


@dataclass(frozen=True)
class Window:
    """The `times` to give risks by, counted from each person's `origin` on the grid's scale.

    People are known to be event-free until `since`, on the grid's scale too.
    """

    grid: TimeGrid
    times: np.ndarray
    origin: np.ndarray | None = None
    since: np.ndarray | None = None
    calibration: Calibration | None = None

    def __getitem__(self, rows: np.ndarray) -> Self:
        origin, since = (None if own is None else own[rows] for own in (self.origin, self.since))
        return replace(self, origin=origin, since=since)

    @classmethod
    def on_own_scale(cls, grid: TimeGrid, times: Any, given: Any, people: int, last: float) -> Self:
        """Check times that are on the grid's scale, where follow-up ends at `last`."""
        times = check_horizons(times, last)
        if times.max() < grid.start:
            raise InputError(
                f"The model's times are on the scale of entry, such as age, from {grid.start:g}. "
                "To count them from each person's entry, give `entry`."
            )
        since = None if given is None else _each(given, "given", people, last)
        if since is not None and (since < grid.start - grid.widths[0]).any():
            _warn(f"No risk is counted before {grid.start:g}, the first entry in training.")
        return cls(grid, times, since=since)

    @classmethod
    def from_entry(
        cls,
        grid: TimeGrid,
        times: Any,
        given: Any,
        people: int,
        last: float,
        entry: Any,
        offset: float,
    ) -> Self:
        """Check times that count from `offset` after each person's entry, up to `last`."""
        times, end = check_horizons(times, last), grid.ends[-1]
        origin = _each(entry, "entry", people, np.inf) + offset
        if (origin < grid.start - grid.widths[0]).any():
            _warn(f"An entry before {grid.start:g}, the first in training, counts as that.")
        origin = origin.clip(min=grid.start)
        if people and origin.min() > 2 * end:
            raise InputError(
                f"Every entry is far past {end:g}, the last time in training. Give `entry` on the "
                "scale and in the unit of the training times."
            )
        if (late := origin + times.max() > end).any():
            _warn(
                f"For {late.sum():,} of {people:,} people the horizon passes {end:g}, the last "
                "time in training. From there on, their hazards stay as they were."
            )
        since = origin + (0 if given is None else _each(given, "given", people, last))
        return cls(grid, times, origin, since)

    def risk(
        self, hazard: Array, rows: slice | np.ndarray, as_array: Callable = np.asarray
    ) -> Array:
        """Turn the hazards (..., people, causes, steps) of some `rows` into risks by each time.

        `as_array` converts from NumPy to the library of the hazards.
        """
        if self.calibration is not None:
            hazard = self.calibration.apply(hazard, as_array)
        people, causes, steps = hazard.shape[-3:]
        times = self.times[None] + (0 if self.origin is None else self.origin[rows, None])
        position = self._positions(times, causes)
        step = (np.ceil(position) - 1).clip(min=0).astype(int)
        share, ahead = position - step, hazard
        if self.since is not None:
            # Of a step that has begun, h (1 - lived) / (1 - sum of h lived) is left.
            since = self._positions(self.since[rows, None], causes)
            lived, spent = (since - np.arange(steps)).clip(0, 1), (since - step).clip(0, 1)
            share = (share - spent).clip(min=0) / (1 - spent).clip(min=_TINY)
            spared = 1 - (hazard * as_array(lived)).sum(-2)[..., None, :]
            ahead = (hazard * as_array(1 - lived) / spared.clip(min=1e-15)).clip(max=1)
        chances = event_chances(ahead)
        before = chances * 0
        before[..., 1:] = chances.cumsum(-1)[..., :-1]
        at = (..., np.arange(people)[:, None, None], np.arange(causes)[:, None], step)
        risk = before[at] + chances[at] * as_array(share)
        if self.since is not None and times.max(initial=0) > self.grid.ends[-1]:
            late = times - self.since[rows, None].clip(min=self.grid.ends[-1])
            survival = (1 - chances.sum(-1).sum(-1)).clip(min=0)[..., None, None]
            risk = risk + survival * self._past_the_end(hazard, as_array(late.clip(min=0)))
        return risk.clip(max=1)

    def _positions(self, times: np.ndarray, causes: int) -> np.ndarray:
        """Map times (people or 1, times) to (people or 1, causes or 1, times)."""
        shaped = range(1, causes + 1) if self.grid.shapes is not None else [0]
        return np.stack([self.grid.position(times, cause) for cause in shaped], axis=1)

    def _past_the_end(self, hazard: Array, late: Array) -> Array:
        """Return the risks over `late` (people, times) at the rates of the last tenth of steps."""
        last = slice(-max(hazard.shape[-1] // 10, 1), None)
        survival = (1 - hazard[..., last].sum(-2)).clip(min=1e-9).prod(-1)[..., None]
        by_cause = hazard[..., last].sum(-1)
        shares = by_cause / by_cause.sum(-1)[..., None].clip(min=1e-100)
        any_event = 1 - survival ** (late / self.grid.widths[last].sum())
        return shares[..., None] * any_event[..., None, :]


def _each(times: Any, name: str, people: int, last: float) -> np.ndarray:
    """Check one time, or one for each person."""
    if np.shape(times) not in ((), (people,)):
        raise InputError(f"`{name}` must be one time, or one for each of the {people:,} people.")
    column = times if isinstance(times, pd.Series) else pd.Series(np.atleast_1d(times))
    column = pd.to_numeric(column, errors="coerce").astype(float)
    outside = ~(column.between(0, last) & np.isfinite(column))
    remedy = "Give a time from 0 " + (f"to {last:g}." if last < np.inf else "on.")
    if not np.ndim(times) and outside.any():
        raise InputError(f"`{name}` (--{name}) is outside the follow-up. {remedy}")
    refuse(outside.rename(column.name or name), "is missing or outside the follow-up", remedy)
    return np.broadcast_to(column.to_numpy(), people)


def _warn(message: str) -> None:
    warnings.warn(message, RangeWarning, 5)

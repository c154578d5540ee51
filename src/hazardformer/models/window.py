"""From a person's hazards to their risks between two times."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, RangeWarning, in_rows, refuse
from hazardformer.models.calibration import Calibration
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import Array, event_chances, hazard_from_risk
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import check_horizons

# Floors that keep a division or a power finite where nobody, or nothing of a step, is left.
_LEAST_SHARE = 1e-300
_LEAST_HAZARD = 1e-100
_LEAST_SURVIVAL = 1e-15
_LEAST_LATE_SURVIVAL = 1e-9
# Past the last training time, hazards stay at their mean over the last 1 / this of the steps.
_LAST_PART_OF_STEPS = 10
# Entries all beyond this multiple of the last training time must be in another unit.
_IMPLAUSIBLE_ENTRY = 2


@dataclass(frozen=True)
class Window:
    """The `times` to give risks by, counted from each person's `origin` on the grid's scale.

    People are known to be event-free until `since`, which is on the grid's scale too.
    `unknown` (people, times) marks the risks that training does not support.
    """

    grid: TimeGrid
    times: np.ndarray
    origin: np.ndarray | None = None
    since: np.ndarray | None = None
    calibration: Calibration | None = None
    unknown: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        origin = None if self.origin is None else self.origin[rows]
        since = None if self.since is None else self.since[rows]
        unknown = None if self.unknown is None else self.unknown[rows]
        return replace(self, origin=origin, since=since, unknown=unknown)

    @classmethod
    def on_own_scale(cls, grid: TimeGrid, times: Any, given: Any, people: int, last: float) -> Self:
        """Check times that are on the grid's scale, where follow-up ends at `last`."""
        times = check_horizons(times, last)
        if grid.aligned(times).max() < grid.start:
            raise InputError(
                f"All these times are before {grid.start:g}, where the model's time scale starts. "
                "It was trained with delayed entry, on a scale such as age. Give times on that "
                "scale, or give `entry` to count them from each person's entry."
            )
        if given is None:
            return cls(grid, times)
        since = _time_of_each_person(given, "given", people, last)
        if (since < grid.start - grid.widths[0]).any():
            _warn(f"No risk is counted before {grid.start:g}, the first entry in training.")
        return cls(grid, times, since=grid.aligned(since))

    @classmethod
    def from_entry(
        cls,
        grid: TimeGrid,
        times: Any,
        given: Any,
        people: int,
        last: float,
        entry: Any,
        offset: float | np.ndarray,
        unknown: np.ndarray | None = None,
    ) -> Self:
        """Check times that count from `offset` after each person's entry, up to `last`."""
        times = check_horizons(times, last)
        end = grid.ends[-1]
        origin = _time_of_each_person(entry, "entry", people, np.inf) + offset
        if (origin < grid.start - grid.widths[0]).any():
            _warn(f"An entry before {grid.start:g}, the first in training, is moved to that time.")
        origin = origin.clip(min=grid.start)
        if people and origin.min() > _IMPLAUSIBLE_ENTRY * end:
            raise InputError(
                f"Every entry is far past {end:g}, the last time in training. Give `entry` on the "
                "scale and in the unit of the training times."
            )
        passes_the_end = grid.aligned(origin[:, None] + times) > end
        late = (passes_the_end if unknown is None else passes_the_end & ~unknown).any(1)
        if late.any():
            _warn(
                f"For {late.sum():,} of {people:,} people the horizon passes {end:g}, the last "
                "time in training. From there on, their hazards stay as they were."
            )
        event_free_for = 0 if given is None else _time_of_each_person(given, "given", people, last)
        return cls(grid, times, origin, grid.aligned(origin + event_free_for))

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """Put NaN in the `unknown` places of values (people, any, times)."""
        return values if self.unknown is None else np.where(self.unknown[:, None], np.nan, values)

    def ends(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return the times of some rows on the grid's scale: (people or 1, times)."""
        origin = 0 if self.origin is None else self.origin[rows, None]
        return self.grid.aligned(self.times[None] + origin)

    def risk(
        self, hazard: Array, rows: slice | np.ndarray, as_array: Callable = np.asarray
    ) -> Array:
        """Turn the hazards (..., people, causes, steps) of some `rows` into risks by each time.

        With h[k] a cause's hazard in step k, and S[k] the chance of no event before that step::

            risk(t) = sum over the steps k that end before t of S[k] h[k]  +  a S[m] h[m]

        m is the step that holds t, and a is the share of its events that fall before t. With
        `since`, the hazards are first made conditional on being event-free until then.
        `as_array` converts from NumPy to the library of the hazards.
        """
        if self.calibration is not None:
            hazard = self.calibration.apply(hazard, as_array)
        people, causes, steps = hazard.shape[-3:]
        ends = self.ends(rows)
        position = self._positions(ends, causes)
        step = (np.ceil(position) - 1).clip(min=0).astype(int)
        share_of_step = position - step
        hazard_ahead = hazard
        if self.since is not None:
            since = self._positions(self.since[rows, None], causes)
            already = (since - step).clip(0, 1)
            share_of_step = (share_of_step - already).clip(min=0) / (1 - already).clip(_LEAST_SHARE)
            # Of a step that has begun, h (1 - lived) / (1 - sum of h lived) is left.
            lived = (since - np.arange(steps)).clip(0, 1)
            event_free = 1 - (hazard * as_array(lived)).sum(-2)[..., None, :]
            hazard_ahead = hazard * as_array(1 - lived) / event_free.clip(min=_LEAST_SURVIVAL)
            hazard_ahead = hazard_ahead.clip(max=1)

        chances = event_chances(hazard_ahead)
        risk_before = chances * 0  # zeros, in NumPy or torch
        risk_before[..., 1:] = chances.cumsum(-1)[..., :-1]
        in_step = (..., np.arange(people)[:, None, None], np.arange(causes)[:, None], step)
        risk = risk_before[in_step] + chances[in_step] * as_array(share_of_step)

        if self.since is not None and ends.max(initial=0) > self.grid.ends[-1]:
            overrun = (ends - self.since[rows, None].clip(min=self.grid.ends[-1])).clip(min=0)
            survival = (1 - chances.sum(-1).sum(-1)).clip(min=0)[..., None, None]
            risk = risk + survival * self._risk_past_the_end(hazard, as_array(overrun))
        return risk.clip(max=1)

    def step_hazards(self, hazard: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """As `risk`, but return hazards. The `times` must be the grid's own ends."""
        if self.origin is not None:
            return hazard_from_risk(self.risk(hazard, rows))
        return hazard if self.calibration is None else self.calibration.apply(hazard)

    def _positions(self, times: np.ndarray, causes: int) -> np.ndarray:
        """Map times (people or 1, times) to (people or 1, causes or 1, times)."""
        # Without shapes, all causes have the positions of "any event", whose code is 0.
        shaped = [0] if self.grid.shapes is None else range(1, causes + 1)
        return np.stack([self.grid.position(times, cause) for cause in shaped], axis=1)

    def _risk_past_the_end(self, hazard: Array, overrun: Array) -> Array:
        """Return the risks over a further time (people, times), at the rates of the last steps."""
        last = slice(-max(hazard.shape[-1] // _LAST_PART_OF_STEPS, 1), None)
        survival = (1 - hazard[..., last].sum(-2)).clip(min=_LEAST_LATE_SURVIVAL).prod(-1)
        by_cause = hazard[..., last].sum(-1)
        shares = by_cause / by_cause.sum(-1)[..., None].clip(min=_LEAST_HAZARD)
        any_event = 1 - survival[..., None] ** (overrun / self.grid.widths[last].sum())
        return shares[..., None] * any_event[..., None, :]


def unknown_risks(people: pd.Index, times: np.ndarray, follow_up: np.ndarray) -> np.ndarray:
    """Mark the times (people, times) past each person's follow-up, which may be NaN, and warn."""
    unknown = ~(times <= snap(follow_up, times)[:, None])
    outside = np.isnan(follow_up)
    problems = {
        "the landmark is missing, or outside the range of training": outside,
        "the landmark plus a horizon is past the follow-up of training": unknown.any(1) & ~outside,
    }
    for problem, rows in problems.items():
        if rows.any():
            _warn(
                f"For {rows.sum():,} of {len(people):,} people, {in_rows(people[rows])}, "
                f"{problem}. Those predictions are NaN."
            )
    return unknown


def _time_of_each_person(times: Any, name: str, people: int, last: float) -> np.ndarray:
    """Check one time, or one for each person."""
    if np.shape(times) not in ((), (people,)):
        raise InputError(f"`{name}` must be one time, or one for each of the {people:,} people.")
    column = times if isinstance(times, pd.Series) else pd.Series(np.atleast_1d(times))
    column = pd.to_numeric(column, errors="coerce").astype(float)
    outside = ~(np.isfinite(column) & (column >= 0) & (snap(column, last) <= last))
    remedy = f"Give a time from 0 to {last:g}." if last < np.inf else "Give a time from 0 on."
    if not np.ndim(times) and outside.any():
        raise InputError(f"`{name}` (--{name}) is outside the follow-up. {remedy}")
    refuse(outside.rename(column.name or name), "is missing or outside the follow-up", remedy)
    return np.broadcast_to(column.to_numpy(), people)


def _warn(message: str) -> None:
    warnings.warn(message, RangeWarning, stacklevel=6)

"""An update of each cause's level and slope, which stands between a model and its risks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.survival.hazards import Array

_LEAST, _WIDEST = 1e-12, 1e4
_RIDGE = 0.25  # a prior precision, which holds a cause with next to no events
_PERIODS = 5


@dataclass(frozen=True)
class Calibration:
    """With o a cause's odds against no event in a step, and c their typical value there:

        log o' = log c + shift + slope (log o - log c)

    `centres` (c) and `shifts` are (causes, steps). `levels` are the shifts' means over the events.
    """

    levels: list[float]
    slopes: list[float]
    shifts: list[list[float]]
    centres: list[list[float]]

    @classmethod
    def fit(
        cls,
        hazard: np.ndarray,
        exposure: np.ndarray,
        events: np.ndarray,
        weight: np.ndarray,
        worth: np.ndarray,
    ) -> Self:
        """Maximise the multinomial likelihood, of which each cause's counts for its `worth`.

        A cause has one shift, unless one for each fifth of its events is better by the BIC.
        """
        causes, steps = hazard.shape[1:]
        log_odds = np.log(_odds(hazard))
        centres = np.average(log_odds, 0, weight)
        above = (log_odds - centres).clip(-np.log(_WIDEST), np.log(_WIDEST))
        flat = np.zeros((causes, steps))
        start = cls([], [1.0] * causes, flat.tolist(), np.exp(centres).tolist())
        share = weight[:, None, None] * worth[:, None]
        lived, seen = share * exposure[:, None], share * events
        single, expected = start._solved(hazard, above, lived, seen, flat.astype(int))
        counts = seen.sum(0)
        before = (counts.cumsum(1) - counts / 2) / np.maximum(counts.sum(1, keepdims=True), _LEAST)
        period = (before * _PERIODS).astype(int).clip(max=_PERIODS - 1)
        for own, observed, due in zip(period, counts, expected, strict=True):
            observed, due = (np.bincount(own, n) + 0.5 for n in (observed, due))
            deviance = 2 * (observed * np.log(observed / due) - observed + due).sum()
            own *= deviance > (_PERIODS - 1) * np.log(max(observed.sum(), 20))
        best = single._solved(hazard, above, lived, seen, period)[0] if period.any() else single
        return replace(best, levels=np.average(best.shifts, 1, counts + _LEAST).tolist())

    def apply(self, hazard: Array, as_array: Callable = np.asarray) -> Array:
        """Update hazards (..., causes, steps). `as_array` converts from NumPy to their library."""
        centres, factors = as_array(np.array(self.centres)), as_array(np.exp(self.shifts))
        odds, steeper = _odds(hazard), as_array(np.array(self.slopes)[:, None] - 1)
        odds = odds * factors * (odds / centres).clip(1 / _WIDEST, _WIDEST) ** steeper
        return odds / (1 + odds.sum(-2)[..., None, :])

    def _solved(
        self,
        hazard: np.ndarray,
        above: np.ndarray,
        lived: np.ndarray,
        seen: np.ndarray,
        period: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """Take Newton's steps for each cause. Return the result, and its events in each step."""
        shifts, slopes = np.array(self.shifts), np.array(self.slopes)
        counts, moments = seen.sum(0), (seen * above).sum((0, 2))
        for _ in range(300):
            tried = replace(self, shifts=shifts.tolist(), slopes=slopes.tolist())
            chance, longest = tried.apply(hazard), 0.0
            due = lived * chance
            expected, spread = due.sum(0), due * (1 - chance)
            first, second = (spread * above).sum(0), (spread * above**2).sum((0, 2))
            for k, own in enumerate(period):
                within = (own == np.unique(own)[:, None]).astype(float)
                prior = _RIDGE * np.append(within @ shifts[k] / within.sum(1), slopes[k] - 1)
                tilt = moments[k] - (due[:, k] * above[:, k]).sum()
                score = np.append(within @ (counts[k] - expected[k]), tilt) - prior
                curvature = np.diag(np.append(within @ spread[:, k].sum(0), second[k]) + _RIDGE)
                curvature[-1, :-1] = curvature[:-1, -1] = within @ first[k]
                step = np.linalg.solve(curvature, score)
                longest = max(longest, abs(step).max())
                step /= max(2 * abs(step).max(), 1)
                shifts[k] += step[:-1] @ within
                slopes[k] += step[-1]
            if longest < 1e-5:
                return tried, expected
        raise FitError("the recalibration did not converge")


def _odds(hazard: Array) -> Array:
    return (hazard / (1 - hazard.sum(-2)[..., None, :]).clip(min=_LEAST)).clip(min=_LEAST)

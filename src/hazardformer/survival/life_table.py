"""Counts at each distinct time, and the estimates without covariates that follow from them."""

from functools import cached_property

import numpy as np

from hazardformer.survival.outcomes import Outcomes


class LifeTable:
    """Who is at risk at each distinct time, and who leaves. Events leave before censorings."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.times, self.position = np.unique(outcomes.time, return_inverse=True)
        kinds = 1 + len(outcomes.causes)
        cells = outcomes.event * len(self.times) + self.position
        leaving = np.bincount(cells, minlength=kinds * len(self.times)).reshape(kinds, -1)
        self.censored, self.events = leaving[0], leaving[1:]
        self.at_risk = leaving.sum(0)[::-1].cumsum()[::-1]

    def passed(self, times: float | np.ndarray) -> np.ndarray:
        """Count the distinct times up to each time: the index into the curves below."""
        return np.asarray(np.searchsorted(self.times, times, side="right"))

    def number_at_risk(self, times: np.ndarray) -> np.ndarray:
        """Count the people followed to each time or longer."""
        return np.append(self.at_risk, 0)[np.searchsorted(self.times, times)]

    @cached_property
    def survival(self) -> np.ndarray:
        """The all-cause Kaplan-Meier curve, starting with 1."""
        return np.append(1, np.cumprod(1 - self.events.sum(0) / self.at_risk))

    @cached_property
    def incidence(self) -> np.ndarray:
        """The Aalen-Johansen curve of each cause, starting with 0."""
        jumps = self.survival[:-1] * self.events / self.at_risk
        return np.pad(jumps.cumsum(1), ((0, 0), (1, 0)))

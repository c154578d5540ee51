"""Who is at risk at each time."""

import numpy as np

from hazardformer.survival.outcomes import Outcomes


class RiskSets:
    """The weight at risk at each distinct time of exit, and the weight that leaves there.

    A person is at risk at u if entry < u <= time. At a tied time, events come before censorings.

    Attributes
    ----------
    times : ndarray
        The distinct times of exit, sorted.
    first, position : ndarray
        For each person, the first and the last of the `times` at which they are at risk, as
        indices. `first` is None without delayed entry.
    at_risk, censored, events : ndarray
        The weight at risk, censored, and with an event of each cause (causes, times).
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self.times, self.position = np.unique(outcomes.time, return_inverse=True)
        self._entry = outcomes.entry
        self.first = None if outcomes.entry is None else self.passed(outcomes.entry)
        kinds = 1 + len(outcomes.causes)
        cells = outcomes.event * len(self.times) + self.position
        leaving = np.bincount(cells, outcomes.weight, kinds * len(self.times)).reshape(kinds, -1)
        self.censored = leaving[0]
        self.events = leaving[1:]
        self.at_risk = self.total(outcomes.weight)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sum a value of each person over each risk set. By default, count the people."""
        change = np.bincount(self.position + 1, values, len(self.times) + 1)
        if self.first is not None:
            change = change - np.bincount(self.first, values, len(change))
        return change[:0:-1].cumsum()[::-1]

    def accumulated(self, jumps: np.ndarray) -> np.ndarray:
        """Sum, for each person, the `jumps` (times, ...) at which they are at risk."""
        so_far = np.concatenate([np.zeros_like(jumps[:1]), jumps.cumsum(0)])
        return so_far[self.position + 1] - (0 if self.first is None else so_far[self.first])

    def passed(self, times: float | np.ndarray) -> np.ndarray:
        """Count the distinct times up to each time: an index into a curve that starts at 0."""
        return np.asarray(np.searchsorted(self.times, times, side="right"))

    def number_at_risk(self, times: np.ndarray) -> np.ndarray:
        """Count the people at risk at any times, whatever their weights."""
        gone = np.append(0, np.bincount(self.position).cumsum())[np.searchsorted(self.times, times)]
        if self._entry is None:
            return len(self.position) - gone
        return np.searchsorted(np.sort(self._entry), times) - gone

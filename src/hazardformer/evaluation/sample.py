"""The people being scored: their censoring weights, and the error that estimating them adds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets


class Estimate(NamedTuple):
    """A value, and each person's influence on it: its error is about their mean."""

    value: float
    influence: np.ndarray | None = None


class Undefined(ArithmeticError):
    """A metric has no value on these people. The message says why."""


class Sample:
    """Outcomes sorted by time, events first, with the reverse Kaplan-Meier estimate G.

    People censored at the very last time are known to be event-free through it, so they count
    as censored just after. Otherwise G would reach 0 there, and they would be lost.
    """

    def __init__(
        self, outcomes: Outcomes, fold: np.ndarray | None = None, errors: bool = True
    ) -> None:
        self.order = np.lexsort((outcomes.event == 0, outcomes.time))
        self.outcomes, self.errors = outcomes[self.order], errors
        self.time, self.event, self.n = self.outcomes.time, self.outcomes.event, len(outcomes)
        self.table = table = RiskSets(self.outcomes)
        self.fold = (
            np.zeros(self.n, int)
            if fold is None
            else np.unique(fold, return_inverse=True)[1][self.order]
        )
        self.censored = (self.event == 0) & (self.time < self.time[-1])
        self.group = 2 * table.position + (self.event == 0)  # who leaves together
        self._leaving = np.append(table.censored[:-1], 0)
        self._censorable = table.at_risk - table.events.sum(0)
        self.G = np.append(1, np.cumprod(1 - self._leaving / np.maximum(self._censorable, 1)))
        self.event_weight = (self.event > 0) / self.G[table.position]

    @cached_property
    def folds(self) -> list[np.ndarray | slice]:
        """The rows of each fold, within which alone people are ranked."""
        count = self.fold.max() + 1
        return (
            [slice(None)] if count == 1 else [np.flatnonzero(self.fold == k) for k in range(count)]
        )

    def censoring_influence(
        self, terms: np.ndarray, passed: np.ndarray, exact: bool = False
    ) -> np.ndarray:
        """Return each person's influence, through G, on the mean of `terms`.

        Term j is divided by `G[passed[j]]`. By default this follows riskRegression, which
        divides by all at risk; `exact` is the true derivative, which differs on tied times.
        """
        position, size = self.table.position, len(self.G)
        later = np.bincount(passed, terms, size)[::-1].cumsum()[::-1][1:]
        at_risk = np.maximum(self._censorable, 1) if exact else self.table.at_risk
        jump = later / (np.maximum(at_risk - self._leaving, 1) if exact else at_risk)
        expected = np.append(0, np.cumsum(jump * self._leaving / at_risk))
        exposed = position + (self.event == 0 if exact else 1)
        return self.censored * jump[position] - expected[exposed]


class Horizon:
    """A sample at one time: who has had an event, and everyone's weight."""

    def __init__(self, sample: Sample, time: float) -> None:
        self.sample, self.time = sample, time
        self.index = int(sample.table.passed(time))
        self.ended = (sample.time <= time) & ((sample.event > 0) | sample.censored)
        self.weight = np.where(self.ended, sample.event_weight, 1 / sample.G[self.index])

    def cases(self, cause: int) -> np.ndarray:
        """Tell who has had this cause by now."""
        return self.ended & (self.sample.event == cause)

    def influence(self, terms: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return the influence on the mean of terms that each hold their person's weight."""
        passed = np.minimum(self.sample.table.position, self.index)
        passed[~self.ended] = self.index
        return terms - terms.mean() + self.sample.censoring_influence(terms, passed, exact)

    def mean(self, values: np.ndarray, exact: bool = False) -> Estimate:
        """Estimate the mean that `values` would have had without censoring."""
        if not self.sample.errors:
            return Estimate(float(self.weight @ values) / self.sample.n)
        terms = self.weight * values
        return Estimate(float(terms.mean()), self.influence(terms, exact))

    def incidence(self, cause: int) -> Estimate:
        """Return the Aalen-Johansen estimate, with its infinitesimal-jackknife influence."""
        return self.mean(self.cases(cause), exact=True)

    def censoring_survival(self) -> Estimate:
        """Return G."""
        sample, value = self.sample, float(self.sample.G[self.index])
        whole = np.array([-value * sample.n]), np.array([self.index])
        return Estimate(
            value, sample.censoring_influence(*whole, exact=True) if sample.errors else None
        )

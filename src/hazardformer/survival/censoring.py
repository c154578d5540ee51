"""G, the chance of still being followed, whose inverse weighs those who are (IPCW).

Events leave before censorings at a tie. People censored at the very last time are known to be
event-free through it, so they count as censored just after: otherwise G would reach 0 there.
Times are given as `passed`: how many of the risk sets' times have gone by.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets


def lost(outcomes: Outcomes, last: float = np.inf) -> np.ndarray:
    """Tell who counts as censored by the time `last`."""
    return (outcomes.event == 0) & (outcomes.time < outcomes.time.max()) & (outcomes.time <= last)


def censoring_as_event(outcomes: Outcomes, last: float) -> Outcomes:
    """Return outcomes whose event is being censored by `last`, and whose time is a rank."""
    rank = 2 * np.unique(outcomes.time, return_inverse=True)[1] + (outcomes.event == 0)
    return replace(outcomes, time=rank, event=lost(outcomes, last).astype(int), causes=[1])


class MarginalCensoring:
    """The reverse Kaplan-Meier estimate: G(t) = the product over u <= t of 1 - c / (Y - d)."""

    def __init__(self, outcomes: Outcomes, sets: RiskSets) -> None:
        self._outcomes, self._sets, self._lost = outcomes, sets, lost(outcomes)
        self._leaving, self._staying = (
            np.append(sets.censored[:-1], 0),
            np.append(sets.at_risk[1:], 1),
        )
        self.curve = np.append(1, np.cumprod(self._staying / (self._staying + self._leaving)))

    @property
    def median(self) -> float:
        """The median follow-up."""
        return float(
            self._sets.times[min(int(np.sum(self.curve[1:] > 0.5)), len(self._leaving) - 1)]
        )

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return G at one time for all, or at one for each person."""
        return self.curve[passed]

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms that hold 1 / G(passed).

        That is the sum over u of dM(u) / Y(u) times the terms past u, where dM is the person's
        censoring less its hazard. This follows riskRegression; `exact` is the true derivative,
        which differs on tied times.
        """
        position, later = self._sets.position, _past_each_time(terms, passed, len(self.curve))
        at_risk = self._staying + self._leaving if exact else self._sets.at_risk
        jump = later / (self._staying if exact else at_risk)
        expected = np.append(0, np.cumsum(jump * self._leaving / at_risk))
        exposed = position + (self._outcomes.event == 0 if exact else 1)
        influence = self._lost * jump[position] - expected[exposed]
        return influence if self._outcomes.weight is None else influence * self._outcomes.weight


@dataclass(frozen=True)
class CensoringTerms:
    """The terms (people, terms) of a Cox model of censoring, which is fitted up to `last`.

    `trimmed` weights are at most the root of the number of people (Ionides 2008), or thrice the
    marginal weight. That bounds the variance, and its bias vanishes as the cohort grows.
    """

    x: np.ndarray
    last: float
    trimmed: bool = False

    def __getitem__(self, rows: np.ndarray) -> "CensoringTerms":
        return replace(self, x=self.x[rows])


class CoxCensoring:
    """G(t | x) = exp(-H(t) r), where r = exp(b x), with Efron's ties."""

    def __init__(self, outcomes: Outcomes, sets: RiskSets, terms: CensoringTerms) -> None:
        self._outcomes, self._position = outcomes, sets.position
        self._as_event = censoring_as_event(outcomes, terms.last)
        self._fit = fit = PartialLikelihood(terms.x, self._as_event)
        self._x = terms.x - fit.centre
        self._relative = np.exp(self._x @ fit.maximise())
        self._jumps = np.bincount(fit.times // 2, fit.jumps, len(sets.times))
        self._hazard = np.append(0, self._jumps.cumsum())
        marginal, n = MarginalCensoring(outcomes, sets).curve, len(outcomes)
        self._floor = np.minimum(marginal / 3, n**-0.5) if terms.trimmed else marginal / n

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's G at one time for all, or at one for each."""
        return np.maximum(np.exp(-self._hazard[passed] * self._relative), self._floor[passed])

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms q that hold 1 / G(s).

        That is the sum over j of q[j] r[j] (K(s[j]) + H(s[j]) x[j] B), where B is the person's
        influence on b, and K(s) = the sum over u <= s of dM(u) / S0(u) - E(u) B dH(u). S0 is the
        sum of r at risk, and E the mean of x under it. Here `exact` changes nothing.
        """
        weight, hazard = self._outcomes.weights, self._hazard[passed]
        terms = terms * self._relative * (self.survival(passed) > self._floor[passed])
        jump = _past_each_time(terms, passed, len(self._hazard)) / self._at_risk
        expected = (
            weight * self._relative * np.append(0, np.cumsum(jump * self._jumps))[self._exposed]
        )
        influence = weight * self._as_event.event * jump[self._position] - expected
        influence += self._on_coefficients @ ((terms * hazard - expected) @ self._x)
        return influence - weight * influence.sum() / weight.sum()

    @cached_property
    def _exposed(self) -> np.ndarray:
        """Count the times at which each person could have been censored."""
        return self._position + (self._outcomes.event == 0)

    @cached_property
    def _at_risk(self) -> np.ndarray:
        relative = self._outcomes.weights * self._relative
        total = _past_each_time(relative, self._exposed, len(self._hazard))
        return np.where(total > 0, total, 1)

    @cached_property
    def _on_coefficients(self) -> np.ndarray:
        return self._fit.influence


def _past_each_time(terms: np.ndarray, passed: np.ndarray, size: int) -> np.ndarray:
    """Sum, for each of the risk sets' times, the terms that have passed it."""
    return np.bincount(passed, terms, size)[:0:-1].cumsum()[::-1]

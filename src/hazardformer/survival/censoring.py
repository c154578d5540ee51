"""Estimates of G, the chance of still being followed.

Its inverse gives the inverse probability of censoring weights (IPCW). At a tie, events leave
before censorings. Times are given as `passed`: the number of distinct times that have gone by.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets


def follow_up_ends_at(outcomes: Outcomes, time: float) -> bool:
    """Tell whether more people are censored at this time than are followed beyond it.

    They are then scored as event-free at that time, which they are. Otherwise, as in R's
    riskRegression, those who are followed further stand in for them.
    """
    censored = (outcomes.time == time) & (outcomes.event == 0)
    return bool(outcomes.weights @ censored > outcomes.weights @ (outcomes.time > time))


def censored_by(outcomes: Outcomes, time: float = np.inf) -> np.ndarray:
    """Tell who counts as censored by a time. Nobody does at a time where follow-up ends."""
    time = min(time, outcomes.time.max())
    if follow_up_ends_at(outcomes, time):
        return (outcomes.event == 0) & (outcomes.time < time)
    return (outcomes.event == 0) & (outcomes.time <= time)


def censorings_passed(outcomes: Outcomes, sets: RiskSets, time: float) -> int:
    """Return `passed` for those who are event-free at a time: G(t), or G(t-) if follow-up ends."""
    return int(sets.passed(time)) - follow_up_ends_at(outcomes, time)


def censoring_as_event(outcomes: Outcomes, last: float) -> Outcomes:
    """Return outcomes whose event is being censored by `last`, and whose time is a rank.

    At the i-th distinct time, events have the rank 2i and censorings 2i + 1. So someone with an
    event is no longer at risk of being censored at the same time.
    """
    rank = 2 * np.unique(outcomes.time, return_inverse=True)[1] + (outcomes.event == 0)
    return replace(outcomes, time=rank, event=censored_by(outcomes, last).astype(int), causes=[1])


class MarginalCensoring:
    """The reverse Kaplan-Meier estimate, which assumes that censoring is independent.

    With Y at risk, d events and c censored at each time u::

        G(t) = product over u <= t of 1 - c / (Y - d)

    Those censored at the very last time count as censored just after it, or G would reach 0.
    """

    def __init__(self, outcomes: Outcomes, sets: RiskSets) -> None:
        self._outcomes = outcomes
        self._sets = sets
        self._censored = censored_by(outcomes)
        self._leaving = np.append(sets.censored[:-1], 0)
        self._staying = np.append(sets.at_risk[1:], 1)
        self.curve = np.append(1, np.cumprod(self._staying / (self._staying + self._leaving)))

    @property
    def median(self) -> float:
        """The median follow-up."""
        times = self._sets.times
        return float(times[min(int(np.sum(self.curve[1:] > 0.5)), len(times) - 1)])

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return G at one time for all, or at one time for each person."""
        return self.curve[passed]

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms that hold 1 / G(passed).

        That is the sum over u of dM(u) / Y(u) times the terms past u, where dM is the person's
        censoring less its hazard. This follows riskRegression. With `exact` it is the true
        derivative, which differs on tied times.
        """
        position = self._sets.position
        later_terms = _sum_past_each_time(terms, passed, len(self.curve))
        if exact:
            at_risk = self._staying + self._leaving
            jump = later_terms / self._staying
            exposed = _times_exposed(self._outcomes, self._sets)
        else:
            at_risk = self._sets.at_risk
            jump = later_terms / at_risk
            exposed = position + 1
        expected = np.append(0, np.cumsum(jump * self._leaving / at_risk))
        influence = self._censored * jump[position] - expected[exposed]
        return influence if self._outcomes.weight is None else influence * self._outcomes.weight


class CoxCensoring:
    """An unpenalised Cox model of censoring by the time `last`, as in R's riskRegression.

    ``G(t | x) = exp(-H(t) r)``, where H is the cumulative baseline hazard of censoring and
    ``r = exp(b x)`` the relative hazard. Ties are handled by Efron's method.
    """

    def __init__(self, outcomes: Outcomes, sets: RiskSets, x: np.ndarray, last: float) -> None:
        self._weight = outcomes.weights
        self._position = sets.position
        self._exposed = _times_exposed(outcomes, sets)
        self._censored = censored_by(outcomes, last)
        fit = PartialLikelihood(x, censoring_as_event(outcomes, last))
        self._fit = fit
        self._x = x - fit.centre
        self.coefficients = fit.maximise()
        self._relative_hazard = np.exp(self._x @ self.coefficients)
        time_index = fit.times // 2  # the ranks of `censoring_as_event` are doubled
        self._jumps = np.bincount(time_index, fit.jumps, len(sets.times))
        self._hazard = np.append(0, self._jumps.cumsum())
        # No stabilised weight exceeds the number of people, so none is infinite.
        self._floor = MarginalCensoring(outcomes, sets).curve / len(outcomes)

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's G at one time for all, or at one time for each."""
        return np.maximum(
            np.exp(-self._hazard[passed] * self._relative_hazard), self._floor[passed]
        )

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms q that hold 1 / G(s).

        Person j's term is q[j], at the time s[j]. B is the person's influence on b, and dM their
        censoring less its hazard. S0 is the sum of r at risk, and E the mean of x weighted by r::

            sum over j of q[j] r[j] (K(s[j]) + H(s[j]) x[j] B)
            K(s) = sum over u <= s of dM(u) / S0(u) - E(u) B dH(u)

        `exact` changes nothing here.
        """
        weight = self._weight
        terms = terms * self._relative_hazard * (self.survival(passed) > self._floor[passed])
        jump = _sum_past_each_time(terms, passed, len(self._hazard)) / self._at_risk
        accumulated = np.append(0, np.cumsum(jump * self._jumps))
        expected = weight * self._relative_hazard * accumulated[self._exposed]
        influence = weight * self._censored * jump[self._position] - expected
        influence += self._coefficient_influence @ (
            (terms * self._hazard[passed] - expected) @ self._x
        )
        return influence - weight * influence.sum() / weight.sum()

    @cached_property
    def _at_risk(self) -> np.ndarray:
        return _at_risk_of_censoring(
            self._weight * self._relative_hazard, self._exposed, len(self._jumps)
        )

    @cached_property
    def _coefficient_influence(self) -> np.ndarray:
        return self._fit.influence


def breslow_hazard(outcomes: Outcomes, sets: RiskSets, relative: np.ndarray) -> np.ndarray:
    """Return Breslow's cumulative baseline hazard of censoring, as a curve over `passed`."""
    exposed = _times_exposed(outcomes, sets)
    at_risk = _at_risk_of_censoring(outcomes.weights * relative, exposed, len(sets.times))
    return np.append(0, np.cumsum(sets.censored / at_risk))


def _times_exposed(outcomes: Outcomes, sets: RiskSets) -> np.ndarray:
    """Count the distinct times at which each person could have been censored."""
    return sets.position + (outcomes.event == 0)


def _at_risk_of_censoring(values: np.ndarray, exposed: np.ndarray, times: int) -> np.ndarray:
    """Sum a value over those who could be censored at each time. With nobody left, return 1."""
    total = _sum_past_each_time(values, exposed, times + 1)
    return np.where(total > 0, total, 1)


def _sum_past_each_time(terms: np.ndarray, passed: np.ndarray, size: int) -> np.ndarray:
    """Sum, for each distinct time, the terms that have passed it."""
    return np.bincount(passed, terms, size)[:0:-1].cumsum()[::-1]

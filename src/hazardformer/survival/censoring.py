"""Estimates of G, the chance of still being followed.

Its inverse gives the inverse probability of censoring weights (IPCW). At a tie, events leave
before censorings. Times are given as `passed`: the number of distinct times that have gone by.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

# A stabilised weight is a person's weight over the marginal one. Truncating it keeps a few people
# from standing in for a crowd.
LARGEST_STABILISED_WEIGHT = 5
# Weights are calibrated at this many of the times scored, which covers all those of a run, and at
# this many quantiles of the times of censoring.
_CALIBRATED_TIMES = 30
_CALIBRATED_QUANTILES = 10
_LARGEST_LOG_SCALE = 64  # by then every weight is 1, or is truncated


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
    """Return outcomes whose event is being censored by `last`, and whose time is a rank."""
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
        return float(times[min(np.count_nonzero(self.curve[1:] > 0.5), len(times) - 1)])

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
            exposed = position + (self._outcomes.event == 0)
        else:
            at_risk = self._sets.at_risk
            jump = later_terms / at_risk
            exposed = position + 1
        expected = np.append(0, np.cumsum(jump * self._leaving / at_risk))
        influence = self._censored * jump[position] - expected[exposed]
        return influence if self._outcomes.weight is None else influence * self._outcomes.weight


class CoxCensoring:
    """An unpenalised Cox model of censoring by the time `last`, as in R's riskRegression.

    ``G(t | x) = exp(-H(t) r)``, where ``r = exp(b x)``. Ties are Efron's.
    """

    def __init__(self, outcomes: Outcomes, sets: RiskSets, x: np.ndarray, last: float) -> None:
        self._weight = outcomes.weights
        self._position = sets.position
        self._exposed = _times_exposed(outcomes, sets)
        self._censored = censored_by(outcomes, last)
        self._fit = fit = PartialLikelihood(x, censoring_as_event(outcomes, last))
        self._x = x - fit.centre
        self._relative = np.exp(self._x @ fit.maximise())
        self._jumps = np.bincount(fit.times // 2, fit.jumps, len(sets.times))
        self._hazard = np.append(0, self._jumps.cumsum())
        # No stabilised weight exceeds the number of people, so none is infinite.
        self._floor = MarginalCensoring(outcomes, sets).curve / len(outcomes)

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's G at one time for all, or at one time for each."""
        return np.maximum(np.exp(-self._hazard[passed] * self._relative), self._floor[passed])

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms q that hold 1 / G(s).

        With B the person's influence on b, S0 the sum of r at risk and E the mean of x under it::

            sum over j of q[j] r[j] (K(s[j]) + H(s[j]) x[j] B)
            K(s) = sum over u <= s of dM(u) / S0(u) - E(u) B dH(u)

        `exact` changes nothing here.
        """
        weight = self._weight
        terms = terms * self._relative * (self.survival(passed) > self._floor[passed])
        jump = _sum_past_each_time(terms, passed, len(self._hazard)) / self._at_risk
        accumulated = np.append(0, np.cumsum(jump * self._jumps))
        expected = weight * self._relative * accumulated[self._exposed]
        influence = weight * self._censored * jump[self._position] - expected
        influence += self._on_coefficients @ ((terms * self._hazard[passed] - expected) @ self._x)
        return influence - weight * influence.sum() / weight.sum()

    @cached_property
    def _at_risk(self) -> np.ndarray:
        return _at_risk_of_censoring(self._weight * self._relative, self._exposed, len(self._jumps))

    @cached_property
    def _on_coefficients(self) -> np.ndarray:
        return self._fit.influence


class CalibratedCensoring:
    """Cox weights that are truncated, and calibrated to add up to the number of people.

    With r the person's relative hazard of censoring, H Breslow's baseline, G0 the reverse
    Kaplan-Meier estimate and K the largest stabilised weight::

        1 / G(t | x) = min(exp(c H(t) r), K / G0(t))

    Time is cut into periods. In each, the scale c makes the weights at the period's end add up
    (Deville and Särndal 1992). So the weight of those who are censored always passes to people
    who remain, most of it to those with a high r. It is not lost where weights are truncated, nor
    where some people could not be followed at all. Periods end at the `times` that are scored.
    """

    def __init__(
        self, outcomes: Outcomes, sets: RiskSets, log_relative: np.ndarray, times: np.ndarray
    ) -> None:
        self._weight = outcomes.weights
        self._position = sets.position
        self._had_event = outcomes.event > 0
        self._relative = np.exp(log_relative - log_relative.mean())
        self._largest_log = np.log(
            LARGEST_STABILISED_WEIGHT / MarginalCensoring(outcomes, sets).curve
        )
        at_risk = _at_risk_of_censoring(
            self._weight * self._relative, _times_exposed(outcomes, sets), len(sets.times)
        )
        self._hazard = np.append(0, np.cumsum(sets.censored / at_risk))
        self._ends = self._period_ends(outcomes, sets, times)
        self._period = np.searchsorted(self._ends[:-1], np.arange(len(self._hazard)))
        log_scale = 0.0
        for period in range(len(self._ends)):
            log_scale = self._calibrate(period, log_scale)

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's G at one time for all, or at one time for each."""
        log_weight = self._hazard[passed] * self._relative
        return np.exp(-np.minimum(log_weight, self._largest_log[passed]))

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms that hold 1 / G(passed).

        A person moves the scales c by how far their weight at each period's end is from 1. The
        relative hazards count as known, which errs a little on the safe side (Robins and
        Rotnitzky 1992). `exact` changes nothing here.
        """
        excess, inverse_slopes = self._calibration_equations
        slopes = self._slopes(terms, passed)
        used = int(np.flatnonzero(slopes).max(initial=-1)) + 1  # later periods move nothing
        return -(slopes @ inverse_slopes)[:used] @ excess[:used]

    def _period_ends(self, outcomes: Outcomes, sets: RiskSets, times: np.ndarray) -> np.ndarray:
        """Return the ends of the periods, as `passed`."""
        times = np.quantile(times, np.linspace(0, 1, _CALIBRATED_TIMES), method="nearest")
        ends = [censorings_passed(outcomes, sets, time) for time in np.unique(times)]
        censorings = sets.position[censored_by(outcomes, times[-1])] + 1
        if len(censorings):
            shares = np.arange(1, _CALIBRATED_QUANTILES) / _CALIBRATED_QUANTILES
            ends += np.quantile(censorings, shares, method="nearest").tolist()
        return np.unique(ends)

    def _calibrate(self, period: int, first_guess: float) -> float:
        """Scale the hazard of one period so that the weights add up, and return the log of c."""
        known, passed = self._known_at(self._ends[period])
        weight = self._weight[known]
        passed = passed[known]
        log_weight = self._hazard[passed] * self._relative[known]
        largest_log = self._largest_log[passed]
        moves = self._period[passed] == period
        settled = weight[~moves] @ np.exp(np.minimum(log_weight, largest_log)[~moves])
        wanted = self._weight.sum() - settled
        weight, log_weight, largest_log = (a[moves] for a in (weight, log_weight, largest_log))
        if not log_weight.any():
            return first_guess

        def surplus(log_scale: float) -> float:
            scaled = np.minimum(np.exp(log_scale) * log_weight, largest_log)
            return float(weight @ np.exp(scaled) - wanted)

        log_scale = _root_of_increasing(surplus, first_guess)
        self._hazard[self._period == period] *= np.exp(log_scale)
        return log_scale

    def _known_at(self, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Return who is not censored by the end of a period, and when each one's G is taken."""
        return self._had_event | (self._position >= end), np.minimum(self._position, end)

    def _slopes(self, terms: np.ndarray, passed: np.ndarray) -> np.ndarray:
        """Differentiate a sum of terms that hold 1 / G(passed) in the log of each period's c."""
        log_weight = self._hazard[passed] * self._relative
        log_weight *= log_weight < self._largest_log[passed]
        return np.bincount(self._period[passed], terms * log_weight, len(self._ends))

    @cached_property
    def _calibration_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's term of each period's equation, and the inverse of their derivatives."""
        excess = np.empty((len(self._ends), len(self._weight)))
        slopes = np.empty((len(self._ends), len(self._ends)))
        for period, end in enumerate(self._ends):
            known, passed = self._known_at(end)
            weight = self._weight * known / self.survival(passed)
            excess[period] = weight - self._weight * weight.sum() / self._weight.sum()
            slopes[period] = self._slopes(weight, passed)
        return excess, np.linalg.pinv(slopes, rcond=1e-10)


def _root_of_increasing(function: Callable[[float], float], guess: float) -> float:
    """Return where an increasing function is 0. If it never is, return the nearest value tried."""
    direction = -1 if function(guess) > 0 else 1
    step = 0.25
    while direction * function(guess + direction * step) < 0:
        guess += direction * step
        step *= 2
        if abs(guess) > _LARGEST_LOG_SCALE:
            return direction * _LARGEST_LOG_SCALE
    return float(brentq(function, guess, guess + direction * step, xtol=1e-10))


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

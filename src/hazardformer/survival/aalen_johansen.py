"""The risk of each cause without covariates (Aalen and Johansen 1978)."""

from functools import cached_property

import numpy as np

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

ENOUGH_AT_RISK = 30


class AalenJohansenCurve:
    """F(t) = the sum over start < u <= t of S(u-) h(u), for someone event-free at `start`.

    h is the cause's share of the weight at risk, and S the product of 1 less all causes' h.
    Curves have a value before the first of `sets.times`, and one after each.
    """

    def __init__(self, outcomes: Outcomes, start: float = -np.inf) -> None:
        self.outcomes, self.sets = outcomes, RiskSets(outcomes)
        self.hazard = self.sets.events / self.sets.at_risk * (self.sets.times > start)
        self._staying = np.maximum(1 - self.hazard.sum(0), 0)
        self.survival = np.append(1, self._staying.cumprod())
        self.incidence = np.pad((self.survival[:-1] * self.hazard).cumsum(1), ((0, 0), (1, 0)))

    def at(self, times: np.ndarray) -> np.ndarray:
        """Return the risks by each time: (causes, times)."""
        return self.incidence[:, self.sets.passed(times)]

    def between(self, start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
        """Return the risks by `end` of those event-free at `start`: (causes, ...).

        This is R(start) - S(start to end) R(end), with R the risk from a time to the last. It
        holds even where S has reached 0 before `start`, as it can while few have entered.
        """
        first, last = np.broadcast_arrays(self.sets.passed(start), self.sets.passed(end))
        log_survival, ahead = self._ahead
        staying = np.exp(np.minimum(log_survival[last] - log_survival[first], 0))
        return (ahead[:, first] - staying * ahead[:, last]).clip(0, 1) * (last > first)

    def standard_errors(self, times: np.ndarray) -> np.ndarray:
        """Return the infinitesimal-jackknife errors of `at`, as R's `survfit` does."""
        outcomes, places = self.outcomes, self.sets.passed(times)
        if outcomes.entry is None and outcomes.weight is None and outcomes.cluster is None:
            return np.sqrt(self._simple_variance(places).clip(0))
        return np.array(
            [
                [np.linalg.norm(outcomes.by_cluster(self.influence(k, at))) for at in places]
                for k in range(len(self.hazard))
            ]
        )

    @cached_property
    def _ahead(self) -> tuple[np.ndarray, np.ndarray]:
        log_survival = np.append(0, np.log(self._staying.clip(1e-20)).cumsum())
        with np.errstate(divide="ignore"):
            jumps = np.log(np.pad(self.hazard, ((0, 0), (0, 1)))) + log_survival
        later = np.logaddexp.accumulate(jumps[:, ::-1], axis=1)[:, ::-1]
        return log_survival, np.exp(later - log_survival)

    def influence(self, k: int, place: int) -> np.ndarray:
        """Return w dF/dw for each person, where F is `incidence[k, place]`.

        That is w times the sum over u <= t of (S(u-) dMk - (F(t) - F(u)) dM / (1 - h)) / Y, where
        dMk is the person's event of the cause less its hazard, and dM the same for any cause.
        """
        sets, event, curve = self.sets, self.outcomes.event, self.incidence[k]
        counted = (np.arange(len(sets.times)) < place) * self.hazard.any(0) / sets.at_risk
        gained = counted * self.survival[:-1]
        lost = counted * (curve[place] - curve[1:]) / self._staying.clip(1e-12)
        observed = (event == k + 1) * gained[sets.position] - (event > 0) * lost[sets.position]
        expected = sets.accumulated(gained * self.hazard[k] - lost * (1 - self._staying))
        return self.outcomes.weights * (observed - expected)

    def _simple_variance(self, places: np.ndarray) -> np.ndarray:
        """The same in a simple sample, by the delta method, which takes one pass for all times."""

        def total(terms: np.ndarray) -> np.ndarray:
            return np.pad(np.atleast_2d(terms).cumsum(1), ((0, 0), (1, 0)))[:, places]

        people, before = self.sets.at_risk, self.survival[:-1]
        spread = (1 - self._staying) / np.maximum(people * self._staying, 1)
        own, value, then = (
            before * self.hazard / people,
            self.incidence[:, places],
            self.incidence[:, 1:],
        )
        variance = value**2 * total(spread) - 2 * value * total(spread * then + own)
        return variance + total(spread * then**2 + own * (2 * then + before * (1 - self.hazard)))


def steady_start(outcomes: Outcomes) -> float:
    """Return the first entry with enough at risk: earlier, one event would move the whole curve."""
    if outcomes.entry is None:
        return 0.0
    entries = np.unique(outcomes.entry)
    people = RiskSets(outcomes).number_at_risk(np.nextafter(entries, np.inf))
    return float(entries[np.argmax(people >= min(ENOUGH_AT_RISK, people.max() / 2))])

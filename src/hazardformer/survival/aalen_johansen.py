"""The risk of each cause without covariates (Aalen and Johansen 1978)."""

from functools import cached_property

import numpy as np

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

ENOUGH_AT_RISK = 30  # one event then moves the curve by about 3 points at most
_ALMOST_NOBODY = 1e-20  # stands for a survival of 0, where its logarithm is needed
_ROUNDING_ERROR = 1e-12


class AalenJohansenCurve:
    """The cumulative incidence of each cause, for someone who is event-free at `start`.

    With h the cause's share of the weight at risk, and S the product of 1 less all causes' h::

        F(t) = sum over start < u <= t of S(u-) h(u)

    It assumes that censoring and any delayed entry (left truncation) are independent of the events.
    Events leave before censorings at a tie. The curves `survival` and `incidence` have one value
    before the first of `sets.times`, and one after each.
    """

    def __init__(self, outcomes: Outcomes, start: float = -np.inf) -> None:
        self.outcomes = outcomes
        self.sets = RiskSets(outcomes)
        self.hazard = self.sets.events / self.sets.at_risk * (self.sets.times > start)
        self._event_free = np.maximum(1 - self.hazard.sum(0), 0)
        self.survival = np.append(1, self._event_free.cumprod())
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
        log_survival, remaining_risk = self._remaining_risk
        event_free = np.exp(np.minimum(log_survival[last] - log_survival[first], 0))
        risk = remaining_risk[:, first] - event_free * remaining_risk[:, last]
        return risk.clip(0, 1) * (last > first)

    def standard_errors(self, times: np.ndarray) -> np.ndarray:
        """Return the infinitesimal-jackknife errors of `at`, as R's `survfit` does."""
        outcomes = self.outcomes
        passed = self.sets.passed(times)
        if outcomes.entry is None and outcomes.is_simple_sample:
            return np.sqrt(self._simple_variance(passed).clip(0))
        return np.array(
            [
                [np.linalg.norm(outcomes.by_cluster(self.influence(k, at))) for at in passed]
                for k in range(len(self.hazard))
            ]
        )

    @cached_property
    def _remaining_risk(self) -> tuple[np.ndarray, np.ndarray]:
        """The log of S, and the risk from each time to the last. Logs keep a tiny S usable."""
        log_survival = np.append(0, np.log(self._event_free.clip(_ALMOST_NOBODY)).cumsum())
        with np.errstate(divide="ignore"):
            jumps = np.log(np.pad(self.hazard, ((0, 0), (0, 1)))) + log_survival
        later = np.logaddexp.accumulate(jumps[:, ::-1], axis=1)[:, ::-1]
        return log_survival, np.exp(later - log_survival)

    def influence(self, cause_index: int, passed: int) -> np.ndarray:
        """Return each person's influence w dF/dw on F(t) = `incidence[cause_index, passed]`.

        With w the person's weight, Y the weight at risk and h the hazard of any cause, that is::

            w * sum over u <= t of (S(u-) dMk(u) - (F(t) - F(u)) dM(u) / (1 - h(u))) / Y(u)

        dMk is the person's event of the cause less its hazard, and dM the same for any cause.
        """
        sets = self.sets
        event = self.outcomes.event
        incidence = self.incidence[cause_index]
        per_person = (np.arange(len(sets.times)) < passed) * self.hazard.any(0) / sets.at_risk
        # An event of the cause adds to F now. Any event removes someone who could add to it later.
        gain = per_person * self.survival[:-1]
        later_risk = incidence[passed] - incidence[1:]
        loss = per_person * later_risk / self._event_free.clip(_ROUNDING_ERROR)
        observed = (event == cause_index + 1) * gain[sets.position]
        observed = observed - (event > 0) * loss[sets.position]
        expected = sets.accumulated(gain * self.hazard[cause_index] - loss * (1 - self._event_free))
        return self.outcomes.weights * (observed - expected)

    def _simple_variance(self, passed: np.ndarray) -> np.ndarray:
        """Return a simple sample's variances by the delta method, in one pass for all times."""

        def total(terms: np.ndarray) -> np.ndarray:
            return np.pad(np.atleast_2d(terms).cumsum(1), ((0, 0), (1, 0)))[:, passed]

        at_risk = self.sets.at_risk
        survival_before = self.survival[:-1]
        greenwood = (1 - self._event_free) / np.maximum(at_risk * self._event_free, 1)
        jump_per_person = survival_before * self.hazard / at_risk
        final = self.incidence[:, passed]
        so_far = self.incidence[:, 1:]
        return (
            final**2 * total(greenwood)
            - 2 * final * total(greenwood * so_far + jump_per_person)
            + total(greenwood * so_far**2)
            + total(jump_per_person * (2 * so_far + survival_before * (1 - self.hazard)))
        )


def steady_start(outcomes: Outcomes) -> float:
    """Return the first entry with enough at risk: earlier, one event would move the whole curve."""
    if outcomes.entry is None:
        return 0.0
    entries = np.unique(outcomes.entry)
    people = RiskSets(outcomes).number_at_risk(np.nextafter(entries, np.inf))
    return float(entries[np.argmax(people >= min(ENOUGH_AT_RISK, people.max() / 2))])

"""The illness-death model that says what probably happened between a panel's visits.

It is fitted to the people who are scored, and serves only to score them. Each transition's log
hazard is linear in time between a few knots. At each knot it is a sum of the person's terms::

    log h[i, transition, knot] = terms[i, knot] . coefficients[transition]

Normal priors keep the coefficients finite. A person's likelihood depends on them only through these
few log hazards. So moving one log hazard for everyone at once gives all the derivatives needed.

References
----------
Jacqmin-Gadda H, Blanche P, Chary E, Touraine C, Dartigues JF (2016). Receiver operating
characteristic curve estimation for time to event with semicompeting risks and interval censoring.
Statistical Methods in Medical Research 25:2750-2766.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import exprel

from hazardformer.survival.illness_death import Expected, IllnessDeath
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.panel import DEATH

_LEVEL_SD = 10.0  # of the prior of a baseline log hazard: it matters only without any event
_CHANGE_SD = 1.0  # of the prior of its change from one knot to the next
# The effects on death after illness have narrower priors, around those on death without it. Left
# free, they fit the noise in a small sample's deaths, and put too many down to unseen illness.
_AFTER_ILLNESS = 0.5
_LOG_HAZARD_LIMIT = 20  # around the crude rate: keeps a wild trial step from overflowing
_NUDGE = 1e-6  # of a log hazard, for derivatives by differences
_TOLERANCE = 1e-3  # of the gradient, in standard errors
_LEAST_CHANCE = 1e-9  # of being well at entry, so that it can be divided by
_MOST_ROUNDS = 30  # at a landmark, of fitting and updating the chance of having been ill already


class Terms(NamedTuple):
    """The `values` (people, knots, terms), and the standard deviation of each one's `prior`."""

    values: np.ndarray
    prior: np.ndarray


class AuxiliaryModel:
    """A penalised illness-death model, fitted on construction.

    Parameters
    ----------
    outcomes : Outcomes
        A panel. Any sampling weights have a mean of 1.
    edges : ndarray
        The limits of the short steps in which hazards are constant.
    knots : ndarray
        The times of the knots. Hazards are constant before the first and after the last.
    terms : Terms, optional
        Without any, everyone has the same hazards.

    Attributes
    ----------
    log_hazard : ndarray of shape (people, transitions, knots)
        The transitions are each cause, and then death after each illness.
    """

    def __init__(
        self, outcomes: Outcomes, edges: np.ndarray, knots: np.ndarray, terms: Terms | None = None
    ) -> None:
        self.outcomes = outcomes
        self.edges = edges
        middles = (edges[:-1] + edges[1:]) / 2
        baseline = np.eye(len(knots))
        self._to_steps = np.array([np.interp(middles, knots, row) for row in baseline])
        self._design = np.broadcast_to(baseline, (len(outcomes), *baseline.shape))
        changes = np.diff(baseline, axis=0) / _CHANGE_SD
        precision = changes.T @ changes
        if terms is not None:
            self._design = np.concatenate([self._design, terms.values], axis=2)
            precision = block_diag(precision, np.diag(terms.prior**-2.0))
        self._crude = _crude_log_rates(outcomes)
        level = np.diag(np.arange(len(precision)) < len(knots)) / (_LEVEL_SD**2 * len(knots))
        self._precision = np.kron(np.eye(len(self._crude)), level)
        self._precision += np.kron(_between_transitions(outcomes), precision)
        self._likelihood = IllnessDeath(outcomes, edges)
        coefficients = np.zeros(len(self._precision))
        for _ in range(_MOST_ROUNDS if self._likelihood.unknown_at_entry.any() else 1):
            previous = coefficients
            coefficients = self._maximise(previous)
            if np.allclose(coefficients, previous):  # influences hold only at the solution
                break
        self.log_hazard = self._log_hazard(coefficients)

    @property
    def well_at_entry(self) -> np.ndarray:
        """Each person's chance of that, which is 1 unless they were last seen well before it."""
        return self._expect(self.log_hazard)[0].well_at_entry.clip(_LEAST_CHANCE)

    def posterior(self, times: np.ndarray) -> np.ndarray:
        """Return the chance of each cause by some edges, given what was seen of each person.

        It is for someone who was well at entry. The shape is (people, causes, times).
        """
        return self._posterior(self.log_hazard, times)[1]

    def posterior_slopes(self, times: np.ndarray) -> np.ndarray:
        """Return the derivatives of `posterior`: (causes, times, people, transitions, knots)."""
        _, transitions, knots = self.log_hazard.shape
        score, chances = self._posterior(self.log_hazard, times)
        slopes = np.empty((*chances.shape[1:], *self.log_hazard.shape), np.float32)
        curvature = np.empty((transitions, knots, *score.shape))
        for cell, nudged in self._nudged():
            new_score, new_chances = self._posterior(nudged, times)
            slopes[..., *cell] = np.moveaxis(new_chances - chances, 0, -1) / _NUDGE
            curvature[cell] = (score - new_score) / _NUDGE
        self._curvature = curvature  # the same passes give it
        return slopes

    def risks(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the risks (causes, times) from each `start` to each `end`, without any terms."""
        return self._risks(self.log_hazard, start, end)

    def risk_slopes(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the derivatives of `risks`: (causes, times, 1, transitions, knots)."""
        risks = self.risks(start, end)
        slopes = np.empty((*risks.shape, 1, *self.log_hazard.shape[1:]))
        for cell, nudged in self._nudged():
            slopes[..., 0, *cell] = (self._risks(nudged, start, end) - risks) / _NUDGE
        return slopes

    def influence(self, slopes: np.ndarray) -> np.ndarray:
        """Return each person's influence, through the coefficients, on a mean over the people.

        `slopes` are the derivatives of each person's part of it in their own log hazards.
        """
        slopes = np.broadcast_to(slopes, self.log_hazard.shape)
        return self._coefficient_influence @ self._summed(slopes)

    @cached_property
    def _curvature(self) -> np.ndarray:
        """Each person's information: (transitions, knots, people, transitions, knots)."""
        self.posterior_slopes(np.empty(0))
        return self._curvature

    @cached_property
    def _coefficient_influence(self) -> np.ndarray:
        """Each person's weighted score times the inverse information: (people, coefficients)."""
        weighted = self._design * self.outcomes.weights[:, None, None]
        rows = [
            sum(weighted[:, knot].T @ self._by_coefficient(own) for knot, own in enumerate(by_knot))
            for by_knot in self._curvature
        ]
        information = np.vstack(rows).T + self._precision
        scores = self._scores(self.log_hazard)
        return np.linalg.solve(information, (scores - scores.mean(0)).T).T

    def _maximise(self, start: np.ndarray) -> np.ndarray:
        """Run L-BFGS, on a scale on which the information is about 1 in every direction."""
        weight = self.outcomes.weights
        log_hazard = self._log_hazard(start)
        likelihood = self._likelihood.allowing_for_earlier_onset(self._hazard(log_hazard))
        scores = self._scores(log_hazard) / np.sqrt(weight)[:, None]
        root = cholesky(scores.T @ scores + self._precision, lower=True)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = solve_triangular(root.T, scaled)
            expected, score = self._expect(self._log_hazard(coefficients), likelihood)
            penalty = self._precision @ coefficients
            gradient = penalty - self._summed(score * weight[:, None, None])
            value = coefficients @ penalty / 2 - weight @ expected.log_likelihood
            return value, solve_triangular(root, gradient, lower=True)

        options = {"gtol": _TOLERANCE}
        found = minimize(loss, root.T @ start, jac=True, method="L-BFGS-B", options=options)
        return solve_triangular(root.T, found.x)

    def _log_hazard(self, coefficients: np.ndarray) -> np.ndarray:
        shifts = self._design @ coefficients.reshape(len(self._crude), -1).T
        return np.moveaxis(self._crude + shifts.clip(-_LOG_HAZARD_LIMIT, _LOG_HAZARD_LIMIT), 2, 1)

    def _hazard(self, log_hazard: np.ndarray) -> np.ndarray:
        """Return the hazards in each step."""
        return np.exp(np.tensordot(log_hazard, self._to_steps, 1))

    def _expect(
        self, log_hazard: np.ndarray, likelihood: IllnessDeath | None = None
    ) -> tuple[Expected, np.ndarray]:
        """Return what to expect of each person, and the derivatives of their log-likelihood."""
        hazard = self._hazard(log_hazard)
        likelihood = likelihood or self._likelihood.allowing_for_earlier_onset(hazard)
        expected = likelihood.expected(hazard)
        residuals = expected.events - hazard * expected.exposure
        return expected, np.tensordot(residuals, self._to_steps.T, 1)

    def _posterior(self, log_hazard: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the score and the `posterior`. After the last news, the well have their risks."""
        assert self.outcomes.panel is not None
        expected, score = self._expect(log_hazard)
        well = expected.well_at_entry.clip(_LEAST_CHANCE)[:, None, None]
        chances = expected.events[:, : len(self.outcomes.causes)] / well
        still_well = (1 - chances.sum((1, 2))).clip(0, 1)[:, None, None]
        chances = chances + still_well * self._chances(log_hazard, self.outcomes.panel.end, np.inf)
        by_edge = np.pad(chances.cumsum(2), ((0, 0), (0, 0), (1, 0)))
        return score, by_edge[..., np.searchsorted(self.edges, times)].clip(0, 1)

    def _risks(self, log_hazard: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return self._chances(log_hazard[:1], start, end).sum(2).T

    def _chances(
        self, log_hazard: np.ndarray, start: np.ndarray, end: np.ndarray | float
    ) -> np.ndarray:
        """Return the chance of each cause in each step until `end`, if well at `start`."""
        hazard = self._hazard(log_hazard[:, : len(self.outcomes.causes)])
        lengths = np.diff(self.edges.clip(start[:, None], np.reshape(end, (-1, 1))))
        total = hazard.sum(1) * lengths
        return hazard * (np.exp(total - total.cumsum(1)) * lengths * exprel(-total))[:, None]

    def _nudged(self) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
        """Yield each transition and knot, with everyone's log hazard there a little higher."""
        for transition, knot in np.ndindex(self.log_hazard.shape[1:]):
            nudged = self.log_hazard.copy()
            nudged[:, transition, knot] += _NUDGE
            yield (transition, knot), nudged

    def _scores(self, log_hazard: np.ndarray) -> np.ndarray:
        return self._by_coefficient(self._expect(log_hazard)[1]) * self.outcomes.weights[:, None]

    def _by_coefficient(self, slopes: np.ndarray) -> np.ndarray:
        """Turn derivatives in the log hazards into those in the coefficients, for each person."""
        return (slopes @ self._design).reshape(len(slopes), -1)

    def _summed(self, slopes: np.ndarray) -> np.ndarray:
        """Return the sum of `_by_coefficient` over the people."""
        return np.tensordot(slopes, self._design, ([0, 2], [0, 1])).ravel()


def _between_transitions(outcomes: Outcomes) -> np.ndarray:
    """Return the relative precision of one effect's prior: (transitions, transitions)."""
    causes = len(outcomes.causes)
    contrasts = np.eye(len(outcomes.transitions))
    contrasts[causes:, :causes] -= [cause == DEATH for cause in outcomes.causes]
    contrasts[causes:] /= _AFTER_ILLNESS
    return contrasts.T @ contrasts


def _crude_log_rates(outcomes: Outcomes) -> np.ndarray:
    """Return a rough log hazard of each transition, around which its prior is centred."""
    assert outcomes.panel is not None
    events = np.bincount(outcomes.event, minlength=1 + len(outcomes.causes))[1:]
    deaths = np.full(len(outcomes.illnesses), outcomes.panel.died.sum())
    return np.log((np.append(events, deaths) + 0.5) / outcomes.since_entry().time.sum())

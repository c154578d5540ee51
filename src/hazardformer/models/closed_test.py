"""Choosing how far to update one cause of a model: the closed test of Vergouwe et al. (2017).

Given that no other cause occurs in a step, a cause's event there follows a logistic model in its
odds against no event (Begg and Gray 1984). So each cause is updated by its own regression.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hazardformer.common.errors import FitError
from hazardformer.models.calibration import Kind
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.rao_scott import p_value
from hazardformer.survival.splines import EVENTS_PER_TERM, nonlinear_terms, spline_knots

_MOST_TIME_KNOTS = 4  # of a level that changes over time: more terms would cost the test power
_RIDGE = 1e-6  # keeps a term finite that separates the events, and moves no other
_NEWTON_STEPS = 100
_TOLERANCE = 1e-10  # the squared length of the last step, in standard errors
_LEAST_SPREAD = 1e-6  # log odds that differ by less between people have no slope to update


@dataclass(frozen=True)
class CauseData:
    """One cause in the new cohort. Each array is (people, steps).

    `log_odds` are the model's, and `distance` is what a slope multiplies. `exposure` is the share
    of each step at risk, and is 0 in a step that ends in another cause.
    """

    log_odds: np.ndarray
    distance: np.ndarray
    exposure: np.ndarray
    events: np.ndarray
    outcomes: Outcomes


class UpdateFit:
    """The logistic regression of a cause's events on some `terms`, with the log odds as offset.

    A term (steps + 1) adds its first values to the steps' shifts, and its last to the slope.
    """

    def __init__(self, data: CauseData, kind: Kind, terms: np.ndarray) -> None:
        self.data = data
        self.kind = kind
        self.terms = terms
        self.coefficients = np.zeros(len(terms))
        self._move_to(self.coefficients)
        for _ in range(_NEWTON_STEPS):
            score = self.totals(self._residuals).sum(0) - _RIDGE * self.coefficients
            step = self.model_variance @ score
            if step @ score < _TOLERANCE:
                return
            self._climb(step)
        raise FitError("the recalibration did not converge")

    def totals(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Sum values (..., people, steps) times each term over the steps: (..., people, terms)."""
        by_slope = (values * self.data.distance[rows]).sum(-1, keepdims=True)
        return np.concatenate([values, by_slope], axis=-1) @ self.terms.T

    def information(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the information that these people hold about the coefficients."""
        curvature = self.curvature[rows]
        tilted = curvature * self.data.distance[rows]
        full = np.diag(np.append(curvature.sum(0), (tilted * self.data.distance[rows]).sum()))
        full[-1, :-1] = full[:-1, -1] = tilted.sum(0)
        return self.terms @ full @ self.terms.T + _RIDGE * np.eye(len(self.terms))

    @property
    def model_variance(self) -> np.ndarray:
        """The inverse information."""
        return np.linalg.inv(self.information())

    @property
    def variance(self) -> np.ndarray:
        """The covariance of the coefficients: a sandwich under weights or clusters."""
        outcomes = self.data.outcomes
        if outcomes.weight is None and outcomes.cluster is None:
            return self.model_variance
        influence = outcomes.by_cluster(self.model_variance @ self.totals(self._residuals).T)
        return influence @ influence.T * (1 + 1 / self._freedom)

    def p_against(self, simpler: "UpdateFit") -> float:
        """Test this fit against one that has only its first terms, by their likelihood ratio."""
        extra = (slice(len(simpler.terms), None),) * 2
        statistic = 2 * (self.log_likelihood - simpler.log_likelihood)
        return p_value(statistic, self.model_variance[extra], self.variance[extra], self._freedom)

    @property
    def _freedom(self) -> float:
        cluster = self.data.outcomes.cluster
        return np.inf if cluster is None else len(np.unique(cluster)) - 1

    def _climb(self, step: np.ndarray) -> None:
        """Take Newton's step, halved until the likelihood does not fall."""
        start = self.coefficients
        before = self.log_likelihood
        for halvings in range(_NEWTON_STEPS):
            self._move_to(start + step / 2**halvings)
            if self.log_likelihood >= before - _TOLERANCE * abs(before):
                return

    def _move_to(self, coefficients: np.ndarray) -> None:
        data = self.data
        weight = data.outcomes.weights[:, None]
        change = coefficients @ self.terms
        log_odds = data.log_odds + change[:-1] + change[-1] * data.distance
        chance = expit(log_odds)
        by_cell = data.events * log_odds - data.exposure * np.logaddexp(0, log_odds)
        self.coefficients = coefficients
        self.log_likelihood = (weight * by_cell).sum() - _RIDGE * coefficients @ coefficients / 2
        self.curvature = weight * data.exposure * chance * (1 - chance)
        self._residuals = weight * (data.events - data.exposure * chance)


def closed_test(data: CauseData, significance: float) -> tuple[UpdateFit, float]:
    """Return the simplest update that the fullest does not beat, and the p-value against none."""
    *simpler, (kind, terms) = _candidates(data)
    fullest = UpdateFit(data, kind, terms)
    p_values = []
    for kind, terms in simpler:
        fit = UpdateFit(data, kind, terms)
        p_values.append(fullest.p_against(fit))
        if p_values[-1] >= significance:
            return fit, p_values[0]
    return fullest, p_values[0]


def _candidates(data: CauseData) -> list[tuple[Kind, np.ndarray]]:
    """List nested updates from the simplest, with as many terms as the events allow."""
    steps = data.events.shape[1]
    affordable = int(data.events.sum()) // EVENTS_PER_TERM
    terms = np.append(np.ones(steps), 0)[None]
    candidates: list[tuple[Kind, np.ndarray]] = [("none", terms[:0]), ("level", terms)]
    if affordable > len(terms) and np.ptp(data.distance, axis=0).max() > _LEAST_SPREAD:
        terms = np.vstack([terms, np.append(np.zeros(steps), 1)])
        candidates.append(("level and slope", terms))
    event_steps = np.nonzero(data.events)[1].astype(float)
    if affordable > len(terms) and np.ptp(event_steps) > 0:
        knots = spline_knots(event_steps, min(_MOST_TIME_KNOTS, affordable - len(terms) + 1))
        # Before the first event and after the last, the level stays as it is there.
        step = np.arange(steps).clip(event_steps.min(), event_steps.max())
        curves = np.column_stack([step, nonlinear_terms(step, knots)]).T / steps
        terms = np.vstack([terms, np.pad(curves, ((0, 0), (0, 1)))])
        candidates.append(("level over time and slope", terms))
    return candidates

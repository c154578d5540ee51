"""Weights from a Cox model of censoring, truncated and then calibrated.

Plain weights fail in two ways. A few can be huge. And if some people could not be followed at all,
nobody stands in for them, so that the weights add up to too little. Truncation (Cole and Hernán
2008) mends the first, and calibration as in survey sampling (Deville and Särndal 1992) the second.
Times are given as `passed`, as in `censoring`.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hazardformer.survival.censoring import (
    MarginalCensoring,
    breslow_hazard,
    censored_by,
    censorings_passed,
)
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

# A stabilised weight is a person's weight over the marginal one. Truncating it keeps a few people
# from standing in for a crowd.
LARGEST_STABILISED_WEIGHT = 5
_PERIODS = 20  # with equal numbers censored, so that interpolation spans only 5% of them
_MOST_BALANCED = 5  # covariates, the strongest first: each one slows every standard error
# Ridge penalties, for each person. Without positivity a covariate cannot be balanced, and its
# penalty then keeps the solution finite. That of the intercept only keeps the equations solvable.
_RIDGE = 0.03
_INTERCEPT_RIDGE = 1e-12
_NEWTON_STEPS = 50
_LONGEST_STEP = 2  # on the log scale of the weights
_CONVERGED = 1e-7
_SINGULAR = 1e-9  # a singular value below this share of the largest counts as 0
_LARGEST_EXPONENT = 300  # far past truncation, and short of overflow


class CalibratedCensoring:
    """Truncated Cox weights, adjusted so that those with a known outcome represent everyone.

    `effects` (people, covariates) add up to the log of r, the relative hazard of censoring. With
    H Breslow's baseline, G0 the reverse Kaplan-Meier estimate, K the largest stabilised weight,
    and z a 1 beside the standardised effects::

        plain(t) = min(exp(H(t) r), K / G0(t))
        1 / G(t) = min(1 + (plain(t) - 1) exp(a z), K / G0(t))

    The time up to `last` is cut into periods. At the end of each, the coefficients a are such that
    the weighted total of z is that of all the people. So the weights add up to the number of
    people, and each covariate is balanced as far as it can be. Within a period, a is interpolated.
    """

    def __init__(
        self, outcomes: Outcomes, sets: RiskSets, effects: np.ndarray, last: float
    ) -> None:
        self._weight = outcomes.weights
        self._position = sets.position
        self._had_event = outcomes.event > 0
        effects = effects - np.average(effects, axis=0, weights=self._weight)
        self._relative = np.exp(effects.sum(1))
        self._hazard = breslow_hazard(outcomes, sets, self._relative)
        self._largest_weight = LARGEST_STABILISED_WEIGHT / MarginalCensoring(outcomes, sets).curve
        self._z = _balanced_terms(effects)
        self._ridge = len(outcomes) * np.diag([_INTERCEPT_RIDGE] + [_RIDGE] * (len(self._z) - 1))
        self._ends = _period_ends(outcomes, sets, last)
        self._period = np.searchsorted(self._ends[:-1], np.arange(len(self._hazard)))
        self._progress = _progress(sets, self._ends, self._period)
        self._interpolation = _interpolation(self._period, self._progress)
        self._coefficients = np.zeros((len(self._z), len(self._hazard)))  # a, by `passed`
        for period in range(len(self._ends)):
            self._calibrate(period)
        self._prepared_for: np.ndarray | None = None

    def survival(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's G at one time for all, or at one time for each."""
        coefficients = self._coefficients[:, np.atleast_1d(passed)]
        adjusted = self._plain_excess(passed) * _capped_exp((coefficients * self._z).sum(0))
        return 1 / np.minimum(1 + adjusted, self._largest_weight[passed])

    def influence(self, terms: np.ndarray, passed: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return each person's influence, through G, on the mean of terms that hold 1 / G(passed).

        A person moves a period's coefficients by how far their weight at its end is from 1. The
        plain weights count as known: calibration cancels most of their error. `exact` changes
        nothing here.
        """
        excess, inverse_jacobian = self._calibration_equations
        slopes = self._slopes(terms, passed)
        used = np.flatnonzero(slopes.any(1)).max(initial=-1) + 1  # later periods move nothing
        multipliers = (slopes.ravel() @ inverse_jacobian).reshape(slopes.shape)
        influence = -np.einsum("ij,ij->j", multipliers[:used].T @ excess[:used], self._z)
        return influence - self._weight * influence.sum() / self._weight.sum()

    def _plain_excess(self, passed: np.ndarray | int) -> np.ndarray:
        """Return each person's truncated Cox weight, less 1."""
        largest = np.log(self._largest_weight[passed])
        return np.expm1(np.minimum(self._hazard[passed] * self._relative, largest))

    def _known_at(self, period: int) -> tuple[np.ndarray, np.ndarray]:
        """Return who is not censored by the end of a period, and when each one's G is taken."""
        end = self._ends[period]
        return self._had_event | (self._position >= end), np.minimum(self._position, end)

    def _calibrate(self, period: int) -> None:
        """Set a period's coefficients by Newton's method. Earlier events keep their weights."""
        known, passed = self._known_at(period)
        adjustable = known & (self._period[passed] == period)
        settled = np.where(adjustable, 1, known / self.survival(passed))
        shortfall = self._z @ (self._weight * (1 - settled))
        z = self._z[:, adjustable]
        weight = self._weight[adjustable]
        progress = self._progress[passed[adjustable]]
        at_start = self._coefficients[:, self._ends[max(period - 1, 0)]].copy()
        plain = self._plain_excess(passed)[adjustable]
        carried_over = (1 - progress) * (at_start @ z)
        largest = self._largest_weight[passed[adjustable]] - 1

        def imbalance(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return the penalised imbalance of z, and its derivative."""
            excess = plain * _capped_exp(carried_over + progress * (coefficients @ z))
            total = z @ (weight * np.minimum(excess, largest)) + self._ridge @ coefficients
            slope = weight * progress * excess * (excess < largest)
            return total - shortfall, (z * slope) @ z.T

        coefficients = at_start
        gradient, curvature = imbalance(coefficients)
        for _ in range(_NEWTON_STEPS):
            step = -np.linalg.solve(curvature + self._ridge, gradient)
            step /= max(abs(step).max() / _LONGEST_STEP, 1)
            slope_at_start = gradient @ step
            gradient, curvature = imbalance(coefficients + step)
            while gradient @ step > -slope_at_start / 2 and abs(step).max() > _CONVERGED:
                step /= 2  # it went far past the minimum
                slope_at_start /= 2
                gradient, curvature = imbalance(coefficients + step)
            coefficients = coefficients + step
            if abs(step).max() <= _CONVERGED:
                break
        inside = self._period == period
        change = np.outer(coefficients - at_start, self._progress[inside])
        self._coefficients[:, inside] = at_start[:, None] + change

    def _slopes(self, terms: np.ndarray, passed: np.ndarray) -> np.ndarray:
        """Differentiate a sum of terms that hold 1 / G(passed) in the coefficients (periods, z)."""
        if passed is not self._prepared_for:  # every metric of a horizon asks for the same times
            survival = self.survival(passed)
            truncated = survival <= 1 / self._largest_weight[passed]
            self._log_weight_slopes = self._z * np.where(truncated, 0, 1 - survival)
            self._period_shares = self._interpolation[passed].T
            self._prepared_for = passed
        return np.asarray(self._period_shares @ (self._log_weight_slopes * terms).T)

    @cached_property
    def _calibration_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the calibration equations' residuals, and the inverse of their Jacobian.

        A residual (periods, people) is a person's weight at the end of a period, which is 0 if
        they were censored, less their sampling weight.
        """
        periods = len(self._ends)
        excess = np.empty((periods, len(self._weight)))
        slopes = []
        for period in range(periods):
            known, passed = self._known_at(period)
            weight = self._weight * known / self.survival(passed)
            excess[period] = weight - self._weight
            slopes += [self._slopes(weight * term, passed).ravel() for term in self._z]
        derivative = np.array(slopes) + np.kron(np.eye(periods), self._ridge)
        return excess, np.linalg.pinv(derivative, rcond=_SINGULAR)


def _capped_exp(exponent: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(exponent, _LARGEST_EXPONENT))


def _balanced_terms(effects: np.ndarray) -> np.ndarray:
    """Return z (terms, people): a row of ones, and the strongest effects, standardised."""
    spread = np.where(np.ptp(effects, axis=0) > 0, effects.std(0), 0)
    strongest = np.argsort(-spread)[: min(np.count_nonzero(spread), _MOST_BALANCED)]
    return np.vstack([np.ones(len(effects)), (effects[:, strongest] / spread[strongest]).T])


def _period_ends(outcomes: Outcomes, sets: RiskSets, last: float) -> np.ndarray:
    """Return the ends of the periods, as `passed`."""
    ends = [censorings_passed(outcomes, sets, last)]
    censorings = sets.position[censored_by(outcomes, last)] + 1
    if len(censorings):
        shares = np.arange(1, _PERIODS) / _PERIODS
        ends += np.quantile(censorings, shares, method="nearest").tolist()
    return np.unique(ends)


def _progress(sets: RiskSets, ends: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Return, by `passed`, the share of its period's censoring so far. In the first it is 1."""
    censored = np.append(0, sets.censored.cumsum())
    at_start = censored[ends[np.maximum(period - 1, 0)]]
    in_period = censored[ends[period]] - at_start
    share = np.divide(censored - at_start, in_period, np.ones(len(censored)), where=in_period > 0)
    return share.clip(max=1)


def _interpolation(period: np.ndarray, progress: np.ndarray) -> csr_array:
    """Return the matrix (passed, periods) that interpolates values at the periods' ends."""
    rows = np.tile(np.arange(len(period)), 2)
    columns = np.append(period, np.maximum(period - 1, 0))
    shape = (len(period), period.max() + 1)
    return csr_array((np.append(progress, 1 - progress), (rows, columns)), shape)

"""What the likelihoods of proportional hazards share: risk sets, Newton's method and variances."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import lsq_linear

from hazardformer.common.errors import FitError
from hazardformer.survival.outcomes import Outcomes, effective_size

PerTerm = float | np.ndarray
# Tolerances of `maximise`: the squared length of Newton's last step, in standard errors.
_FINE_TOLERANCE = 1e-7
ROUGH_TOLERANCE = 1  # enough for a fit that only prepares another, or selects its terms
_LASSO_TOLERANCE = 1e-14  # near machine precision, so that a dropped term ends at 0
_NEWTON_STEPS = 100
_ROUNDING = 1e-10  # a relative fall in the log-likelihood that is no worse than rounding
# A precision on the effect across a term's whole range. It moves no estimate that exists, and
# holds one that does not exist at a log hazard ratio of about 16.
_LEAST_RIDGE = 1e-8
_UNBOUNDED_ERROR = 100  # across a term's range: only the least ridge holds such an estimate


def sum_by(group: np.ndarray, groups: int) -> sparse.csc_array:
    """Return the matrix (groups, rows) that adds up rows by their `group`, numbered from 0."""
    rows = len(group)
    return sparse.csc_array((np.ones(rows), group, np.arange(rows + 1)), shape=(groups, rows))


def scale_rows(factor: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Multiply each row of a vector or a matrix by its own factor."""
    return factor * values if values.ndim == 1 else factor[:, None] * values


def weighted_squares(weight: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return x' diag(weight) x. Written as one matrix times itself, it takes half the work."""
    if (weight < 0).any():
        return x.T @ scale_rows(weight, x)
    root = scale_rows(np.sqrt(weight), x)
    return root.T @ root


class CaseRiskSets:
    """The risk sets at the `times` of one cause's events, as running sums.

    A person is at risk at u if entry < u <= time. Values are vectors, or matrices with a row for
    each person or time.
    """

    estimated_weights = False  # whether people's shares in the sets are themselves estimates

    def __init__(self, outcomes: Outcomes, cause: int) -> None:
        self.times = np.unique(outcomes.time[outcomes.event == cause])
        # Summed backwards in time, a person joins the sets at their exit and leaves at their entry.
        self._changes = self._sum_by_time(outcomes.time)
        if outcomes.entry is not None:
            self._changes = self._changes - self._sum_by_time(outcomes.entry)
        self._changes_by_person = self._changes.T

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each person over each risk set."""
        return np.asarray((self._changes @ values)[:0:-1].cumsum(0)[::-1])

    def accumulated(self, jumps: np.ndarray) -> np.ndarray:
        """Sum, for each person, a value of each time at which they are at risk."""
        so_far = np.concatenate([np.zeros_like(jumps[:1]), jumps.cumsum(0)])
        return np.asarray(self._changes_by_person @ so_far)

    def score_through_weights(
        self, x: np.ndarray, relative: np.ndarray, jumps: np.ndarray, mean_jumps: np.ndarray
    ) -> np.ndarray | float:
        """Return each person's share of the score through any estimated weights.

        `relative` is a person's weight times their relative hazard. `jumps` is the baseline
        hazard at each time, and `mean_jumps` is that times the mean of each term in the risk set.
        """
        return 0.0

    def _sum_by_time(self, time: np.ndarray) -> sparse.csc_array:
        """Return the matrix that adds people up by how many of `times` they have reached."""
        return sum_by(np.searchsorted(self.times, time, side="right"), len(self.times) + 1)


class Likelihood(ABC):
    """The log-likelihood of one cause's coefficients, which are 0 until `maximise` moves them.

    Attributes
    ----------
    x : ndarray
        The terms (people, terms), less their `centre`.
    weight : ndarray
        The sampling weights times `rescaled_by`. Over the cases, they then add up to the
        effective number of cases, so a penalty means the same on any scale of weights.
    cases : ndarray
        The rows of those who had the cause, in order of time.
    times : ndarray
        The distinct times of the cases.
    beta, ridge : ndarray
        The coefficients, and the precisions of the last `maximise`.
    """

    beta: np.ndarray

    def __init__(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, sets: CaseRiskSets | None
    ) -> None:
        cases = np.flatnonzero(outcomes.event == cause)
        if not len(cases):
            raise FitError("there are no events")
        self.cases = cases[np.argsort(outcomes.time[cases], kind="stable")]
        self.case_times = outcomes.time[self.cases]
        self.cluster = outcomes.cluster
        self._sets = sets or CaseRiskSets(outcomes, cause)
        self.times = self._sets.times
        self.needs_sandwich = (
            outcomes.weight is not None
            or outcomes.cluster is not None
            or self._sets.estimated_weights
        )

        sampling_weight = outcomes.weights[cases]
        self.rescaled_by = effective_size(sampling_weight) / sampling_weight.sum()
        self.weight = outcomes.weights * self.rescaled_by
        self.case_weights = self.weight[self.cases]

        self.centre = x.mean(0)
        self.x = np.ascontiguousarray(x - self.centre, float)
        span = np.ptp(self.x, axis=0)
        self._span = np.where(span > 0, span, 1)
        self.ridge = _LEAST_RIDGE * self._span**2

    @abstractmethod
    def move_to(self, beta: np.ndarray) -> float:
        """Take these coefficients, and return their log-likelihood."""

    @abstractmethod
    def score(self) -> np.ndarray:
        """Return the gradient of the log-likelihood."""

    @abstractmethod
    def information(self) -> np.ndarray:
        """Return minus the Hessian of the log-likelihood."""

    @abstractmethod
    def score_residuals(self) -> np.ndarray:
        """Return each person's share of the score: (people, terms)."""

    @abstractmethod
    def baseline_residuals(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the log of the baseline, at terms of 0, summed over each period.

        `periods` (times, periods) marks the `times` in each. Return each person's share at fixed
        coefficients (people, periods), and the slope in each coefficient (terms, periods).
        """

    @property
    @abstractmethod
    def jumps(self) -> np.ndarray:
        """The cumulative hazard's jump at each of `times`, for someone whose terms are `centre`."""

    @property
    @abstractmethod
    def expected(self) -> np.ndarray:
        """Each person's cumulative hazard over their time at risk."""

    def maximise(
        self,
        ridge: PerTerm = 0,
        lasso: PerTerm = 0,
        start: np.ndarray | None = None,
        tolerance: float = _FINE_TOLERANCE,
    ) -> np.ndarray:
        """Move to the maximum of log-likelihood - ridge b² / 2 - lasso |b|, and return b.

        Terms that are collinear or separate the cases raise nothing: see `unbounded`. The last
        step is the first whose squared length, in standard errors, is below `tolerance`.
        """
        self.ridge = _LEAST_RIDGE * self._span**2 + ridge
        ridge = self.ridge
        beta = self.beta if start is None else start
        step = np.zeros_like(beta)
        highest = -np.inf
        for _ in range(_NEWTON_STEPS):
            tried = beta + step
            with np.errstate(all="ignore"):
                value = self.move_to(tried) - np.sum(ridge * tried**2 / 2 + lasso * abs(tried))
            if not (np.isfinite(value) and value >= highest - _ROUNDING * abs(highest)):
                step = step / 2
                continue
            beta = tried
            highest = value
            curvature = self.information() + np.diag(ridge)
            try:
                step = _newton_step(curvature, self.score() - ridge * beta, beta, lasso)
            except np.linalg.LinAlgError:
                break
            if step @ curvature @ step < tolerance:
                self.move_to(beta + step)
                return self.beta
        raise FitError("the fit did not converge: covariates may separate the events")

    def independent_sums(self, shares: np.ndarray) -> np.ndarray:
        """Add up people's shares (people, terms) within each cluster, if there are any."""
        if self.cluster is None:
            return shares
        clusters, cluster = np.unique(self.cluster, return_inverse=True)
        return np.asarray(sum_by(cluster, len(clusters)) @ shares)

    @property
    def variance(self) -> np.ndarray:
        """V, the inverse of the penalised information. It is wrong under weights or clusters."""
        return np.linalg.inv(self.information() + np.diag(self.ridge))

    @property
    def influence(self) -> np.ndarray:
        """How far each person moves each coefficient (dfbeta): (people, terms)."""
        return self.score_residuals() @ self.variance

    @property
    def robust_variance(self) -> np.ndarray:
        """The sandwich estimate (Lin and Wei 1989, Binder 1992), without a small-sample factor."""
        sums = self.independent_sums(self.influence)
        return sums.T @ sums

    @property
    def unbounded(self) -> np.ndarray:
        """Which terms have no finite estimate."""
        return self._span**2 * np.diag(self.variance) > _UNBOUNDED_ERROR**2


def _newton_step(
    curvature: np.ndarray, slope: np.ndarray, beta: np.ndarray, lasso: PerTerm
) -> np.ndarray:
    """Return the step s that maximises slope s - s' curvature s / 2 - lasso |beta + s|.

    With curvature = L L', s solves curvature s = slope - lasso u, where the subgradient u lies
    in [-1, 1] and minimises |L⁻¹ (slope - lasso u) + L' beta|: a bounded least-squares problem.
    """
    root = cholesky(curvature, lower=True)
    if np.any(lasso):
        lasso_design = solve_triangular(root, lasso * np.eye(len(beta)), lower=True)
        target = solve_triangular(root, slope, lower=True) + beta @ root
        slope = (
            slope
            - lasso * lsq_linear(lasso_design, target, (-1, 1), "bvls", tol=_LASSO_TOLERANCE).x
        )
    return cho_solve((root, True), slope)

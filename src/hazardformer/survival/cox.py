"""Cox regression with Efron's ties, delayed entry, sampling weights and clusters."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import lsq_linear

from hazardformer.common.errors import FitError
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

PerTerm = float | np.ndarray
PerCase = float | np.ndarray
_NEWTON_STEPS = 100
# A precision on the effect across a term's whole range. It moves no estimate that exists, and
# holds one that does not at a log hazard ratio of about 16.
_LEAST_RIDGE = 1e-8


class PartialLikelihood:
    """The partial likelihood of one cause, at coefficients of 0 until `maximise` moves them.

    With r = w exp(b x), a time with m tied cases of mean weight v adds

        sum over the cases of w b x  -  v * sum over j < m of log A[j]
        A[j] = sum of r at risk  -  (j / m) * sum of r over the tied cases

    Weights are rescaled to add up, over the cases, to the effective number of cases. Arrays
    over cases are in order of time. A factor `g` for each case, the same for tied ones, gives
    the score and information of effects b g(t) that vary with time.
    """

    def __init__(self, x: np.ndarray, outcomes: Outcomes, cause: int = 1) -> None:
        self._order, self._cluster = np.argsort(outcomes.time, kind="stable"), outcomes.cluster
        outcomes, self.centre = outcomes[self._order], x.mean(0)
        self._x = np.take(x.T, self._order, axis=1).astype(float, copy=False)  # (terms, people)
        self._x -= self.centre[:, None]
        self._floor = _LEAST_RIDGE * np.where((span := np.ptp(self._x, axis=1)) > 0, span, 1) ** 2
        weight = outcomes.weights
        self._cases = np.flatnonzero(outcomes.event == cause)
        if not len(self._cases):
            raise FitError("there are no events")
        self.rescaled_by = weight[self._cases].sum() / (weight[self._cases] ** 2).sum()
        self._weight = weight * self.rescaled_by
        self.case_times, self.case_weights = outcomes.time[self._cases], self._weight[self._cases]
        self.cases = self._order[self._cases]  # their rows in x
        self.needs_sandwich = outcomes.weight is not None or outcomes.cluster is not None
        self._sets = self._risk_sets(outcomes, cause)
        self._place, first, self._tie, self._size = np.unique(
            self._sets.position[self._cases], True, True, True
        )
        self.times = self._sets.times[self._place]
        self._gone = (np.arange(len(self._cases)) - first[self._tie]) / self._size[self._tie]
        self._v = self._tie_mean(self.case_weights)
        self.ridge = self._floor
        self.move_to(np.zeros(x.shape[1]))

    def move_to(self, beta: np.ndarray) -> float:
        """Take these coefficients, and return their log-likelihood."""
        linear = beta @ self._x
        self.beta, self._r = beta, self._weight * np.exp(linear)
        self._total, self._known_means = self._at_risk(self._r), np.empty(0)
        return float(self.case_weights @ linear[self._cases] - self._v @ np.log(self._total))

    def maximise(
        self,
        ridge: PerTerm = 0,
        lasso: PerTerm = 0,
        start: np.ndarray | None = None,
        tolerance: float = 1e-7,
    ) -> np.ndarray:
        """Move to the maximum of log-likelihood - ridge b² / 2 - lasso |b|, and return b.

        Terms that are collinear or separate the cases raise nothing: see `unbounded`. The last
        step is the first whose squared length, in standard errors, is below `tolerance`.
        """
        ridge = self.ridge = self._floor + ridge
        beta, step, highest = (
            self.beta if start is None else start,
            np.zeros_like(self.beta),
            -np.inf,
        )
        for _ in range(_NEWTON_STEPS):
            tried = beta + step
            with np.errstate(all="ignore"):
                value = self.move_to(tried) - np.sum(ridge * tried**2 / 2 + lasso * abs(tried))
            if not (np.isfinite(value) and value >= highest - 1e-10 * abs(highest)):
                step = step / 2
                continue
            beta, highest, curvature = tried, value, self.information() + np.diag(ridge)
            try:
                step = _newton_step(curvature, self.score() - ridge * beta, beta, lasso)
            except np.linalg.LinAlgError:
                break
            if step @ curvature @ step < tolerance:
                self.move_to(beta + step)
                return self.beta
        raise FitError("the fit did not converge: covariates may separate the events")

    def score(self, g: PerCase = 1.0) -> np.ndarray:
        """Return the gradient of the log-likelihood."""
        observed = self._x[:, self._cases] @ (g * self.case_weights)
        return observed - self._means @ (g * self._v)

    def information(self, g: PerCase = 1.0) -> np.ndarray:
        """Sum the covariances of the terms in each case's risk set."""
        expected = self._r * self._while_at_risk(g * self._v / self._total)
        return (self._x * expected) @ self._x.T - (self._means * (g * self._v)) @ self._means.T

    def score_residuals(self, g: PerCase = 1.0) -> np.ndarray:
        """Share out the score (people, terms): the sum over times of w (x - mean) dM."""
        jumps = g * self._v / self._total
        shares = -self._x * self._while_at_risk(jumps)
        for share, mean in zip(shares, self._means, strict=True):
            share += self._while_at_risk(jumps * mean)
        shares *= self._r
        shares[:, self._cases] += g * self.case_weights * self.schoenfeld_residuals.T
        return shares.T[np.argsort(self._order)]

    def baseline_residuals(self, cases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the log of the baseline, at terms of 0, over the times of some `cases`.

        Return each person's share at fixed coefficients, and the slope in each coefficient.
        """
        jumps = cases * self._v / self._total
        ordered = -self._r * self._while_at_risk(jumps / self._total)
        ordered[self._cases] += cases * self.case_weights * self._tie_mean(1 / self._total)
        shares = np.empty_like(ordered)
        shares[self._order] = ordered / jumps.sum()
        return shares, -self._means @ jumps / jumps.sum() - self.centre

    def independent_sums(self, shares: np.ndarray) -> np.ndarray:
        """Add up people's shares (people, terms) within each cluster, if there are any."""
        if self._cluster is None:
            return shares
        cluster = np.unique(self._cluster, return_inverse=True)[1]
        return np.column_stack([np.bincount(cluster, share) for share in shares.T])

    @property
    def schoenfeld_residuals(self) -> np.ndarray:
        """Each case's terms less their mean in the risk set: (cases, terms)."""
        means = np.reshape([self._tie_mean(mean) for mean in self._means], self._means.shape)
        return (self._x[:, self._cases] - means).T

    @property
    def jumps(self) -> np.ndarray:
        """The cumulative hazard's jump at each of `times`, for someone whose terms are `centre`."""
        return np.bincount(self._tie, self._v / self._total)

    @property
    def expected(self) -> np.ndarray:
        """Each person's cumulative hazard over their time at risk."""
        expected = self._r / self._weight * self._while_at_risk(self._v / self._total)
        return expected[np.argsort(self._order)]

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
        """Which terms have no finite estimate: a standard error over 100 across their range."""
        return self._floor * np.diag(self.variance) > 1e-4

    def _risk_sets(self, outcomes: Outcomes, cause: int) -> RiskSets:
        return RiskSets(outcomes)

    @property
    def _means(self) -> np.ndarray:
        """The mean of each term over what each A[j] sums: (terms, cases)."""
        if not self._known_means.size:
            sums = [self._at_risk(self._r * term) for term in self._x]
            self._known_means = np.reshape(sums, (-1, len(self._cases))) / self._total
        return self._known_means

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each person as each case's A[j] does."""
        tied = np.bincount(self._tie, values[self._cases])
        return self._sets.total(values)[self._place][self._tie] - self._gone * tied[self._tie]

    def _while_at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each case for each person, by their share in its A[j]."""
        by_time = np.bincount(self._place[self._tie], values, len(self._sets.times))
        sums = self._sets.accumulated(by_time)
        sums[self._cases] -= np.bincount(self._tie, self._gone * values)[self._tie]
        return sums

    def _tie_mean(self, values: np.ndarray) -> np.ndarray:
        return (np.bincount(self._tie, values) / self._size)[self._tie]


def _newton_step(
    curvature: np.ndarray, slope: np.ndarray, beta: np.ndarray, lasso: PerTerm
) -> np.ndarray:
    """Return the step s that maximises slope s - s' curvature s / 2 - lasso |beta + s|.

    With curvature = L L', s solves curvature s = slope - lasso u, where the subgradient u lies
    in [-1, 1] and minimises |L⁻¹ (slope - lasso u) + L' beta|: a bounded least-squares problem.
    """
    root = cholesky(curvature, lower=True)
    if np.any(lasso):
        pull = solve_triangular(root, lasso * np.eye(len(beta)), lower=True)
        target = solve_triangular(root, slope, lower=True) + beta @ root
        slope = slope - lasso * lsq_linear(pull, target, (-1, 1), "bvls", tol=1e-14).x
    return cho_solve((root, True), slope)


def independent_terms(x: np.ndarray) -> np.ndarray:
    """Tell which columns vary in a way that earlier ones do not determine."""
    varying = np.ptp(x, axis=0) > 0
    x = np.divide(x - x.mean(0), x.std(0), out=np.zeros(x.shape), where=varying)
    remainder, kept = x.T @ x / len(x), np.zeros(x.shape[1], bool)
    for j in range(len(kept)):
        if remainder[j, j] > 1e-8:
            kept[j], rest = True, remainder[j, j:]
            remainder[j:, j:] -= np.outer(rest, rest) / rest[0]
    return kept

"""A robust covariance that also holds with few clusters.

It is the bias-reduced cluster-robust estimate, known as CR2, with Student's t for its intervals.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from hazardformer.survival.likelihood import Likelihood, scale_rows, sum_by

# A unit with less leverage is left as it is. That saves time, and loses at most this share of
# its part in a variance.
_NEGLIGIBLE_LEVERAGE = 0.02
# Above this, one unit alone determines an estimate, so that its residual says nothing.
_FULL_LEVERAGE = 0.99
# Only the units with the most leverage have scores that covary enough to cost degrees of freedom.
_UNITS_THAT_COVARY = 50


class Sandwich:
    """The bias-reduced sandwich of a fit at its maximum (Bell and McCaffrey 2002).

    The independent units are the clusters, or the people if there are not two clusters. A fit
    follows its own data, so a unit's score u is too small. It is replaced by::

        (1 - L)^(-1/2) u

    L is the unit's leverage: its share of the information, as a matrix. L is taken from the
    Poisson regression that is equivalent to the fit, with one intercept for the baseline. Where
    a unit alone determines an estimate, as a centre does its own effect, the model's variance
    stands in for it.

    Attributes
    ----------
    unit : ndarray
        The unit of each person, numbered from 0.
    influence : ndarray
        D (rows, terms), such that D'D is the covariance of the coefficients. It has a row for
        each unit, and then one for each estimate that a unit alone determines.
    baseline_correction : ndarray
        What the correction adds to each row's influence on the log of the baseline.
    """

    def __init__(self, fit: Likelihood) -> None:
        self.unit = independent_units(fit.cluster, len(fit.x))
        self._sum_by_unit = sum_by(self.unit, self.unit.max() + 1)
        self._fit = fit

        # In the coordinates of `_design`, the penalised information is the identity matrix.
        expected = (fit.weight * fit.expected).clip(min=0)
        self._mean = expected @ fit.x / expected.sum()
        design = scale_rows(expected**0.5, _with_intercept(fit.x - self._mean))
        self._root = cholesky(design.T @ design + np.diag(np.append(0, fit.ridge)), lower=True)
        self._inverse_root = solve_triangular(self._root, np.eye(len(self._root)), lower=True)
        self._design = design @ self._inverse_root.T
        self._leverage_unit, self._leverage, self._direction = _leverages(self._design, self.unit)

        residuals = -expected
        residuals[fit.cases] += fit.case_weights
        scores = self._sum_by_unit @ fit.score_residuals()
        correction = self._correction(np.column_stack([self._sum_by_unit @ residuals, scores]))
        correction[: len(scores), 1:] += scores
        self.influence = correction[:, 1:] @ fit.variance
        self.baseline_correction = correction[:, 0] / expected.sum()

    def degrees_of_freedom(self, contrasts: np.ndarray) -> np.ndarray:
        """Return Student's degrees of freedom for each contrast of the coefficients: (k, terms)."""
        return self._satterthwaite(np.column_stack([np.zeros(len(contrasts)), contrasts]))

    def degrees_of_freedom_at(self, x: np.ndarray) -> np.ndarray:
        """Return those for the log hazard of people with the terms `x`, baseline included."""
        return self._satterthwaite(_with_intercept(x - self._fit.centre - self._mean))

    def _correction(self, scores: np.ndarray) -> np.ndarray:
        """Return what CR2 adds to the units' scores, and then the rows of the model's variance."""
        is_full = self._leverage > _FULL_LEVERAGE
        along = ((scores @ self._inverse_root.T)[self._leverage_unit] * self._direction).sum(1)
        factor = np.where(is_full, 0, (1 - self._leverage.clip(max=_FULL_LEVERAGE)) ** -0.5)
        added = scale_rows((factor - 1) * along, self._direction)
        by_unit = sum_by(self._leverage_unit, len(scores)) @ added
        return np.vstack([by_unit, self._direction[is_full]]) @ self._root.T

    def _satterthwaite(self, contrasts: np.ndarray) -> np.ndarray:
        """Return Bell and McCaffrey's degrees of freedom, as if the people were independent.

        They are (sum of v)² / (sum of v² + sum of c²). v is a unit's part in the variance, and c
        is the covariance of two units' corrected scores. G equal clusters give G - 1 for a term
        that varies within them, and G - 2 for a treatment of half of them.
        """
        contrasts = self._inverse_root @ contrasts.T
        parts = self._sum_by_unit @ (self._design @ contrasts) ** 2
        along = self._direction @ contrasts
        by_unit = sum_by(self._leverage_unit, len(parts))
        is_full = self._leverage > _FULL_LEVERAGE
        known = by_unit @ scale_rows(is_full * self._leverage, along**2)
        # A sampling weight enters the information once, but the variance twice.
        weight = (self._sum_by_unit @ self._fit.weight**2) / (self._sum_by_unit @ self._fit.weight)
        squares = weight**2 @ (parts - known).clip(min=0) ** 2

        largest = np.argsort(-(by_unit @ self._leverage))[:_UNITS_THAT_COVARY]
        rows = np.flatnonzero(np.isin(self._leverage_unit, largest) & ~is_full)
        leverage = self._leverage[rows]
        factor = weight[self._leverage_unit[rows]] ** 0.5 * leverage / (1 - leverage) ** 0.5
        belongs = self._leverage_unit[rows] == largest[:, None]
        for k, own in enumerate(along[rows].T):
            projected = (belongs * (factor * own)) @ self._direction[rows]
            covariances = projected @ projected.T
            squares[k] += (covariances**2).sum() - (np.diag(covariances) ** 2).sum()

        freedom = np.full(len(squares), np.inf)
        np.divide((weight @ parts) ** 2, squares, out=freedom, where=squares > 0)
        return freedom.clip(min=1)


def independent_units(cluster: np.ndarray | None, people: int) -> np.ndarray:
    """Number the clusters from 0, or else the people: one cluster has nothing to compare with."""
    if cluster is None or (cluster == cluster[0]).all():
        return np.arange(people)
    return np.unique(cluster, return_inverse=True)[1]


def _with_intercept(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])


def _leverages(design: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decompose the leverage of each unit for which it is not negligible.

    The three results have a row for each eigenvalue: its unit, the eigenvalue, and its eigenvector.
    """
    size = np.bincount(unit)
    matters = np.bincount(unit, np.einsum("ij,ij->i", design, design)) > _NEGLIGIBLE_LEVERAGE
    rows_by_unit = np.argsort(unit, kind="stable")
    first_row = size.cumsum() - size
    owners = [np.empty(0, int)]
    values = [np.empty(0)]
    vectors = [design[:0]]
    for people in np.unique(size[matters]):  # units of one size are decomposed together
        units = np.flatnonzero(matters & (size == people))
        rows = rows_by_unit[first_row[units, None] + np.arange(people)]
        _, singular_values, directions = np.linalg.svd(design[rows], full_matrices=False)
        owners.append(units.repeat(singular_values.shape[1]))
        values.append(singular_values.ravel() ** 2)
        vectors.append(directions.reshape(-1, design.shape[1]))
    return np.concatenate(owners), np.concatenate(values), np.concatenate(vectors)

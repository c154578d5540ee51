"""The covariance of a linear model's estimates, in a form that keeps nobody's row."""

from typing import NamedTuple

import numpy as np

from hazardformer.models.model_file import Weights
from hazardformer.survival.likelihood import Likelihood, sum_by
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.sandwich import Sandwich, independent_units

# More units than this are added up at random. That errs by about 2% in a standard error.
_MOST_GROUPS = 1000
_MOST_PERIODS = 60  # neighbouring steps beyond this many share the error of their baseline
_MOST_ESTIMATES = 2000  # of all causes: a larger covariance takes too long, and is left out
_MOST_CELLS = 1 << 21  # of people by periods at a time, which bounds the memory
_CLUSTERS_FOR_FREEDOM = 50  # enough for the median of their degrees of freedom


class CauseFit(NamedTuple):
    """One cause's `likelihood` at its maximum, for the columns that `used` marks.

    The log-likelihood counts `power` times against the prior. `excess_variance` is what doubt
    about the prior adds to each effect.
    """

    likelihood: Likelihood
    used: np.ndarray
    power: float
    excess_variance: np.ndarray | float = 0.0


class JointCovariance:
    """Collects each cause's fit into D, such that D'D is the covariance of all their estimates.

    The estimates are the effects, and the log of the baseline in each period. A row of D starts
    as the influence of one person or cluster, corrected as in `Sandwich`. A penalty R adds
    V R V, which is its share of the posterior covariance V.

    Parameters
    ----------
    outcomes : Outcomes
        Those of training.
    ends : ndarray
        The end of each time step.
    columns : int
        The number of effects that each cause has.
    """

    def __init__(self, outcomes: Outcomes, ends: np.ndarray, columns: int) -> None:
        unit = independent_units(outcomes.cluster, len(outcomes))
        self._units = unit.max() + 1
        self._groups = min(self._units, _MOST_GROUPS)
        group = np.random.default_rng(0).permutation(self._units) % self._groups
        self._sum_units = sum_by(group, self._groups)
        self._sum_people = sum_by(group[unit], self._groups)

        self._ends = ends
        self._periods = min(len(ends), _MOST_PERIODS)
        self._period = np.arange(len(ends)) * self._periods // len(ends)
        self._columns = columns
        self._shape = (len(outcomes.causes), columns + self._periods)
        self._too_many = np.prod(self._shape) > _MOST_ESTIMATES
        self._rows: dict[int, np.ndarray] = {}
        self._freedom = [np.inf]

    def add(self, cause: int, fitted: CauseFit) -> None:
        """Take the fit of a cause, numbered from 1."""
        if self._too_many:
            return
        fit = fitted.likelihood
        sandwich = Sandwich(fit)
        influence = np.column_stack([sandwich.baseline_correction, sandwich.influence])
        variance = fit.variance
        in_score = fit.ridge / fitted.power + fitted.excess_variance / np.diag(variance) ** 2
        of_prior = np.sqrt(in_score)[:, None] * variance
        influence = np.vstack(
            [
                self._sum_units @ influence[: self._units],
                influence[self._units :],
                np.column_stack([np.zeros(len(of_prior)), of_prior]),
            ]
        )
        on_effects = influence[:, 1:]
        rows = self._rows[cause - 1] = np.zeros((len(influence), self._shape[1]))
        rows[:, np.flatnonzero(fitted.used)] = on_effects
        period_of_time = self._period[np.searchsorted(self._ends, fit.times)]
        periods = np.unique(period_of_time)
        size = max(_MOST_CELLS // len(fit.x), 1)
        for some in np.split(periods, range(size, len(periods), size)):
            shares, slopes = fit.baseline_residuals(period_of_time[:, None] == some)
            on_baseline = influence[:, :1] + on_effects @ slopes
            on_baseline[: self._groups] += self._sum_people @ shares
            rows[:, self._columns + some] = on_baseline
        if fit.cluster is not None:
            self._freedom.append(_typical_freedom(fit, sandwich))

    def weights(self) -> Weights:
        """Return D as the model's `spread`, rotated to have no more rows than columns."""
        if self._too_many:
            return {}
        # The causes share the rows of the groups. All other rows belong to one cause.
        shared = np.zeros((self._groups, *self._shape))
        blocks = [shared]
        for k, rows in self._rows.items():
            shared[:, k] = rows[: self._groups]
            own = np.zeros((len(rows) - self._groups, *self._shape))
            own[:, k] = rows[self._groups :]
            blocks.append(own)
        stacked = np.concatenate(blocks)
        triangle = np.linalg.qr(stacked.reshape(len(stacked), -1), "r")
        root = np.reshape(triangle, (-1, *self._shape))
        weights: Weights = {"spread": root.astype(np.float32), "period": self._period}
        if np.isfinite(min(self._freedom)):
            weights["degrees_of_freedom"] = np.array([min(self._freedom)])
        return weights


def _typical_freedom(fit: Likelihood, sandwich: Sandwich) -> float:
    """Return the median degrees of freedom of the hazard of a cluster's average person."""
    size = np.bincount(sandwich.unit)
    means = sum_by(sandwich.unit, len(size)) @ fit.x / size[:, None] + fit.centre
    chosen = np.random.default_rng(0).permutation(len(size))[:_CLUSTERS_FOR_FREEDOM]
    return float(np.median(sandwich.degrees_of_freedom_at(means[chosen])))

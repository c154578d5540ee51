"""From influences or resamples to standard errors, and from those to 95% intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from hazardformer.survival.outcomes import Cause, Outcomes

Z = float(ndtri(0.975))
# From values, standard errors, their multipliers and sample sizes, to the two limits.
Interval = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Refitting:
    """How the scored risks were made.

    `fold` says which fitted model scored each person. `inflation` multiplies the variance of a
    difference between models, to allow for training on other rows: 1 + people scored / people
    trained on in one fit (Nadeau and Bengio 2003), or 1 for fixed models. `measured` holds a
    better factor for some pairs, by cause. In one model's own score, the chance of who is scored
    dwarfs that of training.
    """

    fold: np.ndarray | None = None
    inflation: float = 1.0
    measured: Mapping[tuple[frozenset[str], Cause | None], float] = field(default_factory=dict)

    @classmethod
    def of(cls, fold: np.ndarray | None, trained: float | None = None) -> "Refitting":
        """Describe fits that each had `trained` people: by default, those of the other folds."""
        if fold is None:
            return cls()
        count = len(np.unique(fold))
        trained = len(fold) * (1 - 1 / count) if trained is None else trained
        return cls(fold, 1 + len(fold) / count / trained if trained else 1.0)

    def factors(self, models: Sequence[str], cause: Cause | None) -> np.ndarray:
        """Return the factor on the variance of each difference, and 1 on the diagonal."""
        pairs = [[frozenset((a, b)) for a in models] for b in models]
        found = [
            [self.measured.get((pair, cause), self.inflation) for pair in row] for row in pairs
        ]
        return np.where(np.eye(len(models)), 1, found)


def variance(influence: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return variances (models, models): of each model on the diagonal, else of a difference."""
    sums = outcomes.by_cluster(influence)
    return paired(sums @ sums.T) / influence.shape[1] ** 2


def between_folds(influence: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Return the same from the spread of the folds, which holds what differs from fit to fit."""
    totals = np.stack([np.bincount(fold, row) for row in influence]) / len(fold)
    count = totals.shape[1]
    return paired(totals @ totals.T) * count / (count - 1)


def paired(covariance: np.ndarray) -> np.ndarray:
    """Turn covariances off the diagonal into the variances of differences."""
    own = np.diag(covariance)
    return np.maximum(own[:, None] + own - 2 * covariance, 0) + np.diag(own)


def effective_number(weights: np.ndarray) -> float:
    """Return how many equal weights would be as precise as these (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def multiplier(outcomes: Outcomes, cases: float | np.ndarray = np.inf) -> np.ndarray:
    """Return how many standard errors a 95% interval reaches to each side.

    It is Student's t where the error rests on few `cases`, or on few clusters. A variance from
    G clusters is also too small by (G - 1) / G. One cluster gives no interval.
    """
    freedom, correction = np.maximum(np.subtract(cases, 1), 1), 1.0
    if outcomes.cluster is not None:
        clusters = effective_number(outcomes.by_cluster(outcomes.weights))
        freedom = np.minimum(freedom, max(clusters - 1, 1))
        correction = np.sqrt(clusters / (clusters - 1)) if clusters > 1 + 1e-9 else np.nan
    return correction * np.where(np.isinf(freedom), Z, stdtrit(freedom, 0.975))


def symmetric(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the value, less and plus z errors."""
    return value + np.stack([-z * se, z * se])


def logarithmic(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return limits that are symmetric on the log scale, for a ratio."""
    with np.errstate(all="ignore"):
        ratios = np.exp(np.stack([-z * se, z * se]) / value)
        return np.where(value > 0, value * ratios, symmetric(value, se, z, size))


def wilson(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return Wilson's limits of a share, at the size that its error implies; at 0 or 1, `size`."""
    with np.errstate(all="ignore"):
        spread = value * (1 - value)
        pull = z**2 * np.where(spread > 1e-12, se**2 / spread, 1 / size + 0 * se)
        reach = np.sqrt(pull * np.maximum(spread, 0) + pull**2 / 4)
        bounds = (value + pull / 2 + np.stack([-reach, reach])) / (1 + pull)
    return np.stack([np.minimum(bounds[0], value), np.maximum(bounds[1], value)]).clip(0, 1)

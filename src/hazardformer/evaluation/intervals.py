"""From influences or resamples to standard errors, and from those to 95% intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from hazardformer.survival.outcomes import Cause, Outcomes

Z = float(ndtri(0.975))  # how many standard errors a normal 95% interval reaches to each side
_ROUNDING_ERROR = 1e-12
# From values, standard errors, their multipliers and sample sizes, to the two limits.
Interval = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Refitting:
    """Tells `compare` that the risks come from cross-validation. `Refitting.of` makes one.

    People are then ranked only within their fold, since pooling folds biases the AUC. Intervals of
    differences between models widen, to allow for the chance in who was trained on. In one model's
    own score, that chance is negligible beside the chance in who was scored.

    Parameters
    ----------
    fold : array of shape (people,), optional
        Which fitted model scored each person. By default, one fixed model scored everyone.
    inflation : float, default 1
        The factor on the variance of a difference between two models.
    measured : dict, optional
        Better factors for some pairs, which a run measures. A key is the set of the two names, and
        a cause or None for all causes.

    References
    ----------
    Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52:239-281.

    Examples
    --------
    >>> import numpy as np
    >>> from hazardformer import Refitting
    >>> fold = np.arange(100) % 5
    >>> Refitting.of(fold).inflation
    1.25
    """

    fold: np.ndarray | None = None
    inflation: float = 1.0
    measured: Mapping[tuple[frozenset[str], Cause | None], float] = field(default_factory=dict)

    @classmethod
    def of(cls, fold: np.ndarray | None, trained: float | None = None) -> "Refitting":
        """Describe a cross-validation by its folds.

        Parameters
        ----------
        fold : array of shape (people,) or None
            Each person's fold. None means fixed models.
        trained : float, optional
            How many people each model was trained on. By default, those of the other folds.

        Returns
        -------
        Refitting
            Its inflation is 1 + people scored / people trained on, in one fit.
        """
        if fold is None:
            return cls()
        folds = len(np.unique(fold))
        if trained is None:
            trained = len(fold) * (1 - 1 / folds)
        return cls(fold, 1 + len(fold) / folds / trained if trained else 1.0)

    def factors(self, models: Sequence[str], cause: Cause | None) -> np.ndarray:
        """Return the factor on the variance of each difference.

        Parameters
        ----------
        models : list of str
            The names of the models.
        cause : label or None
            The cause, or None for a score over all causes.

        Returns
        -------
        ndarray of shape (models, models)
            The factor of each pair, and 1 on the diagonal.
        """
        factors = [
            [self.measured.get((frozenset((a, b)), cause), self.inflation) for a in models]
            for b in models
        ]
        return np.where(np.eye(len(models)), 1, factors)


def variance(influence: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return variances (models, models) from influences (models, people).

    The diagonal holds each model's own variance, and the rest those of the differences.
    """
    sums = outcomes.by_cluster(influence)
    return paired(sums @ sums.T) / influence.shape[1] ** 2


def between_folds(influence: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Return the same from the spread of the folds, which holds what differs from fit to fit."""
    totals = np.stack([np.bincount(fold, row) for row in influence]) / len(fold)
    folds = totals.shape[1]
    return paired(totals @ totals.T) * folds / (folds - 1)


def paired(covariance: np.ndarray) -> np.ndarray:
    """Turn covariances off the diagonal into the variances of differences."""
    variances = np.diag(covariance)
    return np.maximum(variances[:, None] + variances - 2 * covariance, 0) + np.diag(variances)


def multiplier(outcomes: Outcomes, cases: float | np.ndarray = np.inf) -> np.ndarray:
    """Return how many standard errors a 95% interval reaches to each side.

    It is Student's t where the error rests on few `cases`, or on few clusters. A variance from
    G clusters is also too small by (G - 1) / G. One cluster gives no interval.
    """
    degrees_of_freedom = np.maximum(np.subtract(cases, 1), 1)
    correction = 1.0
    if outcomes.cluster is not None:
        clusters = outcomes.effective_clusters
        degrees_of_freedom = np.minimum(degrees_of_freedom, max(clusters - 1, 1))
        correction = np.nan if np.isclose(clusters, 1) else np.sqrt(clusters / (clusters - 1))
    student = stdtrit(degrees_of_freedom, 0.975)
    return correction * np.where(np.isinf(degrees_of_freedom), Z, student)


def symmetric(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the value, less and plus z standard errors."""
    return value + np.stack([-z * se, z * se])


def logarithmic(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return limits that are symmetric on the log scale, for a ratio."""
    with np.errstate(all="ignore"):
        ratios = np.exp(np.stack([-z * se, z * se]) / value)
        return np.where(value > 0, value * ratios, symmetric(value, se, z, size))


def wilson(value: np.ndarray, se: np.ndarray, z: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return Wilson's limits of a share, at the sample size that its standard error implies.

    A share of 0 or 1 implies none, and has the given `size`.
    """
    with np.errstate(all="ignore"):
        binomial_variance = value * (1 - value)
        implied_size = np.where(
            binomial_variance > _ROUNDING_ERROR, binomial_variance / se**2, size
        )
        shrinkage = z**2 / np.where(np.isnan(se), np.nan, implied_size)
        half_width = np.sqrt(shrinkage * np.maximum(binomial_variance, 0) + shrinkage**2 / 4)
        lower = (value + shrinkage / 2 - half_width) / (1 + shrinkage)
        upper = (value + shrinkage / 2 + half_width) / (1 + shrinkage)
    return np.stack([np.minimum(lower, value), np.maximum(upper, value)]).clip(0, 1)

"""How much unequally weighted or clustered rows are worth, beside independent ones."""

from contextlib import suppress

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_FEWEST_CLUSTERS, _MOST_COLUMNS = 30, 50


def many_clusters(outcomes: Outcomes) -> np.ndarray | None:
    """Return the clusters, numbered from 0, unless they are too few to learn from, as centres."""
    if outcomes.cluster is None:
        return None
    found, codes = np.unique(outcomes.cluster, return_inverse=True)
    return codes if len(found) >= _FEWEST_CLUSTERS else None


def worth_of_rows(x: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return each cause's factor on the weighted log-likelihood that gives it the right spread.

    With u a person's score residual for one term of a Cox model, the information is the sum of
    w u², and the variance of the score is the sum over clusters of (sum of w u)². The factor is
    their ratio, as the median over terms: 1 for independent rows of equal weight, and 1/3 if each
    is there three times. Clusters never raise it.
    """
    weight, cluster = outcomes.weights, many_clusters(outcomes)
    worth = np.full(len(outcomes.causes), weight.sum() / (weight**2).sum())  # Kish's
    if not x.shape[1] or (outcomes.weight is None and cluster is None):
        return worth
    x = x[:, :: -(-x.shape[1] // _MOST_COLUMNS)]
    for k in range(len(worth)):
        with suppress(FitError):  # no events
            fit = PartialLikelihood(x, outcomes, k + 1)
            fit.maximise(ridge=1)
            scores = fit.score_residuals()
            variance = (scores**2).sum(0) + 1e-300
            if cluster is not None:
                variance = np.maximum(variance, (fit.independent_sums(scores) ** 2).sum(0))
            worth[k] = np.median((1 / weight) @ scores**2 / variance) or worth[k]
    return worth

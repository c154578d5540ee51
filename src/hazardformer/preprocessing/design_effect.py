"""How much less weighted or clustered rows tell than independent ones: the design effect."""

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_MOST_COLUMNS = 50  # enough for a median; more would only cost time
_RIDGE = 1  # a standard normal prior, which keeps the fit finite
_TINY = 1e-300


def inverse_design_effects(x: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return each cause's inverse design effect, by which to multiply its log-likelihood.

    With u a person's score residual for one term of a Cox model, the information is the sum of
    w u², and the variance of the score is the sum over clusters of (sum of w u)². The result is
    their ratio, as the median over terms: 1 for independent rows of equal weight, and 1/3 if each
    is there three times. Clusters never raise it. Without a term or an event, it is Kish's.
    """
    weight = outcomes.weights
    result = np.full(len(outcomes.causes), outcomes.effective_size / weight.sum())
    if not x.shape[1] or outcomes.is_simple_sample:
        return result
    x = x[:, :: int(np.ceil(x.shape[1] / _MOST_COLUMNS))]
    for k in range(len(result)):
        try:
            fit = PartialLikelihood(x, outcomes, k + 1)
            fit.maximise(_RIDGE)
        except FitError:
            continue
        scores = fit.score_residuals()
        of_people = (scores**2).sum(0)
        of_clusters = (fit.independent_sums(scores) ** 2).sum(0)
        variance = np.maximum(of_people, of_clusters) + _TINY
        result[k] = np.median((1 / weight) @ scores**2 / variance) or result[k]
    return result

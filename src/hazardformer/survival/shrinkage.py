"""How much to shrink each effect of a Cox model, as the data themselves suggest."""

import numpy as np

from hazardformer.survival.cox import PartialLikelihood

_USUAL_VARIANCE = 0.2**2  # of a log hazard ratio per standard deviation
_ROUNDS = 15


def best_ridge(
    fit: PartialLikelihood, groups: np.ndarray, kinds: np.ndarray, worth: float
) -> np.ndarray:
    """Return a ridge precision for each term, by marginal likelihood (MacKay 1992).

    Terms have a scale of about 1. Those of a group share a precision, which is drawn towards that
    of their kind as if by one more term. So weak effects shrink each other, and leave strong ones:

        precision = (1 + sum of (1 - precision * variance)) / (1 / the kind's + sum of b²)

    The log-likelihood counts `worth` times, and is taken as quadratic around a first fit, where
    `fit` is left. Groups and kinds are numbered from 0.
    """
    power = worth / fit.rescaled_by
    own = shared = np.full(len(groups), 1 / _USUAL_VARIANCE)
    fit.maximise(own / power, tolerance=1)
    information = fit.information()
    # A term held by a case or two has almost no curvature yet, and would seem to be enormous.
    seen = fit.case_weights @ fit.schoenfeld_residuals**2
    information = power * (information + np.diag((seen - 2 * np.diag(information)).clip(min=0)))
    slope = information @ fit.beta + power * fit.score()

    def total(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, values)[labels]

    for _ in range(_ROUNDS):
        variance = np.linalg.inv(information + np.diag(own))
        squares, learned = (variance @ slope) ** 2, 1 - own * np.diag(variance)
        spread = _USUAL_VARIANCE + total(squares * own / shared, kinds)
        shared = (1 + total(learned, kinds)) / spread
        own = (1 + total(learned, groups)) / (1 / shared + total(squares, groups))
    return own / power

"""Limits of a probability, which are symmetric in its log odds."""

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from hazardformer.common.errors import InputError


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Return finite log odds."""
    return logit(probability.clip(1e-12, 1 - 1e-12))


def most_deviation(drawn: np.ndarray) -> np.ndarray:
    """Bound the standard error of these draws of log odds, which draws near 0 spread without end.

    By Cantelli's inequality, 97.5% of any distribution lies below its mean + √39 sd.
    """
    probability = expit(drawn)
    mean, reach = probability.mean(0), np.sqrt(39) * probability.std(0)
    return (log_odds(mean + reach) - log_odds(mean)) / ndtri(0.975)


def normal_limits(
    probability: np.ndarray, error: np.ndarray, level: float, degrees_of_freedom: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper limits, given the standard error of the log odds."""
    if not 0 < level < 1:
        raise InputError("The level must lie between 0 and 1, such as 0.95.")
    centre = logit(probability)
    reach = stdtrit(degrees_of_freedom, (1 + level) / 2) * error
    return expit(centre - reach), expit(centre + reach)

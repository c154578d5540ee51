"""Limits of a probability, which are symmetric in its log odds."""

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from hazardformer.common.errors import InputError

_LEAST_PROBABILITY = 1e-12
_ONE_SIDED_LEVEL = 0.975


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Return finite log odds."""
    return logit(probability.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def most_deviation(drawn: np.ndarray) -> np.ndarray:
    """Return a cap on the standard error of these draws of log odds.

    Draws of a probability near 0 spread without limit in their log odds. But by Cantelli's
    inequality, 97.5% of any distribution lies below its mean + sqrt(0.975 / 0.025) sd.
    """
    probability = expit(drawn)
    mean = probability.mean(0)
    highest = mean + np.sqrt(_ONE_SIDED_LEVEL / (1 - _ONE_SIDED_LEVEL)) * probability.std(0)
    return (log_odds(highest) - log_odds(mean)) / ndtri(_ONE_SIDED_LEVEL)


def normal_limits(
    probability: np.ndarray, error: np.ndarray, level: float, degrees_of_freedom: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper limits, given the standard error of the log odds."""
    if not 0 < level < 1:
        raise InputError("The level must lie between 0 and 1, such as 0.95.")
    centre = logit(probability)
    half_width = stdtrit(degrees_of_freedom, (1 + level) / 2) * error
    return expit(centre - half_width), expit(centre + half_width)

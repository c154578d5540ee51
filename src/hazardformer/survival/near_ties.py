"""Times that differ only by rounding error are treated as equal.

In floating point, 1.1 - 1 exceeds 0.1, so an event at 1.1 would fall after a horizon of 0.1 from
a landmark at 1. R's ``survival`` package corrects this too (``timefix`` and ``aeqSurv``).
"""

import numpy as np
from numpy.typing import ArrayLike

# Relative to a time's size. It is R's tolerance: the square root of the machine's precision.
TOLERANCE = float(np.sqrt(np.finfo(float).eps))
# A double has almost 16 digits, of which a few sums and differences can spoil the last three.
_RELIABLE_DIGITS = 13


def merge_near_ties(times: np.ndarray) -> np.ndarray:
    """Replace each run of nearly equal times by the earliest of them."""
    distinct, place = np.unique(times, return_inverse=True)
    starts_a_run = np.diff(distinct, prepend=-np.inf) > TOLERANCE * abs(distinct)
    if starts_a_run.all():
        return times
    return distinct[starts_a_run][starts_a_run.cumsum() - 1][place]


def snap(times: ArrayLike, targets: ArrayLike) -> np.ndarray:
    """Replace each time that nearly equals one of the `targets` by that target."""
    times = np.asarray(times, float)
    targets = np.sort(np.asarray(targets, float), axis=None)
    if not len(targets):
        return times
    midpoints = (targets[:-1] + targets[1:]) / 2
    nearest = targets[np.searchsorted(midpoints, times)]
    return np.where(np.isclose(nearest, times, rtol=TOLERANCE, atol=0), nearest, times)


def elapsed(start: ArrayLike, end: ArrayLike) -> np.ndarray:
    """Return `end - start` without its rounding error. It is 0 where the two nearly tie."""
    start, end = np.broadcast_arrays(np.asarray(start, float), np.asarray(end, float))
    difference = end - start
    known = np.isfinite(difference)
    if not start[known].any():
        return difference
    largest = max(abs(start[known]).max(), abs(end[known]).max())
    decimals = _RELIABLE_DIGITS - int(np.ceil(np.log10(largest)))
    tied = np.isclose(start, end, rtol=TOLERANCE, atol=0)
    difference = np.where(tied, 0.0, difference.round(decimals))
    difference[known] = merge_near_ties(difference[known])
    return difference

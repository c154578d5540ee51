"""Finding outliers by Tukey's fences (Tukey 1977).

An outlier may be a typing error, a code for "unknown", or a real extreme value. No rule can tell
which, so outliers are never removed. `Number` only limits their influence.
"""

import numpy as np

_FAR_OUT = 3  # Tukey's outer fence, in interquartile ranges: 4.7 SD from the mean of a normal
_TAIL = 0.05  # a larger share of the people, on one side, is a group and not a set of outliers


def fences(values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest value that would not be an outlier.

    The quartiles are those of the distinct values, so they differ even where most people share
    one value, and a code such as 999 counts once. Missing values are ignored.
    """
    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    if len(distinct) <= 2:
        return -np.inf, np.inf
    lower_tail = np.quantile(observed, _TAIL, method="higher")
    upper_tail = np.quantile(observed, 1 - _TAIL, method="lower")
    lower = -_upper_fence(-distinct, -upper_tail, -lower_tail)
    upper = _upper_fence(distinct, lower_tail, upper_tail)
    return float(lower), float(upper)


def find_outliers(values: np.ndarray) -> np.ndarray:
    """Mark the values that lie outside their column's `fences`."""
    lower, upper = fences(values)
    with np.errstate(invalid="ignore"):  # R's NA is a NaN that signals
        return (values < lower) | (values > upper)


def _upper_fence(distinct: np.ndarray, lower_tail: float, upper_tail: float) -> float:
    """Return the fence on the log scale if the values are more symmetric there."""
    first, third = np.quantile(distinct, [0.25, 0.75], method="lower")
    if first < lower_tail < third:  # among few values, a low outlier would hide a high one
        first = lower_tail
    deciles = np.quantile(distinct, [0.1, 0.5, 0.9], method="lower")
    if deciles[0] > 0 and _asymmetry(np.log(deciles)) < _asymmetry(deciles):
        fence = third * (third / first) ** _FAR_OUT
    else:
        fence = third + _FAR_OUT * (third - first)
    if fence < upper_tail:  # a large group lies far out, so the fence starts from that group
        fence = upper_tail + _FAR_OUT * (upper_tail - first)
    return fence


def _asymmetry(deciles: np.ndarray) -> float:
    """Return the size of Kelley's skewness, which a few outliers do not change."""
    first, median, ninth = deciles
    return abs(ninth + first - 2 * median) / (ninth - first)

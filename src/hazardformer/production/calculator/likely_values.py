"""The values that an empty field of the calculator may have.

A saved model holds the distribution of each column, but no person's row. So each field is drawn
from its own distribution in the study, independently of the others.
"""

from collections.abc import Iterable

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

from hazardformer.preprocessing.encoder import Category, Number

# Each draw stands for 0.5% of the study, so five of them lie beyond each 95% limit.
DRAWS = 200
# A study's smallest and largest values are placed at these normal scores, which is about where
# the extremes of 1,000 people lie. The draws end at 2.8, so the exact place matters little.
_EXTREME_SCORE = 3.2


def drawn_values(columns: Iterable[Number | Category], draws: int = DRAWS) -> dict[str, np.ndarray]:
    """Return a Latin hypercube: evenly spaced quantiles of each column, in an order of its own."""
    random = np.random.default_rng(0)
    quantiles = (np.arange(draws) + 0.5) / draws
    return {column.name: random.permutation(likely_values(column, quantiles)) for column in columns}


def likely_values(column: Number | Category, quantiles: np.ndarray) -> np.ndarray:
    """Return a column's values at these quantiles of the study, as far as the model knows them."""
    if isinstance(column, Category):
        level = np.searchsorted(np.cumsum(column.shares)[:-1], quantiles)
        return np.array(column.levels, object)[level]
    # A group of outliers has an indicator of its own, and its values are held at the same limit.
    share_below, share_above = column.outlier_shares
    values = _ordinary_values(column, quantiles)
    if column.outlier_below is not None:
        just_below = np.nextafter(column.outlier_below, -np.inf)
        values[quantiles < share_below] = min(column.limits[0], just_below)
    if column.outlier_above is not None:
        just_above = np.nextafter(column.outlier_above, np.inf)
        values[quantiles > 1 - share_above] = max(column.limits[1], just_above)
    return values


def _ordinary_values(column: Number, quantiles: np.ndarray) -> np.ndarray:
    """Return the quantiles of a number, within its range without outliers."""
    if column.binary:
        # The coded column has mean 0 in the study, which tells how often each value occurred.
        coded_low, coded_high = column.encode(np.array([column.low, column.high]))[0]
        share_low = coded_high / (coded_high - coded_low)
        return np.where(quantiles < share_low, column.low, column.high)
    scores = ndtri(quantiles)
    if column.quartiles is None:
        # Formats 1 and 2 have no quartiles. Their coded column is about standard normal.
        values = np.linspace(column.low, column.high, 1000)
        return np.interp(scores, column.encode(values)[0], values)
    # A smooth, rising curve through five points of the column's normal quantile plot.
    known_scores = [-_EXTREME_SCORE, *ndtri([0.25, 0.5, 0.75]), _EXTREME_SCORE]
    known_values = np.clip([column.low, *column.quartiles, column.high], column.low, column.high)
    return PchipInterpolator(known_scores, known_values)(scores)

"""Restricted cubic splines: smooth curves that are linear beyond the outer knots (Harrell 2015)."""

import numpy as np

FEWEST_KNOTS = 3
MOST_KNOTS = 5  # Harrell finds that more are seldom needed
# The quantile of the first knot, by the number of knots. The others are evenly spaced.
_FIRST_QUANTILE = {3: 0.10, 4: 0.05, 5: 0.05}
# Harrell keeps the outer knots at or inside the fifth smallest and the fifth largest value.
_VALUES_IN_A_TAIL = 5
EVENTS_PER_TERM = 10  # the usual budget of an unpenalised regression (Peduzzi et al. 1995)


def spline_knots(values: np.ndarray, count: int) -> np.ndarray:
    """Place up to `count` knots at Harrell's quantiles of the values that are not missing.

    Where ties would make knots coincide, the quantiles are those of the distinct values. A few
    outliers hold no knot. The result is empty, for a straight line, if `count` is below three or
    the values are too few or too tied for three knots.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if count < FEWEST_KNOTS or len(ordered) <= 2 * _VALUES_IN_A_TAIL:
        return np.empty(0)
    ordered = ordered.clip(ordered[_VALUES_IN_A_TAIL - 1], ordered[-_VALUES_IN_A_TAIL])
    quantiles = np.linspace(_FIRST_QUANTILE[count], 1 - _FIRST_QUANTILE[count], count)
    knots = np.unique(np.quantile(ordered, quantiles, method="inverted_cdf"))
    if len(knots) < count:
        knots = np.unique(np.quantile(np.unique(ordered), quantiles, method="inverted_cdf"))
    return knots.astype(float) if len(knots) >= FEWEST_KNOTS else np.empty(0)


def nonlinear_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the terms that, beside the values themselves, span the spline: (values, knots - 2).

    With knots t[1] < ... < t[k] and c(u) = max(u, 0)³, term j is::

        (c(x - t[j]) - c(x - t[k-1]) (t[k] - t[j]) / (t[k] - t[k-1])
                     + c(x - t[k]) (t[k-1] - t[j]) / (t[k] - t[k-1])) / (t[k] - t[1])²

    The terms are in the units of x, as in R's `rms::rcs`. A missing value gives missing terms.
    """
    if not len(knots):
        return np.empty((len(values), 0))
    inner = knots[:-2]
    next_to_last, last = knots[-2:]
    # The tail is written as the straight line that it is: large cubes would not cancel exactly.
    inside = np.minimum(values, last)[:, None]
    beyond = values[:, None] - inside
    balance = (last - inner) / (last - next_to_last)
    curve = (inside - inner).clip(min=0) ** 3 - balance * (inside - next_to_last).clip(min=0) ** 3
    tail_slope = 3 * (last - inner) * (next_to_last - inner)
    return np.asarray((curve + tail_slope * beyond) / (last - knots[0]) ** 2)


def affordable_knots(events: float, linear_terms: int, continuous: int) -> int:
    """Return how many knots each of so many `continuous` covariates can have, or 0 for none.

    The model without splines has `linear_terms`, and k knots add k - 2 terms for each covariate.
    """
    spare_terms = events / EVENTS_PER_TERM - linear_terms
    count = min(MOST_KNOTS, 2 + int(spare_terms // max(continuous, 1)))
    return count if count >= FEWEST_KNOTS else 0

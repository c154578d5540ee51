"""Each person's slope in a repeated measurement, shrunk by its precision."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from hazardformer.preprocessing.history import Series

_SAME_TIME = 1e-10  # visits whose times vary by less, relative to their size, give no slope
_LOG_RATIO_RANGE = 12  # how far to search on each side of a typical person's reliability of 1/2


class _Trends(NamedTuple):
    """A least-squares line through each series.

    `slope` is NaN without two distinct times. Its variance is that of one measurement, divided by
    `time_squares`: the sum of the squared deviations of the times.
    """

    slope: np.ndarray
    time_squares: np.ndarray
    residual_squares: np.ndarray
    visits: np.ndarray


@dataclass
class SlopePrior:
    """How true slopes vary between people, in a random-slope model (Laird and Ware 1982).

    A person's best linear unbiased prediction (BLUP) is::

        mean + reliability (slope - mean),   reliability = time_squares / (time_squares + ratio)

    `ratio` is the variance of measurement error over that of true slopes. So two visits close
    together, which say little about a slope, give about the `mean`.
    """

    mean: float = 0.0
    ratio: float = 0.0

    @classmethod
    def fit(cls, series: Series) -> Self:
        """Estimate the mean and the ratio of one measurement by maximum likelihood."""
        trends = _trends(series.changes())
        has_slope = ~np.isnan(trends.slope)
        slope, time_squares, residual_squares, count = (array[has_slope] for array in trends)
        if len(np.unique(slope)) < 2:
            return cls()
        observations = (count - 1).sum()
        typical = np.median(time_squares)

        def profile(log_ratio: float) -> tuple[float, float]:
            """Return the deviance at the best mean and error variance, and that mean."""
            variance = np.exp(-log_ratio) / typical + 1 / time_squares
            mean = np.average(slope, weights=1 / variance)
            squares = ((slope - mean) ** 2 / variance).sum() + residual_squares.sum()
            deviance = observations * np.log(squares) + np.log(variance).sum()
            # A Beta(2, 2) prior on the typical reliability keeps it off 0 and 1 (Chung et al.
            # 2013), and decides where everyone has the same two visits.
            deviance += 4 * np.logaddexp(0, log_ratio) - 2 * log_ratio
            return deviance, mean

        bounds = (-_LOG_RATIO_RANGE, _LOG_RATIO_RANGE)
        best = minimize_scalar(lambda log_ratio: profile(log_ratio)[0], bounds=bounds).x
        return cls(float(profile(best)[1]), float(typical * np.exp(best)))


def slopes(series: Series, prior: SlopePrior | None) -> np.ndarray:
    """Return the slope of each series, or NaN without two distinct times.

    Models of formats 1 to 3 have no `prior`, and take plain least-squares slopes.
    """
    if prior is None:
        return _trends(series).slope
    trends = _trends(series.changes())
    reliability = trends.time_squares / (trends.time_squares + prior.ratio)
    return prior.mean + reliability * (trends.slope - prior.mean)


def _trends(series: Series) -> _Trends:
    time = -series.age
    value = series.value
    count = series.count
    sum_time = series.sums(time)
    sum_time_squared = series.sums(time**2)
    sum_value = series.sums(value)
    # These three are centred sums of squares and products, each times the count.
    time_time = count * sum_time_squared - sum_time**2
    time_value = count * series.sums(time * value) - sum_time * sum_value
    value_value = count * series.sums(value**2) - sum_value**2
    time_time = np.where(time_time > _SAME_TIME * sum_time_squared, time_time, np.nan)
    slope = time_value / time_time
    residual_squares = (value_value - slope * time_value).clip(min=0) / count
    return _Trends(slope, time_time / count, residual_squares, count)

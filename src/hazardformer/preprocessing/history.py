"""Repeated measurements up to a landmark, and each person's slope in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

_SAME_TIME = 1e-10  # visits whose times vary by less, relative to their size, give no slope
_LOG_RATIO_RANGE = 12  # how far to search on each side of a typical person's reliability of 1/2


class Trends(NamedTuple):
    """A least-squares line through each series of measurements. Arrays are (rows, channels).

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
    def fit(cls, trends: Trends, channel: int) -> Self:
        """Estimate the mean and the ratio of one channel by maximum likelihood."""
        has_slope = ~np.isnan(trends.slope[:, channel])
        slope, time_squares, residual_squares, count = (
            array[has_slope, channel] for array in trends
        )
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


@dataclass(frozen=True)
class History:
    """One series of values, in order of time, for each row and channel (a coded measurement).

    `start` and `count`, both (rows, channels), point into the flat `value` and `age`. The age is
    the time from the visit to the landmark. So memory grows with the number of measurements, and
    not with the longest series.
    """

    value: np.ndarray
    age: np.ndarray
    start: np.ndarray
    count: np.ndarray

    @classmethod
    def gather(cls, values: np.ndarray, row: np.ndarray, age: np.ndarray, rows: int) -> Self:
        """Collect visits, which come sorted by row and time. `values` is (visits, channels)."""
        channel, visit = np.nonzero(~np.isnan(values.T))
        count = np.bincount(channel * rows + row[visit], minlength=values.shape[1] * rows)
        start = count.cumsum() - count
        # The extra 0 at the end is what `padded` fills with.
        return cls(
            value=np.append(values[visit, channel], 0),
            age=np.append(age[visit], 0),
            start=start.reshape(-1, rows).T,
            count=count.reshape(-1, rows).T,
        )

    def __getitem__(self, rows: np.ndarray | slice) -> "History":
        return replace(self, start=self.start[rows], count=self.count[rows])

    def padded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return values, ages and which of them are real, each (..., channels, longest series)."""
        place = np.arange(self.count.max(initial=1))
        real = place < self.count[..., None]
        index = np.where(real, self.start[..., None] + place, -1)
        return self.value[index], self.age[index], real

    def fit_slope_priors(self) -> list[SlopePrior]:
        """Learn each channel's prior from these training rows."""
        trends = self._trends(self._changes())
        return [SlopePrior.fit(trends, channel) for channel in range(self.count.shape[1])]

    def slopes(self, priors: Sequence[SlopePrior] = ()) -> np.ndarray:
        """Return each series' slope, shrunk by its precision, or NaN without two distinct times.

        Models of formats 1 to 3 have no `priors`, and take plain least-squares slopes.
        """
        if not priors:
            return self._trends(self.value).slope
        trends = self._trends(self._changes())
        mean = np.array([prior.mean for prior in priors])
        ratio = np.array([prior.ratio for prior in priors])
        return mean + (trends.slope - mean) * trends.time_squares / (trends.time_squares + ratio)

    def _changes(self) -> np.ndarray:
        """Subtract each series' first value, so that no change gives a slope of exactly 0."""
        first = np.repeat(self.start.T.ravel(), self.count.T.ravel())
        return self.value - np.append(self.value[first], 0)

    def _trends(self, value: np.ndarray) -> Trends:
        time = -self.age
        count = self.count
        sum_time = self._sums(time)
        sum_time_squared = self._sums(time**2)
        sum_value = self._sums(value)
        # These three are centred sums of squares and products, each times the count.
        time_time = count * sum_time_squared - sum_time**2
        time_value = count * self._sums(time * value) - sum_time * sum_value
        value_value = count * self._sums(value**2) - sum_value**2
        time_time = np.where(time_time > _SAME_TIME * sum_time_squared, time_time, np.nan)
        slope = time_value / time_time
        residual_squares = (value_value - slope * time_value).clip(min=0) / count
        return Trends(slope, time_time / count, residual_squares, count)

    def _sums(self, terms: np.ndarray) -> np.ndarray:
        """Add up the terms of each series."""
        sums = np.add.reduceat(terms, self.start.T.ravel())
        return np.where(self.count > 0, sums.reshape(self.start.T.shape).T, 0)

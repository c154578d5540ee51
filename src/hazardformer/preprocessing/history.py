"""Repeated measurements up to a landmark."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class History:
    """One run of tokens, in order of time, for each row and channel (an encoded measurement).

    `start` and `count`, both (rows, channels), point into the flat `value` and `age`, the
    time from the visit to the landmark. So memory follows the measurements, not the longest run.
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
        # The extra token at the end is the padding.
        value, age = np.append(values[visit, channel], 0), np.append(age[visit], 0)
        return cls(value, age, start.reshape(-1, rows).T, count.reshape(-1, rows).T)

    def __getitem__(self, rows: np.ndarray | slice) -> "History":
        return replace(self, start=self.start[rows], count=self.count[rows])

    def padded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return values, ages and which of them are real, each (..., channels, longest run)."""
        place = np.arange(self.count.max(initial=1))
        real = place < self.count[..., None]
        index = np.where(real, self.start[..., None] + place, -1)
        return self.value[index], self.age[index], real

    def slopes(self) -> np.ndarray:
        """Return each run's least-squares slope over time, or NaN with fewer than two times."""

        def total(terms: np.ndarray) -> np.ndarray:
            sums = np.add.reduceat(terms, self.start.T.ravel())
            return np.where(self.count > 0, sums.reshape(self.start.T.shape).T, 0)

        time, ages = -self.age, total(self.age**2)
        spread = self.count * ages - total(time) ** 2
        moment = self.count * total(time * self.value) - total(time) * total(self.value)
        return np.divide(
            moment, spread, out=np.full(spread.shape, np.nan), where=spread > 1e-10 * ages
        )

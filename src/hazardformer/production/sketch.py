"""Sums over groups of people, which tell how many of their values have changed, but not whose.

Each recorded value becomes a point on the unit circle. Its angle comes from a hash of the person's
id and the value. The points are summed within m groups of people, and the sums S are rounded.

Take two such sketches, of `a` and `b` values, of which `same` agree. The points that agree cancel,
and the others are random. So the sketches' squared distance estimates `same`::

    sum |S_before - S_now|^2  ~  (a + b - 2 same) chi2(2 m) / (2 m)

For a number, the angle is proportional to the value, with a normally distributed factor for each
person (a random Fourier feature). A change by d then counts as exp(-(d / scale)^2 / 2) of an
agreement, so a different rounding changes almost nothing.
"""

import hashlib
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtri, ndtri

from hazardformer.common.privacy import rounded
from hazardformer.io.text import label_key

_GROUP_SIZE = 20  # the fewest values in a group on average, so that no sum tells a single value
_MOST_GROUPS = 128  # these estimate the distance to within about 9%
_SCALE_IN_SDS = 0.25  # a number that moves by much less than this still agrees
_IQR_IN_SDS = 1.35  # of a normal distribution
_ROUNDING_VARIANCE = 1 / 6  # of a sum whose two coordinates are rounded to whole numbers
# Ordinary corrections change few values. A column counts as changed only above all three limits.
_SHARE_OF_A_SHUFFLE = 0.25  # of the values that shuffling the column would change
_SMALLEST_SHARE_CHANGED = 0.03
_FEWEST_CHANGED = 10
_FALSE_ALARM_RATE = 1e-5  # for each column: a refusal stops a scheduled job, so it must be rare


class Sketch(BaseModel):
    """One column's sums.

    Attributes
    ----------
    salt : str
        Makes the angles differ from column to column, and from version to version.
    count : int
        About how many values there are.
    scale : float
        The change in a number that starts to count. It is 0 for categories.
    shuffled : float
        The share of the values that shuffling the column would change.
    sums : list
        The two coordinates of each group's sum.
    """

    salt: str
    count: int
    scale: float
    shuffled: float
    sums: list[tuple[int, int]]

    @classmethod
    def of(cls, column: pd.Series, salt: str, smallest: int) -> Self | None:
        """Sketch a column that is indexed by the hashes of ids, if it has enough values."""
        values = column.dropna()
        groups = min(len(values) // max(_GROUP_SIZE, smallest), _MOST_GROUPS)
        if not groups:
            return None
        if values.dtype.kind == "f":
            scale = float(f"{_SCALE_IN_SDS * _robust_sd(values):.2g}")
            shares = (values // (2 * scale)).value_counts(normalize=True)
        else:
            scale = 0.0
            shares = values.value_counts(normalize=True)
        sums = _sums(values, salt, scale, groups)
        return cls(
            salt=salt,
            count=int(rounded(len(values), smallest)),
            scale=scale,
            shuffled=round(1 - float((shares**2).sum()), 1),
            sums=np.column_stack([sums.real, sums.imag]).round().astype(int).tolist(),
        )

    def share_changed(self, column: pd.Series, stayed: float) -> float:
        """Return the share of values that have changed or gone, or 0 if that is no cause for alarm.

        `column` is of the people seen before, of whom the share `stayed` are still in the file.
        """
        groups = len(self.sums)
        values = self._values(column)
        same = (self.count + len(values) - self._distance(values)) / 2
        expected = self.count * stayed
        changed = expected - same

        # People who leave, and values that come with longer follow-up, add noise to the distance.
        unmatched = self.count - expected + max(len(values) - expected, 0)
        noise = unmatched / 2 * (chdtri(2 * groups, _FALSE_ALARM_RATE) / (2 * groups) - 1)
        allowed_share = max(_SHARE_OF_A_SHUFFLE * self.shuffled, _SMALLEST_SHARE_CHANGED)
        allowed = max(allowed_share * expected, _FEWEST_CHANGED) + noise
        return min(changed / expected, 1) if changed > allowed else 0.0

    def values_gone(self, column: pd.Series) -> tuple[float, float]:
        """Estimate how many of the values have changed or gone, with the estimate's variance."""
        values = self._values(column)
        distance = self._distance(values)
        groups = len(self.sums)
        # Each group's squared distance is about exponential, so its deviation equals its mean.
        variance = (max(distance, 0) + groups * _ROUNDING_VARIANCE) ** 2 / groups
        return (self.count - len(values) + distance) / 2, variance / 4

    def _values(self, column: pd.Series) -> pd.Series:
        return (pd.to_numeric(column, errors="coerce") if self.scale else column).dropna()

    def _distance(self, values: pd.Series) -> float:
        """Estimate how many values are in only one of the two files."""
        groups = len(self.sums)
        before = np.array(self.sums) @ [1, 1j]
        now = _sums(values, self.salt, self.scale, groups)
        return (np.abs(now - before) ** 2).sum() - groups * _ROUNDING_VARIANCE


def _robust_sd(values: pd.Series) -> float:
    """Return a standard deviation that outliers do not inflate, and that is never 0."""
    from_quartiles = np.ptp(values.quantile([0.25, 0.75]).to_numpy()) / _IQR_IN_SDS
    return min(from_quartiles or np.inf, values.std()) or 1.0


def _sums(values: pd.Series, salt: str, scale: float, groups: int) -> np.ndarray:
    """Return the sum of each group's points, as complex numbers."""
    person = _mixed(values.index.to_numpy(np.uint64) ^ _hash(salt))
    if scale:
        factor = ndtri(_uniform(_mixed(person + np.uint64(1))))
        angle = 2 * np.pi * _uniform(_mixed(person)) + factor * values.to_numpy(float) / scale
    else:
        codes, levels = pd.factorize(values)
        hashes = np.array([_hash(str(key)) for key in label_key(pd.Series(levels))], np.uint64)
        angle = 2 * np.pi * _uniform(_mixed(person ^ hashes[codes]))
    group = (person % np.uint64(groups)).astype(int)
    real = np.bincount(group, np.cos(angle), groups)
    imaginary = np.bincount(group, np.sin(angle), groups)
    return real + 1j * imaginary


def _hash(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]))


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Stores rely on it never changing, which no library promises."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _uniform(bits: np.ndarray) -> np.ndarray:
    """Map the 52 highest bits, which a float holds exactly, to a number between 0 and 1."""
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52

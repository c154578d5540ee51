"""Sums over groups of people, which tell how many of their values have changed, but not whose.

Each recorded value becomes a point z on the unit circle, at an angle that a hash of the person's id
and the value decide. Points are summed in groups, and the sums rounded. Two such sketches of `a`
and `b` values, of which `same` agree, lie apart by

    sum |S_then - S_now|^2  ~  (a + b - 2 same) chi2(2 m) / (2 m),    with m groups,

as the points that agree cancel and the others are random. A number's angle turns with it at a
normally distributed rate, so a change d still counts as exp(-(d / scale)^2 / 2) of an agreement:
another rounding changes next to nothing.
"""

import hashlib
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtri, ndtri

from hazardformer.io.text import label_key
from hazardformer.production.drift import rounded

_GROUP = 20  # values in a group, on average, at least
_MOST_GROUPS = 128
_WHOLESALE = 0.25  # of the values that shuffling them would change
_FEWEST_CHANGED, _LEAST_SHARE = 10, 0.03
_FALSE_ALARMS = 1e-5


class Sketch(BaseModel):
    """A column's sums. `scale` is 0 for categories, and a shuffle changes the share `shuffled`."""

    salt: str
    count: int
    scale: float
    shuffled: float
    sums: list[tuple[int, int]]

    @classmethod
    def of(cls, column: pd.Series, salt: str, smallest: int) -> Self | None:
        """Sketch a column that is indexed by the hashes of ids, if it has values enough."""
        values = column.dropna()
        if not (groups := min(len(values) // max(_GROUP, smallest), _MOST_GROUPS)):
            return None
        if values.dtype.kind == "f":
            quartiles = values.quantile([0.25, 0.75]).to_numpy()
            spread = min(np.ptp(quartiles) / 1.35 or np.inf, values.std()) or 1.0
            scale = float(f"{spread / 4:.2g}")
            shares = (values // (2 * scale)).value_counts(normalize=True)
        else:
            scale, shares = 0.0, values.value_counts(normalize=True)
        sums = _sums(values, salt, scale, groups)
        return cls(
            salt=salt,
            count=int(rounded(len(values), smallest)),
            scale=scale,
            shuffled=round(1 - float((shares**2).sum()), 1),
            sums=np.column_stack([sums.real, sums.imag]).round().astype(int).tolist(),
        )

    def lost(self, column: pd.Series, stayed: float) -> float:
        """Return the share of the values that have changed or gone, if that is wholesale, or 0.

        `column` is of the people seen before, of whom the share `stayed` are still in the file.
        """
        values = (pd.to_numeric(column, errors="coerce") if self.scale else column).dropna()
        groups, expected = len(self.sums), self.count * stayed
        apart = _sums(values, self.salt, self.scale, groups) - np.array(self.sums) @ [1, 1j]
        distance = (np.abs(apart) ** 2).sum() - groups / 6  # less what rounding adds
        lost = expected - (self.count + len(values) - distance) / 2
        # Values that come with longer follow-up, and people who leave, make the distance noisy.
        innocent = self.count - expected + max(len(values) - expected, 0)
        noise = innocent / 2 * (chdtri(2 * groups, _FALSE_ALARMS) / (2 * groups) - 1)
        allowed = max(_WHOLESALE * self.shuffled, _LEAST_SHARE) * expected
        return min(lost / expected, 1) if lost > max(allowed, _FEWEST_CHANGED) + noise else 0.0


def _sums(values: pd.Series, salt: str, scale: float, groups: int) -> np.ndarray:
    person = _mixed(values.index.to_numpy(np.uint64) ^ _hash(salt))
    if scale:
        rate = ndtri(_uniform(_mixed(person + np.uint64(1))))
        angle = 2 * np.pi * _uniform(_mixed(person)) + rate * values.to_numpy(float) / scale
    else:
        codes, levels = pd.factorize(values)
        hashes = np.array([_hash(str(key)) for key in label_key(pd.Series(levels))], np.uint64)
        angle = 2 * np.pi * _uniform(_mixed(person ^ hashes[codes]))
    group = (person % np.uint64(groups)).astype(int)
    real, imaginary = (np.bincount(group, part(angle), groups) for part in (np.cos, np.sin))
    return real + 1j * imaginary


def _hash(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]))


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Stores rely on it never changing, which no library promises."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _uniform(bits: np.ndarray) -> np.ndarray:
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52

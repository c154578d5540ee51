"""Coding a column of numbers."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import boxcox1p

from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import as_numbers
from hazardformer.preprocessing.wild import wild_values

_QUARTERS = [0.25, 0.5, 0.75]
_ANY = 1e300
_SURELY_A_MEASUREMENT = 1e15


@dataclass
class Number:
    """A numeric column. With v its value held within `limits`, and u = (v - low) / unit:

    main column   (f(u) - mean) / sd, where f(u) = ((1 + u)^power - 1) / power, or u below 0
    linear        (v - linear[0]) / linear[1], as well, where a skew made the power other than 1
    gap           2 (is a gap - missing), if `marks_gaps`. At a gap, v is `fill`

    `low` and `high` leave out the `wild` training values. Where those were many, as a code for
    "unknown" is, any value outside `sound` is a gap. The defaults are those of formats 1 and 2.
    """

    name: str
    fill: float
    low: float
    high: float
    unit: float
    power: float = 1.0
    mean: float = 0.0
    sd: float = 1.0
    kind: Literal["number"] = "number"
    binary: bool = False
    reach: float = 0.0
    linear: tuple[float, float] | None = None
    marks_gaps: bool = False
    missing: float | None = None
    quartiles: list[float] | None = None
    wild: int = 0
    sound: tuple[float, float] = (-_ANY, _ANY)
    problem: ClassVar = "a value far outside the training range"

    @classmethod
    def fit(cls, column: pd.Series, weight: np.ndarray | None, plain: bool) -> Self:
        """Learn from a column that varies. A `plain` one gets only its main column."""
        values = column.to_numpy(float)
        wild = wild_values(values)
        gaps = wild | np.isnan(values)
        seen, own = values[~gaps], None if weight is None else weight[~gaps]
        method: Literal["linear", "inverted_cdf"] = "linear" if own is None else "inverted_cdf"
        first, median, third = np.quantile(seen, _QUARTERS, weights=own, method=method).tolist()
        distinct, counts = np.unique(seen, return_counts=True)
        low, high = (_blurred(distinct[end], counts[end], median) for end in (0, -1))
        binary = len(distinct) == 2
        self = cls(
            str(column.name),
            float(distinct[counts.argmax()]) if binary else median,
            low,
            high,
            float(third - first or seen.std()) / 4,
            binary=binary,
            reach=0 if binary else (high - low) / 2,
            marks_gaps=not plain and bool(gaps.sum() >= SMALLEST_CELL),
            missing=float(np.average(gaps, weights=weight)),
            quartiles=[first, median, third],
            wild=int(wild.sum()),
        )
        if self.wild >= SMALLEST_CELL:
            below = values[values < low].max(initial=-_ANY)
            above = values[values > high].min(initial=_ANY)
            self.sound = (float(below + low) / 2, float(above + high) / 2)
        if len(distinct) > 5 and abs(stats.skew(seen)) > 1:
            self.power = float(np.clip(stats.yeojohnson_normmax((seen - low) / self.unit), -1, 3))
            self.linear = None if plain else (float(seen.mean()), float(seen.std()))
        shaped = self._shaped(seen)
        # A rare yes/no would become huge in its own standard deviations.
        self.mean = float(shaped.mean())
        self.sd = float(np.ptp(shaped) / 2 if binary else shaped.std())
        return self

    @property
    def roles(self) -> list[str]:
        """What each coded column is."""
        main = "binary" if self.binary else "linear" if self.power == 1 else "shaped"
        return [main] + ["linear"] * (self.linear is not None) + ["gap"] * self.marks_gaps

    @property
    def width(self) -> int:
        return len(self.roles)

    @property
    def limits(self) -> tuple[float, float]:
        """How far values are followed past the training range: not across 0, nor a skew's floor."""
        lowest = self.low - self.reach * (self.power >= 1)
        return (lowest if self.low < 0 else max(lowest, 0)), self.high + self.reach

    def read(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return a typed column's values, and which are unlike those of training.

        Those are a quarter of the range beyond it, or negative where none were.
        """
        values = column.to_numpy(float) if is_plain(column) else None
        if values is None or (abs(values) > _SURELY_A_MEASUREMENT).any():
            remedy = "The model needs a number here: correct it, or leave it empty."
            values = as_numbers(column if values is None else column.astype(float), remedy)
            values = values.to_numpy(float)
        slack = (self.high - self.low) / 4
        lowest = self.low - slack if self.low < 0 else max(self.low - slack, 0)
        return values, (values < lowest) | (values > self.high + slack)

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Return the result of `read` as a user would see it."""
        return values

    def encode(self, values: np.ndarray, keep_gaps: bool = False) -> np.ndarray:
        """Return the coded columns (width, rows). With `keep_gaps`, a gap stays NaN."""
        gaps = ~((values >= self.sound[0]) & (values <= self.sound[1]))
        held = np.where(gaps, np.nan if keep_gaps else self.fill, values.clip(*self.limits))
        coded = [(self._shaped(held) - self.mean) / self.sd]
        if self.linear is not None:
            coded.append((held - self.linear[0]) / self.linear[1])
        if self.marks_gaps:
            coded.append(2 * (gaps - (self.missing or 0.0)))
        return np.array(coded)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        shifted = (values - self.low) / self.unit
        if self.power == 1:
            return shifted
        return boxcox1p(np.maximum(shifted, 0), self.power) + np.minimum(shifted, 0)


def _blurred(end: float, holders: int, median: float) -> float:
    """Round outwards an end of the range that few people hold, since it is saved with the model."""
    if holders >= SMALLEST_CELL or end == median:
        return float(end)
    digits = -int(np.floor(np.log10(abs(end - median) / 2)))
    nearest = round(float(end), digits)
    outwards = np.sign(end - median) * ((nearest - end) * np.sign(end - median) < 0)
    return round(nearest + float(outwards) * 10.0**-digits, digits)


def is_plain(column: pd.Series) -> bool:
    """Tell whether a column holds NumPy's numbers or only gaps, and so needs no parsing."""
    if not isinstance(column.dtype, np.dtype):
        return False
    return column.dtype.kind in "fiub" or (column.dtype.kind == "O" and _all_none(column))


def _all_none(column: pd.Series) -> bool:
    return all(cell is None for cell in column.to_numpy())

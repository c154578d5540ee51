"""Coding a column of numbers."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AliasChoices, Field
from scipy import stats
from scipy.special import boxcox1p

from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import as_numbers
from hazardformer.preprocessing.outliers import fences

_QUARTILES = [0.25, 0.5, 0.75]
_HIGHLY_SKEWED = 1  # the usual bound on skewness, above which a column is transformed
_FEW_VALUES = 5  # a column with no more distinct values has no shape to transform
_POWERS = (-1, 3)  # beyond these, a power flattens one end of the range
_ENOUGH_FOR_A_POWER = 50_000  # values; more would only cost time
_EXTRAPOLATION = 0.5  # of the training range: how far past it a new value still counts
_UNREMARKED = 0.25  # of the training range: how far past it a new value gets no warning
_LARGEST_PLAIN = 1e15  # a larger number may be infinite or an id, and is checked as text is
_UNBOUNDED = 1e300  # JSON has no infinity

# Format 3 saved this field under the second name.
MissingIndicator = Annotated[
    bool, Field(validation_alias=AliasChoices("has_missing_indicator", "marks_gaps"))
]


@dataclass
class Number:
    """A numeric column. With v its value held within `limits`, and u = (v - low) / unit::

        main column   (f(u) - mean) / sd, where f(u) = ((1 + u)^power - 1) / power, or u below 0
        linear        (v - linear[0]) / linear[1], as well, where skew made the power other than 1
        outlier       2 if the value is below `outlier_below`, and another for `outlier_above`
        missing       2 (is missing - `missing`), if `has_missing_indicator`. Then v is `fill`

    At a power of 0, which only the plain form has, f(u) is log(1 + u).

    `low` and `high` are the range of training without its `outliers`. A side has an indicator of
    outliers if enough people were there to learn their risk. The defaults of the fields are those
    of the oldest saved formats.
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
    reach: float = 0.0  # how far past `low` and `high` a value still counts
    linear: tuple[float, float] | None = None
    has_missing_indicator: MissingIndicator = False
    missing: float | None = None
    quartiles: list[float] | None = None
    outliers: int = 0
    outlier_below: float | None = None
    outlier_above: float | None = None
    outlier_shares: tuple[float, float] = (0.0, 0.0)  # of the observed values, on those two sides
    winsorised_sides: tuple[bool, bool] = (False, False)  # with too few outliers for an indicator
    # A model of format 3 may have learned to read the values outside this range as missing.
    sound: tuple[float, float] = (-_UNBOUNDED, _UNBOUNDED)
    problem: ClassVar = "a value far outside the training range"

    @classmethod
    def fit(cls, column: pd.Series, weight: np.ndarray | None, plain: bool) -> Self:
        """Learn from a column that varies. A `plain` one gets only its main column."""
        values = column.to_numpy(float)
        is_missing = np.isnan(values)
        observed = values[~is_missing]
        lower_fence, upper_fence = fences(observed)
        below = observed < lower_fence
        above = observed > upper_fence
        inliers = observed[~below & ~above]

        observed_weight = None if weight is None else weight[~is_missing]
        share_below, share_above = (
            float(np.average(side, weights=observed_weight))
            if not plain and side.sum() >= SMALLEST_CELL
            else 0.0
            for side in (below, above)
        )

        first, median, third = _quartiles(observed, observed_weight)
        distinct, counts = np.unique(inliers, return_counts=True)
        low = _rounded_outwards(distinct[0], counts[0], median)
        high = _rounded_outwards(distinct[-1], counts[-1], median)
        binary = len(distinct) == 2
        self = cls(
            name=str(column.name),
            fill=float(distinct[counts.argmax()]) if binary else median,
            low=low,
            high=high,
            unit=float(third - first or inliers.std()) / 4,
            binary=binary,
            reach=0 if binary else _EXTRAPOLATION * (high - low),
            has_missing_indicator=not plain and bool(is_missing.sum() >= SMALLEST_CELL),
            missing=float(np.average(is_missing, weights=weight)),
            quartiles=[first, median, third],
            outliers=len(observed) - len(inliers),
            outlier_below=lower_fence if share_below else None,
            outlier_above=upper_fence if share_above else None,
            outlier_shares=(share_below, share_above),
            winsorised_sides=(
                bool(below.any()) and not share_below,
                bool(above.any()) and not share_above,
            ),
        )
        if len(distinct) > _FEW_VALUES and abs(stats.skew(inliers)) > _HIGHLY_SKEWED:
            some = inliers[:: math.ceil(len(inliers) / _ENOUGH_FOR_A_POWER)]
            power = stats.yeojohnson_normmax((some - low) / self.unit)
            self.power = float(np.clip(power, *_POWERS))
            self.linear = None if plain else (float(inliers.mean()), float(inliers.std()))
        transformed = self._transformed(inliers)
        self.mean = float(transformed.mean())
        # A rare "yes" would become huge in its own standard deviations.
        self.sd = float(np.ptp(transformed) / 2 if binary else transformed.std())
        return self

    def in_plain_form(self, training: np.ndarray) -> Self:
        """Return a coding with one term for a skewed number, as a journal would print it.

        A long upper tail gets the logarithm of v, or of v + 1 if the range starts at 0. Any other
        number enters as given. So does one such as a year, whose range is too narrow for a
        logarithm to bend.
        """
        if self.power == 1:
            return self
        plain = replace(self, power=1.0, linear=None)
        if self.power < 1 and 0 <= self.low < self.high / 2:
            plain = replace(plain, power=0.0, unit=self.low or 1.0)
        transformed = plain._transformed(training[(self.low <= training) & (training <= self.high)])
        return replace(plain, mean=float(transformed.mean()), sd=float(transformed.std()))

    @property
    def roles(self) -> list[str]:
        """What each coded column is."""
        main = {1.0: "linear", 0.0: "log"}.get(self.power, "shaped")
        roles = ["binary" if self.binary else main]
        if self.linear is not None:
            roles.append("linear")
        roles += [
            "outlier" for side in (self.outlier_below, self.outlier_above) if side is not None
        ]
        if self.has_missing_indicator:
            roles.append("missing")
        return roles

    @property
    def width(self) -> int:
        """The number of coded columns."""
        return len(self.roles)

    @property
    def limits(self) -> tuple[float, float]:
        """The range within which values are held.

        It starts at 0 if no training value was negative. It does not go below the training range
        where the transformation is steep there. On a winsorised side it ends with the training
        range, so that new outliers count as those of training did.
        """
        winsorised_below, winsorised_above = self.winsorised_sides
        lowest = self.low if winsorised_below or self.power < 1 else self.low - self.reach
        if self.low >= 0:
            lowest = max(lowest, 0)
        return lowest, self.high if winsorised_above else self.high + self.reach

    def read(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return a typed column's values, and which are unlike those of training."""
        values = column.to_numpy(float) if is_plain(column) else None
        if values is None or (abs(values) > _LARGEST_PLAIN).any():
            remedy = "The model needs a number here: correct it, or leave it empty."
            values = as_numbers(column if values is None else column.astype(float), remedy)
            values = values.to_numpy(float)
        margin = _UNREMARKED * (self.high - self.low)
        lowest = self.low - margin if self.low < 0 else max(self.low - margin, 0)
        unusual = (values < lowest) | (values > self.high + margin)
        return np.where(
            (values < self.sound[0]) | (values > self.sound[1]), np.nan, values
        ), unusual

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Return the result of `read` as a user would see it."""
        return values

    def winsorised(self, training: np.ndarray) -> np.ndarray:
        """Move the outliers that have no indicator to the nearest end of the other values."""
        return training.clip(
            self.low if self.outlier_below is None else -np.inf,
            self.high if self.outlier_above is None else np.inf,
        )

    def outlier_indicators(self, values: np.ndarray) -> list[np.ndarray]:
        """Mark the outliers on each side that has an indicator, the lower side first."""
        indicators = []
        if self.outlier_below is not None:
            indicators.append(values < self.outlier_below)
        if self.outlier_above is not None:
            indicators.append(values > self.outlier_above)
        return indicators

    def encode(self, values: np.ndarray, keep_missing: bool = False) -> np.ndarray:
        """Return the coded columns (width, rows). With `keep_missing`, missing values stay NaN."""
        is_missing = np.isnan(values)
        held = values.clip(*self.limits)
        if not keep_missing:
            held = np.where(is_missing, self.fill, held)
        coded = [(self._transformed(held) - self.mean) / self.sd]
        if self.linear is not None:
            mean, sd = self.linear
            coded.append((held - mean) / sd)
        # An indicator spans 2, as a standardised yes/no with equal groups does.
        coded += [2.0 * indicator for indicator in self.outlier_indicators(values)]
        if self.has_missing_indicator:
            coded.append(2 * (is_missing - (self.missing or 0.0)))
        return np.array(coded)

    def _transformed(self, values: np.ndarray) -> np.ndarray:
        """Apply the Yeo-Johnson transformation, and a straight line below the training range."""
        shifted = (values - self.low) / self.unit
        if self.power == 1:
            return shifted
        return boxcox1p(np.maximum(shifted, 0), self.power) + np.minimum(shifted, 0)


def is_plain(column: pd.Series) -> bool:
    """Tell whether a column needs no parsing: it holds NumPy's numbers, or only None."""
    if not isinstance(column.dtype, np.dtype):
        return False
    if column.dtype.kind == "O":
        return all(cell is None for cell in column.to_numpy())
    return column.dtype.kind in "fiub"


def _quartiles(values: np.ndarray, weight: np.ndarray | None) -> list[float]:
    if weight is None:
        return np.quantile(values, _QUARTILES).tolist()
    return np.quantile(values, _QUARTILES, weights=weight, method="inverted_cdf").tolist()


def _rounded_outwards(end: float, people: int, median: float) -> float:
    """Hide an end of the range that few people have, since the range is saved with the model."""
    if people >= SMALLEST_CELL or end == median:
        return float(end)
    digits = -int(np.floor(np.log10(abs(end - median) / 2)))
    rounded = round(float(end), digits)
    outwards = float(np.sign(end - median))
    if (rounded - end) * outwards < 0:
        rounded = round(rounded + outwards * 10.0**-digits, digits)
    return rounded

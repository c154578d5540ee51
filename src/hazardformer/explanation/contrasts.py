"""The values of a covariate that tables and figures compare: round, and typical of the cohort."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.labels import natural_order
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.preprocessing.encoder import OTHER

_MOST_VALUES = 8  # to show in one figure; a number with no more values is taken as codes
_MIDDLE = (0.05, 0.95)  # the quantiles between which a figure shows a measurement
_FEWEST_STEPS = 5  # across that range
_TOLERANCE = 1e-9  # for rounding errors in a ratio of round numbers


def round_step(size: float) -> float:
    """Return the largest of 1, 2 or 5 times a power of ten that is at most `size`."""
    steps = 10.0 ** np.floor(np.log10(size)) * np.array([1, 2, 5, 10])
    return tidy(steps[steps <= size * (1 + _TOLERANCE)].max())


def multiples(step: float, low: float, high: float) -> list[float]:
    """Return the multiples of a step from `low` to `high`."""
    counts = np.arange(np.ceil(low / step - _TOLERANCE), np.floor(high / step + _TOLERANCE) + 1)
    return [tidy(count * step) for count in counts]


def contrast(column: pd.Series, event: np.ndarray) -> tuple[Any, Any]:
    """Return a low and a high value of a column that varies.

    They are a category's reference and its commonest other level, a number's only two values, or
    else a round step between the quartiles.
    """
    if column.dtype == "category":
        low = reference_level(column, event)
        return low, next(level for level in _by_count(column) if level != low)
    observed = column.dropna()
    if observed.nunique() == 2:
        return float(observed.min()), float(observed.max())
    low, high = observed.quantile([0.25, 0.75], interpolation="nearest")
    if low == high:
        low, high = sorted([low, observed[observed != low].quantile(0.5, interpolation="nearest")])
    step = round_step(high - low)
    # The low value is a multiple of the next smaller round step: 1 for a step of 5, 5 for 10.
    starts_with_five = f"{step:e}"[0] == "5"
    grain = max(step / (5 if starts_with_five else 2), _finest_step(observed))
    start = round((low + high - step) / 2 / grain) * grain
    return tidy(start), tidy(start + step)


def reference_level(column: pd.Series, event: np.ndarray) -> str:
    """Take the first level, unless it is rare or lacks a cause: then take the commonest."""
    first = column.cat.categories[0]
    commonest = _by_count(column)[0]
    events_of_first = event[(column == first).to_numpy()]
    events_of_commonest = event[(column == commonest).to_numpy()]
    is_rare = first == OTHER or len(events_of_first) < SMALLEST_CELL
    lacks_a_cause = bool(set(events_of_commonest) - {0, *events_of_first})
    return str(commonest if is_rare or lacks_a_cause else first)


def values_to_try(column: pd.Series) -> list:
    """Return the commonest levels, a few codes, or round numbers over the middle 90% of values."""
    observed = column.dropna()
    if column.dtype == "category":
        return sorted(_by_count(column)[:_MOST_VALUES], key=natural_order)
    if observed.nunique() <= _MOST_VALUES:
        return sorted(observed.unique().tolist())
    low, high = observed.quantile(list(_MIDDLE))
    if low == high:
        return list(contrast(column, np.empty(0)))
    finest = _finest_step(observed)
    values = multiples(max(round_step((high - low) / _FEWEST_STEPS), finest), low, high)
    # Under skew, an even step can pass over many people, so that end gets finer steps.
    lower_quartile, upper_quartile = observed.quantile([0.25, 0.75])
    if values and low < lower_quartile < values[0]:
        values = multiples(max(round_step(lower_quartile - low), finest), low, high)[:1] + values
    if values and values[-1] < upper_quartile < high:
        values += multiples(max(round_step(high - upper_quartile), finest), low, high)[-1:]
    return sorted(set(values))


def people_behind(column: pd.Series, value: Any) -> int:
    """Count those with a level or code, or those on the sparser side of a measurement's value."""
    if column.dtype == "category" or ((column == value).any() and column.nunique() <= _MOST_VALUES):
        return int((column == value).sum())
    return int(min((column <= value).sum(), (column >= value).sum()))


def _by_count(column: pd.Series) -> list[str]:
    """List the levels from the commonest down, with the pool of rare ones last."""
    counts = column.value_counts(sort=False)
    return sorted(counts.index, key=lambda level: (level == OTHER, -counts[level]))


def _finest_step(observed: pd.Series) -> float:
    """Return 1 for a column of whole numbers, which a finer step would not suit, and else 0."""
    return 1.0 if (observed % 1 == 0).all() else 0.0


def tidy(number: float) -> float:
    """Remove rounding errors, as in 0.1 + 0.2, and the sign of a negative zero."""
    return float(f"{number:.12g}") + 0.0

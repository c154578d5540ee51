"""The values of a covariate that tables and figures compare: round, and typical of the cohort."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.labels import natural_order
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.preprocessing.encoder import OTHER

_MOST_VALUES = 8


def round_step(size: float) -> float:
    """Return the largest of 1, 2 or 5 times a power of ten that is at most `size`."""
    steps = 10.0 ** np.floor(np.log10(size)) * np.array([1, 2, 5, 10])
    return tidy(steps[steps <= size * (1 + 1e-9)].max())


def multiples(step: float, low: float, high: float) -> list[float]:
    """Return the multiples of a step from `low` to `high`."""
    counts = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
    return [tidy(count * step) for count in counts]


def contrast(column: pd.Series, event: np.ndarray) -> tuple[Any, Any]:
    """Return a low and a high value of a column that varies.

    They are a category's reference and its commonest other level, a number's only two values, or
    else a round step between the quartiles.
    """
    if column.dtype == "category":
        low = reference_level(column, event)
        return low, next(level for level in _by_count(column) if level != low)
    seen = column.dropna()
    if seen.nunique() == 2:
        return float(seen.min()), float(seen.max())
    low, high = seen.quantile([0.25, 0.75], interpolation="nearest")
    if low == high:
        low, high = sorted([low, seen[seen != low].quantile(0.5, interpolation="nearest")])
    step = round_step(high - low)
    grain = max(step / (5 if f"{step:e}"[0] == "5" else 2), float((seen % 1 == 0).all()))
    start = round((low + high - step) / 2 / grain) * grain
    return tidy(start), tidy(start + step)


def reference_level(column: pd.Series, event: np.ndarray) -> str:
    """Take the first level, unless it is rare or lacks a cause: then take the commonest."""
    first, commonest = column.cat.categories[0], _by_count(column)[0]
    own, usual = (event[(column == level).to_numpy()] for level in (first, commonest))
    sound = first != OTHER and len(own) >= SMALLEST_CELL and {0, *own} >= set(usual)
    return str(first if sound else commonest)


def values_to_try(column: pd.Series) -> list:
    """Return the commonest levels, a few codes, or round numbers over the middle nine tenths."""
    seen = column.dropna()
    if column.dtype == "category":
        return sorted(_by_count(column)[:_MOST_VALUES], key=natural_order)
    if seen.nunique() <= _MOST_VALUES:
        return sorted(seen.unique().tolist())
    low, high = seen.quantile([0.05, 0.95])
    if low == high:
        return list(contrast(column, np.empty(0)))
    return multiples(max(round_step((high - low) / 5), float((seen % 1 == 0).all())), low, high)


def people_behind(column: pd.Series, value: Any) -> int:
    """Count those with a level or code, or for a measure those on the sparser side of a value."""
    if column.dtype == "category" or (column.nunique() <= _MOST_VALUES and (column == value).any()):
        return int((column == value).sum())
    return int(min((column <= value).sum(), (column >= value).sum()))


def _by_count(column: pd.Series) -> list[str]:
    """List the levels from the commonest down, with the pool of rare ones last."""
    counts = column.value_counts(sort=False)
    return sorted(counts.index, key=lambda level: (level == OTHER, -counts[level]))


def tidy(number: float) -> float:
    return float(f"{number:.12g}") + 0.0

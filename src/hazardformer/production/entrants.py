"""New entrants against earlier ones: another unit, implausible numbers, and copied people."""

import numpy as np
import pandas as pd
from scipy.stats import iqr, mannwhitneyu, poisson

from hazardformer.production.control_chart import FALSE_ALARM_RATE, SUDDEN_RATIO

LEAST_UNIT_RATIO = 2  # the smallest factor between two units, such as pounds and kilograms
_REAL_RATIO = 1.5  # by which the values of new entrants may well differ
_FAULTY_ANYWAY = 0.01  # of the new people: any register has a few typing errors, and people twice
_NEARLY_ALL = 0.999  # a quantile, since a few earlier values may be wrong too


def unit_ratio(new: pd.Series, earlier: pd.Series, usual: float = 1) -> float | None:
    """Return the ratio of the new values to the earlier ones, if they seem to be in another unit.

    A unit multiplies the median and the spread alike, whereas a real change, such as a later year
    of entry, mostly shifts the values. So three things must hold, here for a larger ratio:

    - The median is at least 2 times as large.
    - The interquartile range is over 1.5 times as large.
    - The values are significantly over 1.5 times as large, by the Mann-Whitney test.

    Any ratio between 1 and the `usual` one is no change.
    """
    new, earlier = (values[values.abs() > 0].abs() for values in (new, earlier))
    if new.empty or earlier.empty:
        return None
    ratio = new.median() / earlier.median()
    expected = earlier * np.clip(ratio, min(usual, 1), max(usual, 1))
    smaller, larger = sorted([new, expected], key=pd.Series.median)
    if larger.median() < LEAST_UNIT_RATIO * smaller.median():
        return None
    if iqr(larger) <= _REAL_RATIO * iqr(smaller):
        return None
    test = mannwhitneyu(larger, _REAL_RATIO * smaller, alternative="greater")
    return float(ratio) if test.pvalue < FALSE_ALARM_RATE else None


def implausible(new: pd.Series, earlier: pd.Series) -> pd.Series:
    """Mark the new values that are over twice as large as nearly all earlier ones, such as 999."""
    largest = earlier.abs().quantile(_NEARLY_ALL, interpolation="higher")
    return (new.abs() > LEAST_UNIT_RATIO * largest) & (largest > 0)


def too_many(count: int, people: int, by_chance: float = 0) -> bool:
    """Tell whether more new people have a fault than any register would, by Poisson's limit."""
    allowed = SUDDEN_RATIO * (by_chance + 1) + _FAULTY_ANYWAY * people
    return count > poisson.isf(FALSE_ALARM_RATE, allowed)


def copied_rows(table: pd.DataFrame, is_new: np.ndarray) -> int:
    """Count the new rows that repeat another row, or return 0 if chance could explain them.

    Chance is the larger of two counts: that at the rate of the earlier rows, and that with each
    column of the new rows shuffled. The limit is Poisson's, for three times that count.
    """
    if table.columns.empty or is_new.all() or not is_new.any():
        return 0
    earlier = pd.util.hash_pandas_object(table[~is_new], index=False)
    new = table[is_new]

    def repeats(rows: pd.DataFrame) -> int:
        hashes = pd.util.hash_pandas_object(rows, index=False)
        return int((hashes.isin(earlier) | hashes.duplicated()).sum())

    random = np.random.default_rng(0)
    shuffled = {name: column.array[random.permutation(len(new))] for name, column in new.items()}
    # A row is the more likely to have a twin, the more rows there are.
    earlier_rate = earlier.duplicated(keep=False).mean() * len(table) / len(earlier)
    by_chance = max(earlier_rate * len(new), repeats(pd.DataFrame(shuffled)))
    found = repeats(new)
    return found if too_many(found, len(new), by_chance) else 0

"""The rows in which leaks are looked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from hazardformer.cohort.rules import LeakRules
from hazardformer.survival.near_ties import elapsed

Leaks = Iterator[tuple[str, str]]  # columns, each with the reason in words


@dataclass(frozen=True)
class LeakSample:
    """Some people of each outcome, in random order.

    Attributes
    ----------
    columns : dict of arrays
        The covariates as floats, with NaN for a missing value. The `categories` hold codes.
    time, entry : ndarray
        The time since entry, and the time of entry if it is delayed.
    event : ndarray
        Each person's place in `labels`, where 0 is censored.
    weight : ndarray
        How many people of the cohort each row stands for.
    """

    columns: dict[str, np.ndarray]
    categories: frozenset[str]
    time: np.ndarray
    entry: np.ndarray | None
    event: np.ndarray
    labels: list
    weight: np.ndarray

    @classmethod
    def of(cls, X: pd.DataFrame, y: pd.DataFrame) -> Self:
        """Draw the sample, which is the same in every run. A rare outcome is kept whole."""
        codes, found = pd.factorize(y["event"])
        labels = [0, *(label for label in found if label != 0)]
        event = np.array([labels.index(label) for label in found], int)[codes]
        order = np.random.default_rng(0).permutation(len(y))
        rows = order[pd.Series(order).groupby(event[order]).cumcount() < LeakRules.ROWS]
        weight = np.bincount(event)[event[rows]] / np.bincount(event[rows])[event[rows]]
        X = X.iloc[rows]
        y = y.iloc[rows]
        categories = frozenset(X.select_dtypes(exclude=["number", "bool"]))
        columns = {name: _as_floats(X[name], name in categories) for name in X}
        entry = y["entry"].to_numpy(float) if "entry" in y else None
        time = elapsed(0.0 if entry is None else entry, y["time"].to_numpy(float))
        return cls(columns, categories, time, entry, event[rows], labels, weight)

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        """The columns that are not categories."""
        return {name: own for name, own in self.columns.items() if name not in self.categories}

    def expected(self, ended: np.ndarray, before: np.ndarray | bool = False) -> np.ndarray:
        """Return each person's expected number of such endings, as in the log-rank test.

        The people marked `before` leave just before their own time.
        """
        place = np.unique(self.time, return_inverse=True)[1]
        at_risk = np.bincount(place, self.weight)[::-1].cumsum()[::-1]
        hazard = np.bincount(place, self.weight * ended) / at_risk
        return hazard.cumsum()[place] - before * hazard[place]


def _as_floats(column: pd.Series, is_category: bool) -> np.ndarray:
    if is_category:
        return np.where(column.isna(), np.nan, pd.factorize(column)[0])
    return column.to_numpy(float, na_value=np.nan)


def distinct(column: np.ndarray) -> np.ndarray:
    """Return a column's different values, sorted."""
    return np.unique(column[~np.isnan(column)])


def go_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two groups share far more people than chance explains (Fisher's test)."""
    both = (first & second).sum()
    return bool(hypergeom.sf(both - 1, len(first), first.sum(), second.sum()) < LeakRules.LEVEL)

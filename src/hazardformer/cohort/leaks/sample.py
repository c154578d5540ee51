"""The rows in which leaks are looked for, and what all the checks share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

Found = Iterator[tuple[str, str]]  # columns, each with the reason

CHANCE = 1e-6  # the level of every test, as a file may have a thousand columns
FEW_VALUES = 20
_ROWS, _FEWER_ROWS = 30_000, 4_000


@dataclass(frozen=True)
class Sample:
    """Some people of each outcome, in random order.

    `columns` are floats with NaN for gaps, and hold codes for the `categories`. `time` counts from
    `entry`. `event` is a place in `labels`, where 0 is censored, and `sizes` are the cohort's.
    """

    columns: dict[str, np.ndarray]
    categories: frozenset[str]
    time: np.ndarray
    entry: np.ndarray | None
    event: np.ndarray
    labels: list
    sizes: np.ndarray

    @classmethod
    def of(cls, X: pd.DataFrame, y: pd.DataFrame) -> Self:
        codes, found = pd.factorize(y["event"])
        labels = [0, *(label for label in found if label != 0)]
        event = np.array([labels.index(label) for label in found], int)[codes]
        order = np.random.default_rng(0).permutation(len(y))
        rows = order[_first_of_each(event[order], _ROWS)]
        X, y = X.iloc[rows], y.iloc[rows]
        categories = frozenset(X.select_dtypes(exclude=["number", "bool"]))
        columns = {name: _floats(X[name], name in categories) for name in X}
        entry = y["entry"].to_numpy(float) if "entry" in y else None
        time = y["time"].to_numpy(float) - (0 if entry is None else entry)
        sizes = np.bincount(event, minlength=len(labels))
        return cls(columns, categories, time.round(9), entry, event[rows], labels, sizes)

    def fewer(self) -> Self:
        """Return a smaller sample, which is enough to compare columns with the time."""
        rows = _first_of_each(self.event, _FEWER_ROWS)
        return replace(
            self,
            columns={name: values[rows] for name, values in self.columns.items()},
            time=self.time[rows],
            entry=None if self.entry is None else self.entry[rows],
            event=self.event[rows],
        )

    @property
    def weight(self) -> np.ndarray:
        """How many people of the cohort each row stands for."""
        return self.sizes[self.event] / np.bincount(self.event)[self.event]

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        return {name: own for name, own in self.columns.items() if name not in self.categories}

    @cached_property
    def clock(self) -> str | None:
        """The date of entry, if a column gives it: it all but fixes when censoring comes.

        That is so for three in four of the censored, as some are lost before the closing date.
        """
        for name, column in self.numbers.items():
            rows = np.flatnonzero((self.event == 0) & ~np.isnan(column))[:500]
            if len(rows) >= 20:
                apart = abs(rankdata(-column[rows]) - rankdata(self.time[rows]))
                rows = rows[apart <= np.quantile(apart, 0.75)]
                if spearman(column[rows], self.time[rows]) < -0.9:
                    return name
        return None

    @cached_property
    def period(self) -> np.ndarray:
        """Each person's tenth of the dates of entry, or 0 where these are unknown."""
        if self.clock is None:
            return np.zeros(len(self.time), int)
        dates = self.columns[self.clock]
        return np.searchsorted(np.nanquantile(dates, np.arange(1, 10) / 10), dates)

    def cases(self) -> dict[str, np.ndarray]:
        """Return which of the `labels` make each group of cases: all, and those of each cause."""
        codes = np.arange(len(self.labels))
        each = {f"with event {label}": codes == k for k, label in enumerate(self.labels) if k}
        return {"with an event": codes > 0} | (each if len(each) > 1 else {})


def _first_of_each(event: np.ndarray, rows: int) -> np.ndarray:
    """Return about so many rows, shared between the outcomes so that rare ones are kept whole."""
    outcomes = np.flatnonzero(np.bincount(event))
    most = max(rows // len(outcomes), rows // 8)
    return np.sort(np.concatenate([np.flatnonzero(event == k)[:most] for k in outcomes]))


def _floats(column: pd.Series, coded: bool) -> np.ndarray:
    if coded:
        return np.where(column.isna(), np.nan, pd.factorize(column)[0])
    return column.to_numpy(float, na_value=np.nan)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Return Pearson's correlation, or 0 if either is constant."""
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))


def spearman(a: np.ndarray, b: np.ndarray) -> float:
    return correlation(rankdata(a), rankdata(b))


def level_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace each code by the mean of the `values` that go with it, skipping gaps in either."""
    return pd.Series(values).groupby(codes).transform("mean").to_numpy()

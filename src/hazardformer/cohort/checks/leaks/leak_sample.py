"""The rows in which leaks are looked for, and the statistics that the checks share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, rankdata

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
    sizes : ndarray
        How many people of the whole cohort have each of the `labels`.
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
        """Draw the sample, which is the same in every run."""
        codes, found = pd.factorize(y["event"])
        labels = [0, *(label for label in found if label != 0)]
        event = np.array([labels.index(label) for label in found], int)[codes]
        sizes = np.bincount(event, minlength=len(labels))
        order = np.random.default_rng(0).permutation(len(y))
        rows = order[_first_of_each(event[order], LeakRules.ROWS)]
        X = X.iloc[rows]
        y = y.iloc[rows]
        categories = frozenset(X.select_dtypes(exclude=["number", "bool"]))
        columns = {name: _as_floats(X[name], name in categories) for name in X}
        entry = y["entry"].to_numpy(float) if "entry" in y else None
        time = elapsed(0.0 if entry is None else entry, y["time"].to_numpy(float))
        return cls(columns, categories, time, entry, event[rows], labels, sizes)

    def smaller(self) -> Self:
        """Return a smaller sample, which is enough to compare columns with the time."""
        rows = _first_of_each(self.event, LeakRules.ROWS_FOR_TIMES)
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
        """The columns that are not categories."""
        return {name: own for name, own in self.columns.items() if name not in self.categories}

    @cached_property
    def entry_date_column(self) -> str | None:
        """The column with the date of entry, if any: the later it is, the sooner is censoring."""
        fewest, most = LeakRules.ENTRY_DATE_ROWS
        for name, column in self.numbers.items():
            rows = np.flatnonzero((self.event == 0) & ~np.isnan(column))[:most]
            if len(rows) >= fewest:
                misfit = abs(rankdata(-column[rows]) - rankdata(self.time[rows]))
                rows = rows[misfit <= np.quantile(misfit, LeakRules.ENTRY_DATE_SHARE)]
                if spearman(column[rows], self.time[rows]) < LeakRules.ENTRY_DATE_CORRELATION:
                    return name
        return None

    @cached_property
    def entry_period(self) -> np.ndarray:
        """The period in which each person entered, or 0 for everyone if the dates are unknown."""
        if self.entry_date_column is None:
            return np.zeros(len(self.time), int)
        dates = self.columns[self.entry_date_column]
        shares = np.arange(1, LeakRules.ENTRY_PERIODS) / LeakRules.ENTRY_PERIODS
        return np.searchsorted(np.nanquantile(dates, shares), dates)

    def case_groups(self) -> dict[str, np.ndarray]:
        """Mark the `labels` of each group of cases: all cases, and those of each cause."""
        codes = np.arange(len(self.labels))
        groups = {"with an event": codes > 0}
        causes = codes[1:]
        if len(causes) > 1:
            groups |= {f"with event {self.labels[cause]}": codes == cause for cause in causes}
        return groups


def _first_of_each(event: np.ndarray, rows: int) -> np.ndarray:
    """Return about so many rows, shared between the outcomes so that rare ones are kept whole."""
    outcomes = np.flatnonzero(np.bincount(event))
    most = rows // min(len(outcomes), LeakRules.MOST_OUTCOMES)
    return np.sort(np.concatenate([np.flatnonzero(event == k)[:most] for k in outcomes]))


def _as_floats(column: pd.Series, is_category: bool) -> np.ndarray:
    if is_category:
        return np.where(column.isna(), np.nan, pd.factorize(column)[0])
    return column.to_numpy(float, na_value=np.nan)


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's correlation, or 0 if either is constant."""
    first = first - first.mean()
    second = second - second.mean()
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale else 0.0


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Return the correlation of the ranks."""
    return pearson(rankdata(first), rankdata(second))


def overlap_p_value(both: int, people: int, first: int, second: int) -> float:
    """Return the chance that two unrelated groups share `both` people or more (Fisher's test)."""
    return float(hypergeom.sf(both - 1, people, first, second))


def level_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace each code by the mean of the `values` that go with it. Missing ones are skipped."""
    return pd.Series(values).groupby(codes).transform("mean").to_numpy()

"""Summaries of a history, which every model takes as covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hazardformer.preprocessing.encoder import Number
from hazardformer.preprocessing.history import History, Series
from hazardformer.preprocessing.slopes import SlopePrior, slopes

ANY_CODE = "any record"

# What each kind of summary is. The recency of a record is 1 / (1 + its age / a typical age).
OF_VALUES = {
    "last": "the last value",
    "slope": "the slope over time, on the coded scale, shrunk by its precision",
    "first": "the first value",
    "mean": "the mean of the values",
    "recent mean": "the mean of the values, each weighted by the fourth power of its recency",
    "lowest": "the lowest value",
    "highest": "the highest value",
    "spread": "the standard deviation of the values",
}
OF_OCCURRENCE = {
    "ever": "1 if there is a record, and else 0",
    "count": "the logarithm of 1 plus the number of records",
    "recency": "the recency of the last record, or 0 without one",
    "short recency": "the recency of the last record as if it were 16 times as old, or 0",
    "first recency": "the recency of the first record, or 0 without one",
    "latest": "1 if no other event is more recent, and else 0",
}
_SHORT = 16  # so that a record of last week can differ from one of last year
_RECENT = 4  # a record of the typical age then weighs a sixteenth of a new one


class Summary(NamedTuple):
    """One `kind` of summary of one `code`."""

    code: str
    kind: str

    @property
    def name(self) -> str:
        """Its name as a covariate."""
        return f"{self.code} ({self.kind})"


@dataclass
class Summariser:
    """Computes summaries for the rows of a history. `typical_age` is in its `time_unit`."""

    history: History
    slope_priors: Mapping[str, SlopePrior]
    typical_age: float
    _current: tuple[str, Series] | None = field(default=None, init=False)

    def table(self, summaries: Sequence[Summary]) -> pd.DataFrame:
        """Return a column for each summary. Keep those of one code together, which is faster."""
        columns = {summary.name: self.column(summary) for summary in summaries}
        return pd.DataFrame(columns, pd.RangeIndex(len(self.history)), copy=False)

    def column(self, summary: Summary) -> Any:
        """Return one summary of each row. Without a record, those of values are missing."""
        if summary.code == ANY_CODE:
            if summary.kind == "count":
                return np.log1p(self.history.counts().sum(1))
            factor = _SHORT if summary.kind == "short recency" else 1
            return self._recency(factor * self._age_of_latest(0))
        code = self._numbers[summary.code]
        if self._current is None or self._current[0] != summary.code:
            self._current = (summary.code, self.history.series(code))
        series = self._current[1]
        if summary.kind in OF_OCCURRENCE:
            column = np.zeros(len(self.history))
            column[series.rows] = self._of_occurrence(series, summary.kind)
            return column
        measurement = self.history.measurements.columns[code]
        series = series.measured()
        column = np.full(len(self.history), np.nan)
        if summary.kind in ("first", "last"):
            column[series.rows] = series.value[getattr(series, summary.kind)]
            return measurement.shown(column)
        assert isinstance(measurement, Number)
        column[series.rows] = self._of_numbers(series, measurement, summary.kind)
        return column

    def _of_occurrence(self, series: Series, kind: str) -> np.ndarray | float:
        match kind:
            case "count":
                return np.log1p(series.count)
            case "recency":
                return self._recency(series.age[series.last])
            case "short recency":
                return self._recency(_SHORT * series.age[series.last])
            case "first recency":
                return self._recency(series.age[series.first])
            case "latest":
                return series.age[series.last] == self._age_of_latest_event[series.rows]
        return 1.0

    def _of_numbers(self, series: Series, measurement: Number, kind: str) -> np.ndarray:
        if kind == "slope":
            coded = replace(series, value=measurement.encode(series.value)[0])
            return slopes(coded, self.slope_priors.get(measurement.name)) / self.history.time_unit
        value = series.value.clip(*measurement.limits)  # so that one outlier cannot decide a mean
        match kind:
            case "lowest":
                return np.minimum.reduceat(value, series.first)
            case "highest":
                return np.maximum.reduceat(value, series.first)
            case "recent mean":
                weight = self._recency(series.age) ** _RECENT
                return series.sums(weight * value) / series.sums(weight)
            case "spread":
                change = replace(series, value=value).changes().value
                mean = series.sums(change) / series.count
                return np.sqrt((series.sums(change**2) / series.count - mean**2).clip(min=0))
        return series.sums(value) / series.count

    def _recency(self, age: np.ndarray) -> np.ndarray:
        return 1 / (1 + age / self.typical_age)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {code: number for number, code in enumerate(self.history.codes)}

    @cached_property
    def _age_of_latest_event(self) -> np.ndarray:
        return self._age_of_latest(len(self.history.measurements.columns))

    def _age_of_latest(self, first_code: int) -> np.ndarray:
        """Return the age of each row's last record among the codes from this one on."""
        ages = self.history.latest_ages().tocoo()
        among = ages.col >= first_code
        youngest = np.full(len(self.history), np.inf)
        np.minimum.at(youngest, ages.row[among], ages.data[among])
        return youngest


def typical_age(history: History) -> float:
    """Return the median age of a code's middle record, which sets the scale of recency."""
    end = history.end
    middle = (history.first[end.data - 1] + end.data - 1) // 2
    age = history.landmark.repeat(np.diff(end.indptr)) - history.time[middle]
    return float(np.median(age[age > 0]) / history.time_unit) if (age > 0).any() else 1.0

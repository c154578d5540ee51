"""What was known of each row at its landmark. A row is one person at one landmark."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from hazardformer.preprocessing.encoder import Encoder

NO_RECORD = -1  # the code that fills up a short sequence


class Sequences(NamedTuple):
    """Each row's records (rows, length), from the latest. Values and ages are as in `Series`."""

    code: np.ndarray
    value: np.ndarray
    age: np.ndarray


@dataclass(frozen=True)
class Series:
    """One code's records for each of the `rows` that has any, in order of time.

    `value` and `age` hold the series one after another, each with `count` records. The age is
    the time from the record to the landmark, in the history's `time_unit`.
    """

    rows: np.ndarray
    count: np.ndarray
    value: np.ndarray
    age: np.ndarray

    @cached_property
    def first(self) -> np.ndarray:
        """The place of each series' first record."""
        return self.count.cumsum() - self.count

    @property
    def last(self) -> np.ndarray:
        """The place of each series' last record."""
        return self.first + self.count - 1

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """Add up a term of each record, within each series."""
        return np.add.reduceat(terms, self.first, dtype=float)

    def measured(self) -> "Series":
        """Leave out the records without a value."""
        has_value = ~np.isnan(self.value)
        if has_value.all():
            return self
        count = self.sums(has_value).astype(int)
        left = count > 0
        return Series(self.rows[left], count[left], self.value[has_value], self.age[has_value])

    def changes(self) -> "Series":
        """Subtract each series' first value, so that no change is exactly 0."""
        return replace(self, value=self.value - self.value[self.first].repeat(self.count))


@dataclass(frozen=True)
class History:
    """Records, and how far each row may read in them.

    Codes are numbered as in `codes`, where the `measurements` come first. `time`, `value` and
    `first` have an entry for each record, sorted by code, person and time. `first` is the place of
    that person's first record of that code. `end` (rows, codes) is the place after a row's last
    known record, or empty. So rows share their records, and more landmarks take little memory.
    `person` and `landmark` have an entry for each row.
    """

    codes: list[str]
    measurements: Encoder
    time: np.ndarray
    value: np.ndarray
    first: np.ndarray
    end: sparse.csr_array
    person: np.ndarray
    landmark: np.ndarray
    time_unit: float

    @classmethod
    def of(
        cls,
        codes: list[str],
        measurements: Encoder,
        records: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
        row_person: np.ndarray,
        landmark: np.ndarray,
        time_unit: float,
    ) -> Self:
        """Collect each code's `records` of (person, time, value), sorted by person and time."""
        empty = (np.empty(0, np.int32), np.empty(0), np.empty(0))
        by_code = list(records)
        person, time, value = map(np.concatenate, zip(*by_code, empty, strict=True))
        code = np.arange(len(by_code), dtype=np.int32).repeat([len(own[0]) for own in by_code])
        starts = np.flatnonzero(np.diff(person, prepend=-1) | np.diff(code, prepend=-1))
        first = starts.astype(np.int32).repeat(np.diff(starts, append=len(time)))

        # Each pass takes one row of every person, and counts the records up to its landmark.
        turn = pd.Series(row_person).groupby(row_person).cumcount().to_numpy()
        entries = [(np.empty(0, np.int32),) * 3]
        for number in range(turn.max(initial=-1) + 1 if len(time) else 0):
            rows = np.flatnonzero(turn == number)
            row_of = np.full(row_person.max() + 1, -1, np.int32)
            row_of[row_person[rows]] = rows
            until = np.append(landmark, -np.inf)[row_of]
            count = np.add.reduceat(time <= until[person], starts, dtype=np.int32)
            known = starts[count > 0].astype(np.int32)
            entries.append((known + count[count > 0], row_of[person[known]], code[known]))
        ends, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        end = sparse.csr_array((ends, (rows, columns)), (len(landmark), len(codes)))
        return cls(codes, measurements, time, value, first, end, row_person, landmark, time_unit)

    def __len__(self) -> int:
        return len(self.landmark)

    def __getitem__(self, rows: np.ndarray | slice) -> "History":
        return replace(
            self, end=self.end[rows], person=self.person[rows], landmark=self.landmark[rows]
        )

    def series(self, code: int) -> Series:
        """Return the records of one code, with values in their own unit or as levels' numbers."""
        entries = slice(*self._by_code.indptr[code : code + 2])
        rows = self._by_code.indices[entries]
        end = self._by_code.data[entries]
        count = end - self.first[end - 1]
        places = np.arange(count.sum()) + (end - count.cumsum()).repeat(count)
        age = (self.landmark[rows].repeat(count) - self.time[places]) / self.time_unit
        return Series(rows, count, self.value[places], age)

    def coded_series(self, code: int) -> list[Series]:
        """Return a measurement's series in each of its coded columns, which are its channels."""
        series = self.series(code).measured()
        coded = self.measurements.columns[code].encode(series.value)
        return [replace(series, value=value) for value in coded]

    def latest_ages(self) -> sparse.csr_array:
        """Return the age of each row's last record of each code. An age of 0 is stored too."""
        return self._ages(self.end.data - 1)

    def first_ages(self) -> sparse.csr_array:
        """Return the age of each row's first record of each code."""
        return self._ages(self.first[self.end.data - 1])

    def counts(self) -> sparse.csr_array:
        """Return each row's number of records of each code."""
        count = self.end.data - self.first[self.end.data - 1]
        return sparse.csr_array((count, self.end.indices, self.end.indptr), self.end.shape)

    def codes_of_people(self) -> sparse.csr_array:
        """Return 1 for each code that a person has in any of their rows: (people, codes)."""
        rows = np.arange(len(self))
        return (sparse.csr_array((np.ones(len(self)), (self.person, rows))) @ self.end).sign()

    def latest_records(self, length: int) -> "Sequences":
        """Return at most so many records of each row, in order of age.

        The last record of every code comes before the last but one of any. So a code that is
        recorded every few minutes does not crowd out the others.
        """
        counts = self.counts().tocoo()
        other_codes = np.diff(self.end.indptr)[counts.row] - 1
        taken = np.minimum(counts.data, (length - other_codes).clip(min=1))
        row = counts.row.repeat(taken)
        back = _places_in_runs(taken)
        place = self.end.data.repeat(taken) - 1 - back
        age = (self.landmark[row] - self.time[place]) / self.time_unit

        in_row = _places_in_runs(np.bincount(row))
        kept = np.lexsort((age, back, row))[in_row < length]
        kept = kept[np.lexsort((age[kept], row[kept]))]
        cells = (row[kept], in_row[in_row < length])
        shape = (len(self), length)
        sequences = Sequences(
            np.full(shape, NO_RECORD, np.int32), np.full(shape, np.nan), np.zeros(shape)
        )
        sequences.code[cells] = counts.col.repeat(taken)[kept]
        sequences.value[cells] = self.value[place[kept]]
        sequences.age[cells] = age[kept]
        return sequences

    def padded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return coded values, ages and which are real, each (rows, channels, longest series)."""
        measurements = range(len(self.measurements.columns))
        channels = [series for code in measurements for series in self.coded_series(code)]
        longest = max((series.count.max(initial=1) for series in channels), default=1)
        value, age, real = np.zeros((3, len(self), len(channels), longest))
        for channel, series in enumerate(channels):
            place = _places_in_runs(series.count)
            cells = (series.rows.repeat(series.count), channel, place)
            value[cells] = series.value
            age[cells] = series.age
            real[cells] = 1
        return value, age, real.astype(bool)

    def _ages(self, places: np.ndarray) -> sparse.csr_array:
        landmark = self.landmark.repeat(np.diff(self.end.indptr))
        age = (landmark - self.time[places]) / self.time_unit
        return sparse.csr_array((age, self.end.indices, self.end.indptr), self.end.shape)

    @cached_property
    def _by_code(self) -> sparse.csc_array:
        return self.end.tocsc()


def _places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """Count from 0 within each of some runs, which lie one after another."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)

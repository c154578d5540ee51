"""When records were made, as numbers or as dates, and the dates of entry from which these count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import as_days, holds_dates
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import TimeRules
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.dates import (
    DAY,
    UNITS_IN_A_DAY,
    days_since_1970,
    in_unit,
    is_date,
    split_clock,
)
from hazardformer.io.file_table import FileTable
from hazardformer.io.number_text import plain_numbers
from hazardformer.io.text import find_columns, tidy

_DECIMALS = 3  # of a second: fewer than subtracting two dates can spoil
_REMEDY = "Give the time since entry, or a date such as 2020-01-31."


@dataclass(frozen=True)
class Moments:
    """A column of times. Its `values` are numbers or, if they `are_dates`, days since 1970.

    The fraction of a day is the time of day. A missing time is NaN.
    """

    values: pd.Series
    are_dates: bool

    @classmethod
    def of(cls, column: pd.Series, layout: Layout, notes: list[str]) -> Self:
        """Read a column. Text is parsed once for each distinct day, as a log repeats its days."""
        if column.dtype.kind == "M":
            moments = column.dt.tz_localize(None)
            time_of_day = (moments - moments.dt.normalize()) / pd.Timedelta(days=1)
            return cls((days_since_1970(moments) + time_of_day).rename(column.name), True)
        numbers = column if column.dtype.kind in "iuf" else plain_numbers(column, layout.decimal)
        if numbers is not None:
            return cls(as_numbers(numbers.astype(float), _REMEDY), False)

        text, time_of_day = split_clock(column)
        distinct = text.drop_duplicates()
        spelled = tidy(distinct).to_frame()
        are_dates = bool(is_date(spelled.iloc[:, 0]).any())
        if are_dates:
            parsed = as_days(spelled, layout, notes).iloc[:, 0]
        else:
            parsed = as_numbers(type_columns(spelled, layout.decimal).iloc[:, 0], _REMEDY)
        values = parsed.to_numpy(float)[pd.Index(distinct).get_indexer(text)] + time_of_day
        return cls(pd.Series(values, column.index, name=column.name), are_dates)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Join the parts of one column."""
        values = pd.concat([part.values for part in parts])
        kinds = {part.are_dates for part in parts if part.values.count()}
        if len(kinds) > 1:
            raise InputError(f"Column {values.name!r} holds both dates and numbers. Give one kind.")
        return cls(values, any(kinds))

    @property
    def look_like_dates(self) -> bool:
        """Whether they are dates, or numbers such as 20200131 that can only stand for dates."""
        step = len(self.values) // TimeRules.ROWS_FOR_DATES + 1
        return self.are_dates or holds_dates(self.values.iloc[::step])

    def days(self, layout: Layout) -> pd.Series:
        """Return days since 1970. Numbers are years, timestamps, or days as Excel counts them."""
        if self.are_dates:
            return self.values
        if self.values.dropna().between(*TimeRules.YEARS).all():
            return (self.values - 1970) / UNITS_IN_A_DAY["years"]
        distinct = self.values.drop_duplicates()
        days = as_days(distinct.to_frame(), layout, []).iloc[:, 0].to_numpy(float)
        places = pd.Index(distinct).get_indexer(self.values)
        return pd.Series(days[places], self.values.index, name=self.values.name)


@dataclass(frozen=True)
class Calendar:
    """Each person's date of `entry`, in days since 1970, and the `unit` of their follow-up."""

    entry: np.ndarray
    unit: str
    layout: Layout

    @classmethod
    def of(cls, table: FileTable, layout: Layout) -> Self | None:
        """Read the dates of entry from a table with a row for each person, if they are named."""
        if not (layout.entry_date and layout.time_unit):
            return None
        unit = layout.time_unit.casefold().removesuffix("s") + "s"
        if unit not in UNITS_IN_A_DAY:
            raise InputError(
                f"Dates cannot be counted in {layout.time_unit!r}. Set --time-unit to one of "
                f"{', '.join(UNITS_IN_A_DAY)}."
            )
        remedy = "Dates count from each person's date of entry: name its column (--entry-date)."
        (name,) = find_columns(table.frame, [layout.entry_date], remedy)
        moments = Moments.of(table.frame[name], layout, table.notes)
        refuse(moments.values.isna(), "is missing", "Dates count from it: fill it in.")
        return cls(_as_counted(moments, unit, layout), unit, layout)

    def since_entry(self, moments: Moments, person: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the time from the entry of each `person`, by position, to each date."""
        days = _as_counted(moments, self.unit, self.layout) - self.entry[person]
        return in_unit((days * DAY).round(_DECIMALS) / DAY, self.unit)


def _as_counted(moments: Moments, unit: str, layout: Layout) -> np.ndarray:
    """Drop the time of day, as the outcome's dates do, unless the unit is shorter than a day."""
    days = moments.days(layout).to_numpy(float)
    return np.floor(days) if moments.are_dates and UNITS_IN_A_DAY[unit] <= 1 else days


def times_since_entry(
    moments: Moments, calendar: Calendar | None, person: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the times since entry of numbers or dates. `person` has each one's position."""
    if calendar is not None and moments.look_like_dates:
        return calendar.since_entry(moments, person)
    if moments.are_dates:
        raise InputError(
            f"Column {moments.values.name!r} holds dates. Name the people's date of entry "
            "(--entry-date) and the unit of time (--time-unit), or give times since entry."
        )
    return moments.values.to_numpy()


def own_landmarks(table: FileTable, layout: Layout, calendar: Calendar | None) -> pd.Series:
    """Return each person's time since entry in the column that `landmark` names."""
    (name,) = find_columns(table.frame, [str(layout.landmark_column)], "Check --landmark.")
    moments = Moments.of(table.frame[name], layout, table.notes)
    return pd.Series(times_since_entry(moments, calendar), table.frame.index, name=name)


def read_day(day: str, layout: Layout) -> Moments:
    """Read the one date from which everyone is predicted."""
    try:
        moments = Moments.of(pd.Series([day], name="as_of"), layout, [])
        if moments.days(layout).notna().all():
            return moments
    except InputError:
        pass
    raise InputError("Write the date to predict from (--as-of) as 2020-01-31.")

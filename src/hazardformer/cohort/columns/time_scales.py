"""Times of entry and of exit on one scale, from numbers or from dates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import TimeRules
from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.io.columns import as_numbers, blank_codes, type_columns
from hazardformer.io.dates import days_since_1970, is_date, parse_dates
from hazardformer.io.file_table import FileTable
from hazardformer.io.number_text import is_number
from hazardformer.io.text import find_columns, label_key, name_key, name_keys, tidy
from hazardformer.survival.near_ties import elapsed


@dataclass(frozen=True)
class TimeColumns:
    """Columns of numbers or of dates.

    Attributes
    ----------
    values : DataFrame
        The columns. A cell of other text is missing here.
    is_text : DataFrame
        Marks those cells.
    calendar_unit : str or None
        If they are dates: "days", or "years" for numbers such as 1998.25.
    """

    values: pd.DataFrame
    is_text: pd.DataFrame
    calendar_unit: str | None


def without_codes(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Remove missing-value codes from an outcome's columns, but not 0 or a code for censored."""
    codes = layout.missing
    if isinstance(codes, list) and codes:
        meaningful = label_key(pd.Series([0, *layout.censored], dtype=object))
        stays = label_key(pd.Series(codes, dtype=object)).isin(meaningful)
        codes = [code for code, stay in zip(codes, stays, strict=True) if not stay]
    return blank_codes(frame, codes)


def read_numbers(table: FileTable, names: Sequence[str], layout: Layout) -> TimeColumns:
    """Read columns of numbers or of dates, in which a few cells may hold other text."""
    frame = without_codes(table.frame[list(dict.fromkeys(names))], layout)
    typed = type_columns(frame, layout.decimal, layout.date_order, table.notes)
    is_text = pd.DataFrame(False, frame.index, frame.columns)
    with_text = [name for name, column in typed.items() if column.dtype.kind not in "fM"]
    for name in with_text:
        text = tidy(typed[name])
        readable = max(is_number(text), is_date(text), key=np.sum)
        is_text[name] = text.notna() & ~readable
        frame[name] = text.where(readable)
        # Many cells like "3 years" are times in a form that we cannot read, and not a few errors.
        with_digits = text[is_text[name]].str.contains(r"\d").sum()
        if not readable.any() or with_digits > readable.sum():
            refuse(is_text[name], "is not a number", "Give plain numbers, or dates.")
    if with_text:
        typed = type_columns(frame, layout.decimal, layout.date_order, table.notes)
    has_dates = any(column.dtype.kind == "M" for _, column in typed.items())
    return TimeColumns(typed, is_text, "days" if has_dates else None)


def read_scale(table: FileTable, names: Sequence[str], layout: Layout) -> TimeColumns:
    """Read times as numbers on one scale. All are dates if any is, or the first looks like one."""
    read = read_numbers(table, names, layout)
    if read.calendar_unit:
        durations = [
            repr(name)
            for name, column in read.values.items()
            if column.dtype.kind == "f" and column.median() < TimeRules.LARGEST_DURATION
        ]
        if durations:
            raise InputError(
                f"Column {listed(durations)} holds numbers, but other columns of times hold dates. "
                "Give --time, --entry and --origin all as dates, or all as numbers."
            )
    else:
        first = read.values[names[0]]
        may_be_dates = name_key(names[0]) not in name_keys(layout.keep)
        years = may_be_dates and holds_years(first)
        if years or not (may_be_dates and holds_dates(first)):
            finite = {name: as_numbers(own, "Correct it.") for name, own in read.values.items()}
            return TimeColumns(pd.DataFrame(finite), read.is_text, "years" if years else None)
    return TimeColumns(as_days(read.values, layout, table.notes), read.is_text, "days")


def read_entry(table: FileTable, layout: Layout) -> pd.Series:
    """Return when each row came under observation, for people whose outcome is not read."""
    remedy = "The model needs each person's time of entry: name its column (--entry)."
    names = find_columns(table.frame, filter(None, [layout.entry, layout.origin]), remedy)
    values = read_scale(table, names, layout).values
    for name in names:
        refuse(values[name].isna(), "is missing or not a time", "The model needs it.")
    origin = values[names[-1]] if layout.origin else 0
    return pd.Series(elapsed(origin, values[names[0]]), values.index, name=names[0])


def as_days(frame: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Return columns of dates, in any form, as days since 1970."""
    texts = {str(name): tidy(_from_timestamps(column)) for name, column in frame.items()}
    dates = parse_dates(texts, layout.date_order, notes)
    return pd.DataFrame({name: days_since_1970(column) for name, column in dates.items()})


def _from_timestamps(column: pd.Series) -> pd.Series:
    """Convert Unix timestamps, in seconds or a finer unit, and leave any other column as it is."""
    if column.dtype.kind == "M":
        return column
    if not is_number(tidy(column.dropna().head(TimeRules.ROWS_FOR_TIMESTAMPS)), ".").any():
        return column
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    size = numbers.abs().median()
    if not size > TimeRules.SMALLEST_TIMESTAMP:
        return column
    refuse(numbers.isna() & tidy(column).notna(), "is not a date", "Write it as 2020-01-31.")
    thousands = np.floor(np.log10(size / TimeRules.TIMESTAMP_UNIT_FROM) / 3)  # 1 for milliseconds
    seconds = numbers / 1000**thousands
    too_large = seconds.abs() > TimeRules.LARGEST_TIMESTAMP
    refuse(too_large, "is not a date", "Correct it, or declare the code (--missing).")
    return pd.to_datetime(seconds, unit="s").dt.floor("D")


def holds_dates(column: pd.Series) -> bool:
    """Tell a typed column of dates from one of durations or ages.

    As numbers, dates lie far from 0: years, Excel's day counts, 20200131, or Unix timestamps.
    """
    if column.dtype.kind != "f" or is_age(column.name):
        return column.dtype.kind == "M"
    low, median, high = column.quantile(list(TimeRules.PERCENTILES))
    excel_low, excel_median, excel_high = TimeRules.EXCEL_DAYS
    digits_low, digits_high = TimeRules.DIGIT_DATES
    excel_days = low > excel_low and median > excel_median and high < excel_high
    digits = low > digits_low and high < digits_high
    timestamps = low > max(TimeRules.SMALLEST_TIMESTAMP, high / TimeRules.TIMESTAMP_SPREAD)
    return bool(excel_days or digits or timestamps or holds_years(column))


def date_columns(table: FileTable) -> list[str]:
    """Return the columns that are full of dates, other than dates of birth."""
    head = table.frame.head(TimeRules.ROWS_FOR_DATES)
    return [
        str(name)
        for name, column in head.items()
        if is_date(tidy(column)).all() and not TimeRules.BIRTH_NAME.search(name_key(name))
    ]


def holds_years(column: pd.Series) -> bool:
    """Tell whether a typed column holds calendar years, whole or such as 1998.25."""
    if column.dtype.kind != "f" or column.count() < TimeRules.FEWEST_YEARS:
        return False
    earliest, latest = TimeRules.YEARS
    return bool(column.min() > earliest and column.max() < latest)


def years_after_entry(table: FileTable, layout: Layout) -> list[str]:
    """If the entry is a calendar year, return the columns of years that often come after it."""
    head = without_codes(table.frame.head(TimeRules.ROWS_FOR_YEARS), layout)
    numbers = head.apply(numbers_or_missing)
    years = {name_key(name): column for name, column in numbers.items() if holds_years(column)}
    entry = years.pop(name_key(layout.entry), None)
    if entry is None:
        return []
    decided = name_keys([*layout.outcome_columns, *layout.exclude, *layout.keep])
    return [
        column.name
        for key, column in years.items()
        if key not in decided
        and (column > entry).sum() > TimeRules.LATER_THAN_ENTRY_SHARE * column.count()
    ]


def is_code_for_unknown(time: pd.Series, layout: Layout) -> pd.Series:
    """Mark a time such as 999 that is far above all others, unless the column is in `keep`."""
    largest = time.max()
    others = time[time < largest]
    is_code = (
        TimeRules.CODE.fullmatch(f"{largest:.0f}")
        and others.nunique() > TimeRules.CODE_AMONG_TIMES
        and largest > TimeRules.CODE_RATIO * others.max()
        and name_key(time.name) not in name_keys(layout.keep)
    )
    return (time == largest) & bool(is_code)


def numbers_or_missing(column: pd.Series) -> pd.Series:
    """Return the cells that are plain numbers, and NaN for all others."""
    return pd.to_numeric(column.astype(object), errors="coerce").astype(float)


def is_age(name: object) -> bool:
    """Tell whether a column's name says that it holds an age."""
    return bool(TimeRules.AGE_NAME.search(name_key(name)))


def unit_in_name(name: str) -> str | None:
    """Return the unit of time that a column's name states, such as "days"."""
    unit = TimeRules.UNIT_NAME.search(name_key(name))
    return f"{unit[1]}s" if unit else None

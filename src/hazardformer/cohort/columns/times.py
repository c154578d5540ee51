"""Times of entry and of exit on one scale, from numbers or from dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.io.columns import as_numbers, blank_codes, type_columns
from hazardformer.io.dates import is_date, parse_dates
from hazardformer.io.numbers import is_number
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, label_key, name_key, tidy
from hazardformer.survival.near_ties import elapsed

_SMALLEST_TIMESTAMP = 1e8  # seconds since 1970: March 1973


@dataclass(frozen=True)
class Scale:
    """Columns as numbers. `stray` marks text, which is missing in `values`.

    If they are dates, `calendar` is their unit: days, or years such as 1998.25.
    """

    values: pd.DataFrame
    stray: pd.DataFrame
    calendar: str | None


def named_columns(frame: pd.DataFrame, names: str, remedy: str) -> list[str]:
    """Find the column of this name, or else those that it lists between commas."""
    whole = name_key(names) in map(name_key, frame.columns)
    return find_columns(frame, [names] if whole else names.split(","), remedy)


def without_codes(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Blank the missing-value codes in an outcome's columns, but none meant as censored or 0."""
    if isinstance(codes := layout.missing, list) and codes:
        meant = label_key(pd.Series([0, *layout.censored], dtype=object))
        spared = label_key(pd.Series(codes, dtype=object)).isin(meant)
        codes = [code for code, spare in zip(codes, spared, strict=True) if not spare]
    return blank_codes(frame, codes)


def read_numbers(table: Table, names: Sequence[str], layout: Layout) -> Scale:
    """Read columns of numbers or of dates, apart from the odd cell of text."""
    frame = without_codes(table.frame[list(dict.fromkeys(names))], layout)
    typed = type_columns(frame, layout.decimal, layout.date_order, table.notes)
    stray = pd.DataFrame(False, frame.index, frame.columns)
    if texts := [name for name, column in typed.items() if column.dtype.kind not in "fM"]:
        for name in texts:
            text = tidy(typed[name])
            good = max(is_number(text), is_date(text), key=np.sum)
            stray[name], frame[name] = text.notna() & ~good, text.where(good)
            if not good.any() or text[stray[name]].str.contains(r"\d").sum() > good.sum():
                refuse(stray[name], "is not a number", "Give plain numbers, or dates.")
        typed = type_columns(frame, layout.decimal, layout.date_order, table.notes)
    dated = any(column.dtype.kind == "M" for _, column in typed.items())
    return Scale(typed, stray, "days" if dated else None)


def read_scale(table: Table, names: Sequence[str], layout: Layout) -> Scale:
    """Read columns of times. All are dates if any is, or if the first has a calendar's numbers."""
    read = read_numbers(table, names, layout)
    kept = name_key(names[0]) in map(name_key, layout.keep)
    years = not (read.calendar or kept) and holds_years(read.values[names[0]])
    if years or not (read.calendar or (holds_dates(read.values[names[0]]) and not kept)):
        finite = {n: as_numbers(column, "Correct it.") for n, column in read.values.items()}
        return Scale(pd.DataFrame(finite), read.stray, "years" if years else None)
    durations = [n for n, c in read.values.items() if c.dtype.kind == "f" and c.median() < 1000]
    if durations and read.calendar:
        raise InputError(
            f"Column {listed(map(repr, durations))} holds numbers, but others of the times are "
            "dates. Give --time, --entry and --origin all as dates, or all as numbers."
        )
    return Scale(as_days(read.values, layout, table.notes), read.stray, "days")


def as_days(frame: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Return columns of dates, in any form, as days since 1970."""
    texts = {str(name): tidy(_from_timestamps(column)) for name, column in frame.items()}
    dates = parse_dates(texts, layout.date_order, notes)
    return pd.DataFrame({name: (date - pd.Timestamp(0)).dt.days for name, date in dates.items()})


def holds_dates(column: pd.Series) -> bool:
    """Tell a typed column of dates from one of durations or ages.

    As numbers, dates lie far from 0: years, Excel's serials, 20200131, or Unix timestamps.
    """
    if column.dtype.kind != "f" or is_age(column.name):
        return column.dtype.kind == "M"
    low, middle, high = column.quantile([0.01, 0.5, 0.99])
    serial = low > 20_000 and middle > 33_000 and high < 60_000  # 1954, 1990 and 2064
    digits = low > 1900_00_00 and high < 2100_00_00
    stamps = low > max(_SMALLEST_TIMESTAMP, high / 10)
    return bool(serial or digits or stamps or holds_years(column))


def rough_numbers(column: pd.Series) -> pd.Series:
    """Return the cells that are plain numbers, and gaps for all others."""
    return pd.to_numeric(column.astype(object), errors="coerce").astype(float)


def holds_years(column: pd.Series) -> bool:
    """Tell whether a typed column holds calendar years, whole or such as 1998.25."""
    if column.dtype.kind != "f" or column.count() < 20:
        return False
    return bool(column.min() > 1700 and column.max() < 2100)


def later_years(table: Table, layout: Layout) -> list[str]:
    """Where the entry is a calendar year, return the columns of years that often come after it."""
    numbers = without_codes(table.frame.head(5000), layout).apply(rough_numbers)
    years = {name_key(n): (n, c) for n, c in numbers.items() if holds_years(c)}
    if name_key(layout.entry) not in years:
        return []
    entry = years.pop(name_key(layout.entry))[1]
    roles = set(map(name_key, [*layout.outcome_columns, *layout.exclude, *layout.keep]))
    return [
        name
        for key, (name, own) in years.items()
        if key not in roles and (own > entry).sum() > 0.05 * own.count()
    ]


def is_age(name: object) -> bool:
    """Tell whether a column's name says that it holds an age."""
    return bool(re.search(r"(?<![a-z])age|(entry|exit|start|stop|end|base)age", name_key(name)))


def time_unit(layout: Layout) -> str | None:
    """Return the unit that the name of the time's column states."""
    named = re.search(r"\b(hour|day|week|month|year)s?\b", name_key(layout.time))
    return named and f"{named[1]}s"


def read_entry(table: Table, layout: Layout) -> pd.Series:
    """Return when each row came under observation, for people whose outcome is not read."""
    remedy = "The model needs each person's time of entry: name its column (--entry)."
    names = find_columns(table.frame, filter(None, [layout.entry, layout.origin]), remedy)
    scale = read_scale(table, names, layout)
    for name in names:
        refuse(scale.values[name].isna(), "is missing or not a time", "The model needs it.")
    origin = scale.values[names[-1]] if layout.origin else 0
    return pd.Series(elapsed(origin, scale.values[names[0]]), table.frame.index, name=names[0])


def _from_timestamps(column: pd.Series) -> pd.Series:
    """Convert Unix timestamps, in seconds or finer, and leave any other column as it is."""
    if column.dtype.kind == "M" or not is_number(tidy(column.dropna().head(50)), ".").any():
        return column
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if not (size := numbers.abs().median()) > _SMALLEST_TIMESTAMP:
        return column
    refuse(numbers.isna() & tidy(column).notna(), "is not a date", "Write it as 2020-01-31.")
    seconds = numbers / 1000 ** np.floor(np.log10(size / 1e7) / 3)
    refuse(seconds.abs() > 9e9, "is not a date", "Correct it, or declare the code (--missing).")
    return pd.to_datetime(seconds, unit="s").dt.floor("D")

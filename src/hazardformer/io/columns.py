"""Deciding what each column holds: numbers, dates or categories."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, refuse
from hazardformer.io import DateOrder, Decimal
from hazardformer.io.dates import calendar_years, days_since_1970, is_date, parse_dates
from hazardformer.io.number_text import is_number, parse_numbers, plain_numbers, without_unit
from hazardformer.io.text import TEXT, is_missing_marker, label_key, name_key, one_spelling, tidy

Codes = Sequence[float | str]
MissingCodes = Codes | Mapping[str, Codes]

UNTICKED = "no (blank)"  # the level by which a model remembers that an empty cell means no

_LARGEST = 1e30  # larger numbers are codes, such as those that Stata stores for missing values
# Text is free text, and not a category, if it has more than so many values, more than one for every
# two rows, and over a third of the rows have a value of their own.
_MOST_PLAIN_LEVELS = 12
_DISTINCT_SHARE = 1 / 2
_UNIQUE_SHARE = 1 / 3
# A column is one of numbers with some stray text if this share of its cells are numbers. A few
# whole numbers may be grades (1, 2, 3a), so they need a larger share.
_NUMBERS_SHARE = 0.25
_MOST_GRADES = 6
_GRADES_SHARE = 0.95
_MOST_SPELLINGS = 9  # of one tick, such as "Y", "y" and "Y "
_TICKS = ["y", "yes", "x", "1", "true", "checked", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}"]
_CROSSES = ["n", "no", "0", "false", "unchecked"]


def blank_codes(frame: pd.DataFrame, codes: MissingCodes) -> pd.DataFrame:
    """Make declared codes missing: a list for all columns, or a list for each column named."""
    by_column = codes if isinstance(codes, Mapping) else dict.fromkeys(frame.columns, codes)
    by_key = {name_key(name): values for name, values in by_column.items() if len(values)}
    frame = frame.copy(deep=False)
    for name in frame.columns:
        if name_key(name) in by_key:
            declared = label_key(pd.Series(by_key[name_key(name)], dtype=object))
            cells = label_key(frame[name]).str.replace(r",00?$", "", regex=True)  # -9,0 is -9
            frame[name] = frame[name].mask(cells.isin(declared.dropna()))
    return frame


def type_columns(
    frame: pd.DataFrame,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
    notes: list[str] | None = None,
    read_dates: bool = True,
) -> pd.DataFrame:
    """Turn each column into floats or dates where all of it allows, and else into tidy text.

    `notes` gains a note for each column that loses a unit, or has markers of missing values.
    Without `read_dates`, which is slow, written dates stay text.
    """
    notes = [] if notes is None else notes
    typed = {}
    date_texts = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
            typed[name] = column
        elif pd.api.types.is_numeric_dtype(column):
            typed[name] = column.astype(float)
        elif (numbers := plain_numbers(column, decimal)) is not None:
            typed[name] = numbers
        else:
            text = tidy(column)
            distinct = text.dropna().drop_duplicates()
            values = distinct[~is_missing_marker(distinct)]
            numbers = _text_as_numbers(text, values, decimal, notes)
            typed[name] = text if numbers is None else numbers
            if read_dates and numbers is None and is_date(values).all():
                date_texts[str(name)] = text
    dates = parse_dates(date_texts, date_order, notes)
    return pd.DataFrame(typed | dates, frame.index, frame.columns)


def _text_as_numbers(
    text: pd.Series, values: pd.Series, decimal: Decimal | None, notes: list[str]
) -> pd.Series | None:
    """Convert tidy text, if its distinct `values` are numbers. Its other cells become missing."""
    bare, unit = without_unit(values)
    numbers = parse_numbers(bare, decimal)
    if numbers is None:
        return None
    if unit:
        notes.append(f"Column {text.name!r} is read as numbers, in {unit}.")
    places = pd.Index(values).get_indexer(text)  # -1 for the other cells
    markers = (text.notna() & (places < 0)).sum()
    if markers:
        notes.append(
            f"Column {text.name!r} has {markers:,} markers such as [Not Available]: they are "
            "missing values."
        )
    return pd.Series(np.append(numbers, np.nan)[places], text.index)


def as_numbers(column: pd.Series, remedy: str) -> pd.Series:
    """Return a typed column as finite floats or NaN, with dates as years."""
    if column.dtype.kind == "M":
        return calendar_years(days_since_1970(column))
    if column.dtype.kind != "f":
        text = tidy(column)
        refuse(_not_numbers(text), "is not a number", remedy)
        column = type_columns(text.to_frame()).iloc[:, 0]
    refuse(np.isinf(column), "is infinite", remedy)
    refuse(column.abs() > _LARGEST, "is too large to be a measurement", remedy)
    return column


def as_covariate(column: pd.Series, notes: list[str] | None = None) -> pd.Series:
    """Return a typed column as floats or categories, refusing stray text and free text."""
    if is_ticked(column):
        if notes is not None:
            notes.append(f"Column {column.name!r} is always ticked or empty: empty means no.")
        return as_ticks(column)
    if column.dtype.kind in "fM" or stray_text(column).any():
        return as_numbers(
            column,
            "Correct it, declare it a missing-value code (--missing), "
            "or declare the column `categorical` (--categorical).",
        )
    if is_free_text(column):
        raise InputError(
            f"Column {column.name!r} looks like free text or an id: it has {column.nunique():,} "
            f"different values, the first in row {column.first_valid_index()}. Exclude it "
            "(--exclude)."
        )
    return one_spelling(column).astype(object).astype("category")


def as_ticks(column: pd.Series) -> pd.Series:
    """Return a column of ticks and blanks as the categories `yes` and `UNTICKED`."""
    keys = label_key(column).fillna(UNTICKED)
    keys = keys.mask(keys.isin(_TICKS), "yes").mask(keys.isin(_CROSSES), UNTICKED)
    return keys.astype(object).astype("category")


def is_ticked(column: pd.Series) -> bool:
    """Tell whether a typed column has only empty cells and one kind of tick, such as 1 or Y."""
    if not column.hasnans or column.dtype.kind == "M":
        return False
    distinct = column.dropna().drop_duplicates()
    if len(distinct) > _MOST_SPELLINGS:
        return False
    keys = label_key(distinct).dropna().unique()
    return len(keys) == 1 and keys[0] in _TICKS


def is_free_text(column: pd.Series) -> bool:
    """Tell whether a typed column is text in which values seldom repeat."""
    if column.dtype != TEXT:
        return False
    counts = column.value_counts()
    counts = counts.groupby(label_key(counts.index.to_series()).to_numpy(str)).sum()
    rows = counts.sum()
    many_values = len(counts) > max(_MOST_PLAIN_LEVELS, _DISTINCT_SHARE * rows)
    many_unique = (counts == 1).sum() > _UNIQUE_SHARE * rows
    return bool(many_values and many_unique) and not stray_text(column).any()


def stray_text(column: pd.Series) -> pd.Series:
    """Mark the text, such as <5, in a typed column of numbers. Grades (1, 2, 3a) have none."""
    if column.dtype == TEXT:
        counts = column.value_counts()
        counts = counts[~is_missing_marker(counts.index.to_series())]
        numbers = counts[is_number(counts.index.to_series())]
        grades = len(numbers) <= _MOST_GRADES and all(map(str.isdigit, numbers.index))
        share = _GRADES_SHARE if grades else _NUMBERS_SHARE
        if len(numbers) and numbers.sum() >= share * counts.sum():
            return _not_numbers(column)
    return pd.Series(False, column.index, name=column.name)


def _not_numbers(text: pd.Series) -> pd.Series:
    """Mark the text that is neither missing nor a number with the commoner decimal mark."""
    numbers = max((is_number(text, mark) for mark in ".,"), key=pd.Series.sum)
    return text.notna() & ~numbers & ~is_missing_marker(text)

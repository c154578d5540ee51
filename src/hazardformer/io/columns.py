"""Deciding what each column holds: numbers, dates or categories."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, refuse
from hazardformer.io.dates import DateOrder, is_date, parse_dates
from hazardformer.io.numbers import Decimal, is_number, parse_numbers, plain_numbers, without_unit
from hazardformer.io.text import TEXT, is_gap_marker, label_key, name_key, one_spelling, tidy

Codes = Sequence[float | str]
MissingCodes = Codes | Mapping[str, Codes]

UNTICKED = "no (blank)"  # the level by which a model remembers that a blank is no gap

_FEW_GRADES = 6
_LARGEST = 1e30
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
            cells = label_key(frame[name]).str.replace(r",00?$", "", regex=True)
            frame[name] = frame[name].mask(cells.isin(declared.dropna()))
    return frame


def type_columns(
    frame: pd.DataFrame,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """Turn each column into floats or dates where all of it allows, and else into tidy text.

    `notes` gains a note on each column in which markers or codes became gaps, or a unit went.
    """
    notes = [] if notes is None else notes
    typed, dated = {}, {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
            typed[name] = column
        elif pd.api.types.is_numeric_dtype(column):
            typed[name] = column.astype(float)
        elif (numbers := plain_numbers(column, decimal)) is not None:
            typed[name] = numbers
        else:
            typed[name] = text = tidy(column)
            distinct = text.dropna().drop_duplicates()
            markers = is_gap_marker(distinct)
            bare, unit = without_unit(distinct[~markers])
            if (numbers := parse_numbers(bare, decimal)) is not None:
                if unit:
                    notes.append(f"Column {name!r} is read as numbers, in {unit}.")
                places = pd.Index(distinct[~markers]).get_indexer(text)
                typed[name] = pd.Series(np.append(numbers, np.nan)[places], text.index)
                if markers.any():
                    notes.append(
                        f"Column {name!r} has {text.isin(distinct[markers]).sum():,} markers "
                        "such as [Not Available]: they count as gaps."
                    )
            elif is_date(distinct[~markers]).all():
                dated[str(name)] = text
    return pd.DataFrame(typed | parse_dates(dated, date_order, notes), frame.index, frame.columns)


def as_numbers(column: pd.Series, remedy: str) -> pd.Series:
    """Return a typed column as finite floats or NaN, with dates as years."""
    if column.dtype.kind == "M":
        return 1970 + (column.dt.tz_localize(None) - pd.Timestamp(0)).dt.days / 365.25
    if column.dtype.kind != "f":
        text = tidy(column)
        refuse(_not_numbers(text), "is not a number", remedy)
        column = type_columns(text.to_frame()).iloc[:, 0]
    refuse(np.isinf(column), "is infinite", remedy)
    refuse(column.abs() > _LARGEST, "is too large to be a measurement", remedy)
    return column


def as_covariate(column: pd.Series, notes: list[str] | None = None) -> pd.Series:
    """Return a typed column as floats or categories, refusing stray text and free text."""
    if _is_ticked(column):
        if notes is not None:
            notes.append(f"Column {column.name!r} is only ever ticked or blank: blank means no.")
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


def _is_ticked(column: pd.Series) -> bool:
    if not column.hasnans or column.dtype.kind == "M":
        return False
    distinct = column.dropna().drop_duplicates()
    keys = label_key(distinct.head(10)).dropna().unique()
    return len(keys) == 1 and keys[0] in _TICKS and len(distinct) < 10


def is_free_text(column: pd.Series) -> bool:
    """Tell whether a typed column is text in which values seldom repeat."""
    if column.dtype != TEXT:
        return False
    counts = column.value_counts()
    counts = counts.groupby(label_key(counts.index.to_series()).to_numpy(str)).sum()
    seldom = len(counts) > max(12, counts.sum() / 2) and (counts == 1).sum() > counts.sum() / 3
    return bool(seldom) and not stray_text(column).any()


def stray_text(column: pd.Series) -> pd.Series:
    """Mark the text, such as <5, in a typed column of numbers. Grades (1, 2, 3a) have none."""
    if column.dtype == TEXT:
        counts = column.value_counts()
        counts = counts[~is_gap_marker(counts.index.to_series())]
        numbers = counts[is_number(counts.index.to_series())]
        grades = len(numbers) <= _FEW_GRADES and all(map(str.isdigit, numbers.index))
        if len(numbers) and numbers.sum() >= (0.95 if grades else 0.25) * counts.sum():
            return _not_numbers(column)
    return pd.Series(False, column.index, name=column.name)


def _not_numbers(text: pd.Series) -> pd.Series:
    """Mark the text that is no number with the commoner decimal mark, and no gap."""
    numbers = max((is_number(text, mark) for mark in ".,"), key=pd.Series.sum)
    return text.notna() & ~numbers & ~is_gap_marker(text)

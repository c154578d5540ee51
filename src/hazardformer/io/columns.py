"""Deciding what each column holds: numbers, dates or categories."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.dates import DateOrder, is_date, parse_dates
from hazardformer.io.numbers import Decimal, is_number, parse_numbers, plain_numbers
from hazardformer.io.text import label_key, name_key, one_spelling, tidy

Codes = Sequence[float | str]
MissingCodes = Codes | Mapping[str, Codes]

_FEW_GRADES = 6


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
    frame: pd.DataFrame, decimal: Decimal | None = None, date_order: DateOrder | None = None
) -> pd.DataFrame:
    """Turn each column into floats or dates where all of it allows, and else into tidy text."""
    typed, dated = {}, {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
            typed[name] = column
        elif pd.api.types.is_numeric_dtype(column):
            typed[name] = column.astype(float)
        elif (numbers := plain_numbers(column, decimal)) is not None:
            typed[name] = numbers
        else:
            text = tidy(column)
            numbers = parse_numbers(text, decimal)
            typed[name] = text if numbers is None else numbers
            if numbers is None and is_date(text.dropna()).all():
                dated[str(name)] = text
    return pd.DataFrame(typed | parse_dates(dated, date_order), frame.index, frame.columns)


def as_numbers(column: pd.Series, remedy: str) -> pd.Series:
    """Return a typed column as finite floats or NaN, with dates as years."""
    if column.dtype.kind == "M":
        return 1970 + (column.dt.tz_localize(None) - pd.Timestamp(0)).dt.days / 365.25
    if column.dtype.kind != "f":
        text = tidy(column)
        mark = max(".,", key=lambda mark: is_number(text, mark).sum())
        refuse(text.notna() & ~is_number(text, mark), "is not a number", remedy)
        column = type_columns(text.to_frame()).iloc[:, 0]
    refuse(np.isinf(column), "is infinite", remedy)
    return column


def as_covariate(column: pd.Series) -> pd.Series:
    """Return a typed column as floats or categories, refusing stray text and free text."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and (column.dtype.kind in "fM" or _mostly_numbers(column)):
        return as_numbers(
            column,
            "Correct it, declare it a missing-value code (--missing), "
            "or declare the column `categorical` (--categorical).",
        )
    categories = one_spelling(column).astype(object).astype("category")
    levels = len(categories.cat.categories)
    if not declared and levels > max(12, categories.count() / 2):
        raise InputError(
            f"Column {column.name!r} looks like free text or an id: it has {levels:,} different "
            f"values, the first in row {column.first_valid_index()}. Exclude it (--exclude)."
        )
    check_limit("category levels", levels, f"Exclude column {column.name!r}, or merge its levels.")
    return categories


def _mostly_numbers(text: pd.Series) -> bool:
    """Tell numbers with stray text, such as <5, from grades such as 1, 2 and 3a."""
    numbers = text[is_number(text)]
    grades = numbers.nunique() <= _FEW_GRADES and numbers.str.fullmatch(r"\d+").all()
    return len(numbers) >= text.count() / 4 and not (grades and len(numbers) < 0.95 * text.count())

"""Numbers written as text, with a decimal point or a decimal comma."""

import re

import pandas as pd
import pyarrow as pa

from hazardformer.common.errors import refuse
from hazardformer.io import Decimal
from hazardformer.io.text import TEXT, tidy

# D stands for the decimal mark, and G for the mark that groups thousands.
_NUMBER = r"[+-]?(((\d+|[1-9]\d{0,2}([G ]\d{3})+)(D\d*)?|D\d+)(e[+-]?\d+)?|inf(inity)?)"
_GRAMMAR: dict[Decimal, str] = {
    ".": _NUMBER.replace("D", r"\.").replace("G", ","),
    ",": _NUMBER.replace("D", ",").replace("G", "."),
}
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WITH_UNIT = r"^([$€£]?) ?(-?\d(?:[\d.,]*\d)?)( ?%| ?€| [a-zA-Z/]+|)$"
_SYMBOLS = "$€£%"
_MOST_DOSES = 12  # up to so many values with a unit, such as 10 mg and 20 mg, name groups
_ROWS_FOR_MARK = 500  # enough to see the decimal mark


def _plain(text: pd.Series) -> pd.Series:
    return text.str.lower().str.replace("\N{MINUS SIGN}", "-")


def is_number(text: pd.Series, marks: str = ".,") -> pd.Series:
    """Tell which cells of tidy text are numbers with one of the decimal `marks`."""
    pattern = "|".join(grammar for mark, grammar in _GRAMMAR.items() if mark in marks)
    return _plain(text).str.fullmatch(f"(?:{pattern})").fillna(False).astype(bool)


def without_unit(text: pd.Series) -> tuple[pd.Series, str]:
    """Split distinct cells such as 12%, $5 or 70 kg into numbers and the unit that all share."""
    if text.empty or not re.fullmatch(_WITH_UNIT, text.iloc[0]) or is_number(text[:1]).all():
        return text, ""
    parts = text.str.extract(_WITH_UNIT)
    units = (parts[0] + parts[2].str.strip()).fillna("").unique()
    if len(units) > 1 or (len(text) <= _MOST_DOSES and units[0] not in _SYMBOLS):
        return text, ""
    return parts[1].rename(text.name), units[0]


def decimal_mark_of(frame: pd.DataFrame) -> Decimal | None:
    """Return the decimal mark of a table, if its first rows leave no doubt about it."""
    head = frame.head(_ROWS_FOR_MARK).select_dtypes(exclude="number")
    texts = (tidy(cells).dropna() for _, cells in head.items())
    shown = {marks[0] for marks in map(_marks, texts) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


def _marks(text: pd.Series) -> list[Decimal]:
    """Return the decimal marks with which every cell is a number."""
    return [mark for mark in _GRAMMAR if is_number(text, mark).all()]


def plain_numbers(column: pd.Series, decimal: Decimal | None) -> pd.Series | None:
    """Convert text that is all numbers as programs write them, far faster than `parse_numbers`."""
    if decimal == "," or column.dtype != TEXT:
        return None
    try:
        numbers = pa.array(column.mask(column.isin(["", "NA"]))).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return pd.Series(numbers.to_numpy(zero_copy_only=False), column.index, name=column.name)


def parse_numbers(text: pd.Series, decimal: Decimal | None) -> pd.Series | None:
    """Convert tidy text that holds only numbers, or only yes and no. Return None for any other.

    `decimal` decides how to read a column such as 1,234 that makes sense either way.
    """
    plain = _plain(text)
    if plain.dropna().isin(list(_TRUTH)).all():
        return plain.map(_TRUTH).astype(float)
    marks = _marks(plain.dropna())
    if not marks:
        return None
    if len(marks) > 1 and decimal is None:
        refuse(
            plain.str.contains(",", regex=False).fillna(False),
            "has a comma that may mark decimals or thousands",
            "Set `decimal` (--decimal) to ',' or '.'.",
        )
    mark = decimal if decimal in marks else marks[0]
    grouping = "." if mark == "," else ","
    for old, new in ((grouping, ""), (" ", ""), (",", ".")):
        plain = plain.str.replace(old, new, regex=False)
    return plain.str.lstrip("+").astype("float64[pyarrow]").astype(float)

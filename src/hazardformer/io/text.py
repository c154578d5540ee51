"""Cells and column names as people type them."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed

TEXT = "string[pyarrow]"
RESERVED = ("id", "time", "event")  # never covariates
# Cells that are missing in any column, in lower case.
MISSING = ["", ".", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "nat"]
# What data portals and statistical programs write for a missing value among numbers or dates.
_MISSING_MARKER = (
    r"\[?not (available|applicable|evaluated|reported)\]?|'?--|#null!|\.[a-z]|\?|\\n"
    r"|\[(unknown|discrepancy|pending|completed)\]"
)
# What is no value in any column: errors of formulas, such as #DIV/0!, also in other languages and
# in LibreOffice, and the empty cells of SEER*Stat.
_NO_VALUE = r"#[^\s\da-z!?][^\sa-z!?]*[!?]|#NV|#N/[BD]|#GETTING_DATA|Err:5\d\d|Blank\(s\)"
_NO_VALUE_STARTS = ("#", "Err:", "Blank(")


def name_key(name: object) -> str:
    """Spell a column name so that letter case, spacing and underscores do not matter.

    A leading underscore does: Stata's `_t` is not the user's `t`.
    """
    return _key_of_text(str(name))


@lru_cache(maxsize=1 << 16)  # every prediction from a log asks again for each of its codes
def _key_of_text(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).strip().casefold()
    words = " ".join(plain.replace("_", " ").split())
    return f"_{words}" if plain.startswith("_") else words


def name_keys(names: Iterable[object]) -> set[str]:
    """Return the `name_key` of each name."""
    return set(map(name_key, names))


def has_column(frame: pd.DataFrame, name: str | None) -> bool:
    """Tell whether a frame has a column of this name, in any spelling."""
    return name is not None and name_key(name) in name_keys(frame.columns)


def check_distinct(frame: pd.DataFrame) -> None:
    """Refuse columns whose names differ only in spelling."""
    twice = frame.columns[frame.columns.map(name_key).duplicated()]
    if len(twice):
        raise InputError(f"More than one column is named {listed(map(repr, twice))}. Rename one.")


def find_columns(frame: pd.DataFrame, names: Iterable[str], remedy: str) -> list[str]:
    """Return the frame's own spelling of each name."""
    names = list(names)
    own = {name_key(column): column for column in frame.columns}
    absent = [repr(name) for name in names if name_key(name) not in own]
    if absent:
        raise InputError(
            f"There is no column {listed(absent)} among the {frame.shape[1]} columns. {remedy}"
        )
    return [own[name_key(name)] for name in names]


def tidy(column: pd.Series) -> pd.Series:
    """Return any column as text without stray spaces, in which missing cells are NA."""
    text = column.astype(TEXT)
    if text.str.contains(r"[^!-~]").any():  # anything but printable ASCII without spaces
        codes, distinct = pd.factorize(text)
        cleaned = pd.Series(distinct).str.normalize("NFKC").astype(TEXT)
        cleaned = cleaned.str.replace(r"[\s\x00]+", " ", regex=True).str.strip()
        text = pd.Series(cleaned.array.take(codes, allow_fill=True), text.index, name=text.name)
    return text.mask(text.str.lower().isin(MISSING))


def is_missing_marker(text: pd.Series) -> pd.Series:
    """Tell which cells of tidy text stand for a missing value, such as `[Not Available]`."""
    return text.str.fullmatch(f"(?:{_MISSING_MARKER})", case=False).fillna(False).astype(bool)


def holds_no_value(column: pd.Series) -> pd.Series:
    """Tell which cells of text a program has filled for lack of a value, such as `#DIV/0!`."""
    text = column.astype(TEXT)
    suspect = text.str.startswith(_NO_VALUE_STARTS, na=False).astype(bool)
    if not suspect.any():
        return suspect
    return text.str.strip().str.fullmatch(f"(?:{_NO_VALUE})", na=False).astype(bool)


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Tell which rows hold nothing but spaces."""
    empty = np.ones(len(frame), bool)
    for _, cells in frame.items():
        if not empty.any():
            break
        undecided = cells if empty.all() else cells[empty]
        if undecided.dtype.kind == "O":
            empty[empty] = undecided.astype(TEXT).str.strip().fillna("") == ""
        else:
            empty[empty] = undecided.isna()
    return empty


def identifier(column: pd.Series) -> pd.Series:
    """Return ids or labels as text in which 7 and 7.0 are the same, but not 007."""
    text = tidy(column)
    whole = text.str.fullmatch(r"-?\d+\.0+").fillna(False)
    return text.mask(whole, text.str.replace(r"\.0+$", "", regex=True))


def label_key(column: pd.Series) -> pd.Series:
    """Spell categories so that letter case, spacing and a final full stop do not matter."""
    return identifier(column).str.lower().str.rstrip(".")


def one_spelling(column: pd.Series) -> pd.Series:
    """Give each category its most frequent spelling."""
    text = identifier(column)
    keys = label_key(column)
    counts = text.groupby([keys.rename("key"), text.rename("text")]).size()
    usual = dict(counts.sort_values(kind="stable").index.tolist())  # for each key, the last wins
    return keys.map(usual).astype(TEXT)

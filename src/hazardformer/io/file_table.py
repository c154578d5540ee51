"""Reading a table from any supported file, with its rows numbered as the user sees them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import as_typed
from hazardformer.common.labels import ColumnLabels
from hazardformer.io.dates import is_date, without_no_date_codes
from hazardformer.io.formats.read_request import ReadRequest
from hazardformer.io.number_text import is_number
from hazardformer.io.sources import Source, read_source
from hazardformer.io.text import (
    MISSING,
    check_distinct,
    empty_rows,
    holds_no_value,
    is_missing_marker,
    name_key,
    name_keys,
    tidy,
)

_MOST_HEADINGS = 5  # rows below a header that may continue it
_ROWS_FOR_HEADINGS = (3, 200)  # the fewest rows that can show a heading, and enough
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class FileTable:
    """A file's cells.

    Attributes
    ----------
    frame : DataFrame
        The cells, indexed by the number of their row in the file.
    labels : dict
        For each coded column from Stata or SPSS, the label of each code.
    notes : list of str
        What reading has skipped, filled in or converted. Later steps add to it.
    titles : dict
        For a file of Stata, SPSS, SAS or R, what it says that each column holds.
    """

    frame: pd.DataFrame
    labels: dict[str, dict] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)

    def rows(self, numbers: pd.Index | np.ndarray) -> Self:
        """Return the rows with these numbers."""
        if self.frame.index.equals(pd.Index(numbers)):
            return self
        return replace(self, frame=self.frame.loc[numbers])

    def column_labels(self, names: Iterable[str]) -> dict[str, ColumnLabels]:
        """Return what the file itself calls these columns and their codes."""
        return {
            name: ColumnLabels(label=self.titles.get(name), levels=self.labels.get(name, {}))
            for name in names
            if name in self.titles or name in self.labels
        }

    def labelled(self, column: pd.Series, each: bool = False) -> pd.Series:
        """Replace a column's codes by their labels, if all have one. With `each`, any that has."""
        labels = self.labels.get(str(column.name), {})
        if labels and (each or column.dropna().isin(list(labels)).all()):
            return column.map(labels).where(column.isin(list(labels)), column)
        return column


def read_table(
    source: Source,
    expected: Iterable[str],
    only: Collection[str] | None = None,
    sheet: str | None = None,
    limit: str = "people",
    encoding: str | None = None,
    also: Callable[[str], object] | None = None,
    all_of: int = 0,
) -> FileTable:
    """Read a whole table. `ReadRequest` explains the arguments."""
    return next(read_parts(source, expected, only, sheet, limit, True, encoding, also, all_of))


def read_parts(
    source: Source,
    expected: Iterable[str],
    only: Collection[str] | None,
    sheet: str | None,
    limit: str,
    whole: bool,
    encoding: str | None = None,
    also: Callable[[str], object] | None = None,
    all_of: int = 0,
) -> Iterator[FileTable]:
    """As `read_table`, but unless `whole` some rows at a time, so that memory stays bounded."""
    keys = None if only is None else name_keys(only)
    request = ReadRequest(name_keys(expected), keys, sheet, limit, whole, encoding, also, all_of)
    rows = 0
    first_row = 0
    for cells, labels in read_source(source, request):
        frame = _without_padding(cells, only is None, request.notes)
        if not rows:
            frame = _without_headings(frame, request.notes)
        if not len(frame) and frame.shape[1]:
            continue
        frame = _with_plain_types(frame, request.notes)
        labels = {
            name: _labels_that_are_not_missing(name, own, request.notes)
            for name, own in labels.items()
            if name in frame
        }
        notes = list(dict.fromkeys(request.notes))
        if len(frame):
            rows += len(frame)
            first_row = first_row or frame.index[0]
            empty = frame.index[-1] + 1 - first_row - rows
            if empty:
                notes.append(f"Empty rows are skipped: {empty:,}.")
        titles = {name: text for name, text in request.titles.items() if name in frame}
        yield FileTable(frame, labels, notes, titles)
    if not rows:
        raise InputError("There are no rows below the header.")


def _without_padding(frame: pd.DataFrame, has_every_column: bool, notes: list[str]) -> pd.DataFrame:
    """Drop empty rows, nameless empty columns and copies. Refuse a row of totals."""
    names = [" ".join(str(name).split()) for name in frame.columns]
    used = [bool(name) or not empty_rows(frame.iloc[:, [i]]).all() for i, name in enumerate(names)]
    frame = frame.set_axis([name or f"column {i + 1}" for i, name in enumerate(names)], axis=1)
    if not all(used):
        frame = frame.loc[:, used]
    if has_every_column:  # otherwise a row may be filled in a column that was not read
        empty = empty_rows(frame)
        frame = frame[~empty] if empty.any() else frame
    frame = _without_copies(frame, notes)
    check_distinct(frame)
    if len(frame) and any(_TOTAL.fullmatch(str(cell)) for cell in frame.iloc[-1, :1]):
        raise InputError(f"Row {frame.index[-1]} holds totals, not a person. Remove it.")
    return frame


def _without_copies(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop each column that repeats the name and the cells of an earlier one, as after a join."""
    first: dict[str, int] = {}
    copies = np.zeros(frame.shape[1], bool)
    for place, name in enumerate(frame.columns):
        original = first.setdefault(name_key(name), place)
        if original != place:
            copies[place] = tidy(frame.iloc[:, place]).equals(tidy(frame.iloc[:, original]))
    if not copies.any():
        return frame
    notes.append(f"Identical copies of columns are skipped: {listed(frame.columns[copies])}.")
    return frame.loc[:, ~copies]


def _without_headings(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the rows of units, descriptions or other names that are just below the header.

    Such a row has words where later rows have numbers or dates, and no cell like a later one.
    """
    fewest, enough = _ROWS_FOR_HEADINGS
    head = frame.head(enough)
    if len(head) < fewest or not any(dtype.kind == "O" for dtype in head.dtypes):
        return frame
    text = tidy(pd.Series(head.to_numpy(object).ravel()))
    filled = (text.notna() & ~is_missing_marker(text)).to_numpy().reshape(head.shape)
    measured = (is_number(text) | is_date(text)).to_numpy().reshape(head.shape)
    cells = text.to_numpy(object, na_value="").reshape(head.shape)
    candidates = min(_MOST_HEADINGS, len(head) // 2)
    later = slice(candidates, None)
    mostly_measured = measured[later].sum(axis=0) > filled[later].sum(axis=0) / 2
    headings = 0
    for row in range(candidates):
        words = (filled[row] & mostly_measured).sum()
        recurs = filled[row] & (cells[row] == cells[later]).any(axis=0)
        like_data = ((measured[row] & mostly_measured) | recurs).any()
        if not like_data and (words > 1 or words == filled[row].sum() == 1):
            headings = row + 1
        elif not cells[row, 0].startswith("#"):  # cBioPortal's row of priorities has numbers
            break
    if not headings:
        return frame
    notes.append(
        f"Row {listed(frame.index[:headings])}, below the header, holds units or other names and "
        "is skipped."
    )
    return frame.iloc[headings:].infer_objects()


def _with_plain_types(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Turn durations into days and short floats into their decimals. Remove what is no value."""
    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.ArrowDtype):
            column = pa.array(column).to_pandas().set_axis(column.index).rename(name)
            frame[name] = column
        if column.dtype.kind == "m":
            frame[name] = column / pd.Timedelta(days=1)
            notes.append(f"Column {name!r} holds durations, which are read as days.")
        elif column.dtype.kind == "M":
            frame[name] = without_no_date_codes(column, notes)
        elif column.dtype.kind == "f" and column.dtype.itemsize < np.dtype(float).itemsize:
            frame[name] = as_typed(column)
        elif column.dtype.kind == "O" and (no_value := holds_no_value(column)).any():
            frame[name] = column.mask(no_value)
            notes.append(
                f"In column {name!r}, cells such as #DIV/0! or Blank(s) are missing values."
            )
    return frame


def _labels_that_are_not_missing(name: str, labels: dict, notes: list[str]) -> dict:
    """Add its code to a value label such as NA, which would otherwise be read as missing."""
    labels = dict(labels)
    for code, label in labels.items():
        if label.strip().lower() in MISSING:
            labels[code] = f"{label} (code {str(code).removesuffix('.0')})".strip()
            notes.append(
                f"In column {name!r}, {labels[code]!r} is a category, not a missing value."
            )
    return labels

"""Reading a table from any supported file, with its rows numbered as the user sees them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from hazardformer.common.errors import InputError, listed
from hazardformer.io.dates import is_date, without_never
from hazardformer.io.formats import read_source
from hazardformer.io.formats.request import Request
from hazardformer.io.frames import Source
from hazardformer.io.numbers import as_typed, is_number
from hazardformer.io.text import MISSING, check_distinct, empty_rows, is_gap_marker, name_key, tidy

_HEADINGS = 5  # the most rows below a header that may continue it
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """A file's cells, and the value labels that Stata and SPSS keep for coded columns.

    `notes` tell what reading has skipped, filled or retyped so far.
    """

    frame: pd.DataFrame
    labels: dict[str, dict] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def labelled(self, column: pd.Series, each: bool = False) -> pd.Series:
        """Replace a column's codes by their labels: if all of them have one, or `each` that has."""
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
) -> Table:
    """Read the columns `only` and those whose names pass `also`, or all.

    The `expected` names show which row is the header.
    """
    return next(read_parts(source, expected, only, sheet, limit, True, encoding, also))


def read_parts(
    source: Source,
    expected: Iterable[str],
    only: Collection[str] | None,
    sheet: str | None,
    limit: str,
    whole: bool,
    encoding: str | None = None,
    also: Callable[[str], object] | None = None,
) -> Iterator[Table]:
    """As `read_table`, but unless `whole` some rows at a time, so that memory stays bounded."""
    keys = None if only is None else set(map(name_key, only))
    request = Request(set(map(name_key, expected)), keys, sheet, limit, whole, encoding, also)
    rows, first = 0, 0
    for cells, labels in read_source(source, request):
        frame = _without_padding(cells, every_column=only is None)
        if not rows:
            frame = _without_headings(frame, request.notes)
        if not len(frame) and frame.shape[1]:
            continue
        rows, first = rows + len(frame), first or min(frame.index[:1], default=0)
        frame = _plainly_typed(frame, request.notes)
        labels = {
            name: _as_levels(name, own, request.notes)
            for name, own in labels.items()
            if name in frame
        }
        empty = frame.index[-1] + 1 - first - rows if len(frame) else 0
        skipped = [f"Empty rows are skipped: {empty:,}."] if empty else []
        yield Table(frame, labels, [*dict.fromkeys(request.notes), *skipped])
    if not rows:
        raise InputError("There are no rows below the header.")


def _without_padding(frame: pd.DataFrame, every_column: bool) -> pd.DataFrame:
    """Drop empty rows and nameless empty columns, and refuse what is left if it is no table."""
    names = [" ".join(str(name).split()) for name in frame.columns]
    used = [bool(name) or not empty_rows(frame.iloc[:, [i]]).all() for i, name in enumerate(names)]
    frame = frame.set_axis([name or f"column {i + 1}" for i, name in enumerate(names)], axis=1)
    frame = frame if all(used) else frame.loc[:, used]
    if every_column and (empty := empty_rows(frame)).any():
        frame = frame[~empty]
    check_distinct(frame)
    if len(frame) and any(_TOTAL.fullmatch(str(cell)) for cell in frame.iloc[-1, :1]):
        raise InputError(f"Row {frame.index[-1]} holds totals, not a person. Remove it.")
    return frame


def _without_headings(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the rows of units, descriptions or other names that stand below the header.

    Such a row has words where later rows have numbers or dates, and no cell like a later one.
    """
    head = frame.head(200)
    if len(head) < 3 or not any(dtype.kind == "O" for dtype in head.dtypes):
        return frame
    text = tidy(pd.Series(head.to_numpy(object).ravel()))
    filled = (text.notna() & ~is_gap_marker(text)).to_numpy().reshape(head.shape)
    measured = (is_number(text) | is_date(text)).to_numpy().reshape(head.shape)
    cells = text.to_numpy(object, na_value="").reshape(head.shape)
    most = min(_HEADINGS, len(head) // 2)
    numeric = 2 * measured[most:].sum(0) > filled[most:].sum(0)
    count = 0
    for row in range(most):
        words = (filled[row] & numeric).sum()
        familiar = measured[row] & numeric | filled[row] & (cells[row] == cells[most:]).any(0)
        if not familiar.any() and (words > 1 or words == filled[row].sum() == 1):
            count = row + 1
        elif not cells[row, 0].startswith("#"):  # cBioPortal's row of priorities has numbers
            break
    if count:
        notes.append(
            f"Row {listed(frame.index[:count])}, below the header, holds units or other names "
            "and is skipped."
        )
    return frame.iloc[count:].infer_objects() if count else frame


def _plainly_typed(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Turn durations into days, short floats into their decimals, and codes of dates into gaps."""
    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.ArrowDtype):
            frame[name] = column = pa.array(column).to_pandas().set_axis(column.index).rename(name)
        if column.dtype.kind == "m":
            frame[name] = column / pd.Timedelta(days=1)
            notes.append(f"Column {name!r} holds durations, which are read as days.")
        elif column.dtype.kind == "M":
            frame[name] = without_never(column, notes)
        elif column.dtype.kind == "f" and column.dtype.itemsize < 8:
            frame[name] = as_typed(column)
    return frame


def _as_levels(name: str, labels: dict, notes: list[str]) -> dict:
    """Add its code to a value label such as NA, which would otherwise read as a gap."""
    gaps = {code: label for code, label in labels.items() if label.strip().lower() in MISSING}
    levels = {
        code: f"{label} (code {str(code).removesuffix('.0')})".strip()
        for code, label in gaps.items()
    }
    notes += [f"In column {name!r}, {level!r} is a level, not a gap." for level in levels.values()]
    return labels | levels

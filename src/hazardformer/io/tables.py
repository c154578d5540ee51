"""Reading a table from any supported file, with its rows numbered as the user sees them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.io.formats import Request, read_file
from hazardformer.io.frames import Source
from hazardformer.io.text import TEXT, check_distinct, name_key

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
) -> Table:
    """Read the columns `only`, or all. The `expected` names show which row is the header."""
    return next(read_parts(source, expected, only, sheet, limit, True, encoding))


def read_parts(
    source: Source,
    expected: Iterable[str],
    only: Collection[str] | None,
    sheet: str | None,
    limit: str,
    whole: bool,
    encoding: str | None = None,
) -> Iterator[Table]:
    """As `read_table`, but unless `whole` some rows at a time, so that memory stays bounded."""
    keys = None if only is None else set(map(name_key, only))
    request = Request(set(map(name_key, expected)), keys, sheet, limit, whole, encoding or "utf-8")
    rows = 0
    for cells, labels in read_file(source, request):
        frame = _without_padding(cells)
        if len(frame) or not frame.shape[1]:
            yield Table(frame, labels)
        rows += len(frame)
    if not rows:
        raise InputError("There are no rows below the header.")


def _without_padding(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows and nameless empty columns, and refuse what is left if it is no table."""
    names = [" ".join(str(name).split()) for name in frame.columns]
    filled, used = np.zeros(len(frame), bool), np.ones(len(names), bool)
    for i, (_, cells) in enumerate(frame.items()):
        if not (names[i] and filled.all()):
            own = np.asarray(
                cells.str.strip() != "" if cells.dtype == TEXT else cells.notna(), bool
            )
            filled, used[i] = filled | own, bool(names[i]) or own.any()
    frame = frame.set_axis([name or f"column {i + 1}" for i, name in enumerate(names)], axis=1)
    frame = frame if filled.all() and used.all() else frame.loc[filled, used]
    check_distinct(frame)
    if len(frame) and any(_TOTAL.fullmatch(str(cell)) for cell in frame.iloc[-1, :1]):
        raise InputError(f"Row {frame.index[-1]} holds totals, not a person. Remove it.")
    return frame

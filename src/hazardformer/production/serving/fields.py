"""The fields of a request, and the remarks on those that are wrong or unusual."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.io.columns import MissingCodes, blank_codes
from hazardformer.io.text import MISSING, name_key
from hazardformer.preprocessing.encoder import Category, Encoder, Number

Record = Mapping[str, Any]
# Where a value stands in a request: the person, and the visit or record unless it is a covariate.
Position = tuple[int, int | None]

GIVE_A_NUMBER = "Give a number, with a point for any decimals"
_LARGEST_NUMBER = 1e15  # no measurement is this large


class Remark(NamedTuple):
    """What is wrong or unusual in a field. People, and their visits or records, count from 0."""

    field: str
    message: str
    person: int | None = None
    visit: int | None = None


class BadFields(InputError):
    """A request that cannot be answered, with a remark on each wrong field."""

    def __init__(self, remarks: Sequence[Remark]) -> None:
        super().__init__(f"Correct {listed(dict.fromkeys(remark.field for remark in remarks))}.")
        self.remarks = list(dict.fromkeys(remarks))


@dataclass
class Fields:
    """Reads a request's cells, and gathers the remarks on them."""

    missing_codes: MissingCodes
    errors: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)

    def refuse(self, name: str, message: str, positions: list[Position], rows: np.ndarray) -> None:
        """Note the same error for each row that is marked."""
        self.errors += [Remark(name, message, *positions[row]) for row in np.flatnonzero(rows)]

    def warn(self, name: str, message: str, positions: list[Position], rows: np.ndarray) -> None:
        """Note the same warning for each row that is marked."""
        self.warnings += [Remark(name, message, *positions[row]) for row in np.flatnonzero(rows)]

    def table(
        self, encoder: Encoder, records: list[Record], positions: list[Position]
    ) -> pd.DataFrame:
        """Read the model's columns from the records, which stand at these positions."""
        table = {}
        for column in encoder.columns:
            cells = [record.get(name_key(column.name)) for record in records]
            table[column.name] = self.column(column, cells, positions)
        return pd.DataFrame(table, pd.RangeIndex(len(records)))

    def column(
        self, column: Number | Category, cells: list, positions: list[Position]
    ) -> pd.Series:
        """Read one column, and note which cells are wrong or unusual."""
        if self.missing_codes:
            frame = pd.DataFrame({column.name: cells}, dtype=object)
            blanked = blank_codes(frame, self.missing_codes)[column.name]
            cells = blanked.where(blanked.notna(), None).tolist()
        if isinstance(column, Number):
            numbers = [read_number(cell) for cell in cells]
            wrong = np.array([n is not None and math.isnan(n) for n in numbers], bool)
            series = pd.Series(numbers, dtype=float)
            values, unusual = column.read(series)
            remedy = f"{GIVE_A_NUMBER}, or leave it empty."
            if column.binary:
                wrong |= ~np.isnan(values) & ~np.isin(values, [column.low, column.high])
                remedy = f"Give {column.low:g} or {column.high:g}, or leave it empty."
        else:
            wrong = np.array([isinstance(cell, list | dict) for cell in cells], bool)
            series = pd.Series([None if c is None else str(c) for c in cells], dtype=object)
            _, unusual = column.read(series)
            if not column.pooled:
                wrong |= unusual
            remedy = f"Use one of {listed(column.levels, 10)}, or leave it empty."
        warning = f"Check this: it is {column.problem}."
        self.refuse(column.name, remedy, positions, wrong)
        self.warn(column.name, warning, positions, unusual)
        return series


def by_key(record: Record) -> Record:
    """Return a record whose names can be looked up in any spelling."""
    return {name_key(name): value for name, value in record.items()}


def read_number(cell: Any) -> float | None:
    """Return None for an empty cell, and NaN for one that holds no plausible number."""
    if cell is None or str(cell).strip().lower() in MISSING:
        return None
    try:
        number = float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < _LARGEST_NUMBER else math.nan

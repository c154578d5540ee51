"""What a caller wants of a file, and what the readers of all formats share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.io.text import name_key

Part = tuple[pd.DataFrame, dict[str, dict]]  # cells, and value labels by column

HEADER_WITHIN = 40
ROW_NAMES = "row names"
UNREADABLE = (
    "The file cannot be read. Check that it is whole, matches its extension and, unless it is "
    "in UTF-8, that you name its `encoding` (--encoding). Text, Excel, Parquet, R, Stata, SPSS "
    "and SAS files are supported."
)


class Choice(InputError):
    """Several tables of a file fit: the `sheets`, of which the likeliest is first."""

    def __init__(self, text: str, sheets: Sequence[str] = ("",)) -> None:
        super().__init__(text)
        self.sheets = sheets


class UndecodableError(InputError):
    """A file's text is not in the encoding that was named, or else in UTF-8."""


@dataclass
class Request:
    """Which columns to read: `only` these and `also` those, or all.

    The `expected` ones mark the header. Readers add to `notes` whatever they skip, fill or retype.
    """

    CELLS_IN_A_PART = 2_000_000
    CHARACTERS_IN_A_PART = 1 << 23

    expected: set[str]
    only: set[str] | None
    sheet: str | None
    limit: str
    whole: bool
    encoding: str | None
    also: Callable[[str], object] | None
    notes: list[str] = field(default_factory=list)

    def wanted(self, names: Iterable[object]) -> list[int]:
        return [
            i
            for i, name in enumerate(names)
            if self.only is None
            or name_key(name) in self.only
            or (self.also and self.also(str(name)))
        ]

    def header_score(self, cells: Iterable[object]) -> tuple[int, int]:
        """Count a row's expected names, and its different names."""
        keys = {name_key(cell) for cell in cells if pd.notna(cell)} - {""}
        return len(self.expected & keys), len(keys)

    def header_is_in(self, row: int) -> None:
        if row > 1:
            self.notes.append(f"The header is in row {row}: what stands above it is skipped.")

    def note_declared_missing(self, names: Sequence[str]) -> None:
        """Note the columns in which the file itself declares codes for missing values."""
        if names:
            self.notes.append(
                f"Codes that the file declares as missing are missing values in {listed(names)}."
            )

    def choose(self, scores: Mapping[str, tuple[int, int]], kind: str) -> str:
        """Return the table that `sheet` names, or else the one whose header scores best."""
        if self.sheet is not None and self.sheet not in scores:
            raise InputError(
                f"There is no {kind} {self.sheet!r}. The {kind}s are {listed(scores, 30)}."
            )
        if self.sheet is not None:
            return self.sheet
        best = max(scores, key=lambda name: scores[name])
        # An id alone does not settle it: most tables have one.
        fitting = min(scores[best][0], max(len(self.expected) - 1, 1))
        if fitting and len(alike := [n for n in scores if scores[n][0] >= fitting]) > 1:
            raise Choice(
                f"The {kind}s {listed(alike, 30)} all fit. Choose one with `sheet` (--sheet).",
                sorted(alike, key=lambda name: name != best),
            )
        if len(scores) > 1:
            self.notes.append(f"Of {len(scores)} {kind}s, {best!r} is read.")
        return best

    def check_size(self, rows: int) -> None:
        check_limit(self.limit, rows, "Use a sample, or split the file.")

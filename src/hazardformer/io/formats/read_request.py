"""What a caller wants of a file, and what the readers of all formats share."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.io.text import name_key

Part = tuple[pd.DataFrame, dict[str, dict]]  # cells, and value labels by column

HEADER_WITHIN = 40  # rows from the top: more than any title takes
_FEWEST_CELLS_IN_A_ROW = 10  # each row of a part also costs memory, however few its columns
ROW_NAMES = "row names"
UNREADABLE = (
    "The file cannot be read. Check that it is whole, matches its extension and, unless it is "
    "in UTF-8, that you name its `encoding` (--encoding). Text, Excel, Parquet, R, Stata, SPSS, "
    "SAS and SQLite files are supported."
)


class SeveralTablesError(InputError):
    """Several tables of a file fit. The likeliest is first among their `names`."""

    def __init__(self, text: str, names: Sequence[str] = ("",)) -> None:
        super().__init__(text)
        self.names = names


class UndecodableError(InputError):
    """A file's text is not in the encoding that was named, or else in UTF-8."""


@dataclass
class ReadRequest:
    """What to read from a file. Names are given as their `name_key`.

    Attributes
    ----------
    expected : set of str
        Names that show which row is the header, and which sheet is meant.
    only : set of str or None
        The columns to read. None stands for all.
    sheet : str or None
        The sheet, data frame, table of a database, or file of an archive.
    limit : str
        The entry of `LIMITS` that bounds the number of rows.
    whole : bool
        Whether to read all rows at once, or some at a time.
    also : callable or None
        Given a column's name, tells whether to read it although it is not in `only`.
    all_of : int
        Of a file with up to so many columns, read every column that has a name of its own.
    notes : list of str
        Readers add whatever they skip, fill in or convert.
    titles : dict
        Readers add what the file says that each column holds (its variable label).
    """

    # A part takes some tens of megabytes.
    CELLS_IN_A_PART = 2_000_000
    CHARACTERS_IN_A_PART = 1 << 23

    expected: set[str]
    only: set[str] | None
    sheet: str | None
    limit: str
    whole: bool
    encoding: str | None
    also: Callable[[str], object] | None
    all_of: int = 0
    notes: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)

    def wanted(self, names: Iterable[object]) -> list[int]:
        """Return the positions of the columns to read."""
        names = list(names)
        uses = Counter(map(name_key, names) if len(names) <= self.all_of else ())
        return [
            i
            for i, name in enumerate(names)
            if self.only is None
            or name_key(name) in self.only
            or uses[name_key(name)] == 1
            or (self.also and self.also(str(name)))
        ]

    def header_score(self, cells: Iterable[object]) -> tuple[int, int]:
        """Count a row's expected names, and its different names."""
        keys = {name_key(cell) for cell in cells if pd.notna(cell)} - {""}
        return len(self.expected & keys), len(keys)

    def note_header_row(self, row: int) -> None:
        """Note that there are rows above the header."""
        if row > 1:
            self.notes.append(f"The header is in row {row}: the rows above it are skipped.")

    def note_declared_missing(self, names: Sequence[str]) -> None:
        """Note the columns in which the file itself declares codes for missing values."""
        if names:
            self.notes.append(
                f"Codes that the file declares as missing are missing values in {listed(names)}."
            )

    def choose(self, scores: Mapping[str, tuple[int, int]], kind: str) -> str:
        """Return the table that `sheet` names, or else the one whose header scores best."""
        if self.sheet is not None:
            if self.sheet not in scores:
                raise InputError(
                    f"There is no {kind} {self.sheet!r}. The {kind}s are {listed(scores, 30)}."
                )
            return self.sheet
        best = max(scores, key=lambda name: scores[name])
        # A table still fits if it lacks one expected name, such as the id.
        needed = min(scores[best][0], max(len(self.expected) - 1, 1))
        alike = [name for name, (expected, _) in scores.items() if expected >= needed]
        if needed and len(alike) > 1:
            raise SeveralTablesError(
                f"The {kind}s {listed(alike, 30)} all fit. Choose one with `sheet` (--sheet).",
                sorted(alike, key=lambda name: name != best),
            )
        if len(scores) > 1:
            self.notes.append(f"Of {len(scores)} {kind}s, {best!r} is read.")
        return best

    def rows_in_a_part(self, columns: int, parts: int = 1) -> int:
        """Return how many rows of so many columns fill so many parts."""
        return parts * self.CELLS_IN_A_PART // max(columns, _FEWEST_CELLS_IN_A_ROW)

    def check_size(self, rows: int) -> None:
        """Refuse more rows than the limit."""
        check_limit(self.limit, rows, "Use a sample, or split the file.")

"""Text whose cells are separated by commas, semicolons, tabs, bars or spaces.

Every line ends up as a row, as part of a quoted cell, as an empty row or in an error.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO, TextIOWrapper
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from hazardformer.common.errors import InputError, in_rows
from hazardformer.common.limits import LIMITS
from hazardformer.io.formats.packed import check_line
from hazardformer.io.formats.read_request import HEADER_WITHIN, ROW_NAMES, Part, ReadRequest
from hazardformer.io.text import TEXT, empty_rows

if TYPE_CHECKING:
    from _csv import Reader


class _ShortLines(TextIOWrapper):
    """Text that refuses a line above the limit, before that line can fill the memory."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = super().readline(LIMITS["characters in a line"] + 1)
        check_line(len(line))
        return line


def read_delimited(source: IO[bytes], request: ReadRequest) -> Iterator[Part]:
    """Yield the wanted columns as text. The header and the separator are found from the top."""
    try:
        file = _ShortLines(source, request.encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"There is no encoding {request.encoding!r}. Correct `encoding` (--encoding)."
        ) from None
    with file:
        parts = _parts(file, request)
        for part in [pd.concat(parts)] if request.whole else parts:
            yield part, {}


def _parts(file: IO[str], request: ReadRequest) -> Iterator[pd.DataFrame]:
    head = [line.lstrip("\ufeff") for line in islice(file, HEADER_WITHIN)]
    if head and head[0].count("\0") > 1:  # how UTF-16 without its mark looks in UTF-8
        raise UnicodeError
    header = _find_header(head, request)
    wanted = request.wanted(header.names)
    names = [header.names[i] for i in wanted]
    last = header.row  # the number of the last row that is read
    unread = "".join(head[header.row :])
    while wanted:
        text = unread + file.read(request.CHARACTERS_IN_A_PART) + file.readline()
        unread = ""
        if not text:
            break
        frame, rows = header.plain_rows(text, wanted) or header.any_rows(text, wanted, file, last)
        frame = frame.apply(_unquoted).set_axis(frame.index + last + 1).set_axis(names, axis=1)
        last += rows
        request.check_size(frame.index.max() - header.row if len(frame) else 0)
        yield frame
    if last == header.row:
        yield pd.DataFrame(columns=names)


@dataclass(frozen=True)
class _Header:
    """The names, their separator and the number of their row. It reads the lines below it.

    Both of its ways to read return the filled rows, indexed from 0, and the count of all rows.
    """

    names: list[str]
    separator: str
    row: int

    def plain_rows(self, text: str, wanted: list[int]) -> tuple[pd.DataFrame, int] | None:
        """Read fast if each line is one whole row, and else return None."""
        # A quote left open in the last line swallows the empty line that is added here.
        lines = (text.removesuffix("\n") + "\n\n").encode()
        places = list(map(str, wanted))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(lines),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(lines),
                    column_names=list(map(str, range(len(self.names)))),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(places, pa.large_string()), include_columns=places
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != lines.count(b"\n"):
            return None
        frame = table[:-1].to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
        empty = empty_rows(frame)
        if empty.any():  # but such a row may be filled in a column that is not wanted
            each = text.split("\n")
            empty[empty] = [not each[i].strip(f' \t"{self.separator}') for i in frame.index[empty]]
        return frame[~empty] if empty.any() else frame, len(frame)

    def any_rows(
        self, text: str, wanted: list[int], rest: IO[str], last: int
    ) -> tuple[pd.DataFrame, int]:
        """Read row by row after the row `last`. The final row may go on in the file's `rest`."""
        lines = StringIO(text).readlines()
        reader = _reader(chain(lines, rest), self.separator)
        rows = {}
        ragged = []
        count = 0
        while reader.line_num < len(lines):
            start = reader.line_num
            try:
                cells = next(reader)
            except csv.Error:  # a cell of over 100,000 characters
                raise _open_quote(last + count + 1) from None
            if reader.line_num > start + 1 and self._holds_rows(cells):
                raise _open_quote(last + count + 1)
            if self.separator == " " and len(cells) > len(self.names):
                cells = re.split(r"\s{2,}", lines[start].strip())  # aligned cells that hold spaces
            if any(map(str.strip, cells)):
                if len(cells) == len(self.names):
                    rows[count] = [cells[i] for i in wanted]
                else:
                    ragged.append(last + count + 1)
            count += 1
        if ragged:
            raise InputError(
                f"The header in row {self.row} has {len(self.names)} fields, but the number "
                f"differs {in_rows(ragged)}. Complete or remove each such row, and put text that "
                f"holds {self.separator!r} between two quotes."
            )
        frame = pd.DataFrame(list(rows.values()), np.array(list(rows), int), wanted, dtype=TEXT)
        return frame, count

    def _holds_rows(self, cells: list[str]) -> bool:
        """Tell whether a cell with line breaks has swallowed other rows, after an open quote."""
        for place, cell in enumerate(cells):
            first, *later = cell.rstrip("\n").split("\n")
            if later and (
                len(cells) != len(self.names)
                or (
                    first.count(self.separator) >= len(self.names) - 1 - place
                    and max(line.count(self.separator) for line in later) >= place
                )
            ):
                return True
        return False


def _open_quote(row: int) -> InputError:
    return InputError(
        f'A quote (") opens in row {row} and does not close there, so that the next rows would '
        "be lost. Close or remove it."
    )


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(head: list[str], request: ReadRequest) -> _Header:
    """Take the row and separator that give most expected names, and then most names."""

    def rank(header: _Header) -> tuple:
        expected, names = request.header_score(header.names)
        separated = header.separator != " " and names > 1  # spaces also split a title
        return separated and expected > 0, expected, separated, names

    candidates = []
    for separator in ",;\t| ":
        reader = _reader(head, separator)
        with suppress(csv.Error):
            start = 0
            for names in reader:
                candidates.append((_Header(names, separator, reader.line_num), start + 1))
                start = reader.line_num
    if not any(header.names for header, _ in candidates):
        raise InputError("The file is empty.")
    # Names and cells may hold the other separators, and their words may look like expected names.
    table_like = [header for header, _ in candidates if _fits_rows_below(header, head)]
    settled = {header.row for header in table_like}
    candidates = [own for own in candidates if own[0].row not in settled or own[0] in table_like]
    header, start = max(candidates, key=lambda found: rank(found[0]))
    if any(name.count("\n") and name.count(header.separator) > 1 for name in header.names):
        raise _open_quote(start)
    request.note_header_row(start)
    _complete(header, head[header.row :], request.notes)
    return header


def _fits_rows_below(header: _Header, head: list[str]) -> bool:
    """Tell whether a separator other than spaces splits a row like most of the rows below it."""
    if header.separator == " " or len(header.names) < 2:
        return False
    with suppress(csv.Error):
        rows = _reader(head[header.row :], header.separator)
        # A row has one field more if it ends in a separator, or starts with a row name of R.
        fits = [len(row) - len(header.names) in (0, 1) for row in rows if any(row)]
        return sum(fits) >= len(fits) / 2
    return False


def _complete(header: _Header, lines: list[str], notes: list[str]) -> None:
    """Add the name that a header lacks: after a final separator, or above R's row names."""
    rows = [row for row in _reader(lines, header.separator) if any(row)]
    longer = [row for row in rows if len(row) == len(header.names) + 1]
    if len(longer) <= len(rows) / 2:
        return
    # Decimal commas, and spaces inside aligned cells, also make a field too many.
    doubtful = not lines[0].startswith('"') and (
        header.separator == "," or (header.separator == " " and "  " in "".join(lines))
    )
    if not any(row[-1].strip() for row in longer):
        header.names.append("")
    elif not doubtful and len({row[0] for row in longer}) == len(longer):
        header.names.insert(0, ROW_NAMES)
        notes.append(
            "The header is one name short, as R writes it: the first column holds row names."
        )


def _unquoted(cells: pd.Series) -> pd.Series:
    """Remove quotes that follow a space, and the apostrophe of `CsvWriter`."""
    if not cells.str.startswith((" ", "'")).any():
        return cells
    cells = cells.str.replace(r'^ +"(.*)"$', r"\1", regex=True)
    return cells.str.replace(r"^'([=+\-@\t\r\n])", r"\1", regex=True)

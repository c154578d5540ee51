"""Writing CSV files in which a spreadsheet shows users' text as text."""

import codecs
import shutil
import tempfile
from pathlib import Path
from typing import IO, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_ROWS_AT_ONCE = 16_384  # faster than Arrow's default, and still little memory


class CsvWriter:
    """Gathers tables with the same columns in an anonymous temporary file, until `copy_to`.

    Text that could run as a formula gets an apostrophe, which our readers remove. A file with
    letters outside ASCII gets the byte-order mark that Excel needs to show them.
    """

    def __init__(self, folder: Path | None = None, separator: str = ",") -> None:
        self._ascii = True
        self._separator = separator
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, table: pd.DataFrame) -> None:
        """Append a table's rows, after the header if they are the first."""
        if not self._file.tell():
            self._append(pd.DataFrame([table.columns]))
        self._append(table)

    def copy_to(self, target: IO[bytes]) -> None:
        """Write everything so far to an open binary file."""
        target.write(b"" if self._ascii else codecs.BOM_UTF8)
        self._file.seek(0)
        shutil.copyfileobj(self._file, target)

    def _append(self, table: pd.DataFrame) -> None:
        columns = []
        needs_quotes = False
        for _, cells in table.items():
            if cells.dtype.kind in "iufb":
                columns.append(pa.array(cells))
                continue
            codes, distinct = pd.factorize(cells)
            text = pa.array(pd.Series(distinct).astype("string[pyarrow]")).cast(pa.string())
            self._ascii &= pc.all(pc.string_is_ascii(text), min_count=0).as_py()
            special = pc.match_substring_regex(text, '[,;"\t\r\n]')
            needs_quotes |= pc.any(special, min_count=0).as_py()
            columns.append(_never_a_formula(text).take(pa.array(codes, mask=codes < 0)))
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=self._separator,
            batch_size=_ROWS_AT_ONCE,
            quoting_style="needed" if needs_quotes else "none",
        )
        pyarrow.csv.write_csv(pa.table(columns, list(map(str, table.columns))), self._file, options)


def _never_a_formula(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that starts like a formula, unless it is a whole number."""
    is_whole_number = pc.match_substring_regex(text, r"^[+-]\d+$")
    return pc.if_else(
        is_whole_number, text, pc.replace_substring_regex(text, r"^[=+@\t\r-]", r"'\0")
    )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write one table, without its index."""
    with CsvWriter(path.parent) as writer, path.open("wb") as target:
        writer.write(table)
        writer.copy_to(target)


def stack(tables: dict[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Put tables one below the other, with their names in a first `column`."""
    table = pd.concat(tables.values(), ignore_index=True)
    which = np.repeat(np.arange(len(tables)), [len(part) for part in tables.values()])
    table.insert(0, column, pd.Categorical.from_codes(which, list(tables)))
    return table


def stamped(table: pd.DataFrame, stamp: str) -> pd.DataFrame:
    """If there is a stamp, such as "simulated", add it to every row as the column `data`."""
    return table.assign(data=stamp) if stamp else table

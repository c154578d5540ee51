"""Writing CSV files in which a spreadsheet shows users' text as text."""

import codecs
import shutil
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


class CsvWriter:
    """Appends tables with the same columns to one file, which exists from the first one on.

    Text that could run as a formula gets an apostrophe, which our readers remove. A file with
    letters outside ASCII gets the byte-order mark that Excel needs to show them.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._started, self._ascii = path, False, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        if not (error or self._ascii):
            plain = self.path.replace(self.path.with_suffix(".plain"))
            with plain.open("rb") as source, self.path.open("wb") as target:
                target.write(codecs.BOM_UTF8)
                shutil.copyfileobj(source, target)
            plain.unlink()

    def write(self, table: pd.DataFrame) -> None:
        if not self._started:
            self._append(pd.DataFrame([table.columns]), "wb")
            self._started = True
        self._append(table, "ab")

    def _append(self, table: pd.DataFrame, mode: str) -> None:
        columns, quoted = [], False
        for _, cells in table.items():
            if cells.dtype.kind in "iufb":
                columns.append(pa.array(cells))
                continue
            codes, distinct = pd.factorize(cells)
            text = pa.array(pd.Series(distinct).astype("string[pyarrow]")).cast(pa.string())
            whole = pc.match_substring_regex(text, r"^[+-]\d+$")
            safe = pc.if_else(whole, text, pc.replace_substring_regex(text, r"^[=+@\t\r-]", r"'\0"))
            self._ascii &= pc.all(pc.string_is_ascii(text), min_count=0).as_py()
            quoted |= pc.any(pc.match_substring_regex(text, '[,;"\t\r\n]'), min_count=0).as_py()
            columns.append(safe.take(pa.array(codes, mask=codes < 0)))
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=16_384, quoting_style="needed" if quoted else "none"
        )
        with self.path.open(mode) as file:
            pyarrow.csv.write_csv(pa.table(columns, list(map(str, table.columns))), file, options)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write one table, without its index."""
    with CsvWriter(path) as writer:
        writer.write(table)


def stack(tables: dict[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Put tables one below the other, with their names in a first `column`."""
    table = pd.concat(tables.values(), ignore_index=True)
    which = np.repeat(np.arange(len(tables)), [len(part) for part in tables.values()])
    table.insert(0, column, pd.Categorical.from_codes(which, list(tables)))
    return table


def stamped(table: pd.DataFrame, stamp: str) -> pd.DataFrame:
    """Add a column `data` for any stamp."""
    return table.assign(data=stamp) if stamp else table

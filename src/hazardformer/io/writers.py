"""Writing a table in parts, in the format that a file's extension names."""

import gzip
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hazardformer.common.errors import InputError, listed
from hazardformer.common.writing import Output, keep_private
from hazardformer.io.csv_output import CsvWriter

EXCEL_ROWS = 1_048_575  # below the header
EXCEL_WHOLE = 10**15  # Excel keeps 15 digits, so longer ids are written as text


class Writer(Protocol):
    """Gathers tables with the same columns until `copy_to`. A stopped run leaves no file behind."""

    def write(self, table: pd.DataFrame) -> None: ...

    def copy_to(self, target: IO[bytes]) -> None: ...


class GzipWriter(CsvWriter):
    """Writes compressed CSV, at the fastest level."""

    def copy_to(self, target: IO[bytes]) -> None:
        with gzip.open(target, "wb", compresslevel=1) as packed:
            super().copy_to(packed)  # type: ignore[arg-type]


class ParquetWriter:
    """Writes Parquet, through an anonymous temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, table: pd.DataFrame) -> None:
        part = pa.Table.from_pandas(_numbers_or_text(table), preserve_index=False)
        self._writer = self._writer or pyarrow.parquet.ParquetWriter(self._file, part.schema)
        self._writer.write_table(part.cast(self._writer.schema))

    def copy_to(self, target: IO[bytes]) -> None:
        assert self._writer
        self._writer.close()
        self._file.seek(0)
        shutil.copyfileobj(self._file, target)


class ExcelWriter:
    """Writes a workbook of one sheet, which it holds in memory."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []

    def write(self, table: pd.DataFrame) -> None:
        self._parts.append(table)
        if sum(map(len, self._parts)) > EXCEL_ROWS:
            raise InputError(f"A sheet holds {EXCEL_ROWS:,} rows at most. Write .csv or .parquet.")

    def copy_to(self, target: IO[bytes]) -> None:
        table = _numbers_or_text(pd.concat(self._parts))
        too_long = table.select_dtypes("integer").abs().ge(EXCEL_WHOLE).any()
        with pd.ExcelWriter(
            target, "xlsxwriter", engine_kwargs={"options": {"in_memory": True}}
        ) as book:
            book.book.add_worksheet("table").add_write_handler(str, _as_text)
            table = table.astype(dict.fromkeys(too_long.index[too_long], str))
            table.to_excel(book, sheet_name="table", index=False)


def _as_text(sheet: Any, row: int, column: int, text: str, *style: object) -> int:
    """Write a cell that is never a formula."""
    return sheet.write_string(row, column, text, *style) if text else 0


def _numbers_or_text(table: pd.DataFrame) -> pd.DataFrame:
    """Replace categories by their values, and mixed columns by text."""
    coded = table.select_dtypes("category")
    table = table.astype({name: cells.cat.categories.dtype for name, cells in coded.items()})
    return table.astype(dict.fromkeys(table.select_dtypes(object), "string"))


_WRITERS: dict[str, Callable[[], Writer]] = {
    ".csv": CsvWriter,
    ".txt": CsvWriter,
    ".tsv": partial(CsvWriter, separator="\t"),
    ".csv.gz": GzipWriter,
    ".parquet": ParquetWriter,
    ".xlsx": ExcelWriter,
}


def extension(path: Path) -> str:
    """Return the end of a file's name that gives its format. Without any, that is CSV."""
    found = next((known for known in _WRITERS if path.name.lower().endswith(known)), "")
    if path.suffix and not found:
        raise InputError(
            f"Cannot write {path.name}. End its name in {listed(_WRITERS, len(_WRITERS))}."
        )
    return found


def writer_for(path: Path) -> Writer:
    """Return a new writer of the format that a file's extension names."""
    return _WRITERS[extension(path) or ".csv"]()


def beside(risks: Path) -> dict[str, Path]:
    """Return where a file of risks goes, and the tables that may come with it."""
    end = extension(risks)
    stem = risks.name[: len(risks.name) - len(end)]
    others = {
        n: risks.with_name(f"{stem}.{n}{end or '.csv'}") for n in ("explanations", "warnings")
    }
    return {"risks": risks} | others


class RiskFiles:
    """A file of risks and the tables beside it, which appear together when all are whole."""

    def __init__(self, risks: Path) -> None:
        self.paths = beside(risks)
        self.output = Output.file(*self.paths.values())
        self._writers: dict[str, Writer] = defaultdict(partial(writer_for, risks))

    def add(self, name: str, table: pd.DataFrame) -> None:
        """Add rows to one of the tables."""
        self._writers[name].write(table)

    def finish(self) -> None:
        """Put the files in place, readable by their owner alone."""
        with self.output.writing() as draft:
            for name, writer in self._writers.items():
                path = draft / self.paths[name].name
                keep_private(path)
                with path.open("wb") as file:
                    writer.copy_to(file)
        self._writers.clear()

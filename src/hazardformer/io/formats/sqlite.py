"""SQLite databases, which are opened for reading only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.io.formats.read_request import Part, ReadRequest

_SIGNATURE = b"SQLite format 3\0"
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)


def is_sqlite(path: Path) -> bool:
    """Tell a database by its first bytes, as it has no fixed extension."""
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def read_sqlite(path: Path, request: ReadRequest) -> Iterator[Part]:
    """Yield the table or view that has the expected columns."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA trusted_schema = OFF")
        headers = {name: _header(database, name) for (name,) in database.execute(_TABLES)}
        if not headers:
            raise InputError("The database holds no table.")
        scores = {name: request.header_score(header) for name, header in headers.items()}
        table = request.choose(scores, "table")
        parts = _parts(database, table, headers[table], request)
        for part in [pd.concat(parts)] if request.whole else parts:
            yield part.infer_objects(), {}


def _all_rows(table: str) -> str:
    quoted = table.replace('"', '""')
    return f'SELECT * FROM "{quoted}"'


def _header(database: sqlite3.Connection, table: str) -> list[str]:
    try:
        return [column[0] for column in database.execute(f"{_all_rows(table)} LIMIT 0").description]
    except sqlite3.OperationalError:  # a broken view must not keep the other tables from being read
        return []


def _parts(
    database: sqlite3.Connection, table: str, header: list[str], request: ReadRequest
) -> Iterator[pd.DataFrame]:
    cursor = database.execute(_all_rows(table))
    size = request.rows_in_a_part(len(header))
    read = 0
    while (rows := cursor.fetchmany(size)) or not read:
        request.check_size(read + len(rows))
        numbers = pd.RangeIndex(read + 1, read + len(rows) + 1)
        frame = pd.DataFrame(rows, numbers, header, dtype=object).iloc[:, request.wanted(header)]
        binary = frame.map(lambda cell: isinstance(cell, bytes))
        if binary.any(axis=None):
            request.notes.append(
                f"Binary data in {listed(frame.columns[binary.any()])} are missing values."
            )
        yield frame.mask(binary)
        if not rows:
            return
        read += len(rows)

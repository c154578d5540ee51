"""The readers of each file format. Each yields the cells whole, or some rows at a time."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyreadstat
from python_calamine import CalamineError

from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.io.frames import Source, as_pandas, with_named_index
from hazardformer.io.text import name_key

_HEADER_WITHIN = 40
_CELLS_IN_A_PART, _BYTES_IN_A_PART = 2_000_000, 1 << 23
_EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_STATISTICAL: dict[str, Callable] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


@dataclass(frozen=True)
class Request:
    """Which columns to read: `only` these, or all. The `expected` ones mark the header."""

    expected: set[str]
    only: set[str] | None
    sheet: str | None
    limit: str
    whole: bool
    encoding: str

    def wanted(self, names: Sequence[object]) -> list[int]:
        return [
            i for i, name in enumerate(names) if self.only is None or name_key(name) in self.only
        ]

    def header_score(self, cells: Sequence[object]) -> tuple[int, int]:
        keys = [name_key(cell) for cell in cells if pd.notna(cell) and str(cell).strip()]
        return len(self.expected.intersection(keys)), len(keys)

    def check_size(self, rows: int) -> None:
        check_limit(self.limit, rows, "Use a sample, or split the file.")


def read_file(path: Source, request: Request) -> Iterator[tuple[pd.DataFrame, dict[str, dict]]]:
    """Yield cells, indexed by their row in the file, with any value labels."""
    if not isinstance(path, Path):
        frame = with_named_index(as_pandas(path))
        request.check_size(len(frame))
        yield frame.iloc[:, request.wanted(frame.columns)].set_axis(np.arange(len(frame)) + 1), {}
        return
    if not path.is_file():
        raise InputError(
            "This is a folder: give a file." if path.is_dir() else "There is no such file."
        )
    suffix = path.suffix.lower()
    try:
        if suffix in _EXCEL:
            yield _read_excel(path, request), {}
        elif suffix in _STATISTICAL:
            yield from _read_statistical(path, request, _STATISTICAL[suffix])
        elif suffix in (".parquet", ".pq"):
            yield from ((part, {}) for part in _read_parquet(path, request))
        else:
            parts = _read_text(path, request)
            yield from ((part, {}) for part in ([pd.concat(parts)] if request.whole else parts))
    except (OSError, UnicodeError, pa.ArrowException, CalamineError, pyreadstat.ReadstatError):
        raise InputError(
            "The file cannot be read. Check that it is whole and matches its extension, and save "
            "text as UTF-8. CSV, TSV, Excel, Parquet, Stata, SPSS and SAS files are supported."
        ) from None


def _find_header(path: Path, request: Request) -> tuple[list[str], str, int, bool]:
    """Return the names, the separator, the header's last line, and whether lines follow it."""
    with path.open(encoding=request.encoding, newline="") as file:
        head = [line.lstrip("\ufeff") for line in islice(file, _HEADER_WITHIN)]
    candidates = []
    for separator in ",;\t|":
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in reader:
                candidates.append((row, separator, reader.line_num))
    if not any(row for row, _, _ in candidates):
        raise InputError("The file is empty.")
    header, separator, line = max(candidates, key=lambda found: request.header_score(found[0]))
    return header, separator, line, len(head) > line


def _read_text(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    header, separator, line, has_rows = _find_header(path, request)
    skipped: list[int] = []
    ragged: list[int] = []

    def wrong_length(row: pyarrow.csv.InvalidRow) -> str:
        (ragged if row.text.strip(f' \t"{separator}') else skipped).append(row.number)
        return "skip"

    def check_lengths() -> None:
        if ragged:
            raise InputError(
                f"Row {listed(ragged)} does not have the {len(header)} fields of the header in "
                f"row {line}. Complete or remove it, and put text that holds {separator!r} in "
                "quotes."
            )

    places, last, total = [str(i) for i in request.wanted(header)], line, 0
    names = [header[int(i)] for i in places]
    if has_rows and places:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                encoding=request.encoding,
                block_size=_BYTES_IN_A_PART,
                skip_rows=line,
                column_names=list(map(str, range(len(header)))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=wrong_length,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), include_columns=places
            ),
        ):
            check_lengths()
            request.check_size(total := total + len(batch))
            rows = last + 1 + np.arange(len(batch) + len(skipped))
            rows = rows[~np.isin(rows, skipped)][: len(batch)]
            frame = batch.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
            yield frame.apply(_unquoted).set_axis(rows).set_axis(names, axis=1)
            last = rows.max(initial=last)
    check_lengths()
    if not total:
        yield pd.DataFrame(columns=names)


def _unquoted(cells: pd.Series) -> pd.Series:
    """Remove quotes that follow a space, and the apostrophe of `CsvWriter`."""
    if not cells.str.startswith((" ", "'")).any():
        return cells
    cells = cells.str.replace(r'^ +"(.*)"$', r"\1", regex=True)
    return cells.str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)


def _read_excel(path: Path, request: Request) -> pd.DataFrame:
    sheet = request.sheet
    sheets = pd.read_excel(
        path,
        None,
        header=None,
        dtype=object,
        engine="calamine",
        keep_default_na=False,
        na_values=[""],
    )
    if sheet is not None and sheet not in sheets:
        raise InputError(f"There is no sheet {sheet!r}. The sheets are {listed(sheets)}.")
    headers = {
        name: max(
            (
                (request.header_score(cells), -row)
                for row, *cells in frame.head(_HEADER_WITHIN).itertuples()
            ),
            default=((0, 0), 0),
        )
        for name, frame in sheets.items()
        if sheet in (None, name)
    }
    name = max(headers, key=lambda name: headers[name][0])
    (matches, _), row = headers[name]
    if matches and len(alike := [n for n in headers if headers[n][0][0] == matches]) > 1:
        raise InputError(f"The sheets {listed(alike)} all fit. Choose one with `sheet` (--sheet).")
    if sheets[name].empty:
        raise InputError("The file is empty.")
    header, frame = (
        [cell if pd.notna(cell) else "" for cell in sheets[name].loc[-row]],
        sheets[name].loc[1 - row :],
    )
    request.check_size(len(frame))
    frame = frame.infer_objects().set_axis(frame.index + 1).set_axis(header, axis=1)
    return frame.iloc[:, request.wanted(header)]


def _read_statistical(
    path: Path, request: Request, read: Callable
) -> Iterator[tuple[pd.DataFrame, dict]]:
    _, about = read(str(path), metadataonly=True)
    request.check_size(about.number_rows or 0)
    names = [about.column_names[i] for i in request.wanted(about.column_names)]
    # Each part costs a pass over a compressed file, so these parts are larger.
    size = 0 if request.whole else 5 * _CELLS_IN_A_PART // max(len(names), 10)
    for start in count(0, size):
        frame, about = read(str(path), usecols=names, row_offset=start, row_limit=size)
        yield frame.set_axis(frame.index + start + 1), about.variable_value_labels
        if request.whole or len(frame) < size:
            return


def _read_parquet(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
    request.check_size(file.metadata.num_rows)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
    names, start = [names[i] for i in request.wanted(names)], 0
    # pandas stores an index that counts up as its bounds, and not as a column.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    counters = [index for index in indexes if isinstance(index, dict) and index["name"]]
    size = _CELLS_IN_A_PART // max(len(names), 10)
    for part in [file.read(names)] if request.whole else file.iter_batches(size, columns=names):
        frame, places = part.to_pandas(ignore_metadata=True), start + np.arange(len(part))
        for index in counters:
            if index["name"] not in frame:
                frame.insert(0, index["name"], index["start"] + index["step"] * places)
        yield frame.set_axis(places + 1)
        start += len(part)

"""Reading a table from any supported file, with its rows numbered as the user sees them."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyreadstat
from python_calamine import CalamineError

from hazardformer.cohort.text import TEXT, check_distinct, name_key
from hazardformer.errors import InputError, listed
from hazardformer.limits import check_limit

_HEADER_WITHIN = 40
_EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_STATISTICAL: dict[str, Callable] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """A file's cells, and the value labels that Stata and SPSS keep for coded columns."""

    frame: pd.DataFrame
    labels: dict[str, dict] = field(default_factory=dict)

    def labelled(self, column: pd.Series) -> pd.Series:
        """Replace a column's codes by their labels, if all of them have one."""
        labels = self.labels.get(str(column.name), {})
        return column.map(labels) if labels and column.dropna().isin(list(labels)).all() else column


@dataclass(frozen=True)
class _Request:
    path: Path
    expected: set[str]
    only: set[str] | None
    limit: str

    def wanted(self, names: Sequence[object]) -> list[int]:
        return [
            i for i, name in enumerate(names) if self.only is None or name_key(name) in self.only
        ]

    def header_score(self, cells: Sequence[object]) -> tuple[int, int]:
        keys = [name_key(cell) for cell in cells if pd.notna(cell) and str(cell).strip()]
        return len(self.expected.intersection(keys)), len(keys)

    def check_size(self, rows: int) -> None:
        check_limit(self.limit, rows, "Use a sample, or split the file.")


def read_table(
    path: Path,
    expected: Iterable[str],
    only: Collection[str] | None = None,
    sheet: str | None = None,
    limit: str = "people",
) -> Table:
    """Read the columns `only`, or all. The `expected` names show which row is the header."""
    if not path.is_file():
        raise InputError(
            "This is a folder: give a file." if path.is_dir() else "There is no such file."
        )
    keys = None if only is None else set(map(name_key, only))
    request, suffix = _Request(path, set(map(name_key, expected)), keys, limit), path.suffix.lower()
    try:
        if suffix in _EXCEL:
            table = _read_excel(request, sheet)
        elif suffix in _STATISTICAL:
            table = _read_statistical(request, _STATISTICAL[suffix])
        else:
            table = _read_parquet(request) if suffix in (".parquet", ".pq") else _read_text(request)
    except (OSError, UnicodeError, pa.ArrowException, CalamineError, pyreadstat.ReadstatError):
        raise InputError(
            "The file cannot be read. Check that it is whole and matches its extension, and save "
            "text as UTF-8. CSV, TSV, Excel, Parquet, Stata, SPSS and SAS files are supported."
        ) from None
    return Table(_without_padding(table.frame), table.labels)


def _read_text(request: _Request) -> Table:
    with request.path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, _HEADER_WITHIN))
    candidates = []
    for separator in ",;\t|":
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in reader:
                candidates.append((row, separator, reader.line_num))
    if not any(row for row, _, _ in candidates):
        raise InputError("The file is empty.")
    header, separator, line = max(candidates, key=lambda found: request.header_score(found[0]))
    skipped: list[int] = []
    ragged: list[int] = []

    def wrong_length(row: pyarrow.csv.InvalidRow) -> str:
        (ragged if row.text.strip(f' \t"{separator}') else skipped).append(row.number)
        return "skip"

    places, batches = [str(i) for i in request.wanted(header)], []
    if len(head) > line and places:
        for batch in pyarrow.csv.open_csv(
            request.path,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=1 << 23,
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
            batches.append(batch)
            request.check_size(sum(map(len, batches)))
    if ragged:
        raise InputError(
            f"Row {listed(ragged)} does not have the {len(header)} fields of the header in row "
            f"{line}. Complete or remove it, and put text that holds {separator!r} in quotes."
        )
    schema = pa.schema([(place, pa.string()) for place in places])
    frame = pa.Table.from_batches(batches, schema).to_pandas(
        types_mapper=lambda _: pd.StringDtype("pyarrow")
    )
    rows = line + 1 + np.arange(len(frame) + len(skipped))
    frame = frame.apply(_unquoted)
    return Table(
        frame.set_axis(rows[~np.isin(rows, skipped)]).set_axis(
            [header[int(i)] for i in places], axis=1
        )
    )


def _unquoted(cells: pd.Series) -> pd.Series:
    """Remove quotes that follow a space, and the apostrophe of `report.files.as_text`."""
    if not cells.str.contains("^[ ']").any():
        return cells
    cells = cells.str.replace(r'^ +"(.*)"$', r"\1", regex=True)
    return cells.str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)


def _read_excel(request: _Request, sheet: str | None) -> Table:
    sheets = pd.read_excel(
        request.path,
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
    return Table(frame.iloc[:, request.wanted(header)])


def _read_statistical(request: _Request, read: Callable) -> Table:
    _, about = read(str(request.path), metadataonly=True)
    request.check_size(about.number_rows or 0)
    names = [about.column_names[i] for i in request.wanted(about.column_names)]
    frame, about = read(str(request.path), usecols=names)
    return Table(frame.set_axis(frame.index + 1), about.variable_value_labels)


def _read_parquet(request: _Request) -> Table:
    file = pyarrow.parquet.ParquetFile(request.path)
    request.check_size(file.metadata.num_rows)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
    frame = file.read(
        [names[i] for i in request.wanted(names)], use_pandas_metadata=True
    ).to_pandas()
    frame = frame.reset_index(drop=frame.index.names == [None])
    return Table(frame.set_axis(frame.index + 1))


def _without_padding(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows and nameless empty columns, and refuse what is left if it is no table."""
    filled = np.empty(frame.shape, bool)
    for i, (_, cells) in enumerate(frame.items()):
        filled[:, i] = cells.str.strip() != "" if cells.dtype == TEXT else cells.notna()
    names = [" ".join(str(name).split()) for name in frame.columns]
    used = filled.any(0) | np.array([bool(name) for name in names], bool)
    frame = frame.set_axis([name or f"column {i + 1}" for i, name in enumerate(names)], axis=1)
    frame = frame.loc[filled.any(1), used]
    check_distinct(frame)
    if frame.shape[1] and not len(frame):
        raise InputError("There are no rows below the header.")
    if len(frame) and any(_TOTAL.fullmatch(str(cell)) for cell in frame.iloc[-1, :1]):
        raise InputError(f"Row {frame.index[-1]} holds totals, not a person. Remove it.")
    return frame

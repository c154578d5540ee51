"""Parquet files, and folders of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.parquet

from hazardformer.common.errors import InputError
from hazardformer.io.formats.read_request import Part, ReadRequest


def read_parquet(source: IO[bytes], request: ReadRequest) -> Iterator[Part]:
    """Yield the wanted columns, with any named index of pandas as a column too."""
    file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
    request.check_size(file.metadata.num_rows)
    stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
    names = [stored[i] for i in request.wanted(stored)]
    # pandas stores an index that counts up as its bounds, and not as a column.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    counters = [index for index in indexes if isinstance(index, dict) and index["name"]]
    if request.whole:
        parts = [file.read(names, use_threads=False)]
    else:
        size = request.rows_in_a_part(len(names))
        parts = file.iter_batches(size, columns=names, use_threads=False)
    start = 0
    for part in parts:
        frame = part.to_pandas(ignore_metadata=True)
        positions = start + np.arange(len(part))
        for index in counters:
            if index["name"] not in frame:
                frame.insert(0, index["name"], index["start"] + index["step"] * positions)
        yield frame.set_axis(positions + 1), {}
        start += len(part)


def parquet_files(folder: Path) -> list[Path]:
    """Return the files that hold a folder's table. Of a MEDS dataset, they are those in `data`."""
    if (folder / "data").is_dir() and (folder / "metadata").is_dir():
        folder = folder / "data"
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq")
        and path.is_file()
        # Spark and Delta Lake keep their own files under such names.
        and not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)
    )


def read_parquet_folder(folder: Path, request: ReadRequest) -> Iterator[Part]:
    """Read a folder's files as one table, whose rows are numbered through all of them."""
    parts = _frames_of_folder(folder, request)
    for frame in [pd.concat(parts)] if request.whole else parts:
        yield frame, {}


def _frames_of_folder(folder: Path, request: ReadRequest) -> Iterator[pd.DataFrame]:
    paths = parquet_files(folder)
    if not paths:
        raise InputError("This is a folder without Parquet files: give a file.")
    rows = 0
    names = None
    for path in paths:
        # A subfolder such as `year=2020` gives a column of the files inside it.
        pairs = [name.split("=", 1) for name in path.relative_to(folder).parts[:-1] if "=" in name]
        constants = {name: unquote(value) for name, value in pairs}
        with path.open("rb") as file:
            for part, _ in read_parquet(file, request):
                frame = part.assign(**constants)
                names = list(frame) if names is None else names
                if set(frame) != set(names):
                    raise InputError(
                        f"{path.relative_to(folder)} has other columns than the files before it. "
                        "Give a folder that holds one table."
                    )
                request.check_size(rows + len(frame))
                yield frame[names].set_axis(pd.RangeIndex(rows + 1, rows + len(frame) + 1))
                rows += len(frame)

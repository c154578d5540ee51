"""Parquet files."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow.parquet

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

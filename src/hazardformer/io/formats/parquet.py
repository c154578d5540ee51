"""Parquet files."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow.parquet

from hazardformer.io.formats.request import Part, Request


def read_parquet(source: IO[bytes], request: Request) -> Iterator[Part]:
    file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
    request.check_size(file.metadata.num_rows)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
    names, start = [names[i] for i in request.wanted(names)], 0
    # pandas stores an index that counts up as its bounds, and not as a column.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    counters = [index for index in indexes if isinstance(index, dict) and index["name"]]
    size = request.CELLS_IN_A_PART // max(len(names), 10)
    for part in (
        [file.read(names, use_threads=False)]
        if request.whole
        else file.iter_batches(size, columns=names, use_threads=False)
    ):
        frame, places = part.to_pandas(ignore_metadata=True), start + np.arange(len(part))
        for index in counters:
            if index["name"] not in frame:
                frame.insert(0, index["name"], index["start"] + index["step"] * places)
        yield frame.set_axis(places + 1), {}
        start += len(part)

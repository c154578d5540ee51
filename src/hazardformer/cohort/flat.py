"""Frames side by side in one table that Parquet can hold, and back again without loss."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from hazardformer.io.text import TEXT

Schema = dict[str, list[dict[str, Any]]]


def flatten(parts: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, Schema]:
    """Join frames of the same length. The schema, which JSON can hold, says how to part them."""
    columns: dict[str, Any] = {}
    schema: Schema = {part: [] for part in parts}
    for part, frame in parts.items():
        for name, column in frame.items():
            stored = f"{part}: {name}" if str(name) in columns else str(name)
            about = {"name": name, "stored": stored, "dtype": _dtype_name(column)}
            if column.dtype == "category" or (
                column.dtype == object and not is_string_dtype(column)
            ):
                # Parquet holds no mixture such as 0 and "death", and forgets unused levels.
                labels = column.astype("category").cat
                about["levels"] = list(map(_plain, labels.categories))
                column = labels.rename_categories(_spellings(about["levels"]))
            columns[stored] = column.array
            schema[part].append(about)
    return pd.DataFrame(columns), schema


def unflatten(table: pd.DataFrame, schema: Schema) -> dict[str, pd.DataFrame]:
    """Return the frames that `flatten` took, each indexed from 0."""
    table = pd.DataFrame(table)  # without its attrs, which pandas would copy to every column
    return {
        part: pd.DataFrame(
            {about["name"]: _restored(table[about["stored"]], about) for about in columns},
            pd.RangeIndex(len(table)),
        )
        for part, columns in schema.items()
    }


def _restored(column: pd.Series, about: dict[str, Any]) -> Any:
    if "levels" in about:
        codes = pd.Categorical(column, _spellings(about["levels"])).codes
        column = pd.Series(pd.Categorical.from_codes(codes, about["levels"]))
    return column.astype(about["dtype"]).array


def _dtype_name(column: pd.Series) -> str:
    return TEXT if column.dtype == TEXT else str(column.dtype)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _spellings(levels: list) -> list[str]:
    """Return distinct text for each level, even for both 1 and "1"."""
    plain = list(map(str, levels))
    return plain if len(set(plain)) == len(plain) else list(map(repr, levels))

"""Tables in memory, whichever library made them."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from hazardformer.common.errors import InputError


@runtime_checkable
class Convertible(Protocol):
    """A polars frame or an Arrow table."""

    def to_pandas(self) -> pd.DataFrame: ...


def as_pandas(table: Any) -> pd.DataFrame:
    """Return a pandas frame as it is, and convert any other table, keeping its column names."""
    if isinstance(table, pd.DataFrame):
        return table
    try:
        return pd.DataFrame(table.to_pandas() if isinstance(table, Convertible) else table)
    except (TypeError, ValueError):
        raise InputError(
            f"Expected a table, and not a {type(table).__name__}. Collect a lazy frame first."
        ) from None


def as_typed(column: pd.Series) -> pd.Series:
    """Return numbers that were stored in four bytes as the decimals that were typed.

    In four bytes 0.1 becomes 0.10000000149, which is after a horizon of 0.1.
    """
    if column.dtype.kind != "f":
        return column
    column = column.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        single = column.to_numpy(np.float32)
        whole = column % 1 == 0
    if not np.array_equal(single, column, equal_nan=True) or whole.sum() == column.count():
        return column
    shortest = pa.array(single).cast(pa.string()).cast(pa.float64()).to_numpy()
    return column.where(whole, shortest)

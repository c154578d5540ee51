"""Tables in memory, whichever library made them."""

from typing import Any, Protocol, runtime_checkable

import pandas as pd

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

"""Tables that are already in memory: pandas' own, and those of polars or Arrow."""

from pathlib import Path
from typing import Protocol, runtime_checkable

import pandas as pd


@runtime_checkable
class Convertible(Protocol):
    """A polars frame or an Arrow table."""

    def to_pandas(self) -> pd.DataFrame: ...


Frame = pd.DataFrame | Convertible
Source = Path | Frame


def as_pandas(frame: Frame) -> pd.DataFrame:
    """Return a pandas frame as it is, and any other converted."""
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a new frame, whose first columns are the named levels of the index."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame.copy()

"""Tables that are already in memory, as a source beside files."""

from pathlib import Path

import pandas as pd

from hazardformer.common.frames import Convertible

Frame = pd.DataFrame | Convertible
Source = Path | Frame


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a new frame, whose first columns are the named levels of the index."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame.copy()

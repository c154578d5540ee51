"""Whom a prediction is for, and from when."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Query:
    """The people to predict for. `RiskModel.predict_risk` describes each field.

    Public methods take these as separate arguments, and pass them on as this one object.
    """

    X: Any
    visits: pd.DataFrame | None = None
    landmark: Any = None
    given: Any = None
    entry: Any = None

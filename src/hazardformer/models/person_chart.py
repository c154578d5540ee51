"""The numbers in the chart of one person, which `plot` draws."""

from typing import Any

import numpy as np
import pandas as pd

OTHERS = "All others"
_MOST_BARS = 7
_SMALLEST_BAR = 0.0005  # a smaller contribution would read as 0.0 percentage points


def risk_curves(model: Any, X: pd.DataFrame, times: np.ndarray, **history: Any) -> np.ndarray:
    """Return one person's risks as (causes, curves, times).

    The first curve is the risk. If the model has intervals, the lower and upper limits follow.
    `history` holds the arguments `visits`, `landmark` and `entry` of `predict_risk`.
    """
    curves = [model.predict_risk(X, times, **history)]
    if model.has_intervals:
        curves += model.predict_risk_interval(X, times, **history)
    return np.concatenate(curves).swapaxes(0, 1)


def largest_contributions(contributions: pd.Series) -> pd.Series:
    """Return the largest contributions of covariates to a risk, and then the sum of the others."""
    sizes = contributions.abs().sort_values(ascending=False)
    largest = contributions[sizes.index[sizes >= _SMALLEST_BAR][:_MOST_BARS]]
    others = contributions.sum() - largest.sum()
    if abs(others) < _SMALLEST_BAR:
        return largest
    return pd.concat([largest, pd.Series({OTHERS: others})])

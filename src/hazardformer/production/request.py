"""What batch prediction and the calculator both settle before they predict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.models import RiskModel
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.outcomes import check_horizons


def horizons_for(model: RiskModel, asked: Sequence[float], landmark: float | None) -> np.ndarray:
    """Check the horizons asked for, or give those of the model's that follow-up reaches."""
    if min(asked, default=1) <= 0:
        raise InputError("Horizons must be above 0.")
    last = model.follow_up(landmark)
    reached = [time for time in model.horizons_ if time <= last]
    return check_horizons(np.unique(asked or reached or model.horizons_), last)


def with_entry_column(model: RiskModel) -> Preprocessor:
    """Return the model's preprocessor. If fitted in Python, it knows the entry by y's name."""
    fitted = model.preprocessor_
    name = (fitted.entry_column or "entry") if model.delayed_entry else None
    return replace(fitted, entry_column=name)


def unusual_entries(
    model: RiskModel, entry: np.ndarray, horizon: float, landmark: float | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each way in which times of entry lead outside the training data, and the people."""
    grid, start = model.grid_, entry + (landmark or 0)
    if (early := start < grid.start - grid.widths[0]).any():
        yield "an entry before any in training, which counts as the first of those", early
    if (late := start + horizon > grid.ends[-1]).any():
        yield (
            "an entry whose horizon passes the last time in training, where hazards level off",
            late,
        )

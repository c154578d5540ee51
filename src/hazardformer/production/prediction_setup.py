"""What batch prediction and the calculator both work out before they predict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.models import RiskModel
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.near_ties import TOLERANCE, snap
from hazardformer.survival.outcomes import check_horizons


def horizons_for(model: RiskModel, asked: Sequence[float], landmark: float | None) -> np.ndarray:
    """Check the horizons asked for. Without any, return the model's own that follow-up reaches."""
    if any(time <= 0 for time in asked):
        raise InputError("Horizons must be above 0.")
    last = model.follow_up(landmark)
    own = np.array(model.horizons_)
    reached = own[snap(own, last) <= last].tolist()
    return check_horizons(np.unique(asked or reached or own), last)


def with_entry_column(model: RiskModel) -> Preprocessor:
    """Return the model's preprocessor, with the column of entry named if the model needs one.

    A model that was fitted in Python knows that column as `entry`.
    """
    fitted = model.preprocessor_
    name = (fitted.entry_column or "entry") if model.delayed_entry else None
    return replace(fitted, entry_column=name)


def unusual_entries(
    model: RiskModel, entry: np.ndarray, horizon: float, landmark: float | np.ndarray | None
) -> list[tuple[str, np.ndarray]]:
    """Return each way in which times of entry lead outside the training data, and for whom."""
    grid = model.grid_
    start = entry + (0 if landmark is None else landmark)
    problems = {
        "an entry before any in training, which counts as the earliest of those": (
            start < grid.start - grid.widths[0]
        ),
        "an entry whose horizon is past the last time in training, so later hazards are constant": (
            start + horizon > grid.ends[-1]
        ),
    }
    return [(problem, people) for problem, people in problems.items() if people.any()]


def unusual_landmarks(
    model: RiskModel, landmarks: np.ndarray, horizon: float
) -> list[tuple[str, np.ndarray]]:
    """Return each way in which people's own landmarks leave risks empty, and for whom."""
    fitted = model.preprocessor_
    covered = fitted.covers(landmarks)
    span = f"{min(fitted.landmarks):g} to {max(fitted.landmarks):g}"
    problems = {
        f"a landmark that is missing or outside those of training ({span}), so the risks are "
        "empty": ~covered,
        "a landmark whose horizon is past the follow-up of training, so that risk is "
        "empty": model.follow_up(landmarks) < horizon * (1 - TOLERANCE),
    }
    return [(problem, people) for problem, people in problems.items() if people.any()]

"""Between hazards and risks, both of shape (..., causes, steps)."""

from typing import Any

import numpy as np
from scipy.special import exprel

Array = Any  # of NumPy or of torch
_NOBODY_LEFT = 1e-12  # a chance of being event-free that is only rounding error


def event_chances(hazard: Array) -> Array:
    """Return the chance of each cause in each step: its hazard, times that of no event before."""
    survival = (1 - hazard.sum(-2)).clip(min=0).cumprod(-1)
    chances = hazard * 1  # a copy, in either library
    chances[..., 1:] = hazard[..., 1:] * survival[..., None, :-1]
    return chances


def risk_from_hazard(hazard: np.ndarray) -> np.ndarray:
    """Return the risk at the end of each step."""
    return np.minimum(event_chances(hazard).cumsum(-1), 1)


def hazard_from_risk(risk: np.ndarray) -> np.ndarray:
    """Invert `risk_from_hazard`. Hazards are 0 once nobody is left."""
    jumps = np.diff(risk, prepend=0, axis=-1)
    before = 1 - (risk - jumps).sum(-2, keepdims=True)
    return np.divide(jumps, before, out=np.zeros_like(jumps), where=before > _NOBODY_LEFT)


def cumulative_from_hazard(hazard: np.ndarray) -> np.ndarray:
    """Return the integrals over each step of the constant rates that give these chances."""
    total = hazard.sum(-2, keepdims=True).clip(_NOBODY_LEFT, 1 - _NOBODY_LEFT)
    return hazard * (-np.log1p(-total) / total)


def hazard_from_cumulative(cumulative: np.ndarray) -> np.ndarray:
    """Invert `cumulative_from_hazard`."""
    return cumulative * exprel(-cumulative.sum(-2, keepdims=True))


def interpolate(values: np.ndarray, known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate the last axis linearly from the `known` times, starting from 0 at time 0."""
    right = np.searchsorted(known, times)
    start = np.where(right > 0, known[right - 1], 0)
    width = known[right] - start
    share = np.divide(times - start, width, out=np.ones(len(times)), where=width > 0)
    left = values[..., right - 1] * (right > 0)
    return left + (values[..., right] - left) * share

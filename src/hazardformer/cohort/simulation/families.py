"""Families of true hazards. Each maps uniform draws to covariates and their hazards.

Covariates are columns of shape (people, 1), so that they broadcast against the steps `t`.
The numbers in the formulas define the simulation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

STEPS = np.arange(1.0, 31.0)
t = STEPS  # as the formulas write it

Hazards = dict[str, np.ndarray]


@dataclass(frozen=True)
class Family:
    """How many covariates a family has, their distribution and the hazard of each cause."""

    width: int
    hazards: Callable[[np.ndarray], Hazards]
    covariates: Callable[[np.ndarray], np.ndarray] = np.asarray


def _bell(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    return np.exp(-(((t - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


def _normal_and_binary(uniform: np.ndarray) -> np.ndarray:
    """Standard normal covariates, but for the last two, which are 0 or 1."""
    return np.column_stack([ndtri(uniform[:, :-2]), uniform[:, -2:] < [0.5, 0.3]])


def _correlated(uniform: np.ndarray) -> np.ndarray:
    """Standard normal covariates whose neighbours correlate at 0.6."""
    position = np.arange(uniform.shape[1])
    return ndtri(uniform) @ np.linalg.cholesky(0.6 ** abs(position[:, None] - position)).T


def _paper(x: np.ndarray) -> Hazards:
    x1, x2, x3, x4, x5 = x
    onset = 4 + 9 * (x1 * x2 + x3**2 + np.sqrt(x4 * x5))
    return {
        "proportional": 0.012 * np.exp(np.tensordot([1, -0.8, 0.6, -0.4, 0.2], x - 0.5, 1)),
        "increasing": 0.055 * expit((t - onset) / 2.5),
        "non-monotonic": 0.4 * _bell(3 + 11 * (x2 + x3), 1.5 + 1.5 * (x4 + x5)),
    }


def _proportional(x: np.ndarray) -> Hazards:
    first = np.tensordot([0.5, -0.3, 0.2, 0.1, 0, 0, 0.4, -0.3], x, 1)
    second = np.tensordot([0.2, 0.2, -0.4, 0, 0.3, 0, 0, 0.5], x, 1)
    return {
        "rising": -np.expm1(-0.004 * t**0.6 * np.exp(first)),
        "falling": -np.expm1(-0.025 * t**-0.3 * np.exp(second)),
    }


def _crossing(x: np.ndarray) -> Hazards:
    return {
        "reversing": 0.4 * expit(-3.2 + (0.7 * x[0] + x[4] - 0.5) * (1 - t / 13) + 0.3 * x[1]),
        "waning": 0.4 * expit(-3.5 + x[2] * (1.5 * np.exp(-t / 6) - 0.4) + 0.5 * x[5]),
    }


def _interactions(x: np.ndarray) -> Hazards:
    both = (x[0] > 0.5) & (x[1] > 0.4)
    return {
        "threshold": 0.008 + 0.07 * both * (t <= 12) + 0.04 * (x[2] > 0.7) * (t > 12),
        "product": 0.012 * np.exp(8 * (x[3] - 0.5) * (x[4] - 0.5) * np.sqrt(t / 30) + x[0] - 0.5),
    }


def _periodic(x: np.ndarray) -> Hazards:
    return {
        "shifted": 0.014 * np.exp(1.2 * np.sin(2 * np.pi * t / 12 + 4 * x[0]) + x[1] - 0.5),
        "scaled": 0.012 * np.exp(2 * x[2] * np.cos(2 * np.pi * t / 7) - 0.8 * (x[3] - 0.5)),
    }


def _spikes(x: np.ndarray) -> Hazards:
    return {
        "renewal": 0.007 * np.exp(x[1] - 0.5) + 0.35 * np.isin(t, [12, 24]) * x[0] ** 2,
        "review": 0.012 * np.exp(x[2] - 0.5) + 0.2 * np.isin(t, [3, 18]) * expit(8 * x[3] - 5),
    }


def _irrelevant(x: np.ndarray) -> Hazards:
    return {
        "delayed": 0.06 * expit((t - 15 - 5 * x[2] + 3 * x[11]) / 2),
        "early": 0.3 * expit(-3.2 + 1.2 * x[6] * np.cos(t / 8) + 0.4 * x[17]),
    }


def _accelerated(x: np.ndarray) -> Hazards:
    def log_logistic(median: np.ndarray, shape: float) -> np.ndarray:
        return 1 - (1 + ((t - 1) / median) ** shape) / (1 + (t / median) ** shape)

    return {
        "fast": log_logistic(24 * np.exp(0.5 * x[0] - 0.3 * x[1] + 0.3 * x[4]), 3.0),
        "slow": log_logistic(40 * np.exp(0.6 * x[2] + 0.3 * x[0] * x[5]), 1.6),
    }


def _rare(x: np.ndarray) -> Hazards:
    return {
        "common": 0.005 + 0.5 * _bell(5 + 20 * x[0], 3 + 3 * x[1]) * (0.5 + x[2]),
        "rare": 0.0015 * np.exp(2 * (x[3] - 0.5) * (1 - t / 20)),
    }


FAMILIES = {
    "paper": Family(5, _paper),
    "proportional": Family(8, _proportional, _normal_and_binary),
    "crossing": Family(6, _crossing, _normal_and_binary),
    "interactions": Family(6, _interactions),
    "periodic": Family(5, _periodic),
    "spikes": Family(5, _spikes),
    "irrelevant": Family(25, _irrelevant, _correlated),
    # No default of any model may be chosen by looking at these two.
    "accelerated": Family(6, _accelerated, _normal_and_binary),
    "rare": Family(5, _rare),
}

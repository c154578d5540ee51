"""A cohort like a registry's: many covariates, a large category, gaps, thresholds, interactions."""

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer.cohort.simulation.families import Hazards, t

_NUMBERS, _CENTRES = 40, 60
_SKEWED, _BINARY, _WITH_GAPS = slice(0, 30, 3), slice(32, 40), slice(1, 32, 4)
# When a term acts: throughout, early or late.
_TIMINGS = np.stack([np.ones(len(t)), 1.5 * np.exp(-t / 8), 1.5 * expit((t - 15) / 3)])


def draw_registry(
    ids: pd.Index, random: np.random.Generator, truth: int = 0
) -> tuple[pd.DataFrame, Hazards]:
    """Return covariates and hazards. `truth` seeds which terms there are: never tune on 0.

    A gap has an effect of its own in place of its value's, so the hazards follow from what is seen.
    """
    place = np.arange(_NUMBERS)
    mixing = np.linalg.cholesky(0.5 ** abs(place[:, None] - place))
    z = random.normal(size=(len(ids), _NUMBERS)) @ mixing.T
    z[:, _BINARY] = np.where(z[:, _BINARY] > np.linspace(0, 1.2, 8), 1.5, -0.5)
    gaps = random.uniform(size=(len(ids), 8)) < expit(z[:, :1] / 2 + np.linspace(-2.5, -0.5, 8))
    shares = 1 / np.arange(3, _CENTRES + 3)
    centre = random.choice(_CENTRES, len(ids), p=shares / shares.sum())

    x = z.copy()
    x[:, _SKEWED], x[:, _BINARY] = np.exp(0.8 * z[:, _SKEWED]), z[:, _BINARY] > 0
    x[:, _WITH_GAPS][gaps], z[:, _WITH_GAPS][gaps] = np.nan, 0
    X = pd.DataFrame(x, ids, [f"x{j + 1}" for j in place])
    X["centre"] = np.array([f"c{level + 1}" for level in range(_CENTRES)])[centre]

    terms = np.random.default_rng(truth)
    baselines = {"relapse": -4.2 - t / 40, "death": -5.2 + t / 30}
    return X, {
        cause: 0.45 * expit(0.8 + baseline + _effects(z, gaps, centre, terms))
        for cause, baseline in baselines.items()
    }


def _effects(
    z: np.ndarray, gaps: np.ndarray, centre: np.ndarray, terms: np.random.Generator
) -> np.ndarray:
    """Sum one cause's terms, to (people, steps). A third of the covariates have no effect."""
    active = terms.permutation(_NUMBERS)[:27]

    def line() -> np.ndarray:
        return z[:, terms.choice(active)]

    def threshold() -> np.ndarray:
        return (terms.choice([-1, 1]) * line() > terms.uniform(-0.3, 1.2)) - 0.3

    kinds = [
        (8, 0.2, line),
        (10, 0.5, threshold),
        (3, 0.3, lambda: abs(line()) - 0.8),
        (6, 1.0, lambda: threshold() * threshold()),
        (4, 0.5, lambda: threshold() * line()),
        (3, 0.2, lambda: line() * line()),
    ]
    by_timing = np.zeros((len(z), len(_TIMINGS)))
    by_timing[:, 0] = terms.normal(0, 0.3, _CENTRES)[centre] + (gaps - 0.2) @ terms.normal(
        0, 0.3, 8
    )
    for count, size, term in kinds:
        for _ in range(count):
            effect = size * terms.choice([-1, 1]) * terms.uniform(0.6, 1.4)
            by_timing[:, terms.choice(3, p=[0.5, 0.25, 0.25])] += effect * term()
    return by_timing @ _TIMINGS

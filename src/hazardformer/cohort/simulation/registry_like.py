"""A cohort like a registry's: many covariates, a large category, missing values and interactions.

The numbers in the formulas define the simulation.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer.cohort.simulation.families import STEPS, Hazards

_NUMBERS = 40
_WITH_AN_EFFECT = 27  # of the numbers, for each cause
_CENTRES = 60
# Which of the numbers are of each kind. Eight are binary, and eight have missing values.
_SKEWED = slice(0, 30, 3)
_BINARY = slice(32, 40)
_INCOMPLETE = slice(1, 32, 4)
# When a term acts: throughout, early or late.
_TIMINGS = np.stack([np.ones(len(STEPS)), 1.5 * np.exp(-STEPS / 8), 1.5 * expit((STEPS - 15) / 3)])
_TIMING_SHARES = [0.5, 0.25, 0.25]


def draw_registry(
    ids: pd.Index, random: np.random.Generator, truth: int = 0
) -> tuple[pd.DataFrame, Hazards]:
    """Return covariates and hazards. `truth` seeds which terms there are: never tune on 0.

    A missing value has an effect of its own, so the hazards follow from what is observed.
    """
    people = len(ids)
    place = np.arange(_NUMBERS)
    mixing = np.linalg.cholesky(0.5 ** abs(place[:, None] - place))
    latent = random.normal(size=(people, _NUMBERS)) @ mixing.T
    latent[:, _BINARY] = np.where(latent[:, _BINARY] > np.linspace(0, 1.2, 8), 1.5, -0.5)
    chance_missing = expit(latent[:, :1] / 2 + np.linspace(-2.5, -0.5, 8))
    missing = random.uniform(size=chance_missing.shape) < chance_missing
    sizes = 1 / np.arange(3, _CENTRES + 3)
    centre = random.choice(_CENTRES, people, p=sizes / sizes.sum())

    observed = latent.copy()
    observed[:, _SKEWED] = np.exp(0.8 * latent[:, _SKEWED])
    observed[:, _BINARY] = latent[:, _BINARY] > 0
    observed[:, _INCOMPLETE][missing] = np.nan
    latent[:, _INCOMPLETE][missing] = 0
    X = pd.DataFrame(observed, ids, [f"x{j + 1}" for j in place])
    X["centre"] = np.array([f"c{level + 1}" for level in range(_CENTRES)])[centre]

    terms = np.random.default_rng(truth)
    baselines = {"relapse": -4.2 - STEPS / 40, "death": -5.2 + STEPS / 30}
    return X, {
        cause: 0.45 * expit(0.8 + baseline + _effects(latent, missing, centre, terms))
        for cause, baseline in baselines.items()
    }


def _effects(
    latent: np.ndarray, missing: np.ndarray, centre: np.ndarray, terms: np.random.Generator
) -> np.ndarray:
    """Draw one cause's terms, and return their sum (people, steps)."""
    active = terms.permutation(_NUMBERS)[:_WITH_AN_EFFECT]

    def line() -> np.ndarray:
        return latent[:, terms.choice(active)]

    def threshold() -> np.ndarray:
        return (terms.choice([-1, 1]) * line() > terms.uniform(-0.3, 1.2)) - 0.3

    kinds = [  # how many terms, their typical size, and their form
        (8, 0.2, line),
        (10, 0.5, threshold),
        (3, 0.3, lambda: abs(line()) - 0.8),
        (6, 1.0, lambda: threshold() * threshold()),
        (4, 0.5, lambda: threshold() * line()),
        (3, 0.2, lambda: line() * line()),
    ]
    of_centre = terms.normal(0, 0.3, _CENTRES)[centre]
    of_missing = (missing - 0.2) @ terms.normal(0, 0.3, missing.shape[1])
    by_timing = np.zeros((len(latent), len(_TIMINGS)))
    by_timing[:, 0] = of_centre + of_missing
    for count, size, term in kinds:
        for _ in range(count):
            effect = size * terms.choice([-1, 1]) * terms.uniform(0.6, 1.4)
            timing = terms.choice(len(_TIMINGS), p=_TIMING_SHARES)
            by_timing[:, timing] += effect * term()
    return by_timing @ _TIMINGS

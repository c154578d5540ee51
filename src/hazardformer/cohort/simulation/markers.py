"""Hazards that depend on the course of two markers: the trend of one, and a peak of the other.

The numbers in the formulas define the simulation.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer.cohort.simulation.families import STEPS, Hazards

LANDMARK = 10.0
_VISITS = 10  # planned for each person
_LAST_VISIT = 1.25  # times the landmark, so that some visits come too late to be used
_ATTENDED_SHARE = 0.8
_MISSING_SHARE = 0.1  # of the drifting marker's values
_FLARING_SHARE = 0.5  # of the people


def draw_markers(
    ids: pd.Index, random: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame, Hazards]:
    """Return covariates, irregular visits with some missing values, and hazards."""
    people = len(ids)
    shape = (people, _VISITS)
    x = random.normal(size=(people, 2))
    level, trend = random.normal(size=(2, people, 1))
    when = (np.arange(_VISITS) + random.uniform(size=shape)) * _LAST_VISIT * LANDMARK / _VISITS
    attended = random.uniform(size=shape) < _ATTENDED_SHARE
    attended[:, 0] = True
    early = attended & (when <= LANDMARK)

    drifting = level + trend * when / 5 + random.normal(0, 0.15, shape)
    drifting[random.uniform(size=shape) < _MISSING_SHARE] = np.nan

    # A flare comes at any one of a person's visits before the landmark.
    flare_visit = (random.uniform(size=shape) * early).argmax(axis=1)
    height = random.uniform(1, 4, (people, 1)) * (random.uniform(size=(people, 1)) < _FLARING_SHARE)
    flaring = random.normal(0, 0.3, shape) + (np.arange(_VISITS) == flare_visit[:, None]) * height
    peak = np.where(early, flaring, -np.inf).max(axis=1, keepdims=True)

    visits = pd.DataFrame(
        {
            "id": ids.repeat(attended.sum(axis=1)),
            "visit_time": when[attended],
            "drifting": drifting[attended],
            "flaring": flaring[attended],
            "noise": random.normal(size=shape)[attended],
        }
    )
    hazards = {
        "after a peak": 0.3 * expit(-4 + 0.8 * peak + 0.3 * x[:, :1]),
        "with the trend": 0.3 * expit(-3.5 + 0.8 * trend - 0.3 * x[:, 1:] + STEPS / 30),
    }
    return x, visits, hazards

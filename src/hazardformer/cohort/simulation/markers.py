"""Hazards driven by the course of two markers: the trend of one, and a past peak of the other."""

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer.cohort.simulation.families import Hazards, t

LANDMARK = 10.0
_VISITS = 10


def draw_markers(
    ids: pd.Index, random: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame, Hazards]:
    """Return covariates, irregular visits with gaps (some after the landmark), and hazards."""
    people, shape = len(ids), (len(ids), _VISITS)
    x, (level, trend) = random.normal(size=(people, 2)), random.normal(size=(2, people, 1))
    when = (np.arange(_VISITS) + random.uniform(size=shape)) * 1.25 * LANDMARK / _VISITS
    attended = random.uniform(size=shape) < 0.8
    attended[:, 0] = True
    early = attended & (when <= LANDMARK)
    drifting = level + trend * when / 5 + random.normal(0, 0.15, shape)
    drifting[random.uniform(size=shape) < 0.1] = np.nan
    # Half of the people have one flare, at any of their visits.
    flare = np.arange(_VISITS) == (random.uniform(size=shape) * early).argmax(1)[:, None]
    height = random.uniform(1, 4, (people, 1)) * (random.uniform(size=(people, 1)) < 0.5)
    flaring = random.normal(0, 0.3, shape) + flare * height
    peak = np.where(early, flaring, -np.inf).max(1, keepdims=True)
    columns = {
        "visit_time": when,
        "drifting": drifting,
        "flaring": flaring,
        "noise": random.normal(size=shape),
    }
    visits = pd.DataFrame(
        {"id": ids.repeat(attended.sum(1))} | {n: v[attended] for n, v in columns.items()}
    )
    hazards = {
        "after a peak": 0.3 * expit(-4 + 0.8 * peak + 0.3 * x[:, :1]),
        "with the trend": 0.3 * expit(-3.5 + 0.8 * trend - 0.3 * x[:, 1:] + t / 30),
    }
    return x, visits, hazards

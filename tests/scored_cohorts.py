"""A simulated cohort whose true risks are known, and shortcuts to score it."""

import numpy as np
import pandas as pd

from hazardformer import Refitting
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.risks import Risks

TIMES = np.array([4.0, 8])


def draw(n, dependence=0.0, seed=0, mean_follow_up=15):
    """Return covariates, outcomes and true risks. Dropping out may depend on x."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["x", "noise"])
    rates = np.exp(np.outer(X["x"], [0.8, 0])) * [0.05, 0.03]
    dropout = random.exponential(mean_follow_up * np.exp(-dependence * X["x"]))
    latent = np.column_stack([dropout, random.exponential(1 / rates)])
    total = rates.sum(1, keepdims=True)
    truth = (rates / total)[:, :, None] * -np.expm1(-total * TIMES)[:, None]
    return X, pd.DataFrame({"time": latent.min(1), "event": latent.argmin(1)}), truth


def assessed(X, y, risk, censoring="auto"):
    options = Evaluation(
        horizons=[],
        intervals="influence",
        margin=0.01,
        attribution_people=0,
        fold=None,
        censoring=censoring,
    )
    return assess(y, Risks({"cox": risk}, [1, 2], TIMES), TIMES[1:], Refitting(), options, 0, X)


def figure(scores, metric):
    """Return a metric's row, for the first cause at the last time."""
    return scores.metrics.query("metric == @metric and cause == 1 and time == 8").iloc[0]

"""The Brier score and what follows from it (Graf et al. 1999; Gerds and Schumacher 2006)."""

import numpy as np

from hazardformer.evaluation.sample import Estimate, Horizon, Sample, Undefined
from hazardformer.survival.outcomes import Outcomes


def brier(at: Horizon, cause: int, risk: np.ndarray | float) -> Estimate:
    """Return the weighted mean of (case - risk) squared."""
    return at.mean((at.cases(cause) - risk) ** 2)


def brier_null(at: Horizon, cause: int) -> Estimate:
    """Return the Brier score of the Aalen-Johansen estimate, which uses no covariates."""
    return brier(at, cause, at.sample.table.incidence[cause - 1, at.index])


def ipa(model: Estimate, null: Estimate) -> Estimate:
    """Return the index of prediction accuracy: the share of the null score that is removed."""
    if null.value < 1e-15:
        raise Undefined("nobody has had this cause, or everybody has")
    ratio = model.value / null.value
    if model.influence is None or null.influence is None:
        return Estimate(1 - ratio)
    return Estimate(1 - ratio, (ratio * null.influence - model.influence) / null.value)


def time_shares(times: np.ndarray) -> np.ndarray:
    """Return the trapezoid weights that average a curve from the first time to the last."""
    gaps = np.diff(times)
    return (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum()) if len(gaps) else np.ones(1)


def mean_integrated_brier(outcomes: Outcomes, risk: np.ndarray, times: np.ndarray) -> float:
    """Return the main endpoint alone: the Brier score, averaged over time and causes."""
    sample = Sample(outcomes, errors=False)
    scores = [
        np.mean([brier(at, k + 1, risk[sample.order, k, j]).value for k in range(risk.shape[1])])
        for j, at in enumerate(Horizon(sample, time) for time in times)
    ]
    return float(time_shares(times) @ scores)

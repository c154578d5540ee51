"""The net benefit of acting on everyone above a threshold of risk (Vickers et al. 2008)."""

import numpy as np

from hazardformer.evaluation.sample import Estimate, Horizon, Sample

THRESHOLDS = np.r_[1:10, 10:30:2, 30:100:5] / 100


def incidence_among(at: Horizon, cause: int, chosen: np.ndarray) -> Estimate:
    """Return the Aalen-Johansen estimate among the chosen, with their influences only."""
    subset = Sample(at.sample.outcomes[chosen], errors=at.sample.errors)
    return Horizon(subset, at.time).incidence(cause)


def net_benefit(at: Horizon, cause: int, risk: np.ndarray, threshold: float) -> Estimate:
    """Return true positives less false ones at the threshold's odds, for each person."""
    flagged, odds = risk > threshold, threshold / (1 - threshold)
    terms = np.zeros(len(risk))
    if flagged.any():
        among, influence = incidence_among(at, cause, flagged)
        terms[flagged] = (among + (0 if influence is None else influence)) * (1 + odds) - odds
    return Estimate(float(terms.mean()), terms - terms.mean())

"""The net benefit of acting on everyone above a threshold of risk (Vickers et al. 2008)."""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.sample import Estimate

THRESHOLDS = np.r_[1:10, 10:30:2, 30:100:5] / 100


def net_benefit(prediction: Prediction, threshold: float) -> Estimate:
    """Return P (F - (1 - F) odds): P is the share flagged, and F their observed risk."""
    at, flagged = prediction.target.at, prediction.risk > threshold
    if not flagged.any():
        return Estimate(0.0, np.zeros(len(flagged)))
    acted, among = at.sample.mean(flagged), at.incidence_among(prediction.target.cause, flagged)
    gain = (among.value - threshold) / (1 - threshold)
    if acted.influence is None or among.influence is None:
        return Estimate(acted.value * gain)
    return Estimate(
        acted.value * gain, gain * acted.influence + acted.value / (1 - threshold) * among.influence
    )


NET_BENEFIT = Metric("net_benefit", "highest", (-np.inf, 1), symmetric)

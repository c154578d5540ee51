"""The net benefit of acting on everyone whose risk is above a threshold p.

With P the share of people who are flagged, and F their observed risk::

    net benefit = P F - P (1 - F) p / (1 - p)

That is the true positives less the false positives, which count as much as the odds of the
threshold. A risk equal to the threshold is not flagged. F has the tie rule and the assumptions of
this package. Under marginal weights, it is the Aalen-Johansen estimate among the flagged.

References
----------
Vickers AJ, Cronin AM, Elkin EB, Gonen M (2008). Extensions to decision curve analysis, a novel
method for evaluating diagnostic tests, prediction models and molecular markers. BMC Medical
Informatics and Decision Making 8:53.
"""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.sample import Estimate

# From 1% to 95%, and closest together at the low risks where most decisions are made.
THRESHOLDS = np.r_[1:10, 10:30:2, 30:100:5] / 100


def net_benefit(prediction: Prediction, threshold: float) -> Estimate:
    """Return the net benefit at one threshold."""
    target = prediction.target
    flagged = prediction.risk > threshold
    if not flagged.any():
        return Estimate(0.0, np.zeros(len(flagged)))
    share = target.at.sample.mean(flagged)
    risk = target.at.incidence_among(target.cause, flagged)
    benefit_if_flagged = (risk.value - threshold) / (1 - threshold)
    value = share.value * benefit_if_flagged
    if share.influence is None or risk.influence is None:
        return Estimate(value)
    through_risk = share.value / (1 - threshold) * risk.influence
    return Estimate(value, benefit_if_flagged * share.influence + through_risk)


NET_BENEFIT = Metric("net_benefit", "highest", (-np.inf, 1), symmetric)

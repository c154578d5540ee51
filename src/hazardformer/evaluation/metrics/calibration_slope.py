"""The calibration slope: below 1 if risks are too extreme."""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pseudo_values import cloglog, regress
from hazardformer.evaluation.sample import Estimate, NoSpread


def calibration_slope(prediction: Prediction) -> Estimate:
    """Return b in cloglog(observed) = a + b cloglog(risk)."""
    if not prediction.varies:
        raise NoSpread("everyone has the same risk")
    x = cloglog(prediction.risk)
    change, influence = regress(prediction.target, x, np.stack([np.ones(len(x)), x - x.mean()]))
    return Estimate(1 + change, influence)


CALIBRATION_SLOPE = Metric(
    "calibration_slope", 1, (-np.inf, np.inf), symmetric, calibration_slope, digits=2
)

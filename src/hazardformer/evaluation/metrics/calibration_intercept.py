"""The calibration intercept: 0 if risks are right on average."""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pseudo_values import cloglog, regress
from hazardformer.evaluation.sample import Estimate


def calibration_intercept(prediction: Prediction) -> Estimate:
    """Return a in cloglog(observed) = a + cloglog(risk)."""
    return regress(prediction.target, cloglog(prediction.risk), np.ones((1, len(prediction.risk))))


CALIBRATION_INTERCEPT = Metric(
    "calibration_intercept", 0, (-np.inf, np.inf), symmetric, calibration_intercept, digits=2
)

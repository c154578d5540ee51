"""The calibration intercept: 0 if risks are right on average, and above 0 if they are too low.

It is a in this model, fitted by least squares to each person's pseudo-value p[i]::

    cloglog(mean of p[i]) = a + cloglog(r[i]),    where cloglog(x) = log(-log(1 - x))

Pseudo-values have the tie rule and the assumptions of this package.

References
----------
van Geloven N, et al. (2022). Validation of prediction models in the presence of competing risks: a
guide through modern methods. BMJ 377:e069249.
"""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pseudo_values import cloglog, regress
from hazardformer.evaluation.sample import Estimate


def calibration_intercept(prediction: Prediction) -> Estimate:
    """Return the intercept, with the slope fixed at 1."""
    intercept = np.ones((1, len(prediction.risk)))
    return regress(prediction.target, offset=cloglog(prediction.risk), design=intercept)


CALIBRATION_INTERCEPT = Metric(
    "calibration_intercept", 0, (-np.inf, np.inf), symmetric, calibration_intercept, digits=2
)

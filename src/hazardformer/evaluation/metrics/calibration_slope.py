"""The calibration slope: 1 if risks are spread as they should be, and below 1 if too extreme.

It is b in this model, fitted by least squares to each person's pseudo-value p[i]::

    cloglog(mean of p[i]) = a + b cloglog(r[i]),    where cloglog(x) = log(-log(1 - x))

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
from hazardformer.evaluation.sample import Estimate, NoSpread


def calibration_slope(prediction: Prediction) -> Estimate:
    """Return the slope. With the risks as an offset, the fit gives its distance from 1."""
    if not prediction.varies:
        raise NoSpread("everyone has the same risk")
    x = cloglog(prediction.risk)
    design = np.stack([np.ones(len(x)), x - x.mean()])
    distance, influence = regress(prediction.target, offset=x, design=design)
    return Estimate(1 + distance, influence)


CALIBRATION_SLOPE = Metric(
    "calibration_slope", 1, (-np.inf, np.inf), symmetric, calibration_slope, digits=2
)

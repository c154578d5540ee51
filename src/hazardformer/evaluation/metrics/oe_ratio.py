"""Observed over expected (O/E): 1 if risks are right on average, and above 1 if they are too low.

With F the observed risk, which has the tie rule and the assumptions of this package::

    O/E = F / mean of r[i]

References
----------
van Geloven N, et al. (2022). Validation of prediction models in the presence of competing risks: a
guide through modern methods. BMJ 377:e069249.
"""

import numpy as np

from hazardformer.evaluation.intervals import logarithmic
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.metrics.aalen_johansen import observed_risk
from hazardformer.evaluation.sample import Estimate, Undefined, ratio


def oe_ratio(prediction: Prediction) -> Estimate:
    """Return the observed risk over the mean predicted one."""
    observed = observed_risk(prediction)
    expected = prediction.target.at.sample.mean(prediction.risk)
    if not expected.value or not observed.value:
        raise Undefined("no event was observed, or none was predicted")
    return ratio(observed, expected)


OE_RATIO = Metric("oe_ratio", 1, (0, np.inf), logarithmic, oe_ratio, digits=2)

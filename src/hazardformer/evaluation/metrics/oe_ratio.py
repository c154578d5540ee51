"""Observed over expected: whether risks are as high as they should be."""

import numpy as np

from hazardformer.evaluation.intervals import logarithmic
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.metrics.aalen_johansen import observed
from hazardformer.evaluation.sample import Estimate, Undefined


def oe_ratio(prediction: Prediction) -> Estimate:
    """Return the observed risk over the mean predicted one."""
    found, expected = (
        prediction.target.once(observed),
        prediction.target.at.sample.mean(prediction.risk),
    )
    if not expected.value or not found.value:
        raise Undefined("no event was observed, or none was predicted")
    ratio = found.value / expected.value
    if found.influence is None or expected.influence is None:
        return Estimate(ratio)
    return Estimate(ratio, (found.influence - ratio * expected.influence) / expected.value)


OE_RATIO = Metric("oe_ratio", 1, (0, np.inf), logarithmic, oe_ratio, digits=2)

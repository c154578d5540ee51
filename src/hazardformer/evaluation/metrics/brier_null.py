"""The Brier score without covariates."""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.sample import Estimate


def brier_null(target: Target) -> Estimate:
    """Score the observed risk. Under delayed entry, that is the risk from each person's own age."""
    at, entry = target.at, target.at.sample.outcomes.entry
    if entry is None:
        risk = np.asarray(at.weight @ target.cases / at.sample.n)
    else:
        risk = at.sample.curve_by_age.between(entry, (entry + at.time) * (1 + 1e-12))[
            target.cause - 1
        ]
    return brier(Prediction(target, risk))


BRIER_NULL = Metric(
    "brier_null",
    None,
    (0, 1),
    wilson,
    lambda own: own.target.once(brier_null),
    bessel=True,
    digits=4,
)

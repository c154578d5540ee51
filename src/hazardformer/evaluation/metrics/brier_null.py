"""The Brier score without covariates."""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.sample import Estimate


def brier_null(target: Target) -> Estimate:
    """Score the risks that use no covariates."""
    return brier(Prediction(target, target.at.null_risks[target.cause - 1]))


BRIER_NULL = Metric(
    "brier_null",
    None,
    (0, 1),
    wilson,
    lambda own: own.target.once(brier_null),
    bessel=True,
    digits=4,
)

"""The Brier score (Graf et al. 1999; Gerds and Schumacher 2006)."""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.sample import Estimate


def brier(prediction: Prediction) -> Estimate:
    """Return the weighted mean of (case - risk) squared."""
    return prediction.target.at.mean((prediction.target.cases - prediction.risk) ** 2)


BRIER = Metric(
    "brier", "lowest", (0, 1), wilson, lambda own: own.once(brier), bessel=True, digits=4
)

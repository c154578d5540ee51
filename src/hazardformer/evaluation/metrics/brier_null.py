"""The Brier score without covariates, which any useful model must beat.

It is the Brier score of giving everyone the observed risk F, with the same weights, tie rule and
assumptions::

    Brier0 = sum of w[i] (y[i] - F)² / n = F (1 - F)

Under delayed entry (left truncation), each person gets the Aalen-Johansen risk from their own time
of entry instead. So no model gains credit merely for knowing the age.

References
----------
Kattan MW, Gerds TA (2018). The index of prediction accuracy: an intuitive measure useful for
evaluating risk prediction models. Diagnostic and Prognostic Research 2:7.
"""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.sample import Estimate


def brier_null(prediction: Prediction) -> Estimate:
    """Return the score without covariates, which is the same for every model."""
    return prediction.target.once(null_score)


def null_score(target: Target) -> Estimate:
    """Score the risks that use no covariates."""
    return brier(Prediction(target, target.at.null_risks[target.cause - 1]))


BRIER_NULL = Metric("brier_null", None, (0, 1), wilson, brier_null, bessel=True, digits=4)

"""The index of prediction accuracy (Kattan and Gerds 2018)."""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.brier_null import brier_null
from hazardformer.evaluation.sample import Estimate, Undefined


def ipa(prediction: Prediction) -> Estimate:
    """Return 1 - brier / brier_null: the share of the error that the covariates remove."""
    model, null = prediction.once(brier), prediction.target.once(brier_null)
    if null.value < 1e-15:
        raise Undefined("nobody has had this cause, or everybody has")
    ratio = model.value / null.value
    if model.influence is None or null.influence is None:
        return Estimate(1 - ratio)
    return Estimate(1 - ratio, (ratio * null.influence - model.influence) / null.value)


IPA = Metric("ipa", "highest", (-np.inf, 1), symmetric, ipa)

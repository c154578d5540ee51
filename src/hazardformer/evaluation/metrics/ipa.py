"""The index of prediction accuracy: the share of the error that the covariates remove.

With Brier0 the Brier score without covariates::

    IPA = 1 - Brier / Brier0

It is 1 for perfect predictions, 0 for useless ones and negative for harmful ones. It has the Brier
score's tie rule and assumptions.

References
----------
Kattan MW, Gerds TA (2018). The index of prediction accuracy: an intuitive measure useful for
evaluating risk prediction models. Diagnostic and Prognostic Research 2:7.
"""

import numpy as np

from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.brier_null import brier_null
from hazardformer.evaluation.sample import Estimate, Undefined, ratio

_ROUNDING_ERROR = 1e-15


def ipa(prediction: Prediction) -> Estimate:
    """Return 1 less the ratio of the model's Brier score to that without covariates."""
    null = brier_null(prediction)
    if null.value < _ROUNDING_ERROR:
        raise Undefined("nobody has had this cause, or everybody has")
    value, influence = ratio(brier(prediction), null)
    return Estimate(1 - value, None if influence is None else -influence)


IPA = Metric("ipa", "highest", (-np.inf, 1), symmetric, ipa)

"""The Brier score: the mean squared error of the predicted risks.

With the symbols, the tie rule and the assumptions of this package::

    Brier = sum of w[i] (y[i] - r[i])² / n

It rewards both calibration and discrimination. Lower is better, and the true risks score best.

References
----------
Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and comparison of prognostic
classification schemes for survival data. Statistics in Medicine 18:2529-2545.

Gerds TA, Schumacher M (2006). Consistent estimation of the expected Brier score in general survival
models with right-censored event times. Biometrical Journal 48:1029-1040.
"""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.sample import Estimate


def brier(prediction: Prediction) -> Estimate:
    """Return the Brier score. Several metrics need it, so it is computed only once."""
    return prediction.once(_mean_squared_error)


def _mean_squared_error(prediction: Prediction) -> Estimate:
    target = prediction.target
    return target.at.expected(target.cause, (1 - prediction.risk) ** 2, prediction.risk**2)


BRIER = Metric("brier", "lowest", (0, 1), wilson, brier, bessel=True, digits=4)

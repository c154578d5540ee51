"""The observed risk of a cause: its cumulative incidence.

With the symbols and the tie rule of this package::

    F = sum of w[i] y[i] / n

Under marginal weights this is exactly the Aalen-Johansen estimate, which assumes independent
censoring. Competing events are not treated as censoring.

References
----------
Aalen OO, Johansen S (1978). An empirical transition matrix for non-homogeneous Markov chains based
on censored observations. Scandinavian Journal of Statistics 5:141-150.
"""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.sample import Estimate


def observed_risk(prediction: Prediction) -> Estimate:
    """Return the weighted share of cases, which is the same for every model."""
    return prediction.target.once(_incidence)


def _incidence(target: Target) -> Estimate:
    return target.at.incidence(target.cause)


AALEN_JOHANSEN = Metric("aalen_johansen", None, (0, 1), wilson, observed_risk)

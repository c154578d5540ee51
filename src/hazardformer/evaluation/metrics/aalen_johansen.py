"""The observed risk."""

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Target
from hazardformer.evaluation.sample import Estimate


def observed(target: Target) -> Estimate:
    """Return the weighted share of cases: under marginal weights, the Aalen-Johansen estimate."""
    return target.at.incidence(target.cause)


AALEN_JOHANSEN = Metric(
    "aalen_johansen", None, (0, 1), wilson, lambda own: own.target.once(observed)
)

"""The chance of still being followed."""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Estimate, Horizon


def censoring_survival(at: Horizon) -> Estimate:
    """Return the reverse Kaplan-Meier estimate, whichever model gives the weights."""
    sample, value = at.sample, float(at.sample.marginal.curve[at.times_passed])
    whole = np.array([-value * sample.n]), np.array([at.times_passed])
    return Estimate(value, sample.marginal.influence(*whole, exact=True) if sample.errors else None)


CENSORING_SURVIVAL = Metric("censoring_survival", None, (0, 1), wilson)

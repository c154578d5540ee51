"""The chance of still being followed: the reverse Kaplan-Meier estimate.

With Y people at risk at the time u, of whom d have an event and c are censored::

    G(t) = product over u <= t of 1 - c / (Y - d)

Events leave before censorings at a tie. Those censored at the very last time count as censored just
after it. The estimate ignores covariates, whichever model gives the weights.

References
----------
Schemper M, Smith TL (1996). A note on quantifying follow-up in studies of failure time. Controlled
Clinical Trials 17:343-346.
"""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Estimate, Horizon


def censoring_survival(at: Horizon) -> Estimate:
    """Return the marginal G(t)."""
    sample = at.sample
    value = float(sample.marginal.curve[at.times_passed])
    if not sample.errors:
        return Estimate(value)
    # G moves by -G times the relative change in 1 / G, so it is one term of that size.
    term = np.array([-value * sample.n])
    return Estimate(value, sample.marginal.influence(term, np.array([at.times_passed]), exact=True))


CENSORING_SURVIVAL = Metric("censoring_survival", None, (0, 1), wilson)

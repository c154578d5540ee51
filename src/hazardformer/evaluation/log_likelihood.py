"""The held-out log-likelihood of what was seen in a panel: each person's visits, and any death.

It is the mean over the people of the illness-death log-likelihood, over all their follow-up. It
needs no estimate of anyone's onset, and the true model scores highest. But it needs a model's
hazards of death after illness, so it cannot be computed from risks.
"""

from collections.abc import Mapping

import numpy as np

from hazardformer.evaluation.estimates import Key, Row
from hazardformer.evaluation.intervals import symmetric
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Sample

LOG_LIKELIHOOD = Metric("log_likelihood", "highest", (-np.inf, np.inf), symmetric)


def log_likelihoods(sample: Sample, by_model: Mapping[str, np.ndarray]) -> Row:
    """Average each model's log-likelihoods, which are in the people's own order."""
    means = {name: sample.mean(values[sample.order]) for name, values in by_model.items()}
    return Key(LOG_LIKELIHOOD), dict(means)

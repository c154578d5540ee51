"""The main endpoint: the integrated Brier score, averaged over the causes.

With K causes::

    mean IBS = sum over the causes of IBS / K

Every cause counts equally, but a rare cause has a small score and so moves the mean little. It has
the Brier score's tie rule, assumptions and source.
"""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.integrated_brier import time_shares
from hazardformer.evaluation.panel_sample import sample_of
from hazardformer.evaluation.risks import Risks
from hazardformer.survival.outcomes import Outcomes


def mean_integrated_brier(outcomes: Outcomes, risk: np.ndarray, times: np.ndarray) -> float:
    """Return the value alone, from risks (people, causes, times) at any number of times."""
    sample = sample_of(outcomes, Risks({"": risk}, outcomes.causes, times), errors=False)
    scores = np.empty(risk.shape[1:])
    for j, time in enumerate(times):
        at = sample.at(time)
        for k in range(len(scores)):
            scores[k, j] = brier(Prediction(Target(at, k + 1), risk[sample.order, k, j])).value
    return float(time_shares(times) @ scores.mean(0))


MEAN_INTEGRATED_BRIER = Metric("mean_integrated_brier", "lowest", (0, 1), wilson, digits=4)

"""The main endpoint: the Brier score, averaged over time and causes."""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.integrated_brier import time_shares
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.survival.outcomes import Outcomes


def mean_integrated_brier(outcomes: Outcomes, risk: np.ndarray, times: np.ndarray) -> float:
    """Return the value alone, from risks (people, causes, times) at any number of times."""
    sample = Sample(outcomes, errors=False, times=times)
    scores = [
        np.mean(
            [
                brier(Prediction(Target(at, k + 1), risk[sample.order, k, j])).value
                for k in range(risk.shape[1])
            ]
        )
        for j, at in enumerate(Horizon(sample, time) for time in times)
    ]
    return float(time_shares(times) @ scores)


MEAN_INTEGRATED_BRIER = Metric("mean_integrated_brier", "lowest", (0, 1), wilson, digits=4)

"""Mean absolute errors against the true hazards, which only a simulation knows.

They are of the hazard and of the risk, over all people and steps, and of the step at which a
person's hazard peaks. Censoring plays no part in them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.evaluation.estimates import Key, Row
from hazardformer.evaluation.intervals import logarithmic
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Sample
from hazardformer.survival.hazards import hazard_from_risk, risk_from_hazard

HAZARD_MAE = Metric("hazard_mae", "lowest", (0, 1), logarithmic, digits=4)
RISK_MAE = Metric("risk_mae", "lowest", (0, 1), logarithmic, digits=4)
PEAK_TIME_MAE = Metric("peak_time_mae", "lowest", (0, np.inf), logarithmic, digits=2)
TRUTH_METRICS = {metric.name: metric for metric in (HAZARD_MAE, RISK_MAE, PEAK_TIME_MAE)}
_SHARE_WITH_ONE_PEAK = 0.9  # of the people, for a cause's hazard to count as having a peak


def errors(risk: np.ndarray, true_hazard: np.ndarray) -> dict[str, np.ndarray]:
    """Return absolute errors (people, causes, steps or 1), from risks at the true steps.

    Only a hazard with a single peak has a peak time. For other causes, that error is NaN.
    """
    if risk.shape[1] != true_hazard.shape[1]:
        raise InputError("A simulated cause never occurred. Simulate more people.")
    truth = true_hazard[..., : risk.shape[-1]]
    hazard = hazard_from_risk(risk).clip(0, 1)
    change = np.diff(truth)
    peaks = ((change[..., :-1] > 0) & (change[..., 1:] < 0)).sum(-1)
    has_peak = (peaks == 1).mean(0) > _SHARE_WITH_ONE_PEAK
    peak_error = np.where(has_peak, abs(hazard.argmax(-1) - truth.argmax(-1)), np.nan)
    return {
        HAZARD_MAE.name: abs(hazard - truth),
        RISK_MAE.name: abs(risk - risk_from_hazard(truth)),
        PEAK_TIME_MAE.name: peak_error[..., None],
    }


def truth_estimates(
    sample: Sample, risks: Mapping[str, np.ndarray], true_hazard: np.ndarray
) -> Iterator[Row]:
    """Yield the mean errors of all models, for each cause."""
    by_metric: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for model, risk in risks.items():
        for metric, error in errors(risk, true_hazard).items():
            by_metric[metric][model] = error.mean(-1)[sample.order]
    for metric, by_model in by_metric.items():
        for k in range(true_hazard.shape[1]):
            means = {model: sample.mean(error[:, k]) for model, error in by_model.items()}
            if not all(np.isnan(mean.value) for mean in means.values()):
                yield Key(TRUTH_METRICS[metric], k + 1), dict(means)

"""Errors against the true hazards, which only a simulation knows."""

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


def errors(risk: np.ndarray, true_hazard: np.ndarray) -> dict[str, np.ndarray]:
    """Return absolute errors (people, causes, steps or 1), from risks at the true steps.

    Only a hazard with a single peak has a peak time: the others' error is NaN.
    """
    if risk.shape[1] != true_hazard.shape[1]:
        raise InputError("A simulated cause never occurred. Simulate more people.")
    truth = true_hazard[..., : risk.shape[-1]]
    hazard, slope = hazard_from_risk(risk).clip(0, 1), np.sign(np.diff(truth))
    peaked = ((np.diff(slope) == -2).sum(-1) == 1).mean(0) > 0.9
    peak_error = np.where(peaked, abs(hazard.argmax(-1) - truth.argmax(-1)), np.nan)
    return {
        HAZARD_MAE.name: abs(hazard - truth),
        RISK_MAE.name: abs(risk - risk_from_hazard(truth)),
        PEAK_TIME_MAE.name: peak_error[..., None],
    }


def truth_estimates(
    sample: Sample, risks: Mapping[str, np.ndarray], true_hazard: np.ndarray
) -> Iterator[Row]:
    """Yield the mean errors of all models, for each cause."""
    by_person = {
        name: {
            metric: error.mean(-1)[sample.order]
            for metric, error in errors(risk, true_hazard).items()
        }
        for name, risk in risks.items()
    }
    for metric, first in next(iter(by_person.values())).items():
        for k in np.flatnonzero(np.isfinite(first[0])).tolist():
            own = {name: found[metric][:, k] for name, found in by_person.items()}
            yield Key(TRUTH_METRICS[metric], k + 1), {n: sample.mean(e) for n, e in own.items()}

"""Regressing what happened on the predicted risks (van Geloven et al. 2022)."""

import numpy as np

from hazardformer.evaluation.metric import Target
from hazardformer.evaluation.sample import Estimate, Undefined


def pseudo_values(target: Target) -> np.ndarray:
    """Return a value for each person, censored or not, whose expectation is their true risk.

    Under sampling weights or a model of censoring, the jackknife is the infinitesimal one.
    """
    at, sample = target.at, target.at.sample
    if not sample.modelled and sample.followed.weight is None:
        return _jackknife(target)
    terms = at.weight * target.cases
    return (terms + at.through_censoring(terms, exact=True)) / sample.weight


def _jackknife(target: Target) -> np.ndarray:
    """Return n F - (n - 1) F(without each person), for the Aalen-Johansen estimate F.

    Leaving someone out changes the risk sets only up to their own time, so one curve with a
    person fewer serves for everyone, and the whole jackknife takes linear time.
    """
    sample, index, cause = target.at.sample, target.at.times_passed, target.cause
    table, curve = sample.risk_sets, sample.curve
    others, events = np.maximum(table.at_risk - 1, 1), table.events.sum(0)
    survival = np.append(1, np.cumprod(np.maximum(1 - events / others, 0)))
    incidence = np.append(0, np.cumsum(survival[:-1] * table.events[cause - 1] / others))
    full, own = curve.incidence[cause - 1], table.position
    afterwards = (full[index] - full[own + 1]) / np.maximum(curve.survival[own + 1], 1e-300)
    hazard = (table.events[cause - 1, own] - (sample.event == cause)) / others[own]
    staying = 1 - (events[own] - (sample.event > 0)) / others[own]
    without = incidence[own] + survival[own] * (hazard + staying * afterwards * (own < index))
    without[own >= index] = incidence[index]
    return sample.n * full[index] - (sample.n - 1) * without


def cloglog(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-10, 1 - 1e-10)))


def regress(target: Target, offset: np.ndarray, design: np.ndarray) -> Estimate:
    """Fit cloglog(pseudo-value) = offset + b design, by least squares (Gauss-Newton).

    Return the last coefficient, with the sandwich's influence.
    """
    sample, pseudo = target.at.sample, target.once(pseudo_values)
    if pseudo.max() < 1e-6:
        raise Undefined("nobody has had this cause")
    beta, step, lowest = np.zeros(len(design)), np.zeros(len(design)), np.inf
    root = np.sqrt(sample.weight)
    weighted = design * root
    for _ in range(200):
        rate = np.exp(np.minimum(offset + (beta + step) @ design, 30))
        survival = np.exp(-rate)
        residual = (pseudo - 1 + survival) * root
        if (error := residual @ residual) > lowest * (1 + 1e-13):
            step /= 2
            continue
        beta, lowest, gradient = beta + step, error, weighted * (rate * survival)
        information = gradient @ gradient.T
        if np.linalg.det(information) < 1e-30:
            break
        bread = np.linalg.inv(information)
        step = (bread @ (gradient @ residual)).clip(-2, 2)
        if abs(step).max() < 1e-6:
            leverage = sample.n * (bread[-1] @ gradient)
            influence = leverage * residual
            return Estimate(float((beta + step)[-1]), influence)
    raise Undefined("the calibration model does not converge")

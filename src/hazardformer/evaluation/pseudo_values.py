"""Pseudo-values, and their regression on the predicted risks.

A pseudo-value stands in for a person's outcome, whether they are censored or not. With F the
observed risk, and F(-i) the same without person i, it is ``n F - (n - 1) F(-i)``.

References
----------
Andersen PK, Perme MP (2010). Pseudo-observations in survival analysis. Statistical Methods in
Medical Research 19:71-99.
"""

import numpy as np

from hazardformer.evaluation.metric import Target
from hazardformer.evaluation.sample import Estimate, Undefined

_SMALLEST_RISK = 1e-10  # and 1 less the largest: cloglog is infinite at 0 and at 1
_LARGEST_CLOGLOG = 30  # far past where the risk rounds to 1, and short of overflow
_NO_EVENT = 1e-6  # without any case, pseudo-values are 0 but for rounding
_MOST_STEPS = 200
_LONGEST_STEP = 2
_CONVERGED = 1e-6
_SINGULAR = 1e-30  # a determinant at which the fit has run off to infinity
_RELATIVE_ROUNDING = 1e-13


def pseudo_values(target: Target) -> np.ndarray:
    """Return a value for each person, whose expectation is their true risk.

    Under sampling weights or a model of censoring, the jackknife is the infinitesimal one. In a
    panel, the value is the person's chance of being a case.
    """
    at = target.at
    if not at.sample.modelled and at.sample.followed.weight is None:
        return _jackknife(target)
    terms = at.weight * target.status
    return (terms + at.through_censoring(terms, exact=True)) / at.sample.weight


def _jackknife(target: Target) -> np.ndarray:
    """Return the exact pseudo-values of the Aalen-Johansen estimate, in linear time.

    Leaving someone out changes the risk sets only up to their own time. So one curve with a person
    fewer at risk serves for everyone until then, and the full curve serves afterwards.
    """
    sample = target.at.sample
    horizon = target.at.times_passed
    own_time = sample.risk_sets.position
    all_events = sample.risk_sets.events.sum(0)
    cause_events = sample.risk_sets.events[target.cause - 1]
    full_incidence = sample.curve.incidence[target.cause - 1]

    others = np.maximum(sample.risk_sets.at_risk - 1, 1)
    survival = np.append(1, np.cumprod(np.maximum(1 - all_events / others, 0)))
    incidence = np.append(0, np.cumsum(survival[:-1] * cause_events / others))

    hazard_then = (cause_events[own_time] - (sample.event == target.cause)) / others[own_time]
    event_free_then = 1 - (all_events[own_time] - (sample.event > 0)) / others[own_time]
    survived = np.maximum(sample.curve.survival[own_time + 1], np.finfo(float).tiny)
    in_time = own_time < horizon
    risk_afterwards = (full_incidence[horizon] - full_incidence[own_time + 1]) * in_time / survived

    from_own_time = survival[own_time] * (hazard_then + event_free_then * risk_afterwards)
    without = np.where(in_time, incidence[own_time] + from_own_time, incidence[horizon])
    return sample.n * full_incidence[horizon] - (sample.n - 1) * without


def cloglog(risk: np.ndarray) -> np.ndarray:
    """Return the complementary log-log of risks: the log of their cumulative hazard."""
    return np.log(-np.log1p(-risk.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK)))


def regress(target: Target, offset: np.ndarray, design: np.ndarray) -> Estimate:
    """Fit ``cloglog(mean pseudo-value) = offset + b design`` by least squares (Gauss-Newton).

    `design` is (terms, people). Return the last coefficient, with the sandwich's influence.
    """
    sample = target.at.sample
    pseudo = target.once(pseudo_values)
    if pseudo.max() < _NO_EVENT:
        raise Undefined("nobody has had this cause")
    root_weight = np.sqrt(sample.weight)
    weighted_design = design * root_weight
    beta = np.zeros(len(design))
    step = np.zeros(len(design))
    lowest_error = np.inf
    for _ in range(_MOST_STEPS):
        hazard = np.exp(np.minimum(offset + (beta + step) @ design, _LARGEST_CLOGLOG))
        survival = np.exp(-hazard)
        residual = (pseudo - 1 + survival) * root_weight
        error = residual @ residual
        if error > lowest_error * (1 + _RELATIVE_ROUNDING):
            step /= 2
            continue
        beta = beta + step
        lowest_error = error
        gradient = weighted_design * (hazard * survival)
        information = gradient @ gradient.T
        if np.linalg.det(information) < _SINGULAR:
            break
        inverse = np.linalg.inv(information)
        step = (inverse @ (gradient @ residual)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        if abs(step).max() < _CONVERGED:
            slopes = sample.n * (inverse[-1] @ gradient)
            through_status = target.at.through_status(target.cause, slopes * root_weight)
            influence = slopes * residual + through_status
            return Estimate(float((beta + step)[-1]), influence)
    raise Undefined("the calibration model does not converge")

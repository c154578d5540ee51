"""Whether risks are as high as they should be (van Geloven et al. 2022)."""

import numpy as np

from hazardformer.evaluation.sample import Estimate, Horizon, Undefined


def oe_ratio(observed: Estimate, risk: np.ndarray) -> Estimate:
    """Return the Aalen-Johansen estimate over the mean predicted risk."""
    expected = risk.mean()
    if not expected or not observed.value:
        raise Undefined("no event was observed, or none was predicted")
    ratio = float(observed.value / expected)
    if observed.influence is None:
        return Estimate(ratio)
    return Estimate(ratio, (observed.influence - ratio * (risk - expected)) / expected)


def pseudo_values(at: Horizon, cause: int) -> np.ndarray:
    """Return n F - (n - 1) F(without each person), for the Aalen-Johansen estimate F.

    Leaving someone out changes the risk sets only up to their own time, so one curve with a
    person fewer serves for everyone, and the whole jackknife takes linear time.
    """
    sample, table = at.sample, at.sample.table
    others, events = np.maximum(table.at_risk - 1, 1), table.events.sum(0)
    survival = np.append(1, np.cumprod(np.maximum(1 - events / others, 0)))
    incidence = np.append(0, np.cumsum(survival[:-1] * table.events[cause - 1] / others))
    full, own = table.incidence[cause - 1], table.position
    afterwards = (full[at.index] - full[own + 1]) / np.maximum(table.survival[own + 1], 1e-300)
    hazard = (table.events[cause - 1, own] - (sample.event == cause)) / others[own]
    staying = 1 - (events[own] - (sample.event > 0)) / others[own]
    without = incidence[own] + survival[own] * (hazard + staying * afterwards * (own < at.index))
    without[own >= at.index] = incidence[at.index]
    return sample.n * full[at.index] - (sample.n - 1) * without


def calibration_intercept(pseudo: np.ndarray, risk: np.ndarray) -> Estimate:
    """Return a in cloglog(observed) = a + cloglog(risk): 0 if risks are right on average."""
    return _regress(pseudo, _cloglog(risk), np.ones((1, len(risk))))


def calibration_slope(at: Horizon, pseudo: np.ndarray, risk: np.ndarray) -> Estimate:
    """Return b in cloglog(observed) = a + b cloglog(risk): below 1 if risks are too extreme."""
    if all(np.ptp(risk[rows]) < 1e-12 for rows in at.sample.folds):
        raise Undefined("everyone has the same risk")
    x = _cloglog(risk)
    change, influence = _regress(pseudo, x, np.stack([np.ones(len(x)), x - x.mean()]))
    return Estimate(1 + change, influence)


def _cloglog(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-10, 1 - 1e-10)))


def _regress(pseudo: np.ndarray, offset: np.ndarray, design: np.ndarray) -> Estimate:
    """Fit by least squares (Gauss-Newton). Return the last coefficient, with sandwich influence."""
    if pseudo.max() < 1e-6:
        raise Undefined("nobody has had this cause")
    beta, step, lowest = np.zeros(len(design)), np.zeros(len(design)), np.inf
    for _ in range(200):
        rate = np.exp(np.minimum(offset + (beta + step) @ design, 30))
        survival = np.exp(-rate)
        residual = pseudo - 1 + survival
        if (error := residual @ residual) > lowest * (1 + 1e-13):
            step /= 2
            continue
        beta, lowest, gradient = beta + step, error, design * (rate * survival)
        information = gradient @ gradient.T
        if np.linalg.det(information) < 1e-30:
            break
        bread = np.linalg.inv(information)
        step = (bread @ (gradient @ residual)).clip(-2, 2)
        if abs(step).max() < 1e-6:
            return Estimate(
                float((beta + step)[-1]), len(pseudo) * (bread[-1] @ gradient) * residual
            )
    raise Undefined("the calibration model does not converge")

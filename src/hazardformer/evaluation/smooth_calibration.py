"""The calibration curve: the observed risk as a smooth function of the predicted one.

It is a logistic regression of being a case, under the censoring weights of the horizon, on a
restricted cubic spline s of the predicted risk r::

    logit(observed risk) = s(logit(r))

Its pointwise band is from the sandwich variance, which allows for estimating the weights.

References
----------
Austin PC, Putter H, Giardiello D, van Klaveren D (2022). Graphical calibration curves and the
integrated calibration index (ICI) for competing risk models. Diagnostic and Prognostic Research
6:2. They fit the spline in a Fine-Gray model, where this fits it at one horizon.
"""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import expit, logit

from hazardformer.evaluation.intervals import multiplier
from hazardformer.evaluation.metric import Prediction
from hazardformer.survival.outcomes import effective_size

FEWEST_CASES = 10  # and as many controls: the usual ten events for one slope
_CASES_FOR_A_KNOT = (30, 100, 500)  # for a third knot, a fourth and a fifth
_OUTER_KNOTS = (0.05, 0.95)  # as quantiles, after Harrell
_DRAWN_QUANTILES = (0.01, 0.99)  # further out, too few people support the curve
_POINTS = 50
_RIDGE = 0.01  # keeps the fit finite where the risks separate the cases
_TOLERANCE = 1e-8  # of the gradient of the mean loss
_SMALLEST_RISK = 1e-6  # and 1 less the largest: the logit is infinite at 0 and at 1
_COLUMNS = ["predicted", "observed", "lower", "upper"]


def smooth_calibration(prediction: Prediction) -> pd.DataFrame:
    """Return the curve and its 95% band. It is empty for equal risks, or few cases or controls."""
    at = prediction.target.at
    cases = prediction.target.cases
    x = logit(prediction.risk.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK))
    count = min(effective_size(at.weight[cases]), effective_size(at.weight[~cases]))
    ends = np.quantile(x, _DRAWN_QUANTILES, method="inverted_cdf", weights=at.sample.weight)
    if count < FEWEST_CASES or not prediction.varies or ends[0] == ends[1]:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)

    # Cases get half the weight in placing the knots: a curve can bend only where there are some.
    knot_weight = at.sample.weight / at.sample.n + at.weight * cases / (at.weight @ cases)
    quantiles = np.linspace(*_OUTER_KNOTS, 2 + np.searchsorted(_CASES_FOR_A_KNOT, count))
    knots = np.unique(np.quantile(x, quantiles, method="inverted_cdf", weights=knot_weight))
    if len(knots) < 2:
        knots = ends
    heights, covariance = _fit(prediction, _spline_basis(x, knots))

    predicted = np.linspace(expit(ends[0]), expit(ends[1]), _POINTS)
    basis = _spline_basis(logit(predicted), knots)
    curve = basis @ heights
    se = np.sqrt(np.sum(basis @ covariance * basis, axis=1))
    half_width = multiplier(at.sample.outcomes, count) * se
    columns = predicted, expit(curve), expit(curve - half_width), expit(curve + half_width)
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _fit(prediction: Prediction, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of the weighted logistic regression, and their covariance."""
    target = prediction.target
    at = target.at
    place, outcome, weight = target.weighted_rows()
    coefficients = _ridge_logistic(design[place], outcome, weight)
    fitted = expit(design @ coefficients)
    information = (design.T * at.weight * fitted * (1 - fitted)) @ design
    slopes = design.T * at.weight
    scores = slopes * (target.status - fitted)
    for score, slope in zip(scores, slopes, strict=True):
        score += at.through_censoring(score) + at.through_status(target.cause, slope)
    influence = np.linalg.solve(
        information + _RIDGE * np.eye(len(coefficients)), at.sample.outcomes.by_cluster(scores)
    )
    return coefficients, influence @ influence.T


def _ridge_logistic(x: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the coefficients of a weighted logistic regression with a small ridge penalty."""

    def loss_and_gradient(beta: np.ndarray) -> tuple[float, np.ndarray]:
        logits = x @ beta
        loss = weight @ (np.logaddexp(0, logits) - outcome * logits) + _RIDGE * beta @ beta / 2
        return loss, (weight * (expit(logits) - outcome)) @ x + _RIDGE * beta

    def hessian(beta: np.ndarray) -> np.ndarray:
        fitted = expit(x @ beta)
        return (x.T * (weight * fitted * (1 - fitted))) @ x + _RIDGE * np.eye(len(beta))

    start = np.zeros(x.shape[1])
    tolerance = _TOLERANCE * weight.sum()
    return minimize(loss_and_gradient, start, (), "trust-exact", True, hessian, tol=tolerance).x


def _spline_basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a basis (values, knots) whose coefficients are the curve's heights at the knots.

    In this basis the ridge penalty treats every part of the curve alike.
    """
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (x - inside)[:, None]

"""The observed risk as a smooth function of the predicted one."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from hazardformer.evaluation.intervals import effective_number, multiplier
from hazardformer.evaluation.metric import Prediction

FEWEST_CASES = 10
_CASES_FOR_A_KNOT = (30, 100, 500)  # a third, a fourth and a fifth
_RIDGE = 0.01  # holds a fit where the risks separate the cases
_COLUMNS = ["predicted", "observed", "lower", "upper"]


def smooth_calibration(prediction: Prediction) -> pd.DataFrame:
    """Return the curve and its pointwise 95% band, from the 1st to the 99th centile of risk.

    It is a logistic regression, under the weights of the horizon, on a natural cubic spline of
    the risk's logit. There is none for a model without spread, or with few cases or controls.
    """
    at, cases = prediction.target.at, prediction.target.cases
    sample, x = at.sample, logit(prediction.risk.clip(1e-6, 1 - 1e-6))
    count = min(effective_number(at.weight[cases]), effective_number(at.weight[~cases]))
    ends = np.quantile(x, [0.01, 0.99], method="inverted_cdf", weights=sample.weight)
    if count < FEWEST_CASES or not prediction.varies or ends[0] == ends[1]:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    # Cases have half the say in where the knots go, as a curve can bend only where there are some.
    say = sample.weight / sample.n + at.weight * cases / (at.weight @ cases)
    places = np.linspace(0.05, 0.95, 2 + np.searchsorted(_CASES_FOR_A_KNOT, count))
    knots = np.unique(np.quantile(x, places, method="inverted_cdf", weights=say))
    knots = knots if len(knots) > 1 else ends
    design = _natural_spline(x, knots)
    fit = LogisticRegression(C=1 / _RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    beta = fit.fit(design, cases, at.weight).coef_[0]

    fitted = expit(design @ beta)
    information = (design.T * at.weight * fitted * (1 - fitted)) @ design
    scores = design.T * at.weight * (cases - fitted)
    scores = sample.outcomes.by_cluster(np.array([s + at.through_censoring(s) for s in scores]))
    influence = np.linalg.solve(information + _RIDGE * np.eye(len(knots)), scores)

    predicted = np.linspace(expit(ends[0]), expit(ends[1]), 50)
    grid = _natural_spline(logit(predicted), knots)
    se = np.sqrt(np.sum(grid @ (influence @ influence.T) * grid, axis=1))
    curve, reach = grid @ beta, multiplier(sample.outcomes, count) * se
    columns = predicted, expit(curve), expit(curve - reach), expit(curve + reach)
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a basis (values, knots) whose coefficients are the curve's heights at the knots."""
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (x - inside)[:, None]

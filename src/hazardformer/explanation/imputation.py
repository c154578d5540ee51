"""Missing values in a regression: complete cases where they are enough, and else imputation.

Filling a confounder's missing values with one value would leave part of its confounding in every
other hazard ratio.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.shrinkage import adaptive_ridge
from hazardformer.survival.splines import EVENTS_PER_TERM

IMPUTATIONS = 10
MOSTLY_EMPTY = 0.75  # a column with a larger share missing is not worth imputing
# Complete cases are unbiased under weak assumptions, so they are given up only if much is lost.
_SHARE_OF_PEOPLE = 1 / 5
_SHARE_OF_EVENTS = 2 / 3
_AMPLE_EVENTS_PER_TERM = 100  # with so many, any share of the people will do
_BURN_IN = 10  # sweeps before the first imputation
_THINNING = 3  # sweeps between imputations
_RIDGE = 2.0  # on standardised effects, so that a rare cause or level imputes nothing absurd
_JITTER = 1e-6  # keeps the covariance of nearly collinear terms invertible


def enough_complete_cases(table: pd.DataFrame, outcomes: Outcomes) -> bool:
    """Tell whether the people without a missing value hold enough events of every cause."""
    complete = table.notna().all(axis=1).to_numpy()
    terms = table.shape[1] + (table.select_dtypes("category").nunique() - 2).sum()
    events = np.bincount(outcomes.event)[1:]
    kept = np.bincount(outcomes.event, complete)[1:]
    if complete.mean() < _SHARE_OF_PEOPLE:
        return bool((kept >= _AMPLE_EVENTS_PER_TERM * terms).all())
    return bool((kept >= np.minimum(_SHARE_OF_EVENTS * events, EVENTS_PER_TERM * terms)).all())


def imputations(x: np.ndarray, terms: pd.DataFrame, outcomes: Outcomes) -> list[np.ndarray]:
    """Draw sets of values for the missing cells of `x`, row by row, that agree with the Cox models.

    This is substantive-model-compatible imputation (Bartlett et al. 2015), which assumes that
    values are missing at random. Each sweep draws the parameters of a joint normal model of the
    terms, and of each cause's Cox model, by a Bayesian bootstrap of people or clusters. The first
    proposes values, and the second accepts them with the ratio of a person's likelihoods.

    The `terms` of one variable are imputed together. Indicators are not rounded, and spline terms
    are not computed again from the imputed value: both would bias them (von Hippel 2009).
    """
    random = np.random.default_rng(0)
    is_missing = np.isnan(x)
    centre = np.nanmean(x, 0)
    scale = np.nanstd(x, 0)
    x = np.ascontiguousarray(np.nan_to_num((x - centre) / scale))
    blocks = list(terms.groupby("variable", sort=False).indices.values())
    causes = np.unique(outcomes.event[outcomes.event > 0])
    observed = outcomes.event[:, None] == causes
    expected = np.zeros(observed.shape)
    beta = np.zeros((x.shape[1], len(causes)))
    unit = np.arange(len(x)) if outcomes.cluster is None else outcomes.cluster
    is_spline = (terms["role"] == "spline").to_numpy()
    ridges = [_ridge(x, outcomes, cause, is_spline) for cause in causes]

    imputed = []
    for sweep in range(_BURN_IN + _THINNING * (IMPUTATIONS - 1) + 1):
        weight = outcomes.weights * random.exponential(size=unit.max() + 1)[unit]
        for k, cause in enumerate(causes):
            fit = PartialLikelihood(x, replace(outcomes, weight=weight), cause)
            beta[:, k] = fit.maximise(ridges[k], start=beta[:, k], tolerance=1)
            expected[:, k] = fit.expected
        mean = np.average(x, 0, weight)
        covariance = np.cov(x.T, aweights=weight, ddof=0)
        precision = np.linalg.inv(covariance + _JITTER * np.eye(len(mean)))
        for block in blocks:
            rows = np.flatnonzero(is_missing[:, block[0]])
            # Propose from the block's normal distribution, given the person's other terms.
            spread = np.linalg.inv(precision[np.ix_(block, block)])
            move = random.normal(size=(len(rows), len(block))) @ np.linalg.cholesky(spread).T
            move -= (x[rows] - mean) @ precision[:, block] @ spread
            shift = move @ beta[block]
            log_ratio = (observed[rows] * shift - expected[rows] * np.expm1(shift)).sum(1)
            accepted = log_ratio > -random.exponential(size=len(rows))
            x[np.ix_(rows[accepted], block)] += move[accepted]
            expected[rows[accepted]] *= np.exp(shift[accepted])
        if sweep >= _BURN_IN and (sweep - _BURN_IN) % _THINNING == 0:
            imputed.append((x * scale + centre)[is_missing])
    return imputed


def _ridge(x: np.ndarray, outcomes: Outcomes, cause: int, is_spline: np.ndarray) -> np.ndarray:
    """Return each term's penalty in the Cox model that imputes.

    Spline terms count only as far as the data support them. Otherwise their many imputed values
    would be fitted to noise, which moves the other ratios away from 1.
    """
    ridge = np.full(len(is_spline), _RIDGE)
    if is_spline.any():
        shrinkage = adaptive_ridge(PartialLikelihood(x, outcomes, cause), family=is_spline * 1)
        ridge[is_spline] += shrinkage.precision[is_spline]
    return ridge

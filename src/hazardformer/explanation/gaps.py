"""Gaps in a regression: complete cases where they are enough, and else multiple imputation.

Filling a confounder's gaps with one value leaves part of its confounding in every other ratio.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

IMPUTATIONS = 10
MOSTLY_EMPTY = 0.75
_BURN_IN, _BETWEEN = 10, 3
_RIDGE = 2.0  # on standardised effects, so that a rare cause or level imputes nothing absurd


def enough_complete_cases(table: pd.DataFrame, outcomes: Outcomes) -> bool:
    """Ask for a fifth of the people, with two thirds of each cause's events or ten a term.

    With a hundred events a term, any share of the people will do.
    """
    complete = table.notna().all(axis=1).to_numpy()
    terms = table.shape[1] + (table.select_dtypes("category").nunique() - 2).sum()
    events, kept = (np.bincount(outcomes.event, w)[1:] for w in (np.ones(len(table)), complete))
    needed = np.minimum(events * 2 / 3, 10 * terms) if complete.mean() >= 0.2 else 100 * terms
    return bool((kept >= needed).all())


def imputations(x: np.ndarray, variables: pd.Series, outcomes: Outcomes) -> list[np.ndarray]:
    """Draw sets of values for the gaps, row by row, that agree with the Cox models.

    This is substantive-model-compatible imputation (Bartlett et al. 2015). Each sweep draws the
    parameters of a joint normal model of the terms, and of each cause's Cox model, by a Bayesian
    bootstrap of people or clusters. The first proposes values, and the second accepts them with
    the ratio of a person's likelihoods. Indicators are not rounded, which would bias them.
    """
    random = np.random.default_rng(0)
    centre, scale, missing = np.nanmean(x, 0), np.nanstd(x, 0), np.nonzero(np.isnan(x))
    blocks = [np.flatnonzero(variables == name) for name in variables.unique()]
    gaps = [(np.flatnonzero(np.isnan(x[:, block[0]])), block) for block in blocks]
    x = np.ascontiguousarray(np.nan_to_num((x - centre) / scale))
    causes = np.unique(outcomes.event[outcomes.event > 0])
    observed, beta = outcomes.event[:, None] == causes, np.zeros((x.shape[1], len(causes)))
    unit = np.arange(len(x)) if outcomes.cluster is None else outcomes.cluster
    fills, expected = [], np.zeros(observed.shape)
    for sweep in range(_BURN_IN + _BETWEEN * (IMPUTATIONS - 1) + 1):
        drawn = outcomes.weights * random.exponential(size=unit.max() + 1)[unit]
        for k, cause in enumerate(causes):
            fit = PartialLikelihood(x, replace(outcomes, weight=drawn), cause)
            beta[:, k] = fit.maximise(_RIDGE, start=beta[:, k], tolerance=1)
            expected[:, k] = fit.expected
        mean, covariance = np.average(x, 0, drawn), np.cov(x.T, aweights=drawn, ddof=0)
        precision = np.linalg.inv(covariance + 1e-6 * np.eye(len(mean)))
        for rows, block in gaps:
            spread = np.linalg.inv(precision[np.ix_(block, block)])
            move = random.normal(size=(len(rows), len(block))) @ np.linalg.cholesky(spread).T
            move -= (x[rows] - mean) @ precision[:, block] @ spread
            shift = move @ beta[block]
            log_ratio = (observed[rows] * shift - expected[rows] * np.expm1(shift)).sum(1)
            taken = log_ratio > -random.exponential(size=len(rows))
            x[np.ix_(rows[taken], block)] += move[taken]
            expected[rows[taken]] *= np.exp(shift[taken])
        if sweep >= _BURN_IN and (sweep - _BURN_IN) % _BETWEEN == 0:
            fills.append(x[missing] * scale[missing[1]] + centre[missing[1]])
    return fills

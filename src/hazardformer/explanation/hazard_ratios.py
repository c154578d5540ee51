"""Hazard ratios and their intervals, under a study's design and over imputations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

CONTRASTED = ["contrast_ratio", "contrast_lower", "contrast_upper"]
_FEW_CASES = 10


@dataclass(frozen=True)
class Estimate:
    """Each term's coefficient in one fit, its variance, and the degrees of freedom of that."""

    coefficient: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray
    units: float = np.inf  # of a sandwich: Kish's effective number of people or clusters

    @classmethod
    def of(cls, fit: PartialLikelihood, x: np.ndarray, outcomes: Outcomes) -> Self:
        """Take the inverse information, or under weights or clusters the sandwich."""
        model = np.diag(fit.variance)
        if not fit.needs_sandwich:
            return cls(fit.beta, model, np.full(len(model), np.inf))
        squares = fit.independent_sums(fit.influence) ** 2
        sizes, variance = fit.independent_sums(outcomes.weights[:, None]), squares.sum(0)
        units = max(sizes.sum() ** 2 / (sizes**2).sum(), 2)
        # Satterthwaite's: few, where a few heavy people or large clusters make up the variance.
        freedom = np.minimum(2 * variance**2 / (len(squares) * squares.var(0) + 1e-300), units - 1)
        # A sandwich falls towards 0 for a term in which only a few cases differ from the rest.
        sparse = (x[fit.cases] != np.median(x[fit.cases], axis=0)).sum(0) < _FEW_CASES
        variance = np.where(sparse, np.maximum(variance, model), variance)
        return cls(fit.beta, variance, np.maximum(freedom, 1), units)


def hazard_ratios(estimates: list[Estimate], scale: np.ndarray, per: np.ndarray) -> pd.DataFrame:
    """Pool the fits to m imputations by Rubin's rules: within + (1 + 1/m) between.

    The fits' terms were divided by `scale`. Ratios are given for one unit, and for `per` units.
    """
    m, drawn = len(estimates), np.array([estimate.coefficient for estimate in estimates]) / scale
    within = np.mean([estimate.variance for estimate in estimates], 0) / scale**2
    between = (1 + 1 / m) * drawn.var(0, ddof=int(m > 1))
    coefficient, se = drawn.mean(0), np.sqrt(within + between)
    share = between / se**2
    doubt = (1 - share) ** 2 / estimates[0].freedom + share**2 / max(m - 1, 1)
    freedom = 1 / np.maximum(doubt, 1e-12)
    corrected = se / np.sqrt(1 - 1 / estimates[0].units)
    reach = stdtrit(freedom, 0.975) * corrected
    logs = np.array([coefficient, coefficient - reach, coefficient + reach])
    with np.errstate(over="ignore"):
        (ratio, lower, upper), contrasted = np.exp(logs), np.exp(logs * per)
    return pd.DataFrame(
        {
            "coefficient": coefficient,
            "se": se,
            "hazard_ratio": ratio,
            "lower": lower,
            "upper": upper,
            "p": 2 * stdtr(freedom, -abs(coefficient) / corrected),
            **dict(zip(CONTRASTED, contrasted, strict=True)),
        }
    )

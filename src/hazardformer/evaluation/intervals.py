"""From influences or resamples to standard errors, and from those to 95% intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

RANKING = ("auc", "c_index", "c_td")
_SHARES = (
    *RANKING,
    "brier",
    "brier_null",
    "integrated_brier",
    "mean_integrated_brier",
    "aalen_johansen",
    "censoring_survival",
)
_POSITIVE = ("oe_ratio", "hazard_mae", "risk_mae", "peak_time_mae")
# As in R, the errors of these metrics divide by n - 1, and the others by n.
CORRECTED = ("brier", "brier_null", "auc")
Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Refitting:
    """How the scored risks were made.

    `fold` says which fitted model scored each person. `inflation` multiplies every variance to
    allow for training on other rows: 1 + people scored / people trained on in a fit (Nadeau and
    Bengio 2003), or 1 for a fixed model.
    """

    fold: np.ndarray | None = None
    inflation: float = 1.0


def variance(influence: np.ndarray, fold: np.ndarray | None = None) -> np.ndarray:
    """Return the variances (models, models): of each model on the diagonal, else of a difference.

    With folds, take the larger of the variance between people and that between folds, which
    also holds what differs from one fit to the next.
    """
    n = influence.shape[1]
    result = paired(influence @ influence.T) / n**2
    if fold is not None and (count := fold.max() + 1) > 1:
        totals = np.stack([np.bincount(fold, row) for row in influence]) / n
        result = np.maximum(result, paired(totals @ totals.T) * count / (count - 1))
    return result


def paired(covariance: np.ndarray) -> np.ndarray:
    """Turn covariances off the diagonal into the variances of differences."""
    own = np.diag(covariance)
    return np.maximum(own[:, None] + own - 2 * covariance, 0) + np.diag(own)


def limits(table: pd.DataFrame, people: int, difference: bool = False) -> pd.DataFrame:
    """Add `lower` and `upper` from the columns `metric`, `value`, `se` and `cases`.

    Shares get Wilson's interval at the sample size that their error implies, and ratios a
    logarithmic one. The error of a ranking rests on its cases, so it takes Student's t.
    """
    value, se, cases = (table[name].to_numpy(float) for name in ("value", "se", "cases"))
    ranking = table["metric"].isin(RANKING).to_numpy()
    z = np.where(ranking, stdtrit(np.maximum(cases - 1, 1), 0.975), Z)
    bounds = value + np.stack([-z * se, z * se])
    if not difference:
        with np.errstate(all="ignore"):
            spread = value * (1 - value)
            pull = z**2 * np.where(
                spread > 1e-12, se**2 / spread, 1 / np.where(ranking, cases, people)
            )
            reach = np.sqrt(pull * np.maximum(spread, 0) + pull**2 / 4)
            wilson = ((value + pull / 2 + np.stack([-reach, reach])) / (1 + pull)).clip(0, 1)
            logarithmic = value * np.exp(np.stack([-z, z]) * se / value)
        bounds = np.where(table["metric"].isin(_SHARES) & np.isfinite(se), wilson, bounds)
        bounds = np.where(table["metric"].isin(_POSITIVE) & (value > 0), logarithmic, bounds)
        bounds = np.where(table["metric"] == "ipa", np.minimum(bounds, 1), bounds)
    return table.assign(lower=np.minimum(bounds[0], value), upper=np.maximum(bounds[1], value))

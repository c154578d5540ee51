"""Whether a model works as well in one subgroup as in another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hazardformer.evaluation.intervals import Z
from hazardformer.validation.performance import CALIBRATION_TOLERANCE
from hazardformer.validation.verdict import AUC_MARGIN

# The scores that are compared, each with the difference that is too small to matter.
MARGINS = {
    "auc": AUC_MARGIN,
    "oe_ratio": CALIBRATION_TOLERANCE,
    "calibration_slope": CALIBRATION_TOLERANCE,
}
COLUMNS = ["by", "level", "reference", "cause", "metric", "score", "reference_score"]
COLUMNS += ["value", "lower", "upper"]


def differences(by: str, scores: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Subtract the first level's scores from each other level's.

    Each level has rows of `cause, metric, value, lower, upper`, for one model and time. The limits
    of a difference are recovered from those of its two scores (MOVER, Zou and Donner 2008), which
    keeps their skew. The levels are taken as independent.
    """
    reference, *others = scores
    tables = []
    for level in others:
        pair = scores[level].merge(scores[reference], on=["cause", "metric"], suffixes=("", "_0"))
        pair = pair[pair["metric"].isin(list(MARGINS))]
        change = pair["value"] - pair["value_0"]
        below = np.hypot(pair["value"] - pair["lower"], pair["upper_0"] - pair["value_0"])
        above = np.hypot(pair["upper"] - pair["value"], pair["value_0"] - pair["lower_0"])
        found = pair.assign(score=pair["value"], reference_score=pair["value_0"])
        found = found.assign(value=change, lower=change - below, upper=change + above)
        tables.append(found.assign(by=by, level=level, reference=reference)[COLUMNS].dropna())
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def is_clear(table: pd.DataFrame) -> pd.Series:
    """Mark the differences beyond their margin and beyond chance, with Bonferroni's correction."""
    size = table["value"].abs()
    limit_towards_zero = table["lower"].where(table["value"] > 0, table["upper"])
    error = (table["value"] - limit_towards_zero).abs() / Z
    by_chance = error * ndtri(1 - 0.025 / max(len(table), 1))
    return (size > by_chance) & (size > table["metric"].map(MARGINS).astype(float))

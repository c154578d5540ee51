"""Tidy scores as tables for a reader: a column for each metric, with its interval."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hazardformer.common.cells import with_intervals
from hazardformer.common.labels import Wording, model_name

HEADINGS = {
    "model": "Model",
    "cause": "Cause",
    "time": "Horizon",
    "integrated_brier": "Integrated Brier score",
    "c_td": "Concordance",
    "c_index": "C-index",
    "brier": "Brier score",
    "auc": "AUC",
    "oe_ratio": "Observed / expected",
    "calibration_slope": "Calibration slope",
}
AT_A_HORIZON = ["auc", "brier", "oe_ratio", "calibration_slope"]
CALIBRATION = (
    "Observed / expected is 1 if risks are right on average, and above 1 if they are too low. The "
    "slope is 1 if they are spread rightly, and below 1 if they are too extreme."
)
EMPTY = "\N{EN DASH}"


def spread(
    scores: pd.DataFrame, keys: Mapping[str, Sequence], metrics: list[str], wording: Wording
) -> pd.DataFrame:
    """Return a row for each combination of the `keys`' values that has a score, in their order."""
    rows = scores[scores["metric"].isin(metrics)]
    if rows.empty:
        return pd.DataFrame()
    order = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    table = order.astype(object).merge(with_intervals(rows, list(keys)).astype(object))
    table = table.reindex(columns=[*keys, *(name for name in metrics if name in table)])
    names = {"model": model_name, "cause": wording.title, "time": wording.time}
    table = table.assign(**{key: table[key].map(names[key]) for key in keys if key in names})
    return table.fillna(EMPTY).rename(columns=HEADINGS)

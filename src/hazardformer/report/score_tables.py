"""Tidy scores as tables for a reader, with a column for each metric and its interval."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.common.labels import StudyLabels
from hazardformer.report.model_labels import model_label
from hazardformer.report.sentences import EMPTY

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
OVER_ALL_TIMES = ["integrated_brier", "c_td"]
CHANCE_AUC = 0.5
_USUAL_DECIMALS = 3
_DECIMALS = {
    "oe_ratio": 2,
    "calibration_slope": 2,
    "peak_time_mae": 2,
    "brier": 4,
    "integrated_brier": 4,
    "hazard_mae": 4,
    "risk_mae": 4,
}


def decimals(metric: str) -> int:
    """Return the number of decimals that a metric is shown with."""
    return _DECIMALS.get(metric, _USUAL_DECIMALS)


def with_intervals(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return a row for each combination of the `keys`, and a column of text for each metric."""
    rows: dict[tuple, dict[str, str]] = {}
    tidy = scores[[*keys, "metric", "value", "lower", "upper"]]
    for *key, metric, value, lower, upper in tidy.itertuples(index=False):
        row = rows.setdefault(tuple(key), dict(zip(keys, key, strict=True)))
        row[metric] = interval(value, lower, upper, style=f".{decimals(metric)}f")
    return pd.DataFrame(list(rows.values()))


def score_table(
    scores: pd.DataFrame, keys: Mapping[str, Sequence], metrics: list[str], labels: StudyLabels
) -> pd.DataFrame:
    """Return a labelled row for each combination of the `keys`' values that has a score."""
    rows = scores[scores["metric"].isin(metrics)]
    if rows.empty:
        return pd.DataFrame()
    order = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    table = order.astype(object).merge(with_intervals(rows, list(keys)).astype(object))
    table = table.reindex(columns=[*keys, *(name for name in metrics if name in table)])
    names = {"model": model_label, "cause": labels.title, "time": labels.time}
    table = table.assign(**{key: table[key].map(names[key]) for key in keys if key in names})
    return table.fillna(EMPTY).rename(columns=HEADINGS)


def of_cause(table: pd.DataFrame, cause: object) -> pd.DataFrame:
    """Return one cause's rows of a table, which may have no columns."""
    return table[table["cause"] == cause] if len(table) else table

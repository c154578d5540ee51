"""Numbers as a reader wants them in a table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MINUS = "\N{MINUS SIGN}"


def number(cell: Any) -> str:
    """Write a cell, with numbers to three significant digits."""
    if cell is None or cell is pd.NA or (isinstance(cell, float) and np.isnan(cell)):
        return ""
    if isinstance(cell, float | int | np.integer):
        plain = 100 <= abs(float(cell)) < 1e9
        return (f"{cell:,.0f}" if plain else f"{cell:.3g}").replace("-", MINUS)
    return str(cell)


def value(cell: Any) -> str:
    """Write a covariate's value. Four digits take no comma, as they may be a year."""
    text = number(cell)
    return text.replace(",", "") if isinstance(cell, float) and abs(cell) < 1e4 else text


def interval(value: float, lower: float, upper: float, *, style: str) -> str:
    """Write an estimate and its limits, such as 0.712 (0.661 to 0.760)."""
    style = style if "+" in style else f"z{style}"  # only a change keeps the sign of a zero
    value_, lower_, upper_ = (format(x, style).replace("-", MINUS) for x in (value, lower, upper))
    return value_ if np.isnan(lower) or lower_ == upper_ else f"{value_} ({lower_} to {upper_})"


def p_value(p: float) -> str:
    return "" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def percent(share: float) -> str:
    """Write a share, with a decimal only where it would otherwise round to all or nothing."""
    return f"{share:.{1 if 0 < min(share, 1 - share) < 0.01 else 0}%}"


def counted(count: int, total: int) -> str:
    """Write a count and its share, such as 12 (6%)."""
    return f"{count:,} ({percent(count / max(total, 1))})"


def with_intervals(table: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Spread a tidy table to one column a metric, whose cells hold the intervals."""
    cells: dict[tuple, dict[str, str]] = {}
    for *row, metric, value, lower, upper in table[
        [*rows, "metric", "value", "lower", "upper"]
    ].itertuples(index=False):
        digits = 2 if metric.startswith(("oe_", "calibration", "peak")) else 3
        digits += metric.endswith(("brier", "hazard_mae", "risk_mae"))
        cells.setdefault(tuple(row), {})[metric] = interval(
            value, lower, upper, style=f".{digits}f"
        )
    return pd.DataFrame([dict(zip(rows, row, strict=True)) | found for row, found in cells.items()])


def joined(items: Iterable, most: int = 12) -> str:
    """Join items as a sentence would, and count those past the first few."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

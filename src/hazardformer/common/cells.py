"""Numbers and lists, formatted for tables and sentences."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MINUS = "\N{MINUS SIGN}"
SMALLEST_P = 0.001  # journals give no digits below this


def number(cell: Any) -> str:
    """Write a cell of a table. Numbers get three significant digits, or all their whole digits."""
    if cell is None or cell is pd.NA or (isinstance(cell, float) and np.isnan(cell)):
        return ""
    if isinstance(cell, float | int | np.integer):
        as_whole_number = 100 <= abs(float(cell)) < 1e9
        return (f"{cell:,.0f}" if as_whole_number else f"{cell:.3g}").replace("-", MINUS)
    return str(cell)


def value(cell: Any) -> str:
    """Write a covariate's value. Four digits take no comma, as they may be a year."""
    text = number(cell)
    return text.replace(",", "") if isinstance(cell, float) and abs(cell) < 1e4 else text


def interval(value: float, lower: float, upper: float, *, style: str) -> str:
    """Write an estimate and its limits, such as 0.712 (0.661 to 0.760)."""
    if "+" not in style:
        style = f"z{style}"  # only a signed change keeps the minus of a value that rounds to 0
    estimate, low, high = (format(x, style).replace("-", MINUS) for x in (value, lower, upper))
    if np.isnan(lower) or low == high:
        return estimate
    return f"{estimate} ({low} to {high})"


def p_value(p: float) -> str:
    """Write a p-value as journals do."""
    if np.isnan(p):
        return ""
    if p < SMALLEST_P:
        return "<0.001"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def percent(share: float) -> str:
    """Write a share, with a decimal only where it would otherwise round to 0% or 100%."""
    near_an_end = 0 < min(share, 1 - share) < 0.01
    return f"{share:.1%}" if near_an_end else f"{share:.0%}"


def counted(count: int, total: int) -> str:
    """Write a count and its share, such as 12 (6%)."""
    return f"{count:,} ({percent(count / max(total, 1))})"


def joined(items: Iterable, most: int = 12) -> str:
    """Join items as a sentence would, and count those past the first few."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"

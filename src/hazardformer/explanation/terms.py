"""The terms of an unpenalised regression, in the user's units."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.explanation.contrasts import reference_level
from hazardformer.survival.cox import independent_terms

COLUMNS = ["variable", "term", "reference", "low", "high", "per", "people", "redundant"]


def code_terms(
    table: pd.DataFrame, event: np.ndarray, contrasts: dict[str, tuple[Any, Any]]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the design (people, terms), in which gaps stay NaN, and a row about each term.

    A term compares `high` with `low`, which lie `per` units apart, and rests on so many `people`.
    It is `redundant` if it is constant, or if earlier ones determine it.
    """
    columns, rows = [], []
    for name, (low, high) in contrasts.items():
        column = table[name]
        counts = column.value_counts(sort=False)
        if column.dtype != "category":
            columns.append(column)
            unusual = counts.sum() - max(counts, default=0)
            rows.append((name, name, "", low, high, float(f"{high - low:.12g}"), unusual))
            continue
        low = low if counts[low] else reference_level(column, event)
        for level, count in counts.drop(low).items():
            columns.append((column == level).where(column.notna()))
            rows.append((name, f"{name}={level}", low, low, level, 1.0, min(count, counts[low])))
    x = np.array(columns, float).reshape(-1, len(table)).T
    filled = np.where(np.isnan(x), pd.DataFrame(x).mean().fillna(0), x)
    described = [
        (*row, not kept) for row, kept in zip(rows, independent_terms(filled), strict=True)
    ]
    return x, pd.DataFrame(described, columns=COLUMNS).astype({"redundant": bool})

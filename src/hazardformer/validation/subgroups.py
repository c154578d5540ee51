"""Scoring each subgroup on its own."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.common.labels import natural_order
from hazardformer.evaluation.assessment import Assessment, NotFollowed

OTHER, MISSING = "(other)", "(missing)"
_MOST_CODES = 10  # a column with more numbers than this is a measurement
_MOST_LEVELS = 100


@dataclass(frozen=True)
class Subgroup:
    """Those with one `level` of the column `by`."""

    by: str
    level: str
    assessment: Assessment


def as_levels(column: pd.Series, smallest: int) -> pd.Categorical:
    """Return a level for everyone. Gaps are one, and those of few people are pooled as `OTHER`."""
    own = pd.Categorical(column)
    numbers = own.categories.dtype.kind == "f"
    if own.categories.inferred_type == "string" and not own.ordered:
        own = own.reorder_categories(sorted(own.categories, key=natural_order))
    names = pd.Series([*(f"{x:.12g}" if numbers else str(x) for x in own.categories), MISSING])
    codes = np.where(own.codes < 0, len(names) - 1, own.codes)
    counts = pd.Series(np.bincount(codes, minlength=len(names)))
    common = counts[(counts >= smallest) & (names != OTHER)].nlargest(_MOST_LEVELS).index
    levels = pd.Index([*names[common.sort_values()].unique(), OTHER])
    places = levels.get_indexer(names.where(names.index.isin(common), OTHER))
    return pd.Categorical.from_codes(places[codes], levels).remove_unused_categories()


def in_thirds(column: pd.Series) -> pd.Series:
    """Cut a measurement near its thirds. Any other column stays as it is."""
    if column.dtype.kind != "f" or column.nunique() <= _MOST_CODES:
        return column
    thirds = column.quantile([1 / 3, 2 / 3]).to_numpy()
    digits = 1 - round(np.log10(np.ptp(thirds) or column.std()))
    low, high = thirds.round(digits)
    names = [f"up to {low:g}", f"over {low:g} to {high:g}", f"over {high:g}"]
    codes = np.where(column.isna(), -1, np.searchsorted([low, high], column))
    return pd.Series(pd.Categorical.from_codes(codes, names, ordered=True), column.index)


def subgroups(assessment: Assessment, columns: pd.DataFrame, smallest: int) -> Iterator[Subgroup]:
    """Assess each level of each column, whose rows are those scored. Few people are left out."""
    for by, column in columns.items():
        levels = as_levels(in_thirds(column), smallest)
        for level in levels.categories:
            if (chosen := np.asarray(levels == level)).sum() >= smallest:
                with suppress(NotFollowed):
                    yield Subgroup(str(by), level, _within(assessment.only(chosen)))


def _within(part: Assessment) -> Assessment:
    """Inside one cluster, such as a centre, the people are what varies."""
    if "cluster" in part.y and part.y["cluster"].nunique() == 1:
        return replace(part, y=part.y.drop(columns="cluster"))
    return part

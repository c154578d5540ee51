"""Scoring each subgroup on its own."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.common.labels import natural_order
from hazardformer.evaluation.assessment import Assessment, NotFollowed

OTHER = "(other)"
MISSING = "(missing)"
_MOST_CODES = 10  # a column with more numbers than this is a measurement
_MOST_LEVELS = 100  # each is scored on its own, so the rest are pooled


@dataclass(frozen=True)
class Subgroup:
    """Those with one `level` of the column `by`."""

    by: str
    level: str
    assessment: Assessment


def as_levels(column: pd.Series, smallest: int) -> pd.Categorical:
    """Give everyone a level: `MISSING` for missing values, and `OTHER` for those of few people."""
    given = pd.Categorical(column)
    if given.categories.inferred_type == "string" and not given.ordered:
        given = given.reorder_categories(sorted(given.categories, key=natural_order))
    is_numeric = given.categories.dtype.kind == "f"
    labels = [f"{level:.12g}" if is_numeric else str(level) for level in given.categories]
    names = pd.Series([*labels, MISSING])
    codes = np.where(given.codes < 0, len(labels), given.codes)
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
    # Round the cuts to about a tenth of the distance between them.
    digits = 1 - round(np.log10(np.ptp(thirds) or column.std()))
    low, high = thirds.round(digits)
    names = [f"up to {low:g}", f"over {low:g} to {high:g}", f"over {high:g}"]
    codes = np.where(column.isna(), -1, np.searchsorted([low, high], column))
    return pd.Series(pd.Categorical.from_codes(codes, names, ordered=True), column.index)


def subgroups(assessment: Assessment, columns: pd.DataFrame, smallest: int) -> Iterator[Subgroup]:
    """Assess each level of each column, whose rows are the people scored, unless it is small."""
    for by, column in columns.items():
        levels = as_levels(in_thirds(column), smallest)
        for level in levels.categories:
            chosen = np.asarray(levels == level)
            if chosen.sum() >= smallest:
                with suppress(NotFollowed):
                    yield Subgroup(str(by), level, _without_lone_cluster(assessment.only(chosen)))


def _without_lone_cluster(part: Assessment) -> Assessment:
    """Inside one cluster, such as a centre, the people are what varies."""
    if "cluster" in part.y and part.y["cluster"].nunique() == 1:
        return replace(part, y=part.y.drop(columns="cluster"))
    return part

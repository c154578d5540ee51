"""Coding a column of categories."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from hazardformer.common.limits import LIMITS
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import UNTICKED, as_ticks
from hazardformer.io.text import label_key
from hazardformer.preprocessing.numbers import MissingIndicator

OTHER = "(other)"
_MISSING = -1
_NEW = -2
_LARGE_POOL = 0.05  # from this share of the training rows on, a level never seen is no surprise
_FEW_NEW = 10  # so few rows with new levels do not show that the column was recoded


@dataclass
class Category:
    """A column of categories: 2 (is the level - its share) for each level, or for the last of two.

    If it `has_missing_indicator`, a missing value has such a column too, and 0 in those of the
    levels. Otherwise it counts as `fill`. Rare levels are pooled in a last one, `OTHER`. Their
    names are not kept, so new levels join them.
    """

    name: str
    fill: str
    levels: list[str]
    shares: list[float]
    kind: Literal["category"] = "category"
    has_missing_indicator: MissingIndicator = False
    missing: float | None = None

    @classmethod
    def fit(
        cls, column: pd.Series, weight: np.ndarray | None, person: np.ndarray | None, plain: bool
    ) -> Self:
        """Learn from a column whose rows may repeat a `person`.

        A `plain` one has no indicator of missing values.
        """
        names = column.cat.categories
        observed = column.notna().to_numpy()
        codes = column.cat.codes.to_numpy(int)[observed]
        once_a_person = codes
        if person is not None:
            once_a_person = np.unique(person[observed] * len(names) + codes) % len(names)
        people = pd.Series(np.bincount(once_a_person, minlength=len(names)), names)
        common = people[(people >= SMALLEST_CELL) & (names != OTHER)]
        levels = sorted(common.nlargest(LIMITS["category levels"]).index, key=str.lower)

        observed_weight = None if weight is None else weight[observed]
        total = pd.Series(np.bincount(codes, observed_weight, len(names)), names)
        shares = total[levels] / total.sum()
        fill = shares.idxmax() if levels else OTHER
        if people.drop(levels).any():
            # The share must not give away a count of fewer people than a level needs.
            shares[OTHER] = max(1 - shares.sum(), SMALLEST_CELL / people.sum())
        return cls(
            name=str(column.name),
            fill=fill,
            levels=list(shares.index),
            shares=(shares / shares.sum()).tolist(),
            has_missing_indicator=not plain and bool((~observed).sum() >= SMALLEST_CELL),
            missing=float(np.average(~observed, weights=weight)),
        )

    @property
    def pooled(self) -> bool:
        """Whether the last level pools the rare ones."""
        return self.levels[-1] == OTHER

    @property
    def roles(self) -> list[str]:
        """What each coded column is."""
        role = "level" if len(self.levels) > 2 else "binary"
        roles = [role for _ in self._coded_levels]
        if self.has_missing_indicator:
            roles.append("missing")
        return roles

    @property
    def width(self) -> int:
        """The number of coded columns."""
        return len(self.roles)

    @property
    def problem(self) -> str:
        """What to say of a value that `read` finds unusual."""
        if self.pooled:
            return "a rare or new category, which is pooled with the rare ones"
        return "a new category, which counts as missing"

    def read(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of each row's level or NaN, and which are unlike those of training."""
        codes = self._codes(column)
        is_new = codes == _NEW
        values = np.where(codes < 0, np.nan, codes)
        if not self.pooled:
            return values, is_new
        values[is_new] = len(self.levels) - 1
        # The column looks recoded if the share of new levels is nearer to all than to the pool's.
        pool_share = self.shares[-1]
        halfway = (codes != _MISSING).sum() * (1 + pool_share) / 2
        recoded = is_new.sum() > max(_FEW_NEW, halfway)
        return values, is_new & (pool_share < _LARGE_POOL or recoded)

    def shown(self, values: np.ndarray) -> pd.Categorical:
        """Return the result of `read` as a user would see it."""
        codes = np.nan_to_num(values, nan=_MISSING).astype(int)
        return pd.Categorical.from_codes(codes, self.levels)

    def known(self, column: pd.Series) -> pd.Series:
        """Return the column in the training spelling, with other levels pooled or else missing."""
        return pd.Series(self.shown(self.read(column)[0]), column.index, name=column.name)

    def encode(self, values: np.ndarray, keep_missing: bool = False) -> np.ndarray:
        """Return the coded columns (width, rows). With `keep_missing`, missing values stay NaN."""
        is_missing = np.isnan(values)
        codes = np.where(is_missing, self.levels.index(self.fill), values)
        levels = self._coded_levels[:, None]
        coded = 2 * ((codes == levels) - np.array(self.shares)[levels])
        if keep_missing or self.has_missing_indicator:
            coded[:, is_missing] = np.nan if keep_missing else 0
        if self.has_missing_indicator:
            coded = np.vstack([coded, 2 * (is_missing - (self.missing or 0.0))])
        return coded

    @property
    def _coded_levels(self) -> np.ndarray:
        """The numbers of the levels with a column: all, or the second of two, or none of one."""
        count = len(self.levels)
        return np.arange(0 if count > 2 else 1, count)

    def _codes(self, column: pd.Series) -> np.ndarray:
        """Match cells as they are spelled, which is quick, and then the rest by their keys."""
        if UNTICKED in self.levels:
            column = as_ticks(column)
        places, distinct = pd.factorize(column)
        by_spelling = {level: code for code, level in enumerate(self.levels)}
        # `factorize` places a missing value at -1, which is the last of these.
        codes = np.array([*(by_spelling.get(str(cell), _NEW) for cell in distinct), _MISSING])
        unmatched = np.flatnonzero(codes == _NEW)
        if unmatched.size:
            by_key = dict(zip(label_key(pd.Series(self.levels)), by_spelling.values(), strict=True))
            keys = label_key(pd.Series(distinct[unmatched]))
            codes[unmatched] = [_MISSING if pd.isna(key) else by_key.get(key, _NEW) for key in keys]
        return codes[places]

"""Coding a column of categories."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from hazardformer.common.limits import LIMITS
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import UNTICKED, as_ticks
from hazardformer.io.text import label_key

OTHER = "(other)"
_GAP, _NEW = -1, -2
_LARGE_POOL = 0.05  # from this share of the training rows on, a level never seen is no surprise


@dataclass
class Category:
    """A column of categories: 2 (is the level - its share) for each level, or for the last of two.

    If it `marks_gaps`, a gap has such a column too, and 0 in those of the levels. Otherwise it
    counts as `fill`. Rare levels are pooled in a last one, `OTHER`. Their names are not kept, so
    new levels join them.
    """

    name: str
    fill: str
    levels: list[str]
    shares: list[float]
    kind: Literal["category"] = "category"
    marks_gaps: bool = False
    missing: float | None = None

    @classmethod
    def fit(
        cls, column: pd.Series, weight: np.ndarray | None, person: np.ndarray | None, plain: bool
    ) -> Self:
        """Learn from a column whose rows may repeat a `person`. A `plain` one marks no gaps."""
        codes, names = column.cat.codes.to_numpy(int), column.cat.categories
        seen = codes >= 0
        once = codes[seen]
        if person is not None:
            once = np.unique(person[seen] * len(names) + once) % len(names)
        people = pd.Series(np.bincount(once, minlength=len(names)), names)
        common = people[(people >= SMALLEST_CELL) & (names != OTHER)]
        levels = sorted(common.nlargest(LIMITS["category levels"]).index, key=str.lower)
        own = None if weight is None else weight[seen]
        total = pd.Series(np.bincount(codes[seen], own, len(names)), names)
        shares = total[levels] / total.sum()
        fill = shares.idxmax() if levels else OTHER
        if people.drop(levels).any():
            # The share must not give away a count of fewer people than a level needs.
            shares[OTHER] = max(1 - shares.sum(), SMALLEST_CELL / people.sum())
        return cls(
            str(column.name),
            fill,
            list(shares.index),
            (shares / shares.sum()).tolist(),
            marks_gaps=not plain and bool((~seen).sum() >= SMALLEST_CELL),
            missing=float(np.average(~seen, weights=weight)),
        )

    @property
    def pooled(self) -> bool:
        return self.levels[-1] == OTHER

    @property
    def roles(self) -> list[str]:
        """What each coded column is."""
        levels = ["level"] * len(self.levels) if len(self.levels) > 2 else ["binary"]
        return levels * (len(self.levels) > 1) + ["gap"] * self.marks_gaps

    @property
    def width(self) -> int:
        return len(self.roles)

    @property
    def problem(self) -> str:
        if self.pooled:
            return "a rare or new category, which is pooled with the rare ones"
        return "a new category, which counts as missing"

    def read(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of each row's level or NaN, and which are unlike those of training."""
        codes = self._codes(column)
        new, values = codes == _NEW, np.where(codes < 0, np.nan, codes)
        if not self.pooled:
            return values, new
        values[new], share = len(self.levels) - 1, self.shares[-1]
        recoded = new.sum() > max(10, (codes != _GAP).sum() * (1 + share) / 2)
        return values, new & (share < _LARGE_POOL or recoded)

    def shown(self, values: np.ndarray) -> pd.Categorical:
        """Return the result of `read` as a user would see it."""
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), self.levels)

    def known(self, column: pd.Series) -> pd.Series:
        """Return the column in the training spelling, with other levels pooled or else missing."""
        return pd.Series(self.shown(self.read(column)[0]), column.index, name=column.name)

    def encode(self, values: np.ndarray, keep_gaps: bool = False) -> np.ndarray:
        """Return the coded columns (width, rows). With `keep_gaps`, a gap stays NaN."""
        gaps, count = np.isnan(values), len(self.levels)
        codes = np.where(gaps, self.levels.index(self.fill), values)
        levels = np.arange(0 if count > 2 else 1, count)[:, None]
        coded = 2 * ((codes == levels) - np.array(self.shares)[levels])
        if keep_gaps or self.marks_gaps:
            coded[:, gaps] = np.nan if keep_gaps else 0
        return np.vstack([coded, 2 * (gaps - (self.missing or 0.0))]) if self.marks_gaps else coded

    def _codes(self, column: pd.Series) -> np.ndarray:
        """Match cells as they are spelled, which is quick, and then the rest by their keys."""
        if UNTICKED in self.levels:
            column = as_ticks(column)
        places, distinct = pd.factorize(column)
        exact = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([*(exact.get(str(cell), _NEW) for cell in distinct), _GAP])
        if (rest := np.flatnonzero(codes == _NEW)).size:
            by_key = dict(zip(label_key(pd.Series(self.levels)), exact.values(), strict=True))
            keys = label_key(pd.Series(distinct[rest]))
            codes[rest] = [_GAP if pd.isna(key) else by_key.get(key, _NEW) for key in keys]
        return codes[places]

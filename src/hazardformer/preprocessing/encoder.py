"""Imputing, scaling and coding columns, as learned from training rows."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import boxcox1p

from hazardformer.common.errors import listed, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import as_covariate, as_numbers, type_columns
from hazardformer.io.text import find_columns, label_key, name_key


@dataclass
class Number:
    """A numeric column: held to its training range, made symmetric if skewed, standardised."""

    name: str
    fill: float
    low: float
    high: float
    unit: float
    power: float = 1.0
    mean: float = 0.0
    sd: float = 1.0
    kind: Literal["number"] = "number"
    problem: ClassVar = "a value far outside the training range, which counts as its nearest end"

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        seen = column.dropna().to_numpy()
        quartiles, distinct = np.percentile(seen, [25, 50, 75]), len(np.unique(seen))
        fill = column.mode().iloc[0] if distinct == 2 else quartiles[1]
        unit = (quartiles[2] - quartiles[0] or seen.std()) / 4
        self = cls(str(column.name), float(fill), float(seen.min()), float(seen.max()), float(unit))
        if distinct > 5 and abs(stats.skew(seen)) > 1:
            self.power = float(np.clip(stats.yeojohnson_normmax((seen - self.low) / unit), -1, 3))
        shaped = self.encode(pd.Series(seen))
        # A rare yes/no would become huge in its own standard deviations.
        self.mean, self.sd = (
            float(shaped.mean()),
            float(np.ptp(shaped) / 2 if distinct == 2 else shaped.std()),
        )
        return self

    @property
    def width(self) -> int:
        return 1

    def check(self, column: pd.Series) -> pd.Series:
        return as_numbers(column, "The model needs a number here: correct it, or leave it empty.")

    def unusual(self, checked: pd.Series, _: pd.Series) -> np.ndarray:
        """Find values a quarter of the range beyond it, or negative where none were."""
        values, slack = checked.to_numpy(), (self.high - self.low) / 4
        lowest = self.low - slack if self.low < 0 else max(self.low - slack, 0)
        return (values < lowest) | (values > self.high + slack)

    def encode(self, column: pd.Series) -> np.ndarray:
        shifted = (column.to_numpy(float).clip(self.low, self.high) - self.low) / self.unit
        shaped = shifted if self.power == 1 else boxcox1p(shifted, self.power)
        return ((shaped - self.mean) / self.sd)[:, None]


@dataclass
class Category:
    """A column of categories: a centred indicator for each level, or one for two levels."""

    name: str
    fill: str
    levels: list[str]
    shares: list[float]
    kind: Literal["category"] = "category"
    problem: ClassVar = "a new category, which counts as missing"

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        shares = column.value_counts(normalize=True).sort_index(key=lambda level: level.str.lower())
        return cls(str(column.name), shares.idxmax(), list(shares.index), shares.tolist())

    @property
    def width(self) -> int:
        return 1 if len(self.levels) == 2 else len(self.levels)

    def known(self, column: pd.Series) -> pd.Series:
        """Return the column in the training spelling, with other levels missing."""
        spelling = dict(
            zip(label_key(pd.Series(self.levels)), range(len(self.levels)), strict=True)
        )
        places, distinct = pd.factorize(column)
        codes = np.append(label_key(pd.Series(distinct)).map(spelling).astype(float).fillna(-1), -1)
        known = pd.Categorical.from_codes(codes.astype(int)[places], self.levels)
        return pd.Series(known, column.index, name=column.name)

    def unusual(self, checked: pd.Series, raw: pd.Series) -> np.ndarray:
        """Find the levels that training lacked."""
        lost = checked.isna().to_numpy() & raw.notna().to_numpy()
        lost[lost] = label_key(raw[lost]).notna()
        return lost

    def check(self, column: pd.Series) -> pd.Series:
        known = self.known(column)
        refuse(
            pd.Series(self.unusual(known, column), column.index, name=column.name),
            "has a category that the model was not trained on",
            f"Use one of {listed(self.levels, 10)}, or leave it empty.",
        )
        return known

    def encode(self, column: pd.Series) -> np.ndarray:
        codes = column.cat.codes.to_numpy()
        rows = 2 * (np.eye(len(self.levels)) - self.shares)[:, -self.width :]
        return np.where(codes[:, None] < 0, np.nan, rows[codes])


@dataclass
class Encoder:
    """Turns a table into standardised numbers. Columns are matched by name, and kept sorted."""

    columns: list[Number | Category]
    set_aside: list[str]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Learn from training rows. Constant and empty columns are set aside."""
        check_limit("covariates", frame.shape[1], "Choose fewer (--covariates, --exclude).")
        self, typed = cls([], []), type_columns(frame)
        for name in sorted(typed.columns, key=name_key):
            column = as_covariate(typed[name])
            if column.nunique() < 2:
                self.set_aside.append(name)
            else:
                self.columns.append((Number if column.dtype.kind == "f" else Category).fit(column))
        check_limit("columns after coding categories", len(self.sources), "Merge or exclude some.")
        return self

    @property
    def names(self) -> list[str]:
        """The columns in use."""
        return [column.name for column in self.columns]

    @property
    def sources(self) -> list[str]:
        """The column that each encoded one comes from."""
        return [column.name for column in self.columns for _ in range(column.width)]

    @property
    def roles(self) -> list[str]:
        """What each encoded column is: linear, shaped, binary, level or gap."""
        return [
            ("linear" if c.power == 1 else "shaped")
            if isinstance(c, Number)
            else ("binary" if c.width == 1 else "level")
            for c in self.columns
            for _ in range(c.width)
        ]

    def unusual(self, checked: pd.DataFrame) -> list[tuple[str, str, np.ndarray]]:
        """Return each column with values unlike those of training, the problem, and the rows."""
        found = [(c, c.unusual(checked[c.name], checked[c.name])) for c in self.columns]
        return [(column.name, column.problem, rows) for column, rows in found if rows.any()]

    def check(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns in use, in their training spelling and the user's units."""
        found = find_columns(frame, self.names, "The model needs it.")
        own = {
            c.name: frame[name].rename(c.name, copy=False)
            for c, name in zip(self.columns, found, strict=True)
        }
        untyped = [
            c.name for c in self.columns if c.kind == "number" and own[c.name].dtype != float
        ]
        own |= type_columns(pd.DataFrame({name: own[name] for name in untyped})).items()
        checked = {column.name: column.check(own[column.name]) for column in self.columns}
        return pd.DataFrame(checked, index=frame.index, copy=False)

    def impute(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Fill gaps with the training median, or the most frequent value."""
        checked = self.check(frame)
        for column in self.columns:
            if checked[column.name].hasnans:
                checked[column.name] = checked[column.name].fillna(column.fill)
        return checked

    def encode(self, checked: pd.DataFrame) -> np.ndarray:
        """Code the result of `check` or `impute`. Gaps stay NaN."""
        blocks = [column.encode(checked[column.name]).T for column in self.columns]
        return np.vstack([np.empty((0, len(checked))), *blocks]).T

    def blank_unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        own = {name_key(name): name for name in frame.columns}
        present = [c for c in self.columns if isinstance(c, Category) and name_key(c.name) in own]
        frame = frame.copy(deep=False)
        for column in present:
            frame[own[name_key(column.name)]] = column.known(frame[own[name_key(column.name)]])
        return frame

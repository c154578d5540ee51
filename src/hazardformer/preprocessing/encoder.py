"""Turning a table into the numbers that models take, as learned from training rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import listed, refuse
from hazardformer.common.limits import check_limit
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import as_covariate, type_columns
from hazardformer.io.text import find_columns, name_key
from hazardformer.preprocessing.categories import OTHER, Category
from hazardformer.preprocessing.numbers import Number, is_plain

__all__ = ["OTHER", "Category", "Encoder", "Number", "Unusual"]


class Unusual(NamedTuple):
    """The `rows` in which a column is unlike any in training."""

    column: str
    problem: str
    rows: np.ndarray


@dataclass
class Encoder:
    """Columns are matched by name, and kept sorted.

    `read` gives their values (rows, columns): numbers as they are, categories as the numbers of
    their levels, and NaN at gaps. `encode` turns those into standardised, coded columns.
    """

    columns: list[Number | Category]
    set_aside: list[str]

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        weight: np.ndarray | None = None,
        person: np.ndarray | None = None,
        plain: bool = False,
    ) -> Self:
        """Learn from training rows, which may repeat a `person`. Constant columns are set aside.

        If `plain`, there are no indicators of gaps, and a number has one column.
        """
        check_limit("covariates", frame.shape[1], "Choose fewer (--covariates, --exclude).")
        self, typed = cls([], []), _typed(frame)
        for name in sorted(typed.columns, key=name_key):
            column = as_covariate(typed[name])
            fitted: Number | Category | None
            if column.dtype.kind == "f":
                fitted = Number.fit(column, weight, plain) if column.nunique() > 1 else None
            else:
                fitted = Category.fit(column, weight, person, plain) if column.count() else None
            if fitted is not None and fitted.width:
                self.columns.append(fitted)
            else:
                self.set_aside.append(name)
        coded = sum(max(column.roles.count("level"), 1) for column in self.columns)
        check_limit("columns after coding categories", coded, "Merge or exclude some.")
        return self

    @property
    def names(self) -> list[str]:
        """The columns in use."""
        return [column.name for column in self.columns]

    @property
    def sources(self) -> list[str]:
        """The column that each coded one comes from."""
        return [column.name for column in self.columns for _ in column.roles]

    @property
    def roles(self) -> list[str]:
        """What each coded column is: linear, shaped, binary, level or gap."""
        return [role for column in self.columns for role in column.roles]

    def describe(self) -> str:
        """Say how the columns are coded, for the methods of a paper."""
        numbers = [column for column in self.columns if column.kind == "number"]
        cases = {
            "numbers were standardised": numbers,
            "skewed numbers were also entered after a Yeo-Johnson transformation": any(
                number.linear for number in numbers
            ),
            "values far apart from all others in their column counted as missing": any(
                number.wild for number in numbers
            ),
            "categories were coded as indicators": len(numbers) < len(self.columns),
            "rare levels were pooled": any(c.kind == "category" and c.pooled for c in self.columns),
            "missing values took the median or the most frequent value": any(
                column.missing for column in self.columns
            ),
            f"a predictor with {SMALLEST_CELL} or more missing values had an indicator of them": (
                "gap" in self.roles
            ),
        }
        steps = "; ".join(words for words, applies in cases.items() if applies)
        return f"As learned from the training rows alone, {steps}." if steps else ""

    def read(self, frame: pd.DataFrame, strict: bool = True) -> tuple[np.ndarray, list[Unusual]]:
        """Return the values, and the unusual ones. Unless `strict`, a new category is a gap."""
        found = find_columns(frame, self.names, "The model needs it.")
        own = {c.name: frame[name] for c, name in zip(self.columns, found, strict=True)}
        numbers = (column.name for column in self.columns if column.kind == "number")
        if untyped := {name: own[name] for name in numbers if not is_plain(own[name])}:
            own |= _typed(pd.DataFrame(untyped)).items()
        values, unusual = np.empty((len(self.columns), len(frame))), []
        for place, column in enumerate(self.columns):
            values[place], rows = column.read(own[column.name])
            if not rows.any():
                continue
            if strict and column.kind == "category" and not column.pooled:
                refuse(
                    pd.Series(rows, frame.index, name=column.name),
                    "has a category that the model was not trained on",
                    f"Use one of {listed(column.levels, 10)}, or leave it empty.",
                )
            unusual.append(Unusual(column.name, column.problem, rows))
        return values.T, unusual

    def encode(self, values: np.ndarray, keep_gaps: bool = False) -> np.ndarray:
        """Code the values (rows, coded columns). With `keep_gaps`, a gap stays NaN."""
        blocks = [c.encode(own, keep_gaps) for c, own in zip(self.columns, values.T, strict=True)]
        return np.vstack([np.empty((0, len(values))), *blocks]).T

    def unusual(self, frame: pd.DataFrame) -> list[Unusual]:
        """Return the cells of new people that are unlike those of training."""
        return self.read(frame, strict=False)[1]

    def check(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns in use, in their training spelling and the user's units."""
        return self.table(self.read(frame)[0], frame.index)

    def cleaned(self, training: pd.DataFrame) -> pd.DataFrame:
        """As `check`, for the training rows, whose wild values become gaps."""
        return self.table(self.tamed(self.read(training)[0]), training.index)

    def wild(self, training: pd.DataFrame) -> dict[str, np.ndarray]:
        """Mark the training rows with a wild value, for each column that has any."""
        some = Encoder([c for c in self.columns if c.kind == "number" and c.wild], [])
        values = some.read(training)[0]
        lost = np.isnan(some.tamed(values)) & ~np.isnan(values)
        return dict(zip(some.names, lost.T, strict=True))

    def tamed(self, values: np.ndarray, training: bool = True) -> np.ndarray:
        """Put gaps for the wild values of the training rows, or for a frequent code in new ones."""
        values = values.copy(order="F")
        for column, own in zip(self.columns, values.T, strict=True):
            if column.kind == "number" and column.wild:
                low, high = (column.low, column.high) if training else column.sound
                own[(own < low) | (own > high)] = np.nan
        return values

    def table(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """Return values as a table of numbers and categories."""
        shown = {c.name: c.shown(own) for c, own in zip(self.columns, values.T, strict=True)}
        return pd.DataFrame(shown, index, copy=False)

    def blank_unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        own = {name_key(name): name for name in frame.columns}
        present = [c for c in self.columns if isinstance(c, Category) and name_key(c.name) in own]
        frame = frame.copy(deep=False)
        for column in present:
            frame[own[name_key(column.name)]] = column.known(frame[own[name_key(column.name)]])
        return frame


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Type each column, with durations as days."""
    durations = frame.select_dtypes("timedelta")
    return type_columns(frame.assign(**{n: c / pd.Timedelta(days=1) for n, c in durations.items()}))

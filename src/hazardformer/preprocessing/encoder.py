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
    """The coding of each column. Columns are matched by name, and kept sorted.

    `read` gives their values (rows, columns): numbers as they are, categories as the numbers of
    their levels, and NaN where missing. `encode` turns those into standardised, coded columns.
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

        If `plain`, there are no indicators of missing values or outliers, and a number has one
        coded column.
        """
        check_limit("covariates", frame.shape[1], "Choose fewer (--covariates, --exclude).")
        typed = typed_covariates(frame)
        self = cls(columns=[], set_aside=[])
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

    def joined(self, other: "Encoder") -> "Encoder":
        """Return the coding of both encoders' columns."""
        columns = sorted(self.columns + other.columns, key=lambda column: name_key(column.name))
        return Encoder(columns, self.set_aside + other.set_aside)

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
        """What each coded column is: linear, shaped, log, binary, level, outlier or missing."""
        return [role for column in self.columns for role in column.roles]

    @property
    def parameters(self) -> int:
        """The number of predictor parameters of one cause."""
        # With three or more levels, each has an indicator, and one follows from the others.
        redundant = sum(isinstance(own, Category) and len(own.levels) > 2 for own in self.columns)
        return len(self.sources) - redundant

    def describe(self) -> str:
        """Say how the columns are coded, for the methods of a paper."""
        numbers = [column for column in self.columns if isinstance(column, Number)]
        categories = [column for column in self.columns if isinstance(column, Category)]
        steps = []
        if numbers:
            steps.append("numbers were standardised")
        if any(number.linear for number in numbers):
            steps.append("skewed numbers were also entered after a Yeo-Johnson transformation")
        if "log" in self.roles:
            steps.append("numbers with a long upper tail were entered as logarithms")
        if any(number.outliers for number in numbers):
            steps.append("outliers (beyond Tukey's outer fences) were winsorised")
        if "outlier" in self.roles:
            steps.append(f"a group of {SMALLEST_CELL} or more outliers also had an indicator")
        if categories:
            steps.append("categories were coded as indicators")
        if any(category.pooled for category in categories):
            steps.append("rare levels were pooled")
        if any(column.missing for column in self.columns):
            steps.append("missing values took the median or the most frequent value")
        if "missing" in self.roles:
            steps.append(
                f"a predictor with {SMALLEST_CELL} or more missing values had an indicator of them"
            )
        return f"As learned from the training rows alone, {'; '.join(steps)}." if steps else ""

    def read(self, frame: pd.DataFrame, strict: bool = True) -> tuple[np.ndarray, list[Unusual]]:
        """Return the values, and the unusual ones. Unless `strict`, a new category is missing."""
        found = find_columns(frame, self.names, "The model needs it.")
        given = {name: frame[spelling] for name, spelling in zip(self.names, found, strict=True)}
        untyped = {
            column.name: given[column.name]
            for column in self.columns
            if isinstance(column, Number) and not is_plain(given[column.name])
        }
        if untyped:
            given |= typed_covariates(pd.DataFrame(untyped)).items()
        values = np.empty((len(self.columns), len(frame)))
        unusual = []
        for place, column in enumerate(self.columns):
            values[place], rows = column.read(given[column.name])
            if not rows.any():
                continue
            if strict and isinstance(column, Category) and not column.pooled:
                refuse(
                    pd.Series(rows, frame.index, name=column.name),
                    "has a category that the model was not trained on",
                    f"Use one of {listed(column.levels, 10)}, or leave it empty.",
                )
            unusual.append(Unusual(column.name, column.problem, rows))
        return values.T, unusual

    def encode(self, values: np.ndarray, keep_missing: bool = False) -> np.ndarray:
        """Code the values (rows, coded columns). With `keep_missing`, missing values stay NaN."""
        blocks = [
            column.encode(column_values, keep_missing)
            for column, column_values in zip(self.columns, values.T, strict=True)
        ]
        return np.vstack([np.empty((0, len(values))), *blocks]).T

    def unusual(self, frame: pd.DataFrame) -> list[Unusual]:
        """Return the cells of new people that are unlike those of training."""
        return self.read(frame, strict=False)[1]

    def check(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns in use, in their training spelling and the user's units."""
        return self.table(self.read(frame)[0], frame.index)

    def find_outliers(self, training: pd.DataFrame) -> dict[str, np.ndarray]:
        """Mark the training rows with an outlier, for each column that has any."""
        numbers = [c for c in self.columns if isinstance(c, Number) and c.outliers]
        values = Encoder([*numbers], []).read(training)[0]
        return {
            number.name: (column_values < number.low) | (column_values > number.high)
            for number, column_values in zip(numbers, values.T, strict=True)
        }

    def winsorised(self, training: np.ndarray) -> np.ndarray:
        """Return the values of the training rows, as `Number.winsorised` leaves them."""
        values = training.copy(order="F")
        for column, column_values in zip(self.columns, values.T, strict=True):
            if isinstance(column, Number) and column.outliers:
                column_values[:] = column.winsorised(column_values)
        return values

    def table(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """Return values as a table of numbers and categories."""
        shown = {
            column.name: column.shown(column_values)
            for column, column_values in zip(self.columns, values.T, strict=True)
        }
        return pd.DataFrame(shown, index, copy=False)

    def blank_unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        spellings = {name_key(name): name for name in frame.columns}
        frame = frame.copy(deep=False)
        for column in self.columns:
            name = spellings.get(name_key(column.name))
            if isinstance(column, Category) and name is not None:
                frame[name] = column.known(frame[name])
        return frame


def typed_covariates(frame: pd.DataFrame) -> pd.DataFrame:
    """Type each column, with durations as days."""
    durations = frame.select_dtypes("timedelta")
    in_days = {name: column / pd.Timedelta(days=1) for name, column in durations.items()}
    return type_columns(frame.assign(**in_days))

"""The columns and rows in which to look for signs of a design."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.times import without_codes
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError
from hazardformer.io.columns import type_columns
from hazardformer.io.tables import Table
from hazardformer.io.text import name_key

_ROWS, _IN_A_RUN = 10_000, 500


def squashed(name: object) -> str:
    """Spell a name with letters and digits alone: 'Age at entry' is 'ageatentry'."""
    return re.sub(r"[\W_]+", "", name_key(name))


@dataclass(frozen=True)
class Suspects:
    """The `cells` of columns without a role, and those that hold `numbers` in some runs of rows.

    A column in `keep` or `exclude` has a role: the user has seen it, and decided.
    """

    table: Table
    cells: pd.DataFrame
    numbers: pd.DataFrame
    y: pd.DataFrame
    ids: pd.Series
    layout: Layout

    @classmethod
    def of(
        cls, table: Table, y: pd.DataFrame, ids: pd.Series, layout: Layout, group: str | None
    ) -> Self:
        roles = [ids.name, group, *layout.outcome_columns, *layout.design_columns]
        roles += [*layout.reported_columns, *layout.keep, *layout.exclude]
        taken = set(map(name_key, filter(None, roles)))
        cells = table.frame[[name for name in table.frame if name_key(name) not in taken]]
        sampled = np.arange(len(y)) // _IN_A_RUN % (len(y) // _ROWS + 1) == 0
        some, numbers = without_codes(cells[sampled], layout), {}
        for name in some:
            with suppress(InputError):  # which the covariates will raise in their turn
                column = type_columns(some[[name]], layout.decimal)[name]
                if column.dtype.kind == "f" and column.nunique() > 1:
                    numbers[name] = column.where(np.isfinite(column))
        return cls(table, cells, pd.DataFrame(numbers, some.index), y, ids, layout)

    @property
    def outcomes(self) -> pd.DataFrame:
        """The outcomes of the rows of `numbers`."""
        return self.y.loc[self.numbers.index]

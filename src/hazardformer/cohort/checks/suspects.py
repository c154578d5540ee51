"""The columns and rows in which to look for signs of a study design."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import without_codes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import DesignRules
from hazardformer.common.errors import InputError
from hazardformer.io.columns import type_columns
from hazardformer.io.text import name_key, name_keys


def squashed(name: object) -> str:
    """Spell a name with letters and digits alone: 'Age at entry' is 'ageatentry'."""
    return re.sub(r"[\W_]+", "", name_key(name))


@dataclass(frozen=True)
class Suspects:
    """The columns that have no role yet, with the outcomes and ids of their rows.

    A column in `keep` or `exclude` has a role: the user has seen it, and decided.

    Attributes
    ----------
    frame : DataFrame
        The whole table.
    cells : DataFrame
        Its columns without a role.
    numbers : DataFrame
        Those of them that hold numbers. Of a large table, it has only some of the rows.
    """

    frame: pd.DataFrame
    cells: pd.DataFrame
    numbers: pd.DataFrame
    y: pd.DataFrame
    ids: pd.Series
    layout: Layout

    @classmethod
    def of(
        cls, frame: pd.DataFrame, y: pd.DataFrame, ids: pd.Series, layout: Layout, group: str | None
    ) -> Self:
        """Gather them from a table. The column `group` is the one that validation splits by."""
        with_role = [ids.name, group, *layout.outcome_columns, *layout.design_columns]
        with_role += [*layout.reported_columns, *layout.keep, *layout.exclude]
        taken = name_keys(filter(None, with_role))
        cells = frame[[name for name in frame if name_key(name) not in taken]]
        run = np.arange(len(y)) // DesignRules.ROWS_IN_A_RUN
        every = len(y) // DesignRules.ROWS + 1
        sampled = without_codes(cells[run % every == 0], layout)
        numbers = {}
        for name in sampled:
            with suppress(InputError):  # it is reported later, when the covariates are read
                column = type_columns(sampled[[name]], layout.decimal, read_dates=False)[name]
                if column.dtype.kind == "f" and column.nunique() > 1:
                    numbers[name] = column.where(np.isfinite(column))
        return cls(frame, cells, pd.DataFrame(numbers, sampled.index), y, ids, layout)

    @property
    def sampled_y(self) -> pd.DataFrame:
        """The outcomes of the rows of `numbers`."""
        return self.y.loc[self.numbers.index]

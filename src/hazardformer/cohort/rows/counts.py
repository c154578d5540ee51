"""Rows that each stand for several people, as in a table of frequencies."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariate_columns import typed_columns
from hazardformer.cohort.columns.ids import numbered
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import as_numbers
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns

Part = TypeVar("Part", pd.DataFrame, pd.Series)


def read_counts(table: FileTable, layout: Layout) -> pd.Series | None:
    """Return how many people each row stands for, if the layout names such a column."""
    if not layout.count:
        return None
    (name,) = find_columns(table.frame, [layout.count], "Check --count.")
    remedy = "Give each row's number of people. For sampling weights, use --weight."
    # A missing-value code for all columns, such as 99, may well be a count.
    typed = typed_columns(table, layout.having(missing=[], categorical=[]), [name])
    counts = as_numbers(typed[name], remedy)
    refuse(~((counts >= 0) & (counts % 1 == 0)), "is not a whole number from 0", remedy)
    check_limit("people", int(counts.sum()), "Check --count, or use a sample of the people.")
    return counts.astype(int)


def expanded(cohort: Cohort, counts: pd.Series) -> Cohort:
    """Repeat each person so many times, with the ids 7, 7 (2), 7 (3) and so on."""
    people = cohort[np.repeat(np.arange(len(cohort)), counts)]
    ids = pd.Index(numbered(pd.Series(people.y.index)), name="id")

    def renamed(part: Part | None) -> Part | None:
        return part if part is None or not len(part) else part.set_axis(ids)

    names = ("X", "y", "aside", "group", "entry_date")
    parts: dict[str, Any] = {name: renamed(getattr(people, name)) for name in names}
    return replace(people, known_causes=[], **parts)

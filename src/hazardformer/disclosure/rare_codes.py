"""Codes of few people. A code is a label, like a category's level, so a rare one is never named."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.text import name_key, name_keys
from hazardformer.preprocessing.records import RecordColumns

_UNNAMED = "a rare code"
_NAMING_COLUMNS = ["covariate", "variable", "term"]


@dataclass(frozen=True)
class RareCodes:
    """The `keys` of the codes that fewer people have than the smallest cell."""

    keys: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cohort: Cohort, smallest: int) -> Self:
        """Count each code's people, in the records up to the last landmark."""
        visits = cohort.visits
        if visits is None or smallest <= SMALLEST_CELL:  # no model learns a code of fewer
            return cls()
        columns = RecordColumns.of(visits)
        if columns.code is None:
            return cls()
        known = visits[visits[columns.time] <= max(cohort.training_landmarks)]
        pairs = known[[columns.id, columns.code]].drop_duplicates()
        people = (
            pairs[columns.id].groupby(pairs[columns.code].map(name_key), observed=True).nunique()
        )
        return cls(frozenset(people.index[people < smallest]) - name_keys(cohort.X))

    def hides(self, name: object) -> bool:
        """Tell whether a name is a rare code, or that of a summary or a term made from one."""
        text = str(name)
        ends = [*(found.start() for found in re.finditer(r" \(", text)), len(text)]
        return any(name_key(text[:end]) in self.keys for end in ends)

    def names(self, names: Iterable[str]) -> list[str]:
        """Return a list of names, with one phrase in place of all rare codes."""
        return list(dict.fromkeys(_UNNAMED if self.hides(name) else name for name in names))

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Leave out the rows of a table that are about a rare code."""
        for column in table.columns.intersection(_NAMING_COLUMNS if self.keys else []):
            table = table[~table[column].map(self.hides).astype(bool)]
        return table


NO_RARE_CODES = RareCodes()

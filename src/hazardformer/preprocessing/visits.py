"""Which people a table of visits or records is for."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.io.text import identifier
from hazardformer.preprocessing.input_frames import as_frame, ids_of
from hazardformer.preprocessing.records import RecordColumns, record_ids


@dataclass(frozen=True)
class SpareVisits:
    """The visits given to `fit` that belong to other people than it trained on.

    scikit-learn's cross-validation hands everyone's visits to `fit`, and none to `score`.
    """

    visits: pd.DataFrame
    trained_on: pd.Series

    @classmethod
    def of(cls, visits: Any, X: pd.DataFrame) -> Self | None:
        visits = as_frame(visits)
        ids = visit_ids(X)
        spare = visits[~record_ids(visits[RecordColumns.of(visits).id]).isin(ids)]
        return cls(spare, ids) if len(spare) else None

    def of_people(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """Return the visits, unless some of these people's are not among them."""
        return None if visit_ids(X).isin(self.trained_on).any() else self.visits


def visit_ids(X: pd.DataFrame) -> pd.Series:
    """Return the ids that visits refer to."""
    ids = ids_of(X)
    if ids is None:
        raise InputError("To match the visits, X needs a column or an index named 'id'.")
    return identifier(ids)

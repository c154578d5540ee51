"""Which people and landmarks a table of visits or records is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.common.limits import check_limit
from hazardformer.io import Decimal
from hazardformer.io.text import identifier
from hazardformer.preprocessing.input_frames import as_frame, ids_of
from hazardformer.preprocessing.records import NO_MATCH as NO_MATCH
from hazardformer.preprocessing.records import RecordColumns, record_ids, record_times
from hazardformer.survival.near_ties import merge_near_ties
from hazardformer.survival.outcomes import Outcomes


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


def visit_keys(
    visits: pd.DataFrame, names: list[str], decimal: Decimal | None = None
) -> pd.DataFrame:
    """Return the checked `id` and `time` of each visit."""
    id_name, time_name = names
    ids = pd.Series(record_ids(visits[id_name]), visits.index)
    return pd.DataFrame(
        {
            "id": ids.astype(ids.cat.categories.dtype),
            "time": record_times(visits[time_name], decimal),
        }
    )


def visit_ids(X: pd.DataFrame) -> pd.Series:
    """Return the ids that visits refer to."""
    ids = ids_of(X)
    if ids is None:
        raise InputError("To match the visits, X needs a column or an index named 'id'.")
    return identifier(ids)


def check_landmarks(
    landmark: float | Sequence[float] | None, visits: pd.DataFrame | None, outcomes: Outcomes
) -> list[float]:
    """Return the distinct landmarks, in the order given. They count from each person's entry."""
    given = np.atleast_1d([] if landmark is None else landmark).astype(float)
    landmarks = pd.unique(merge_near_ties(given)).tolist()
    if (visits is None) != (not landmarks):
        raise InputError("Visits (--visits) and a landmark (--landmark) go together: give both.")
    check_limit("landmarks", len(landmarks), "Give fewer.")
    for time in landmarks:
        if not (time >= 0 and outcomes.event[outcomes.followed_past(time)].any()):
            raise InputError(f"The landmark {time:g} must be 0 or later, with events after it.")
    return landmarks

"""Matching a long table of visits to people and their landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io import Decimal
from hazardformer.io.columns import MissingCodes, as_numbers, blank_codes, type_columns
from hazardformer.io.text import RESERVED, find_columns, identifier, name_key
from hazardformer.preprocessing.input_frames import as_frame, ids_of
from hazardformer.survival.near_ties import merge_near_ties, snap
from hazardformer.survival.outcomes import Outcomes

NO_MATCH = "No visit up to the landmark has the id of a person. Check the ids."


@dataclass(frozen=True)
class Visits:
    """The visits of each row up to its landmark, sorted by row and time. No later one is kept."""

    row: np.ndarray
    time: np.ndarray
    measurements: pd.DataFrame

    @classmethod
    def of(
        cls, visits: Any, ids: pd.Series, landmark: np.ndarray, missing: MissingCodes = ()
    ) -> Self:
        """Take from a table of `id`, `visit_time` and measurements."""
        visits, names = _with_keys(visits)
        keys = visit_keys(visits, names).assign(place=range(len(visits)))
        keys["time"] = snap(keys["time"], np.unique(landmark))
        rows = pd.DataFrame({"id": ids.array, "row": range(len(ids)), "landmark": landmark})
        seen = rows.merge(keys, on="id").query("time <= landmark")
        seen = seen.sort_values(["row", "time", "place"])
        if seen.empty and len(keys) and len(ids) > 1:
            raise InputError(NO_MATCH)
        most_visits = np.bincount(seen["row"], minlength=1).max()
        check_limit("visits of one person", most_visits, "Keep fewer of them.")
        not_measurements = (*RESERVED, "visit time")
        measured = visits[[name for name in visits if name_key(name) not in not_measurements]]
        measured = blank_codes(measured.iloc[seen["place"]], missing)
        return cls(seen["row"].to_numpy(), seen["time"].to_numpy(), measured)


@dataclass(frozen=True)
class SpareVisits:
    """The visits given to `fit` that belong to other people than it trained on.

    scikit-learn's cross-validation hands everyone's visits to `fit`, and none to `score`.
    """

    visits: pd.DataFrame
    trained_on: pd.Series

    @classmethod
    def of(cls, visits: Any, X: pd.DataFrame) -> Self | None:
        visits, names = _with_keys(visits)
        ids = visit_ids(X)
        spare = visits[~identifier(visits[names[0]]).isin(ids).to_numpy()]
        return cls(spare, ids) if len(spare) else None

    def of_people(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """Return the visits, unless some of these people's are not among them."""
        return None if visit_ids(X).isin(self.trained_on).any() else self.visits


def _with_keys(visits: Any) -> tuple[pd.DataFrame, list[str]]:
    visits = as_frame(visits)
    return visits, find_columns(visits, ["id", "visit_time"], "Visits need an id and a visit_time.")


def visit_keys(
    visits: pd.DataFrame, names: list[str], decimal: Decimal | None = None
) -> pd.DataFrame:
    """Return the checked `id` and `time` of each visit."""
    id_name, time_name = names
    ids = identifier(visits[id_name])
    times = type_columns(visits[[time_name]], decimal)[time_name]
    if times.dtype.kind in "mM":
        raise InputError(f"Column {times.name!r} holds dates. Give each visit's time since entry.")
    times = as_numbers(times, "Give the time since entry.")
    refuse(ids.isna(), "is missing", "Give each visit the id of its person.")
    refuse(times.isna(), "is missing", "Give each visit its time since entry.")
    return pd.DataFrame({"id": ids, "time": times})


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

"""The times since entry that predictions start from: chosen, given, or one for each person."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.text import identifier
from hazardformer.preprocessing.input_frames import as_frame, ids_of
from hazardformer.preprocessing.records import people_and_times
from hazardformer.survival.near_ties import merge_near_ties, snap
from hazardformer.survival.outcomes import Outcomes

_MOST_CHOSEN = 6  # each adds a row for every person, and models interpolate well between few
_SHARE_LEFT = 0.1  # of the people and of the events, which must remain after a chosen landmark
_FEWEST_EVENTS_LEFT = 20  # or half of all events, if that is fewer
_SHARE_WITH_ALL_RECORDS = 0.99  # so that a few stray records do not extend the landmarks
_ROUND_STEPS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9, 10])
_DIGITS = 12  # removes the rounding error of 3 * 0.1


def choose_landmarks(outcomes: Outcomes, ids: pd.Series, visits: Any) -> list[float]:
    """Return a few round times since entry, ascending, from which these people can train a model.

    They run from when records begin to when they end, or to when too few people or events are
    left. `ids` are those of the `outcomes`. Of the `visits`, only these people's times are read.
    """
    outcomes = outcomes.since_entry()
    people = pd.Index(ids).unique()
    person, time = people_and_times(as_frame(visits), people)
    end = np.full(len(people) + 1, -np.inf)  # the last entry is for everyone else
    np.maximum.at(end, people.get_indexer(ids), outcomes.time)
    followed = time < end[person]
    if not followed.any():
        return [0.0]
    spans = pd.Series(time[followed]).groupby(person[followed])
    last_record = spans.max().quantile(_SHARE_WITH_ALL_RECORDS, interpolation="lower")
    limit = _too_few_left(outcomes)
    last = min(last_record, limit)
    if last <= 0:
        return [0.0]
    first = float(np.clip(spans.min().median(), 0, last))

    times = _waves(outcomes.waves) if outcomes.in_waves else _round_times(first, last, limit)
    times = times[snap(times, limit) < limit]
    # Take the times just outside the records too, so that all of them are covered.
    start = np.searchsorted(times, snap(first, times), side="right") - 1
    times = times[max(start, 0) : np.searchsorted(times, snap(last, times)) + 1]
    if not len(times):
        return [0.0]
    evenly = np.linspace(0, len(times) - 1, _MOST_CHOSEN).round().astype(int)
    return np.unique(times[evenly]).tolist()


def check_landmarks(landmark: Any, visits: pd.DataFrame | None, outcomes: Outcomes) -> list[float]:
    """Return the distinct landmarks, in the order given. They count from each person's entry."""
    given = _numbers(np.atleast_1d([] if landmark is None else landmark))
    landmarks = pd.unique(merge_near_ties(given)).tolist()
    if landmarks and visits is None:
        raise InputError("A landmark (--landmark) needs visits or records (--visits).")
    check_limit("landmarks", len(landmarks), "Give fewer, or a Series with one for each person.")
    for time in landmarks:
        if not (time >= 0 and outcomes.event[outcomes.followed_past(time)].any()):
            raise InputError(f"The landmark {time:g} must be 0 or later, with events after it.")
    return landmarks


def own_landmarks(landmark: Any, X: pd.DataFrame) -> np.ndarray | None:
    """Return each training person's own landmark, or None if all people share these landmarks."""
    if isinstance(landmark, list | tuple | range) or not np.ndim(landmark):
        return None
    by_id = isinstance(landmark, pd.Series) and ids_of(landmark.to_frame("landmark")) is not None
    if not by_id and len(landmark) < len(X):
        return None
    own = landmark_of_each(landmark, X)
    refuse(
        pd.Series(~(own >= 0), X.index, name="landmark"),
        "is missing or negative",
        "Give each person a time since their entry.",
    )
    return own


def landmark_of_each(landmark: Any, X: pd.DataFrame) -> Any:
    """Return an array with the landmark of each row of X. One number, or None, stays as it is.

    A Series is matched by id or by index, and anything else in order. A missing landmark is NaN.
    """
    if landmark is None:
        return None
    if not np.ndim(landmark):
        return float(_numbers([landmark])[0])
    if isinstance(landmark, pd.Series) and not landmark.index.equals(X.index):
        landmark = _matched(landmark, X)
    if np.shape(landmark) != (len(X),):
        raise InputError(f"`landmark` must be one time, or one for each of the {len(X):,} people.")
    return _numbers(landmark)


def _matched(landmark: pd.Series, X: pd.DataFrame) -> pd.Series:
    """Put a Series in the order of X, where their ids or indexes say how."""
    ids = ids_of(X)
    own_ids = ids_of(landmark.to_frame("landmark"))
    if ids is not None and own_ids is not None:
        landmark = landmark.set_axis(identifier(own_ids))
        wanted = pd.Index(identifier(ids))
    elif X.index.name == landmark.index.name and X.index.isin(landmark.index).all():
        wanted = X.index
    elif landmark.index.equals(pd.RangeIndex(len(X))):
        return landmark
    else:
        raise InputError(
            "The Series `landmark` has another index than X. Give it X's index, or the people's "
            "ids in an index named 'id'."
        )
    if landmark.index.equals(wanted):
        return landmark
    if not landmark.index.is_unique:
        raise InputError("The Series `landmark` repeats a person. Give it in the order of X.")
    return landmark.reindex(wanted)


def _numbers(landmarks: Any) -> np.ndarray:
    column = pd.Series(landmarks).infer_objects()
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if column.dtype.kind in "mM" or (numbers.isna() & column.notna()).any():
        raise InputError(
            "A landmark is a number: the time since a person's entry. "
            "For a date, give since_entry(date, entry_dates)."
        )
    return numbers.where(np.isfinite(numbers)).to_numpy()


def _too_few_left(outcomes: Outcomes) -> float:
    """Return the first time after which too few people or events remain."""
    events = np.sort(outcomes.time[outcomes.event > 0])
    if not len(events):
        return 0.0
    needed = max(_SHARE_LEFT * len(events), min(_FEWEST_EVENTS_LEFT, len(events) / 2))
    by_people = np.quantile(outcomes.time, 1 - _SHARE_LEFT, method="lower")
    return float(min(by_people, events[-int(np.ceil(needed))]))


def _waves(waves: np.ndarray) -> np.ndarray:
    """Return the waves, and before them their schedule from entry on.

    Between two waves it is not known who is event-free, so no landmark may lie there.
    """
    spacing = np.median(np.diff(waves)) if len(waves) > 1 else waves[0]
    earlier = np.arange(0, waves[0] - spacing / 2, spacing).round(_DIGITS)
    return np.unique([0, *earlier, *waves])


def _round_times(first: float, last: float, limit: float) -> np.ndarray:
    """Return multiples of a round step: past `last` if that stays before `limit`, else up to it."""
    steps = _MOST_CHOSEN - 1
    exact = (last - first or last) / steps
    candidates = _ROUND_STEPS * 10 ** np.floor(np.log10(exact))
    exact = float(snap(exact, candidates))
    longer = candidates[candidates >= exact].min(initial=candidates[-1])
    shorter = candidates[candidates < exact].max(initial=_ROUND_STEPS[-2] * candidates[0] / 10)
    step = longer if np.ceil(last / longer) * longer < limit else shorter
    return (step * (np.floor(first / step) + np.arange(2 * steps))).round(_DIGITS)

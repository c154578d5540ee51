"""Who is scored at each landmark, and at which times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import FEWEST_PEOPLE, Splits
from hazardformer.evaluation.assessment import Evaluation, unscored
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.pooling import pool
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.tabulation import PooledScores
from hazardformer.evaluation.times import Schedule, last_with_enough_at_risk
from hazardformer.preprocessing.records import RecordColumns, record_ids
from hazardformer.preprocessing.visits import visit_ids
from hazardformer.survival.near_ties import snap
from hazardformer.validation.censoring_predictors import censoring_predictors


@dataclass(frozen=True)
class ScoredLandmark:
    """The `people` who are event-free at a landmark, with times that count from it.

    Each is scored in a `fold`, at the `times`.
    """

    people: Cohort
    fold: np.ndarray
    times: np.ndarray

    @cached_property
    def predictors(self) -> pd.DataFrame:
        """What these people's censoring may depend on."""
        return censoring_predictors(self.people)

    def in_fold(self, fold: int) -> Cohort:
        """Return the people of one fold."""
        return self.people[np.flatnonzero(self.fold == fold)]


def scored_landmarks(
    people: Cohort, fold: np.ndarray, times: np.ndarray, follow_up: Callable[[float], float]
) -> list[ScoredLandmark]:
    """Return the cohort's first landmark, or its start if it has none, and then the others.

    The first is scored at all the `times`. Another is scored at those that the models' `follow_up`
    from it reaches, and at which enough people remain. It is left out if there are none.
    """
    first = people.at_landmark()
    found = [ScoredLandmark(first, fold[people.y.index.isin(first.y.index)], times)]
    for landmark in people.layout.landmark[1:]:
        reaches = people.outcomes.followed_past(landmark)
        if reaches.sum() < FEWEST_PEOPLE:
            continue
        layout = people.layout.model_copy(update={"landmark": [landmark]})
        own = replace(people, layout=layout).at_landmark()
        last = min(follow_up(landmark), last_with_enough_at_risk(own.outcomes.since_entry()))
        reached = times[snap(times, last) <= last]
        if len(reached):
            found.append(ScoredLandmark(own, fold[reaches], reached))
    return found


def landmarks_of(splits: Splits, times: np.ndarray) -> list[ScoredLandmark]:
    """Return the landmarks of a validation, each with its people fold after fold."""

    def follow_up(landmark: float) -> float:
        folds = map(splits.training, range(len(splits.tests)))
        return min(own.outcomes.since_entry().time.max() for own in folds) - landmark

    if splits.second is not None:
        return scored_landmarks(splits.second, np.zeros(len(splits.second), int), times, follow_up)
    rows = np.argsort(splits.assigned, kind="stable")
    rows = rows[splits.assigned[rows] >= 0]
    people = with_own_records(splits.cohort[rows])
    return scored_landmarks(people, splits.assigned[rows], times, follow_up)


def with_own_records(people: Cohort) -> Cohort:
    """Drop the records of other people, so that a large log is not read again at each landmark."""
    visits = people.visits
    if visits is None:
        return people
    is_own = record_ids(visits[RecordColumns.of(visits).id]).isin(visit_ids(people.X))
    return people if is_own.all() else replace(people, visits=visits[is_own])


def stacked(risks: Sequence[np.ndarray]) -> np.ndarray:
    """Join the landmarks' risks (people, causes, times), with NaN at times that are not reached."""
    times = risks[0].shape[-1]
    missing = [((0, 0), (0, 0), (0, times - risk.shape[-1])) for risk in risks]
    padded = [np.pad(r, pad, constant_values=np.nan) for r, pad in zip(risks, missing, strict=True)]
    return np.concatenate(padded)


def unstacked(risks: Risks, landmarks: Sequence[ScoredLandmark]) -> list[Risks]:
    """Split `stacked` risks into those of each landmark."""
    parts = []
    start = 0
    for own in landmarks:
        cells = np.s_[start : start + len(own.people), :, : len(own.times)]
        by_model = {name: risk[cells] for name, risk in risks.by_model.items()}
        parts.append(Risks(by_model, risks.causes, own.times))
        start += len(own.people)
    return parts


def score_together(
    landmarks: Sequence[ScoredLandmark],
    risks: Sequence[Risks],
    schedule: Schedule,
    refitting: Refitting,
    options: Evaluation,
) -> PooledScores:
    """Score each landmark under its own model of censoring, and pool the scores."""
    parts = {
        next(iter(own.people.layout.landmark), 0.0): unscored(
            own.people.y,
            own_risks,
            np.intersect1d(schedule.horizons, own.times),
            refitting if refitting.fold is None else replace(refitting, fold=own.fold),
            options,
            X=own.predictors,
        )
        for own, own_risks in zip(landmarks, risks, strict=True)
    }
    return pool(parts)

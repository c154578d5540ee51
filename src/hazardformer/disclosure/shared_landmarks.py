"""What may be shared of the scores at each landmark, and of what the history adds."""

from dataclasses import dataclass

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.privacy import rounded
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.tabulation import PooledScores
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.further_analyses import NO_HISTORY
from hazardformer.validation.verdict import Verdict, paired_verdict


@dataclass(frozen=True)
class SharedLandmarks:
    """The `scores` of each landmark, and the `last_times` that it is scored at.

    The numbers of `people` are rounded. The landmarks are compared at the `horizon`: the longest
    that the most of them reach. Those `left_out` have too few people, or too little follow-up.
    """

    scores: pd.DataFrame
    people: dict[float, int]
    last_times: dict[float, float]
    horizon: float
    left_out: list[float]
    notes: list[str]


@dataclass(frozen=True)
class SharedHistory:
    """The `verdict` on a model against itself without the history, and both fits' `scores`."""

    verdict: Verdict
    scores: pd.DataFrame


def share_landmarks(
    cohort: Cohort, assessment: Assessment, smallest: int
) -> SharedLandmarks | None:
    """Release the scores by landmark, or return None if only one landmark was scored."""
    pooled = assessment.pooled
    if pooled is None:
        return None
    by_landmark = pooled.by_landmark.groupby("landmark")
    # Exact counts would reveal how many people left between two landmarks.
    people = by_landmark["people"].first()
    last_times = by_landmark["time"].max()
    reaching = {horizon: (last_times >= horizon).sum() for horizon in assessment.horizons[::-1]}
    return SharedLandmarks(
        scores=_with_enough_events(pooled, smallest),
        people=dict(zip(people.index, rounded(people, smallest).tolist(), strict=True)),
        last_times=last_times.to_dict(),
        horizon=float(max(reaching, key=reaching.__getitem__)),
        left_out=sorted(set(cohort.layout.landmark) - set(people.index)),
        notes=[note for note in pooled.notes if note != assessment.censoring.assumption],
    )


def share_history(
    history: PooledScores | None, margin: float, smallest: int, cause: Cause | None = None
) -> SharedHistory | None:
    """Release what the history adds, or return None if that was not measured."""
    if history is None:
        return None
    model = next(name for name in history.metrics["model"] if name != NO_HISTORY)
    verdict = paired_verdict(history, model, NO_HISTORY, margin, cause)
    return SharedHistory(verdict, _with_enough_events(history, smallest))


def _with_enough_events(pooled: PooledScores, smallest: int) -> pd.DataFrame:
    rows = pooled.by_landmark
    return rows[rows["events"] >= smallest].drop(columns=["people", "events", "se"])

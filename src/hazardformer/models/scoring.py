"""The one number by which scikit-learn's tools compare models."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hazardformer.common.errors import InputError, RangeWarning, listed
from hazardformer.evaluation.times import Schedule
from hazardformer.models.query import Query
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes

if TYPE_CHECKING:
    from hazardformer.models.base import RiskModel


def integrated_brier(
    model: "RiskModel", query: Query, outcomes: Outcomes, landmarks: list[Any]
) -> float:
    """Return the integrated Brier score, averaged over the causes and the `landmarks`.

    A later landmark is left out if the model's horizon from it passes the follow-up.
    """
    unknown = outcomes.causes[len(model.causes_) :]
    if unknown:
        raise InputError(
            f"The outcomes have the cause {listed(unknown)}, which training lacked. Use the "
            "causes of training. In cross-validation, stratify the folds by event, and merge "
            "a cause that has a single event with another."
        )
    entry = outcomes.entry
    if entry is None and model.delayed_entry:
        entry = model._entry(query.X, None if model.grid_.start else 0)
    outcomes = outcomes.since_entry()

    def can_be_scored(landmark: float) -> bool:
        reach = min(model.follow_up(landmark), outcomes.time.max() - landmark)
        has_events = outcomes.event[outcomes.followed_past(landmark)].any()
        return bool(has_events and reach >= (model.horizon or 0))

    first, *later = landmarks
    scores = [
        _from_landmark(model, replace(query, landmark=landmark, entry=entry), outcomes)
        for landmark in (first, *filter(can_be_scored, later))
    ]
    return float(np.mean(scores))


def _from_landmark(model: "RiskModel", query: Query, outcomes: Outcomes) -> float:
    # Imported here, because other metrics load Numba, which fitting does not need.
    from hazardformer.evaluation.metrics.mean_integrated_brier import mean_integrated_brier

    start = np.broadcast_to(0 if query.landmark is None else query.landmark, len(outcomes))
    kept = np.full(len(outcomes), True) if query.landmark is None else outcomes.followed_past(start)
    follow_up = model.follow_up(query.landmark)
    if np.ndim(follow_up):
        reached = snap(follow_up, model.horizon or 0) >= (model.horizon or 0)
        left_out = kept & ~reached
        kept &= reached
        if not kept.any():
            raise InputError("Nobody is followed from a landmark that the model can predict from.")
        if left_out.any():
            warnings.warn(
                f"{left_out.sum():,} people are not scored: their landmark is outside the range "
                "of training, or the landmark plus the horizon is past the follow-up.",
                RangeWarning,
                stacklevel=4,
            )
        follow_up = follow_up[kept].min()
    rows = np.flatnonzero(kept)
    scored = outcomes[rows].from_landmark(start[rows])
    times = Schedule.plan(scored, [] if model.horizon is None else [model.horizon], follow_up).times
    risk = model.predict_held_out(query.X, times, query.visits, query.landmark, query.entry)
    return mean_integrated_brier(scored, risk[rows], times)

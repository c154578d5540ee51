"""Times between two waves. No event is recorded there, so such a time means the earlier wave."""

from dataclasses import replace

import numpy as np

from hazardformer.common.errors import listed
from hazardformer.evaluation.risks import Risks
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes


def as_recorded(risks: Risks, followed: Outcomes) -> Risks:
    """Replace risks between two waves by those at the earlier wave, where these are given."""
    waves = _wave_before(followed, risks.times)
    taken_at = np.where(np.isin(waves, risks.times), waves, risks.times)
    if (taken_at == risks.times).all():
        return risks
    source = np.searchsorted(risks.times, taken_at)
    return replace(risks, by_model={name: r[..., source] for name, r in risks.by_model.items()})


def note_on_waves(followed: Outcomes, times: np.ndarray) -> str:
    """Say what the scores between waves mean. The text is empty if there are none."""
    waves = _wave_before(followed, times)
    between = waves != times
    if not between.any():
        return ""
    note = (
        f"Events are recorded only at waves. So the scores at time {_listed(times[between])} are "
        f"of the events up to the wave before, at time {_listed(np.unique(waves[between]))}."
    )
    if np.isin(waves, times).all():
        return note
    return f"{note} Risks that rise between waves will seem too high: give risks at the waves."


def _wave_before(followed: Outcomes, times: np.ndarray) -> np.ndarray:
    """Return, for each time between two waves, the earlier wave. Other times stay as they are."""
    waves = snap(followed.waves, times)
    waves = waves[waves > 0]
    if not len(waves):
        return times
    between = (times > waves[0]) & (times < waves[-1])
    return np.where(between, waves[np.searchsorted(waves, times, side="right") - 1], times)


def _listed(times: np.ndarray) -> str:
    return listed(f"{time:g}" for time in times)

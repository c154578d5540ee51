"""Times between two waves. No event is recorded there, so such a time means the earlier wave."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hazardformer.common.errors import listed
from hazardformer.evaluation.estimates import Row
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Undefined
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


def without_unknown_calibration(
    rows: Iterable[Row], followed: Outcomes, times: np.ndarray
) -> Iterator[Row]:
    """Leave out calibration between two waves, unless risks are given at the earlier wave.

    Risks that rise between waves would seem too high there, even if they were right.
    """
    unknown = times[~np.isin(_wave_before(followed, times), times)]
    reason = Undefined("it cannot be judged between two waves. Give risks at the waves too")
    for key, results in rows:
        is_unknown = key.metric.is_calibration and key.time in unknown
        yield key, dict.fromkeys(results, reason) if is_unknown else results


def note_on_waves(followed: Outcomes, times: np.ndarray) -> str:
    """Say what the scores between waves mean. The text is empty if there are none."""
    waves = _wave_before(followed, times)
    between = waves != times
    if not between.any():
        return ""
    return (
        f"Events are recorded only at waves. So the scores at time {_listed(times[between])} are "
        f"of the events up to the wave before, at time {_listed(np.unique(waves[between]))}."
    )


def _wave_before(followed: Outcomes, times: np.ndarray) -> np.ndarray:
    """Return, for each time between two waves, the earlier wave. Other times stay as they are.

    In a panel, risks are of onset, which does not wait for a wave.
    """
    waves = snap(followed.waves, times)
    waves = waves[waves > 0]
    if not len(waves) or followed.panel is not None:
        return times
    between = (times > waves[0]) & (times < waves[-1])
    return np.where(between, waves[np.searchsorted(waves, times, side="right") - 1], times)


def _listed(times: np.ndarray) -> str:
    return listed(f"{time:g}" for time in times)

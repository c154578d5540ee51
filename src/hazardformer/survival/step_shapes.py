"""The Aalen-Johansen curve within each time step: how far it rises, and when."""

from dataclasses import replace

import numpy as np

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_MOST_JUMPS = 2000
# About the 90th centile of n D², for Kolmogorov's distance D of n evenly spread events.
_CHANCE = 1.5


def step_hazards(outcomes: Outcomes, ends: np.ndarray) -> np.ndarray:
    """Return the Aalen-Johansen risk over each step, from its own start: (causes, steps)."""
    _, step, jumps = _jumps(RiskSets(outcomes), ends)
    return np.array([np.bincount(step, own, len(ends)) for own in jumps])


def step_shapes(outcomes: Outcomes, edges: np.ndarray, smooth: bool) -> np.ndarray | None:
    """Return the `shapes` of a `TimeGrid` with these edges, or None if all steps are even.

    A step's shape is its Aalen-Johansen curve, scaled to end at 1. To `smooth` it, a share
    min(1, (1.5 / n D²)²) is a straight line instead, D being the greatest distance between the
    two and n the effective number of events. So only a clear departure shows.
    """
    sets, steps = RiskSets(outcomes), len(edges) - 1
    times, step, jumps = _jumps(sets, edges[1:])
    counts = RiskSets(replace(outcomes, weight=None)).events[:, sets.events.any(0)]
    even = np.interp(times, edges, np.arange(steps + 1))
    rises, straight = [], []
    for jump, count in zip([jumps.sum(0), *jumps], [counts.sum(0), *counts], strict=True):
        total = np.bincount(step, jump, steps)
        share = jump / np.where(total > 0, total, 1)[step]
        ahead = share.cumsum() + (total == 0).cumsum()[step] - even
        distance = np.zeros(steps)
        np.maximum.at(distance, step, np.maximum(ahead, share - ahead))
        noise = _CHANCE * np.bincount(step, share**2 / np.maximum(count, 1), steps)
        line = (smooth * noise / np.maximum(distance**2, 1e-100)).clip(max=1) ** 2
        straight.append(np.where(total > 0, line, 1))
        rises.append(share * (1 - straight[-1][step]))

    size = np.max(rises, axis=0)
    if not size.any():
        return None
    kept = times[size > 0]
    if len(kept) > _MOST_JUMPS:
        so_far = size[size > 0].cumsum()
        kept = kept[np.searchsorted(so_far, np.linspace(0, so_far[-1], _MOST_JUMPS))]
    knots = np.unique([*edges, *kept, *np.nextafter(kept, -1)])
    positions = np.array(
        [
            np.append(0, rise.cumsum())[np.searchsorted(times, knots, side="right")]
            + np.interp(knots, edges, np.append(0, line.cumsum()))
            for rise, line in zip(rises, straight, strict=True)
        ]
    )
    # Rounding must not move a position out of its step.
    last, first = np.searchsorted(edges, knots), np.searchsorted(edges, knots, side="right") - 1
    return np.vstack([knots, positions.clip(first, last)])


def _jumps(sets: RiskSets, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the event times, their steps, and the jumps in each cause's risk within the step."""
    struck = sets.events.any(0)
    times, hazard = sets.times[struck], (sets.events / sets.at_risk)[:, struck]
    # Someone may enter after all at risk have had an event, so survival must stay above 0.
    hazard = hazard / np.maximum(hazard.sum(0) * (1 + 1e-9), 1)
    step = np.searchsorted(ends, times)
    log_survival = np.append(0, np.log1p(-hazard.sum(0)).cumsum())
    since_start = log_survival[:-1] - log_survival[np.searchsorted(step, step)]
    return times, step, hazard * np.exp(since_start)

"""The Aalen-Johansen curve within each time step: how far it rises, and when."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_MOST_JUMPS = 2000  # keeps a saved model small, and moves no risk by more than a few jumps
# About the 90th centile of n D², for Kolmogorov's distance D of n evenly spread events.
_DISTANCE_BY_CHANCE = 1.5
_LEAST_SQUARED_DISTANCE = 1e-100  # keeps a denominator above 0
# Someone may enter after all at risk have had an event, so survival must stay above 0.
_LEAST_SURVIVAL = 1e-9


class _Jumps(NamedTuple):
    """The event times, their steps, and the jumps (..., times) in the risk within the step."""

    times: np.ndarray
    step: np.ndarray
    size: np.ndarray


def step_hazards(outcomes: Outcomes, ends: np.ndarray) -> np.ndarray:
    """Return the Aalen-Johansen risk over each step, from its own start: (causes, steps)."""
    jumps = _jumps(RiskSets(outcomes), ends)
    return np.array([np.bincount(jumps.step, size, len(ends)) for size in jumps.size])


def step_shapes(outcomes: Outcomes, edges: np.ndarray, smooth: bool) -> np.ndarray | None:
    """Return the `shapes` of a `TimeGrid` with these edges, or None if all steps are straight.

    A step's shape is its Aalen-Johansen curve, scaled to end at 1. To `smooth` it, a share
    min(1, (1.5 / (n D²))²) is a straight line instead. D is the greatest distance between the curve
    and the line, and n the effective number of events. So only a clear departure shows.
    """
    sets = RiskSets(outcomes)
    times, step, sizes = _jumps(sets, edges[1:])
    counts = RiskSets(replace(outcomes, weight=None)).events[:, sets.events.any(0)]
    # For any event and then for each cause: the jumps that stay, and each step's straight share.
    rises = []
    straight_shares = []
    for size, count in zip([sizes.sum(0), *sizes], [counts.sum(0), *counts], strict=True):
        share, straight = _split_into_jumps_and_line(
            _Jumps(times, step, size), count, edges, smooth
        )
        rises.append(share * (1 - straight[step]))
        straight_shares.append(straight)

    largest_rise = np.max(rises, axis=0)
    if not largest_rise.any():
        return None
    kept = times[largest_rise > 0]
    if len(kept) > _MOST_JUMPS:
        so_far = largest_rise[largest_rise > 0].cumsum()
        kept = kept[np.searchsorted(so_far, np.linspace(0, so_far[-1], _MOST_JUMPS))]
    # A jump needs two knots: its own time, and the instant before.
    knots = np.unique([*edges, *kept, *np.nextafter(kept, -1)])
    positions = np.array(
        [
            np.append(0, rise.cumsum())[np.searchsorted(times, knots, side="right")]
            + np.interp(knots, edges, np.append(0, straight.cumsum()))
            for rise, straight in zip(rises, straight_shares, strict=True)
        ]
    )
    # Rounding must not move a position out of its step.
    earliest = np.searchsorted(edges, knots, side="right") - 1
    latest = np.searchsorted(edges, knots)
    return np.vstack([knots, positions.clip(earliest, latest)])


def _split_into_jumps_and_line(
    jumps: _Jumps, events: np.ndarray, edges: np.ndarray, smooth: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each jump's share of its step, and the share of each step to draw straight."""
    steps = len(edges) - 1
    total = np.bincount(jumps.step, jumps.size, steps)
    share = jumps.size / np.where(total > 0, total, 1)[jumps.step]
    if not smooth:
        return share, (total == 0).astype(float)
    on_curve = share.cumsum() + (total == 0).cumsum()[jumps.step]
    above_line = on_curve - np.interp(jumps.times, edges, np.arange(steps + 1))
    distance = np.zeros(steps)
    np.maximum.at(distance, jumps.step, np.maximum(above_line, share - above_line))
    one_over_events = np.bincount(jumps.step, share**2 / np.maximum(events, 1), steps)
    by_chance = _DISTANCE_BY_CHANCE * one_over_events
    straight = (by_chance / np.maximum(distance**2, _LEAST_SQUARED_DISTANCE)).clip(max=1) ** 2
    return share, np.where(total > 0, straight, 1)


def _jumps(sets: RiskSets, ends: np.ndarray) -> _Jumps:
    """Return the jumps of each cause's Aalen-Johansen curve, which restarts at each step."""
    has_event = sets.events.any(0)
    times = sets.times[has_event]
    hazard = (sets.events / sets.at_risk)[:, has_event]
    hazard = hazard / np.maximum(hazard.sum(0) * (1 + _LEAST_SURVIVAL), 1)
    step = np.searchsorted(ends, times)
    log_survival = np.append(0, np.log1p(-hazard.sum(0)).cumsum())
    since_step_began = log_survival[:-1] - log_survival[np.searchsorted(step, step)]
    return _Jumps(times, step, hazard * np.exp(since_step_began))

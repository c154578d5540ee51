"""The time steps of a model. Step k covers (ends[k - 1], ends[k]], and the first from `start`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.common.limits import check_limit
from hazardformer.survival.censoring import follow_up_ends_at
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.panel import DEATH
from hazardformer.survival.step_shapes import step_shapes
from hazardformer.survival.waves import MOST_WAVES, find_waves

# Steps are equal in a weighted mean of the share of events so far, which has this weight, and the
# share of time so far. So they are narrow where events are dense, and yet none is very wide.
_SHARE_BY_EVENTS = 2 / 3
# How finely a panel's events and clock are counted, to place the ends of its steps.
_POINTS_IN_AN_INTERVAL = 8
_POINTS_IN_A_STEP = 4


@dataclass(frozen=True)
class TimeGrid:
    """Steps by their ends. On a `discrete` grid, events happen only at those ends.

    A time's *position* is the number of steps before it. Its own step counts for the share of
    that step's events that have happened by then.

    `shapes` gives the positions within steps: a row of times, a row of their positions for any
    event, and then a row for each cause. Without it, events fall evenly within each step.
    `joins_near_ties` is False only for models that were saved in formats 1 to 3.
    """

    ends: np.ndarray
    discrete: bool
    start: float = 0.0
    shapes: np.ndarray | None = None
    joins_near_ties: bool = True

    @classmethod
    def fit(cls, outcomes: Outcomes, steps: int, smooth: bool = True) -> Self:
        """Take waves as the steps themselves, and cut continuous time into `steps`.

        Unless `smooth`, risks within a step take every jump of the Aalen-Johansen curve.
        """
        check_limit("steps", steps, "Ask for fewer.")
        if steps < 1 or outcomes.time.max() == 0:
            raise InputError("A model needs at least one step, and a follow-up time above 0.")
        start = 0.0 if outcomes.entry is None else float(outcomes.entry.min())
        if outcomes.panel is not None:
            return cls(_ends_for_panel(outcomes, start, steps), False, start)
        event_times = np.sort(outcomes.time[outcomes.event > 0])
        waves = find_waves(outcomes.time, outcomes.event > 0, max(MOST_WAVES, steps))
        if len(waves):
            has_events_at_zero = event_times[0] == 0
            return cls(waves if has_events_at_zero else waves[waves > 0], True, start)

        distinct = np.unique(outcomes.time)
        by_events = np.searchsorted(event_times, distinct, side="right") / len(event_times)
        by_clock = (distinct - start) / (distinct[-1] - start)
        progress = _SHARE_BY_EVENTS * by_events + (1 - _SHARE_BY_EVENTS) * by_clock
        chosen = np.searchsorted(progress, np.linspace(0, 1, steps + 1)[1:-1])
        ends = np.unique([*distinct[chosen], *_end_of_follow_up(outcomes), distinct[-1]])
        return cls(ends, False, start)._shaped(outcomes, smooth)

    def cut_at(self, times: np.ndarray, outcomes: Outcomes) -> Self:
        """Return the grid of these outcomes, with no step that spans one of the `times`."""
        if self.discrete:
            return self
        ends = np.union1d(self.ends, self.aligned(times[times > self.start]))
        return replace(self, ends=ends)._shaped(outcomes, smooth=True)

    @property
    def widths(self) -> np.ndarray:
        """The length of each step. A step for events at time 0 counts as the shortest other."""
        widths = np.diff(self.ends, prepend=self.start)
        return np.where(widths > 0, widths, widths[widths > 0].min())

    @property
    def limits(self) -> np.ndarray:
        """The start, and then the ends."""
        return np.append(self.start, self.ends)

    def aligned(self, times: np.ndarray) -> np.ndarray:
        """Move times that nearly tie with a step's end, or with a jump within a step, onto it."""
        if not self.joins_near_ties:
            return times
        if self.shapes is None:
            return snap(times, np.append(self.start, self.ends))
        # A jump is stored as two times: the instant before it, and its own.
        knots = self.shapes[0]
        is_instant_before = np.isin(np.nextafter(knots, np.inf), knots)
        return snap(times, np.append(self.start, knots[1:][~is_instant_before[1:]]))

    def tally(self, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Return the exposure (people, steps) and the events (people, causes, steps), unweighted.

        Someone who enters or is censored inside a step is exposed for the share of it lived.
        A case counts for its whole step, even after entering at a share a of it. That is unbiased
        for the step's hazard h: the chance of an event is then q = h (1 - a) / (1 - a h), and the
        mean exposure is 1 - a + a q = q / h.
        """
        exposure = self._shares_passed(outcomes.time)
        if outcomes.entry is not None:
            exposure -= self._shares_passed(outcomes.entry)
        events = np.zeros((len(outcomes), len(outcomes.causes), len(self.ends)), bool)
        cases = np.flatnonzero(outcomes.event)
        step = np.searchsorted(self.ends, outcomes.time[cases])
        exposure[cases, step] = 1
        events[cases, outcomes.event[cases] - 1, step] = True
        return exposure, events

    def position(self, times: np.ndarray, cause: int = 0) -> np.ndarray:
        """Return the position of each time for one cause, numbered from 1, or for any event."""
        if self.discrete:
            return np.searchsorted(self.ends, times, side="right").astype(float)
        if self.shapes is None:
            return np.interp(times, self._edges, np.arange(len(self.ends) + 1))
        return np.interp(times, self.shapes[0], self.shapes[1 + cause])

    @property
    def _edges(self) -> np.ndarray:
        """The start and the ends. The first step holds any events at the start itself."""
        return np.append(np.nextafter(self.start, -1), self.ends)

    def _shaped(self, outcomes: Outcomes, smooth: bool) -> Self:
        return replace(self, shapes=step_shapes(outcomes, self._edges, smooth))

    def _shares_passed(self, times: np.ndarray) -> np.ndarray:
        """Return how much of each step has passed by each time: (times, steps)."""
        return (self.position(times)[:, None] - np.arange(len(self.ends))).clip(0, 1)


def _ends_for_panel(outcomes: Outcomes, start: float, steps: int) -> np.ndarray:
    """Cut time as for exact events, with each one spread evenly over the interval that holds it.

    Diagnoses fall at visits but onsets do not, so a panel is never in waves, and has no `shapes`.
    """
    panel = outcomes.panel
    assert panel is not None
    is_death = np.array([False, *(cause == DEATH for cause in outcomes.causes)])[outcomes.event]
    cases = outcomes.event > 0
    earliest = np.where(is_death, panel.last_alive, panel.last_well)[cases].clip(min=start)
    shares = (np.arange(_POINTS_IN_AN_INTERVAL) + 0.5) / _POINTS_IN_AN_INTERVAL
    points = np.sort(earliest + shares[:, None] * (outcomes.time[cases] - earliest), axis=None)
    times = np.linspace(start, outcomes.time.max(), _POINTS_IN_A_STEP * steps + 1)
    by_events = np.append(0, np.searchsorted(points, times[1:], side="right")) / max(len(points), 1)
    by_clock = np.linspace(0, 1, len(times))
    progress = _SHARE_BY_EVENTS * by_events + (1 - _SHARE_BY_EVENTS) * by_clock
    return np.interp(np.linspace(0, progress[-1], steps + 1)[1:], progress, times)


def _end_of_follow_up(outcomes: Outcomes) -> list[float]:
    """Return the time at which follow-up ends for nearly everyone who is left, if there is one.

    No step may span it: the hazards of the few who remain would leak into the time before.
    """
    times, counts = np.unique(outcomes.time[outcomes.event == 0], return_counts=True)
    if counts.max(initial=0) < 2:
        return []
    commonest = times[counts.argmax()]
    return [commonest] if commonest > 0 and follow_up_ends_at(outcomes, commonest) else []

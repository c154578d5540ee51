"""The time steps of a model. Step k covers (ends[k - 1], ends[k]], and the first from `start`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.common.limits import check_limit
from hazardformer.survival.outcomes import FEW_TIMES, Outcomes
from hazardformer.survival.step_shapes import step_shapes


@dataclass(frozen=True)
class TimeGrid:
    """Steps by their ends. On a `discrete` grid, events happen only at those ends.

    A time's position is the number of steps before it, counting its own step for the share of
    that step's events that have happened. `shapes` has rows of times and of their positions, for
    any event and then for each cause. Without it, events fall evenly within each step.
    """

    ends: np.ndarray
    discrete: bool
    start: float = 0.0
    shapes: np.ndarray | None = None

    @classmethod
    def fit(cls, outcomes: Outcomes, steps: int, smooth: bool = True) -> Self:
        """Take few distinct times as the steps themselves, and cut other times into `steps`.

        Unless `smooth`, risks within a step take every jump of the Aalen-Johansen curve.
        """
        check_limit("steps", steps, "Ask for fewer.")
        if steps < 1 or outcomes.time.max() == 0:
            raise InputError("A model needs at least one step, and a follow-up time above 0.")
        start = 0.0 if outcomes.entry is None else float(outcomes.entry.min())
        distinct, cases = np.unique(outcomes.time), np.sort(outcomes.time[outcomes.event > 0])
        in_waves = (distinct % 1 == 0).all() or 10 * len(distinct) <= len(outcomes)
        if in_waves and len(distinct) <= max(FEW_TIMES, steps):
            return cls(distinct[(distinct > 0) | (cases[0] == 0)], True, start)
        # Narrow steps where events are dense, yet no very wide one where they are sparse.
        events_so_far = np.searchsorted(cases, distinct, side="right") / len(cases)
        progress = (2 * events_so_far + (distinct - start) / (distinct[-1] - start)) / 3
        chosen = np.searchsorted(progress, np.linspace(0, 1, steps + 1)[1:-1])
        even = cls(np.unique(np.append(distinct[chosen], distinct[-1])), False, start)
        return replace(even, shapes=step_shapes(outcomes, even._edges, smooth))

    @property
    def widths(self) -> np.ndarray:
        """The length of each step. A step for events at time 0 counts as the shortest other."""
        widths = np.diff(self.ends, prepend=self.start)
        return np.where(widths > 0, widths, widths[widths > 0].min())

    def tally(self, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Return the exposure (people, steps) and the events (people, causes, steps), unweighted.

        Someone who enters or is censored inside a step is exposed for the share of it lived.
        A case counts for its whole step, even after entering at a share a of it: the chance of an
        event is then q = h (1 - a) / (1 - a h), and the mean exposure 1 - a + a q = q / h.
        """
        exposure = self._passed(outcomes.time)
        if outcomes.entry is not None:
            exposure -= self._passed(outcomes.entry)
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

    def _passed(self, times: np.ndarray) -> np.ndarray:
        return (self.position(times)[:, None] - np.arange(len(self.ends))).clip(0, 1)

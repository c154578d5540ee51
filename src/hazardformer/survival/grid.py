"""The time steps of a model. Step k covers (ends[k - 1], ends[k]]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hazardformer.common.errors import InputError
from hazardformer.common.limits import check_limit
from hazardformer.survival.hazards import interpolate
from hazardformer.survival.outcomes import FEW_TIMES, Outcomes


@dataclass(frozen=True)
class TimeGrid:
    """Steps by their ends. On a `discrete` grid, events happen only at those ends."""

    ends: np.ndarray
    discrete: bool

    @classmethod
    def fit(cls, outcomes: Outcomes, steps: int) -> Self:
        """Take few distinct times as the steps themselves, and cut other times into `steps`."""
        check_limit("steps", steps, "Ask for fewer.")
        if steps < 1 or outcomes.time.max() == 0:
            raise InputError("A model needs at least one step, and a follow-up time above 0.")
        distinct, event_times = np.unique(outcomes.time), outcomes.time[outcomes.event > 0]
        in_waves = (distinct % 1 == 0).all() or 10 * len(distinct) <= len(outcomes)
        if in_waves and len(distinct) <= max(FEW_TIMES, steps):
            return cls(distinct[(distinct > 0) | (event_times.min() == 0)], discrete=True)
        # Narrow steps where events are dense, yet no very wide one where they are sparse.
        events_so_far = np.searchsorted(np.sort(event_times), distinct, side="right")
        progress = (2 * events_so_far / len(event_times) + distinct / distinct[-1]) / 3
        chosen = np.searchsorted(progress, np.linspace(0, 1, steps + 1)[1:-1])
        return cls(np.unique(np.append(distinct[chosen], distinct[-1])), discrete=False)

    @property
    def widths(self) -> np.ndarray:
        """The length of each step. A step for events at time 0 counts as the shortest other."""
        widths = np.diff(self.ends, prepend=0)
        return np.where(widths > 0, widths, widths[widths > 0].min())

    def tally(self, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Return the exposure (people, steps) and the events (people, causes, steps).

        Someone censored inside a step is exposed for the share of it that they lived.
        """
        exposure = np.clip(1 + (outcomes.time[:, None] - self.ends) / self.widths, 0, 1)
        events = np.zeros((len(outcomes), len(outcomes.causes), len(self.ends)), bool)
        cases = np.flatnonzero(outcomes.event)
        step = np.searchsorted(self.ends, outcomes.time[cases])
        exposure[cases, step] = 1
        events[cases, outcomes.event[cases] - 1, step] = True
        return exposure, events

    def reach(self, times: np.ndarray) -> np.ndarray:
        """Return the share of each step's events that fall by each time: (steps, times)."""
        return self.read(np.tri(len(self.ends)).T, times)

    def read(self, risk: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Carry risks at the ends of the steps over to other times."""
        if self.discrete:
            times = np.append(0, self.ends)[np.searchsorted(self.ends, times, side="right")]
        return interpolate(risk, self.ends, times)

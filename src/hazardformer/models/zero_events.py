"""An upper limit for a risk over a time in which the training cohort had no event of the cause.

A regression model estimates such a risk as 0, with a standard error of 0. But no event among n
people only shows that their cumulative hazard is below -log(0.025) / n = 3.69 / n. That is the
exact Poisson limit (Garwood 1936). A person's limit is that, times their relative hazard.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from hazardformer.models.model_file import Weights
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.risk_sets import RiskSets

_PREFIX = "(counts) "


@dataclass(frozen=True)
class TrainingCounts:
    """The effective numbers at risk (causes, steps), and of events (causes).

    `first_event` is the time of each cause's first event, or the last time if it had none.
    """

    at_risk: np.ndarray
    events: np.ndarray
    first_event: np.ndarray

    @classmethod
    def of(cls, training: TrainingSet, grid: TimeGrid) -> Self:
        outcomes = training.outcomes
        risk_sets = RiskSets(outcomes)
        middles = (np.append(grid.start, grid.ends[:-1]) + grid.ends) / 2
        people = risk_sets.number_at_risk(middles) * outcomes.weights.mean()
        first_event = np.where(risk_sets.events > 0, risk_sets.times, grid.ends[-1]).min(1)
        events = risk_sets.events.sum(1)
        return cls(np.outer(training.worth, people), training.worth * events, first_event)

    @classmethod
    def from_weights(cls, weights: Weights) -> Self | None:
        """Return the saved counts. Models of formats 1 to 3 have none."""
        names = [_PREFIX + field.name for field in fields(cls)]
        return cls(*(weights[name] for name in names)) if names[0] in weights else None

    def as_weights(self) -> Weights:
        return {_PREFIX + field.name: getattr(self, field.name) for field in fields(self)}

    def least_upper_limit(
        self,
        grid: TimeGrid,
        hazard: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        estimate: np.ndarray,
        level: float,
    ) -> np.ndarray:
        """Return the Poisson limit of each `estimate` that rests on no event, and else 0.

        The estimates (people, causes, times) are risks from `starts` to `ends`, which are both
        (people or 1, times) on the grid's scale. `hazard` is (people, causes, steps).
        """
        # The events to expect if everyone at risk were like this person, over those seen.
        expected = (hazard * self.at_risk).sum(-1)
        relative = np.divide(
            expected, self.events, out=np.ones_like(expected), where=self.events > 0
        )
        at_risk = self._mean_at_risk(grid, starts, ends)
        cumulative_hazard = -np.log((1 - level) / 2) * relative[..., None] / at_risk.clip(min=1)
        no_event = (estimate == 0) | (ends[:, None] < self.first_event[:, None])
        return np.where(no_event & (ends > starts)[:, None], -np.expm1(-cumulative_hazard), 0)

    def _mean_at_risk(self, grid: TimeGrid, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the person-time between two times, over its length: (people, causes, times)."""
        edges = np.append(grid.start, grid.ends)
        length = np.where(ends > starts, ends - starts, 1)
        means = []
        for at_risk in self.at_risk:
            so_far = np.append(0, (at_risk * np.diff(edges)).cumsum())
            person_time = np.interp(ends, edges, so_far) - np.interp(starts, edges, so_far)
            means.append(person_time / length)
        return np.stack(means, axis=1)

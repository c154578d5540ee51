"""An upper limit for a risk over a time in which the training cohort had no event of the cause.

A regression model estimates such a risk as 0, with a standard error of 0. But no event among n
people only shows that their cumulative hazard is below -log(0.025) / n = 3.69 / n. That is the
exact Poisson limit (Garwood 1936). A person's limit is that, times their relative hazard.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.risk_sets import RiskSets


class TrainingCounts(BaseModel):
    """The weighted numbers at risk (steps) and of events (causes, steps) in training.

    For each cause, `effective_share` turns them into numbers of independent people, and
    `first_event` is the time of its first event, or the last time if it had none.

    The rest tells which parts of an equation may be published: `cases` are the events without
    weights, and `people` has each covariate's `people_apart`.
    """

    at_risk: list[float]
    events: list[list[float]]
    effective_share: list[float]
    first_event: list[float]
    cases: list[list[int]] = []
    people: dict[str, dict[str, int]] = {}

    @classmethod
    def of(cls, training: TrainingSet, grid: TimeGrid) -> Self:
        sets = RiskSets(training.outcomes)
        middles = (np.append(grid.start, grid.ends[:-1]) + grid.ends) / 2
        step = np.searchsorted(grid.ends, sets.times)
        outcomes = training.outcomes
        cases = np.zeros((len(outcomes.causes) + 1, len(middles)), int)
        step_of_person = np.searchsorted(grid.ends, outcomes.time).clip(max=len(middles) - 1)
        np.add.at(cases, (outcomes.event, step_of_person), 1)
        people = {}
        if not training.only_to_validate:
            columns = training.preprocessor.covariates.columns
            for column, values in zip(columns, training.inputs.values.T, strict=True):
                people[column.name] = people_apart(column, values)
        return cls(
            cases=cases[1:].tolist(),
            people=people,
            at_risk=(sets.number_at_risk(middles) * training.outcomes.weights.mean()).tolist(),
            events=[np.bincount(step, events, len(middles)).tolist() for events in sets.events],
            effective_share=training.inverse_design_effect.tolist(),
            first_event=np.where(sets.events > 0, sets.times, grid.ends[-1]).min(1).tolist(),
        )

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
        expected = hazard @ np.array(self.at_risk)
        seen = ((hazard > 0) * np.array(self.events)).sum(-1)
        relative = np.divide(expected, seen, out=np.ones_like(expected), where=seen > 0)
        people = self._mean_at_risk(grid, starts, ends)[:, None] * np.c_[self.effective_share]
        cumulative_hazard = -np.log((1 - level) / 2) * relative[..., None] / people.clip(min=1)
        no_event = (estimate == 0) | (ends[:, None] < np.c_[self.first_event])
        return np.where(no_event & (ends > starts)[:, None], -np.expm1(-cumulative_hazard), 0)

    def _mean_at_risk(self, grid: TimeGrid, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the person-time between two times, over its length."""
        edges = np.append(grid.start, grid.ends)
        so_far = np.append(0, (np.diff(edges) * self.at_risk).cumsum())
        person_time = np.interp(ends, edges, so_far) - np.interp(starts, edges, so_far)
        return person_time / np.where(ends > starts, ends - starts, 1)


def people_apart(column: Number | Category, values: np.ndarray) -> dict[str, int]:
    """Count the people in each group of a covariate, rounded down so that no count is small.

    The groups are "missing", and "level NAME" for a category. For a number they are "below" and
    "above" for its outliers, and "other" for any value but the typical one.
    """
    is_missing = np.isnan(values)
    counts = {"missing": is_missing.sum()}
    if isinstance(column, Category):
        sizes = np.bincount(values[~is_missing].astype(int), minlength=len(column.levels))
        counts |= {f"level {name}": size for name, size in zip(column.levels, sizes, strict=True)}
    else:
        counts["below"] = (values < column.low).sum()
        counts["above"] = (values > column.high).sum()
        counts["other"] = (~is_missing & (values != column.fill)).sum()
    return {group: int(count - count % SMALLEST_CELL) for group, count in counts.items()}

"""A model's mean hazards and risks, with everyone's value of one covariate set in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.io.text import identifier
from hazardformer.models import RiskModel
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.outcomes import Outcomes

_PERIODS = 10


@dataclass(frozen=True)
class People:
    """People numbered from 0 in random order, who stand for a cohort by their `weight`."""

    X: pd.DataFrame
    visits: pd.DataFrame | None
    landmark: float | None
    entry: np.ndarray | None
    weight: np.ndarray

    @classmethod
    def drawn(cls, cohort: Cohort, count: int, seed: int) -> Self:
        """Draw up to `count` of those event-free at any landmark, in proportion to their weights.

        The draw is systematic, so that equal weights pick nobody twice.
        """
        outcomes, random = Outcomes.from_frame(cohort.y), np.random.default_rng(seed)
        rows = random.permutation(np.flatnonzero(cohort.X.index.isin(cohort.at_landmark().X.index)))
        weight = outcomes.weights[rows]
        if count < len(rows):
            marks = (np.arange(count) + random.random()) * weight.sum() / max(count, 1)
            chosen, times = np.unique(np.searchsorted(weight.cumsum(), marks), return_counts=True)
            rows, weight = rows[chosen], times.astype(float)
        X, visits = cohort.X.iloc[rows], cohort.visits
        if visits is not None:
            place = pd.Index(identifier(X.index.to_series())).get_indexer(identifier(visits["id"]))
            visits = visits.assign(id=place)[place >= 0]
        X = X.set_axis(pd.RangeIndex(len(X), name="id"))
        return cls(X, visits, cohort.landmark, outcomes[rows].entry, weight)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice) -> Self:
        X, visits = self.X[rows], self.visits
        return replace(
            self,
            X=X,
            visits=None if visits is None else visits[visits["id"].isin(X.index)],
            entry=None if self.entry is None else self.entry[rows],
            weight=self.weight[rows],
        )

    def risks(self, model: RiskModel, name: str, values: Sequence, times: Any) -> np.ndarray:
        """Return the risks (values, people, causes, times) with `name` at each of the values."""

        def stacked(table: pd.DataFrame, ids: Any) -> pd.DataFrame:
            copy = np.arange(len(values)).repeat(len(table))
            copies = pd.concat([table] * len(values), ignore_index=True)
            copies = copies.assign(id=np.tile(ids, len(values)) * len(values) + copy)
            if name in table:
                copies[name] = np.array(values)[copy]
            return copies

        X = stacked(self.X, self.X.index).set_index("id")
        visits = None if self.visits is None else stacked(self.visits, self.visits["id"])
        entry = None if self.entry is None else np.tile(self.entry, len(values))
        risk = model.predict_held_out(X, times, visits, self.landmark, entry)
        return risk.reshape(len(values), len(self), *risk.shape[1:])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average over the second axis, which is that of the people."""
        return np.average(values, 1, self.weight)


def risk_by_value(
    model: RiskModel, people: People, name: str, values: Sequence, horizon: float
) -> pd.DataFrame:
    """Return the mean risk of each cause by the horizon, at each value: partial dependence."""
    risk = people.mean(people.risks(model, name, values, [horizon]))[..., 0]
    rows = [
        (cause, name, value, risk[i, k])
        for k, cause in enumerate(model.causes_)
        for i, value in enumerate(values)
    ]
    return _table(rows, ["cause", "covariate", "value", "risk"])


def ratios_over_time(
    model: RiskModel, people: People, name: str, contrast: tuple[Any, Any], horizon: float
) -> pd.DataFrame:
    """Return the ratio of mean hazards in up to ten periods since entry."""
    steps = model.time_grid_ - model.grid_.start
    steps = steps[(steps > 0) & (steps <= horizon)]
    if model.delayed_entry and not model.grid_.discrete:
        steps = np.linspace(0, horizon, _PERIODS + 1)[1:]
    runs = np.array_split(steps if len(steps) else [horizon], min(max(len(steps), 1), _PERIODS))
    ends = np.array([run[-1] for run in runs])
    low, high = people.mean(hazard_from_risk(people.risks(model, name, contrast, ends)))
    middles = ends - np.diff(ends, prepend=0) / 2
    times = [np.mean(run) for run in runs] if model.grid_.discrete else middles
    rows = [
        (cause, name, *contrast, time, high[k, j] / low[k, j])
        for k, cause in enumerate(model.causes_)
        for j, time in enumerate(times)
        if min(low[k, j], high[k, j]) > 0
    ]
    return _table(rows, ["cause", "covariate", "low", "high", "time", "hazard_ratio"])


def _table(rows: list[tuple], columns: list[str]) -> pd.DataFrame:
    """Keep causes and values as they are, be they numbers or text."""
    numbers = dict.fromkeys({"risk", "time", "hazard_ratio"}.intersection(columns), float)
    return pd.DataFrame(rows, columns=columns, dtype=object).astype(numbers)

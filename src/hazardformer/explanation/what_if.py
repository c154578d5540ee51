"""A model's mean hazards and risks, with everyone's value of one covariate set in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.io.text import identifier, name_key
from hazardformer.models import RiskModel
from hazardformer.models.query import Query
from hazardformer.models.standardising import with_column_set
from hazardformer.preprocessing.records import RecordColumns, record_ids
from hazardformer.survival.hazards import hazard_from_risk

_MOST_PERIODS = 10  # of a ratio over time: shorter ones would be noisy


@dataclass(frozen=True)
class ExplainedPeople:
    """People numbered from 0 in random order, who stand for a cohort by their `weight`."""

    X: pd.DataFrame
    visits: pd.DataFrame | None
    landmark: float | np.ndarray | None
    entry: np.ndarray | None
    weight: np.ndarray

    @classmethod
    def drawn(cls, cohort: Cohort, count: int, seed: int) -> Self:
        """Draw up to `count` of those event-free at any landmark, in proportion to their weights.

        The draw is systematic, so that equal weights pick nobody twice.
        """
        outcomes = cohort.outcomes
        random = np.random.default_rng(seed)
        rows = random.permutation(np.flatnonzero(cohort.X.index.isin(cohort.at_landmark().X.index)))
        weight = outcomes.weights[rows]
        if count < len(rows):
            marks = (np.arange(count) + random.random()) * weight.sum() / max(count, 1)
            chosen, times = np.unique(np.searchsorted(weight.cumsum(), marks), return_counts=True)
            rows = rows[chosen]
            weight = times.astype(float)
        X = cohort.X.iloc[rows]
        visits = cohort.visits
        if visits is not None:
            id_column = RecordColumns.of(visits).id
            ids = record_ids(visits[id_column])
            place = pd.Index(identifier(X.index.to_series())).get_indexer(ids.categories)[ids.codes]
            visits = visits[place >= 0].drop(columns=id_column).assign(id=place[place >= 0])
        X = X.set_axis(pd.RangeIndex(len(X), name="id"))
        return cls(X, visits, cohort[rows].landmark, outcomes[rows].entry, weight)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice) -> Self:
        X = self.X[rows]
        visits = self.visits
        return replace(
            self,
            X=X,
            visits=None if visits is None else visits[visits["id"].isin(X.index)],
            landmark=self.landmark[rows]
            if isinstance(self.landmark, np.ndarray)
            else self.landmark,
            entry=None if self.entry is None else self.entry[rows],
            weight=self.weight[rows],
        )

    def risks(self, model: RiskModel, name: str, values: Sequence, times: Any) -> np.ndarray:
        """Return the risks (values, people, causes, times) with `name` at each of the values."""
        everyone = Query(self.X, self.visits, self.landmark, entry=self.entry)
        queries = [_with_value(everyone, name, value) for value in values]
        if self.visits is not None:  # each call passes over every code, so make only one
            queries = [_as_one(queries)]
        risks = [model.predict_held_out(q.X, times, q.visits, q.landmark, q.entry) for q in queries]
        return np.reshape(risks, (len(values), len(self), *risks[0].shape[1:]))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average over the second axis, which is that of the people."""
        return np.average(values, 1, self.weight)


def risk_by_value(
    model: RiskModel, people: ExplainedPeople, name: str, values: Sequence, horizon: float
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
    model: RiskModel, people: ExplainedPeople, name: str, contrast: tuple[Any, Any], horizon: float
) -> pd.DataFrame:
    """Return the ratio of mean hazards in a few periods since entry, for a contrast's values."""
    steps = model.time_grid_ - model.grid_.start
    steps = steps[(steps > 0) & (steps <= horizon)]
    if model.delayed_entry and not model.grid_.discrete:
        steps = np.linspace(0, horizon, _MOST_PERIODS + 1)[1:]
    if not len(steps):
        steps = np.array([horizon])
    periods = np.array_split(steps, min(len(steps), _MOST_PERIODS))
    ends = np.array([period[-1] for period in periods])
    low, high = people.mean(hazard_from_risk(people.risks(model, name, contrast, ends)))
    middles = ends - np.diff(ends, prepend=0) / 2
    times = [period.mean() for period in periods] if model.grid_.discrete else middles
    rows = [
        (cause, name, *contrast, time, high[k, j] / low[k, j])
        for k, cause in enumerate(model.causes_)
        for j, time in enumerate(times)
        if min(low[k, j], high[k, j]) > 0
    ]
    return _table(rows, ["cause", "covariate", "low", "high", "time", "hazard_ratio"])


def _with_value(query: Query, name: str, value: Any) -> Query:
    """Give everyone this value of a covariate or of a measurement, also in a log of records.

    There, each record of the code gets the value. Anyone without one gets it at the landmark.
    """
    log = query.visits
    if log is None or name in query.X:
        return with_column_set(query, name, value)
    columns = RecordColumns.of(log)
    if columns.code is None:
        return with_column_set(query, name, value)
    codes = log[columns.code]
    is_own = codes.isin([code for code in codes.unique() if name_key(code) == name_key(name)])
    added = pd.DataFrame({"id": query.X.index, columns.time: query.landmark})
    added = added[~added["id"].isin(log["id"][is_own])]
    own = pd.concat([log.loc[is_own, ["id", columns.time]], added])
    in_text = columns.text is not None and (isinstance(value, str) or columns.value is None)
    own = own.assign(**{columns.code: name, str(columns.text if in_text else columns.value): value})
    return replace(query, visits=pd.concat([log[~is_own], own], ignore_index=True))


def _as_one(queries: list[Query]) -> Query:
    """Join queries about the same numbered people, as if each were about other people."""
    first = queries[0]
    shift = first.X.index.max() + 1
    X = [query.X.set_axis(query.X.index + k * shift) for k, query in enumerate(queries)]
    visits = [pd.DataFrame(query.visits) for query in queries]
    visits = [own.assign(id=own["id"] + k * shift) for k, own in enumerate(visits)]
    landmark, entry = (
        np.tile(part, len(queries)) if np.ndim(part) else part
        for part in (first.landmark, first.entry)
    )
    return Query(pd.concat(X), pd.concat(visits, ignore_index=True), landmark, entry=entry)


def _table(rows: list[tuple], columns: list[str]) -> pd.DataFrame:
    """Keep causes and values as they are, be they numbers or text."""
    numbers = dict.fromkeys({"risk", "time", "hazard_ratio"}.intersection(columns), float)
    return pd.DataFrame(rows, columns=columns, dtype=object).astype(numbers)

"""What drives a model's risks in a cohort: which covariates, and when."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import range_unchecked
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.io.text import identifier
from hazardformer.models import (
    CauseSpecificCox,
    DeepHit,
    DifferentiableModel,
    HazardTransformer,
    RiskModel,
)
from hazardformer.survival.hazards import hazard_from_risk

TOP = 7
_TIMES, _PERIODS = 4, 10


@dataclass(frozen=True)
class Importance:
    """The result of `find_importance`.

    Attributes
    ----------
    importance : DataFrame
        model, cause, covariate, importance: the mean absolute integrated gradient, largest first.
    effects : DataFrame
        model, cause, covariate, time, hazard_ratio of the value `high` against `low`.
    """

    importance: pd.DataFrame
    effects: pd.DataFrame
    people: int = 0
    horizon: float = 0.0

    @property
    def ranked(self) -> list[str]:
        """The covariates, from the most important for any cause down."""
        if self.importance.empty:
            return []
        return list(
            self.importance.sort_values("importance", ascending=False)["covariate"].unique()
        )

    @property
    def top(self) -> pd.DataFrame:
        """Each model's most important covariates for each cause."""
        return self.importance.groupby(["model", "cause"], sort=False).head(TOP)


def find_importance(
    models: Mapping[str, Any],
    cohort: Cohort,
    horizon: float,
    people: int,
    seed: int,
    compute: Compute,
) -> Importance:
    """Explain the Transformer and DeepHit, or else another model, on a sample."""
    able = {
        name: m
        for name, m in models.items()
        if isinstance(m, DifferentiableModel) and m.uses_covariates
    }
    explained = [m.name for m in (HazardTransformer, DeepHit) if m.name in able] or list(able)[:1]
    X = cohort.at_landmark().X
    X = X.sample(min(len(X), people), random_state=seed)
    if not (explained and len(X) and able[explained[0]].preprocessor_.columns):
        return Importance(pd.DataFrame(), pd.DataFrame())
    visits = cohort.visits
    if visits is not None:
        place = pd.Index(identifier(X.index.to_series())).get_indexer(identifier(visits["id"]))
        visits = visits.assign(id=place)[place >= 0]
    X, at = X.set_axis(pd.RangeIndex(len(X), name="id")), cohort.landmark
    keys = [(name, cause) for name in explained for cause in able[name].causes_]
    jobs = [(able[name], X, cause, horizon, visits, at) for name, cause in keys]
    means = in_order(run_all(_importance, jobs, compute, "explanations", unit="cause"))
    rows = [
        (*key, covariate, value)
        for key, mean in zip(keys, means, strict=True)
        for covariate, value in mean.sort_values(ascending=False, kind="stable").items()
    ]
    importance = pd.DataFrame(rows, columns=["model", "cause", "covariate", "importance"])
    wanted = Importance(importance, pd.DataFrame()).top[["cause", "covariate"]].drop_duplicates()
    contrasts = {name: _contrast(cohort, name) for name in wanted["covariate"].unique()}
    scenarios = _scenarios(X, visits, contrasts)
    effects = pd.concat(
        _effects(able[name], *scenarios, at, contrasts, horizon).assign(model=name)
        for name in able
        if name in (*explained, CauseSpecificCox.name)
    )
    effects = wanted.astype(object).merge(effects.astype({"cause": object}))
    return Importance(importance, effects, len(X), float(horizon))


@range_unchecked()
def _importance(
    model: Any,
    X: pd.DataFrame,
    cause: object,
    horizon: float,
    visits: pd.DataFrame | None,
    landmark: float | None,
) -> pd.Series:
    """Average over people and over time: what only makes an event earlier leaves no late trace.

    Each share of the people is explained at one of a few evenly spaced times.
    """
    parts = []
    for k in range(min(_TIMES, len(X))):
        own = X[k::_TIMES]
        seen = None if visits is None else visits[visits["id"].isin(own.index)]
        parts.append(
            model.explain(own, cause, horizon * (1 - k / _TIMES), seen, landmark).to_numpy()
        )
    return pd.Series(
        abs(np.concatenate(parts)).mean(0), [c.name for c in model.preprocessor_.columns]
    )


def _contrast(cohort: Cohort, name: str) -> tuple[Any, Any]:
    """Return a low and a high value: the quartiles, or else the usual value and the usual other."""
    column = (cohort.X if name in cohort.X else pd.DataFrame(cohort.visits))[name].dropna()
    if not pd.api.types.is_numeric_dtype(column):
        return tuple(column.value_counts().index[:2])
    low, high = column.quantile([0.25, 0.75], interpolation="nearest")
    if low == high:
        high = column[column != low].quantile(0.5, interpolation="nearest")
    return min(low, high), max(low, high)


def _scenarios(
    X: pd.DataFrame, visits: pd.DataFrame | None, contrasts: dict[str, tuple]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Stack the people once for each value to try, with ids that count on."""
    tried = [(name, value) for name, pair in contrasts.items() for value in pair]

    def stacked(table: pd.DataFrame) -> pd.DataFrame:
        copies = pd.concat([table] * len(tried), ignore_index=True)
        for k, (name, value) in enumerate(tried):
            if name in table:
                copies.loc[k * len(table) : (k + 1) * len(table) - 1, name] = value
        return copies

    people = stacked(X).rename_axis("id")
    if visits is None:
        return people, None
    offsets = np.repeat(np.arange(len(tried)) * len(X), len(visits))
    return people, stacked(visits).assign(id=lambda table: table["id"] + offsets)


def _effects(
    model: RiskModel,
    X: pd.DataFrame,
    visits: pd.DataFrame | None,
    landmark: float | None,
    contrasts: dict[str, tuple],
    horizon: float,
) -> pd.DataFrame:
    """Return the ratio of mean hazards in up to ten periods, each a run of the model's steps."""
    steps = model.time_grid_[(model.time_grid_ > 0) & (model.time_grid_ <= horizon)]
    runs = np.array_split(steps if len(steps) else [horizon], min(max(len(steps), 1), _PERIODS))
    ends = np.array([run[-1] for run in runs])
    hazard = hazard_from_risk(model.predict_held_out(X, ends, visits, landmark))
    low, high = hazard.reshape(len(contrasts), 2, -1, *hazard.shape[1:]).mean(2).swapaxes(0, 1)
    times = (
        [np.mean(run) for run in runs]
        if model.grid_.discrete
        else ends - np.diff(ends, prepend=0) / 2
    )
    rows = [
        (cause, name, *pair, time, high[i, k, j] / low[i, k, j])
        for i, (name, pair) in enumerate(contrasts.items())
        for k, cause in enumerate(model.causes_)
        for j, time in enumerate(times)
        if min(low[i, k, j], high[i, k, j]) > 0
    ]
    return pd.DataFrame(rows, columns=["cause", "covariate", "low", "high", "time", "hazard_ratio"])

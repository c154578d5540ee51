"""Which covariates matter to a model's risks in a cohort, at which values, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import range_unchecked
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.explanation.contrasts import contrast, people_behind, values_to_try
from hazardformer.explanation.what_if import ExplainedPeople, ratios_over_time, risk_by_value
from hazardformer.models import EXPLAINED_MODELS, DifferentiableModel
from hazardformer.models.linear import LinearModel
from hazardformer.models.query import Query
from hazardformer.preprocessing.encoder import Encoder
from hazardformer.preprocessing.summaries import Summary

TOP = 7  # the covariates of each model and cause that the report ranks
_MAIN = 6  # the covariates of each cause that get curves
_TIMES = 4  # evenly spaced times, at each of which a part of the people is explained
_CURVE_PEOPLE = 200  # a curve is the mean over this many people, each predicted at every value


@dataclass(frozen=True)
class Importance:
    """The result of `find_importance`.

    Attributes
    ----------
    importance : DataFrame
        model, cause, covariate, importance: the mean absolute integrated gradient, largest first.
    effects : DataFrame
        model, cause, covariate, time, hazard_ratio of the value `high` against `low`, for each
        cause's main covariates and the models whose effects can change with time.
    curves : DataFrame
        model, cause, covariate, value, risk by the horizon if everyone had that value.

    `effects` and `curves` also have a column `people`: the result of `people_behind` for a value.
    The attribute `people` is the number of people explained, and `horizon` is the last time.
    """

    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    people: int = 0
    horizon: float = 0.0

    @property
    def ranked(self) -> list[str]:
        """The covariates, from the most important for any cause down."""
        if self.importance.empty:
            return []
        ordered = self.importance.sort_values("importance", ascending=False)
        return list(ordered["covariate"].unique())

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
    """Explain the `EXPLAINED_MODELS`, or else the first that can be, on a sample of `people`."""
    explainable = {
        name: model
        for name, model in models.items()
        if isinstance(model, DifferentiableModel) and model.uses_covariates
    }
    names = [name for name in EXPLAINED_MODELS if name in explainable] or list(explainable)[:1]
    explained = {name: explainable[name] for name in names}
    sample = ExplainedPeople.drawn(_within_follow_up(cohort, explained, horizon), people, seed)
    if not (len(sample) and any(model.preprocessor_.origins for model in explained.values())):
        return Importance()

    # Each share of the people is explained at one of a few evenly spaced times, because a covariate
    # that only makes an event earlier may not change the risk by the last time.
    shares = [(sample[k::_TIMES], horizon * (1 - k / _TIMES)) for k in range(_TIMES)][: len(sample)]
    jobs = [(model, *share) for model in explained.values() for share in shares]
    totals = iter(in_order(run_all(_total_sizes, jobs, compute, "explanations", unit="part")))
    rows = []
    for name, model in explained.items():
        by_share = [next(totals) for _ in shares]
        for cause, *parts in zip(model.causes_, *by_share, strict=True):
            # A code that nobody in a share has may be absent from it.
            mean = pd.concat(parts, axis=1, sort=False).sum(axis=1) / sample.weight.sum()
            ordered = mean.sort_values(ascending=False, kind="stable")
            rows += [(name, cause, covariate, size) for covariate, size in ordered.items()]
    importance = pd.DataFrame(rows, columns=["model", "cause", "covariate", "importance"])
    ordered = importance.sort_values("importance", ascending=False, kind="stable")
    fitted = next(iter(explained.values())).preprocessor_
    has_values = ordered["covariate"].isin([column.name for column in fitted.columns])
    pairs = ordered.loc[has_values, ["cause", "covariate"]].drop_duplicates()
    main = pairs.groupby("cause", sort=False).head(_MAIN).astype(object)
    effects, curves = _effects_and_curves(explained, sample[:_CURVE_PEOPLE], cohort, main, horizon)
    return Importance(importance, effects, curves, len(sample), float(horizon))


def _within_follow_up(cohort: Cohort, models: Mapping[str, Any], horizon: float) -> Cohort:
    """Leave out the people whose own landmark is too late for a risk by the horizon."""
    if cohort.own_landmark is None or not models:
        return cohort
    follow_up = np.min([model.follow_up(cohort.landmark) for model in models.values()], axis=0)
    return cohort[np.flatnonzero(follow_up >= horizon)]


@range_unchecked()
def _total_sizes(
    model: DifferentiableModel, people: ExplainedPeople, time: float
) -> list[pd.Series]:
    """Return, for each cause, each covariate's absolute contributions summed over the people."""
    X, visits = model.preprocessor_.blank_unseen(people.X, people.visits)
    tables = model.explanations_for(Query(X, visits, people.landmark, entry=people.entry), [time])
    return [pd.Series(people.weight @ abs(table.to_numpy()), table.columns) for table in tables]


def _effects_and_curves(
    models: Mapping[str, DifferentiableModel],
    people: ExplainedPeople,
    cohort: Cohort,
    main: pd.DataFrame,
    horizon: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return those tables of `Importance`, for the `main` covariates of each cause."""
    cohort = cohort.at_landmark()
    effects = []
    curves = []
    names = main["covariate"].unique()
    table = cohort.X
    if not all(name in table for name in names):
        fitted = next(iter(models.values())).preprocessor_
        table = fitted.tabulate(*fitted.blank_unseen(table, cohort.visits), cohort.landmark)[0]
    for name in names:
        column, event = _column_and_events(cohort, table, name)
        if column is None or column.nunique() < 2:
            continue
        pair = contrast(column, event)
        values = values_to_try(column)
        counts = {value: people_behind(column, value) for value in (*pair, *values)}
        for model_name, model in models.items():
            curve = risk_by_value(model, people, name, values, horizon)
            curves.append(curve.assign(model=model_name, people=curve["value"].map(counts)))
            if not isinstance(model, LinearModel):
                ratios = ratios_over_time(model, people, name, pair, horizon)
                fewest = min(counts[value] for value in pair)
                effects.append(ratios.assign(model=model_name, people=fewest))

    def of_main(parts: list[pd.DataFrame]) -> pd.DataFrame:
        return main.merge(pd.concat(parts)) if parts else pd.DataFrame()

    return of_main(effects), of_main(curves)


def _column_and_events(
    cohort: Cohort, table: pd.DataFrame, name: str
) -> tuple[pd.Series | None, np.ndarray]:
    """Return a column as the models read it, or None if they would not, and its rows' events.

    The `table` has the cohort's covariates, and any summaries of its history.
    """
    if name in cohort.X:
        given = cohort.X[[name]]
        event = cohort.outcomes.event
    else:  # a repeated measurement, of which each person's last counts
        given = table[Summary(name, "last").name].rename(name).to_frame()
        event = np.zeros(len(given), int)
    encoder = Encoder.fit(given)
    values = encoder.winsorised(encoder.read(given)[0])
    return encoder.table(values, given.index).get(name), event

"""Which covariates matter to a model's risks in a cohort, at which values, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import range_unchecked
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.explanation.contrasts import contrast, people_behind, values_to_try
from hazardformer.explanation.what_if import People, ratios_over_time, risk_by_value
from hazardformer.models import CauseSpecificCox, DeepHit, DifferentiableModel, HazardTransformer
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import Encoder
from hazardformer.survival.outcomes import Outcomes

TOP, MAIN = 7, 6
_TIMES, _WHAT_IF_PEOPLE = 4, 200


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

    The last two also count the `people` in the cohort that a value rests on.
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
        return list(
            self.importance.sort_values("importance", ascending=False)["covariate"].unique()
        )

    @property
    def top(self) -> pd.DataFrame:
        """Each model's most important covariates for each cause."""
        return self.importance.groupby(["model", "cause"], sort=False).head(TOP)

    def for_sharing(self, smallest: int) -> "Importance":
        """Leave out the values that rest on fewer people, and the counts."""
        effects, curves = (
            table[table["people"] >= smallest].drop(columns="people") if len(table) else table
            for table in (self.effects, self.curves)
        )
        return replace(self, effects=effects, curves=curves)


def find_importance(
    models: Mapping[str, Any],
    cohort: Cohort,
    horizon: float,
    people: int,
    seed: int,
    compute: Compute,
) -> Importance:
    """Explain the Transformer, Cox and DeepHit, or else another model, on a sample."""
    able = {
        name: model
        for name, model in models.items()
        if isinstance(model, DifferentiableModel) and model.uses_covariates
    }
    usual = [kind.name for kind in (HazardTransformer, CauseSpecificCox, DeepHit)]
    explained = {name: able[name] for name in [n for n in usual if n in able] or list(able)[:1]}
    sample = People.drawn(cohort, people, seed)
    if not (len(sample) and any(model.preprocessor_.columns for model in explained.values())):
        return Importance()
    keys = [(name, cause) for name, model in explained.items() for cause in model.causes_]
    jobs = [(explained[name], sample, cause, horizon) for name, cause in keys]
    means = in_order(run_all(_importance, jobs, compute, "explanations", unit="cause"))
    rows = [
        (*key, covariate, value)
        for key, mean in zip(keys, means, strict=True)
        for covariate, value in mean.sort_values(ascending=False, kind="stable").items()
    ]
    importance = pd.DataFrame(rows, columns=["model", "cause", "covariate", "importance"])
    main = importance.sort_values("importance", ascending=False, kind="stable")
    main = main[["cause", "covariate"]].drop_duplicates().groupby("cause", sort=False).head(MAIN)
    found = _what_if(explained, sample[:_WHAT_IF_PEOPLE], cohort, main.astype(object), horizon)
    return Importance(importance, *found, len(sample), float(horizon))


@range_unchecked()
def _importance(model: Any, people: People, cause: object, horizon: float) -> pd.Series:
    """Average over people and over time: what only makes an event earlier leaves no late trace.

    Each share of the people is explained at one of a few evenly spaced times.
    """
    total = np.zeros(len(model.preprocessor_.columns))
    for k in range(min(_TIMES, len(people))):
        own, time = people[k::_TIMES], horizon * (1 - k / _TIMES)
        X, visits = model.preprocessor_.blank_unseen(own.X, own.visits)
        shares = model.explain(X, cause, time, visits, own.landmark, entry=own.entry)
        total += own.weight @ abs(shares.to_numpy())
    return pd.Series(total / people.weight.sum(), [c.name for c in model.preprocessor_.columns])


def _what_if(
    models: Mapping[str, Any], people: People, cohort: Cohort, main: pd.DataFrame, horizon: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the effects and the curves of the `main` covariates of each cause."""
    effects, curves, cohort = [], [], cohort.at_landmark()
    event = Outcomes.from_frame(cohort.y, next(iter(models.values())).causes_).event
    for name in main["covariate"].unique():
        if name in cohort.X:
            given, own_event = cohort.X[[name]], event
        else:  # a measurement, of which each person counts once
            given = pd.DataFrame(cohort.visits).groupby("id")[[name]].last()
            own_event = np.zeros(len(given), int)
        column = Encoder.fit(given).check(given).get(name)
        if column is None or column.nunique() < 2:
            continue
        pair, values = contrast(column, own_event), values_to_try(column)
        counts = {value: people_behind(column, value) for value in (*pair, *values)}
        for key, model in models.items():
            curve = risk_by_value(model, people, name, values, horizon)
            curves.append(curve.assign(model=key, people=curve["value"].map(counts)))
            if not isinstance(model, LinearModel):
                ratios = ratios_over_time(model, people, name, pair, horizon)
                effects.append(ratios.assign(model=key, people=min(map(counts.__getitem__, pair))))

    def wanted(parts: list[pd.DataFrame]) -> pd.DataFrame:
        return main.merge(pd.concat(parts)) if parts else pd.DataFrame()

    return wanted(effects), wanted(curves)

"""Standardised risks (the g-formula): the mean risk with everyone's covariate set to one value."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.io.text import find_columns, name_key
from hazardformer.models.interval_limits import normal_limits
from hazardformer.models.query import Query
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.outcomes import Outcomes

if TYPE_CHECKING:
    from hazardformer.models.base import RiskModel

_SAMPLE = 1000  # people through whom the model's own uncertainty is passed
_TINY = 1e-12  # keeps a denominator above 0


def sampling(X: pd.DataFrame, weight: Any, cluster: Any, needs_weight: bool) -> Outcomes:
    """Check the weights and clusters of the people to average over."""
    if not len(X):
        raise InputError("X has no rows. Give the people to average over.")
    if weight is None and needs_weight:
        warnings.warn(
            "The model was trained with sampling weights. Give `sample_weight` here too, unless "
            "X is a simple random sample of the population.",
            stacklevel=3,
        )
    # As outcomes that nobody reads, the weights and clusters get the checks of training.
    table = pd.DataFrame({"time": 1, "event": 1}, X.index)
    for name, column in {"weight": weight, "cluster": cluster}.items():
        if column is not None:
            if np.shape(column) != (len(X),):
                raise InputError(f"Give one {name} for each of the {len(X):,} people.")
            table[name] = np.asarray(column)
    return Outcomes.from_frame(table)


def standardised(
    model: "RiskModel",
    query: Query,
    column: str,
    values: Sequence,
    window: Window,
    people: Outcomes,
    level: float,
) -> pd.DataFrame:
    """Return the table of `RiskModel.standardise`, from the model's fit without shrinkage.

    The variance is the model's, plus that of a mean over a sample of people. Student's t has the
    fewer of their degrees of freedom.
    """
    names = model.preprocessor_.baseline.names
    if name_key(column) not in map(name_key, names):
        raise InputError(f"The model has no covariate {column!r}. It has {listed(names, 20)}.")
    if not len(values):
        raise InputError(f"Give one or more values to set {column!r} to.")
    unshrunk = model._without_shrinkage()
    if unshrunk is None:
        raise InputError(
            "This model shrinks effects in order to predict well, so it would understate the "
            f"difference between values of {column!r}. Use CauseSpecificCox().fit(X, y)"
            ".standardise(...), which keeps a fit without shrinkage. A Cox model that was saved "
            "before version 0.4.0 must be fitted again."
        )

    own_name = find_columns(query.X, [column], "The model needs it.")[0]
    weight = people.weights
    sample = np.random.default_rng(0).permutation(len(people))[:_SAMPLE]
    rows = pd.MultiIndex.from_product([model.causes_, window.times], names=["cause", "time"])
    freedom = unshrunk._degrees_of_freedom if unshrunk.has_intervals else np.inf
    if people.cluster is not None:
        freedom = min(freedom, people.cluster.max() or np.inf)  # the clusters, less 1
    tables = []
    for value in values:
        inputs = model._inputs_for(with_column_set(query, own_name, value))
        risk, of_sample = _mean_and_error(unshrunk._risk_in(inputs, window), people)
        of_model = unshrunk._error_of_mean(inputs[sample], window[sample], weight[sample])
        lower, upper = normal_limits(risk, np.hypot(of_sample, of_model), level, freedom)
        least = _limit_without_events(unshrunk, inputs[sample], window[sample], level)
        upper = np.maximum(upper, np.average(least, 0, weight[sample]))
        found = {"risk": risk, "lower": lower, "upper": upper}
        tables.append(pd.DataFrame({name: array.ravel() for name, array in found.items()}, rows))
    table = pd.concat(tables).reset_index()
    table.insert(0, "value", [value for value in values for _ in rows])
    return table


def with_column_set(query: Query, column: str, value: Any) -> Query:
    """Give everyone this value: of a covariate, or of a measurement at each of their visits."""
    if column in query.X:
        return replace(query, X=query.X.assign(**{column: value}))
    assert query.visits is not None
    return replace(query, visits=query.visits.assign(**{column: value}))


def _limit_without_events(
    model: "RiskModel", inputs: Inputs, window: Window, level: float
) -> np.ndarray:
    """Return each person's upper limit where training had no event, and else 0."""
    if model.counts_ is None:
        return np.zeros(len(inputs))
    everyone = slice(None)
    hazard = hazard_from_risk(model._risk(inputs))
    starts = np.array([[model.grid_.start]]) if window.since is None else window.since[:, None]
    return model.counts_.least_upper_limit(
        model.grid_, hazard, starts, window.ends(everyone), window.risk(hazard, everyone), level
    )


def _mean_and_error(risks: np.ndarray, people: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Average risks (people, ...), and give the sampling error of the log odds of the mean.

    Each cluster's part is divided by the root of 1 less its share of the weight, as in CR2.
    """
    risks = np.moveaxis(risks, 0, -1)
    share = people.weights / people.weights.sum()
    mean = risks @ share
    parts = people.by_cluster((risks - mean[..., None]) * share)
    variance = parts**2 @ (1 / (1 - people.by_cluster(share)).clip(min=_TINY))
    return mean, np.sqrt(variance) / np.maximum(mean * (1 - mean), _TINY)

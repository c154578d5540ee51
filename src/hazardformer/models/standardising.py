"""Standardised risks (the g-formula): the mean risk with everyone's covariate set to one value."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, in_rows, listed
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
    if window.unknown is not None and window.unknown.any():
        raise InputError(
            "The model cannot predict for these times from the landmarks of the people "
            f"{in_rows(query.X.index[window.unknown.any(1)])}. A mean needs everyone's risk: leave "
            "those people out, or choose earlier times."
        )
    unshrunk = model._without_shrinkage()
    if unshrunk is None:
        raise InputError(
            "This model shrinks effects in order to predict well, so it would understate the "
            f"difference between values of {column!r}. Use CauseSpecificCox().fit(X, y)"
            ".standardise(...), which keeps a fit without shrinkage. A Cox model that was saved "
            "before version 0.4.0 must be fitted again."
        )

    own_name = find_columns(query.X, [column], "The model needs it.")[0]
    everyone = np.arange(len(people))
    groups = [
        (fit._without_shrinkage() or unshrunk, everyone[rows])
        for fit, rows in model._fits_for(query.landmark)
    ]
    rows = pd.MultiIndex.from_product([model.causes_, window.times], names=["cause", "time"])
    freedom = min(getattr(fit, "_degrees_of_freedom", np.inf) for fit, _ in groups)
    if people.cluster is not None:
        freedom = min(freedom, people.cluster.max() or np.inf)  # the clusters, less 1
    tables = []
    for value in values:
        inputs = model._inputs_for(with_column_set(query, own_name, value))
        risks = np.empty((len(people), len(model.causes_), len(window.times)))
        for fit, own in groups:
            risks[own] = fit._risk_in(inputs[own], window[own])
        risk, of_sample = _mean_and_error(risks, people)
        of_model, least = _error_and_least_limit(groups, inputs, window, risks, people, level)
        lower, upper = normal_limits(risk, np.hypot(of_sample, of_model), level, freedom)
        upper = np.maximum(upper, least)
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


def _error_and_least_limit(
    groups: "list[tuple[RiskModel, np.ndarray]]",
    inputs: Inputs,
    window: Window,
    risks: np.ndarray,
    people: Outcomes,
    level: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the model's error of the log odds of the mean risk, and its least upper limit.

    Each group of people has its own fit. Fits at several landmarks share their training people,
    so their errors are added as if they were perfectly correlated.
    """
    weight = people.weights / people.weights.sum()

    def risk_per_log_odds(rows: np.ndarray | slice) -> np.ndarray:
        mean = np.average(risks[rows], 0, weight[rows])
        return np.maximum(mean * (1 - mean), _TINY)

    error = least = np.zeros(risks.shape[1:])
    for fit, rows in groups:
        sample = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
        share = weight[rows].sum()
        own_error = fit._error_of_mean(inputs[sample], window[sample], people.weights[sample])
        error = error + share * own_error * risk_per_log_odds(rows)
        limits = _limit_without_events(fit, inputs[sample], window[sample], level)
        least = least + share * np.average(limits, 0, weight[sample])
    return error / risk_per_log_odds(slice(None)), least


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

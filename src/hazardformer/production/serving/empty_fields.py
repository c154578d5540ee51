"""A person's risks when some fields of the form are left empty.

A value that is not entered on a form is not a value that was missing in the study. People with a
missing value often differ from the others, and a model learns that. So an empty field never
reaches the model as missing. It is filled in many times with likely values, and the risks are
averaged, as in multiple imputation.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from hazardformer.common.errors import range_unchecked
from hazardformer.models import IntervalModel
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.production.calculator.form_fields import takes_records
from hazardformer.production.calculator.likely_values import drawn_values
from hazardformer.production.serving.people import CheckedPeople

_TAIL = 0.025  # on each side of a 95% interval
_SMALLEST_RISK = 1e-12  # keeps log odds finite
_BISECTIONS = 40  # narrow the whole range of those log odds to 1e-10


def empty_columns(person: CheckedPeople) -> list[Number | Category]:
    """Return the covariates without a value, and the measurements without one at any visit.

    A form of records has no empty measurements: a test that is not among them was not made.
    """
    fitted = person.model.preprocessor_
    empty = [column for column in fitted.baseline.columns if person.X[column.name].isna().all()]
    if fitted.measurements is not None and person.visits is not None and not takes_records(fitted):
        measured = set(person.visits["code"])
        empty += [column for column in fitted.measurements.columns if column.name not in measured]
    return empty


def with_typical_values(person: CheckedPeople) -> CheckedPeople:
    """Return the person with the median or most frequent value in each empty field."""
    return _copies(person, {column.name: [column.fill] for column in empty_columns(person)})


def averaged_risks(person: CheckedPeople, times: np.ndarray, average: bool = True) -> np.ndarray:
    """Return one person's risks and, if the model has intervals, their lower and upper limits.

    The shape is (1 or 3, causes, times). The limits allow both for the uncertainty of the model
    and for the values that the empty fields may have. Unless `average`, an empty field is a
    missing value, as in a file.
    """
    drawn = drawn_values(empty_columns(person) if average else [])
    copies = _copies(person, drawn)
    risks = copies.risks(times)
    model = person.model
    if not (isinstance(model, IntervalModel) and model.has_intervals):
        return risks.mean(axis=0, keepdims=True)
    with range_unchecked():
        lower, upper = model.predict_risk_interval(copies.X, times, **copies.arguments)
    if not drawn:
        return np.concatenate([risks, lower, upper])
    mean = risks.mean(axis=0)
    # A rare value with a large effect can pull the mean outside the central 95%.
    lower = np.minimum(_mixture_limit(risks, lower, _TAIL), mean)
    upper = np.maximum(_mixture_limit(risks, upper, 1 - _TAIL), mean)
    return np.stack([mean, lower, upper])


def _copies(person: CheckedPeople, values: Mapping[str, Any]) -> CheckedPeople:
    """Return a copy of one person for each of the `values` that are given for their columns."""
    if not values:
        return person
    table = pd.DataFrame(values).rename_axis("id")
    X = person.X.iloc[np.zeros(len(table), int)].set_axis(table.index)
    covariates = [name for name in table if name in X]
    X[covariates] = table[covariates]
    visits = person.visits
    if visits is not None:
        drawn = table.drop(columns=covariates).reset_index().melt("id", var_name="code")
        times = pd.Series(visits["visit_time"].unique() if len(visits) else person.landmark)
        own = table.index.to_frame(index=False).merge(visits.drop(columns="id"), how="cross")
        added = drawn.merge(times.to_frame("visit_time"), how="cross").astype({"value": object})
        visits = pd.concat([own, added], ignore_index=True)
    entry = None if person.entry is None else person.entry.repeat(len(table))
    return replace(person, X=X, visits=visits, entry=entry)


def _mixture_limit(risks: np.ndarray, limits: np.ndarray, quantile: float) -> np.ndarray:
    """Return a quantile of the risk over all draws (the first axis), given each one's own limit.

    The log odds of each draw are normal, with the standard error that its limit implies.
    """
    centres, ends = logit(np.clip([risks, limits], _SMALLEST_RISK, 1 - _SMALLEST_RISK))
    errors = np.maximum((ends - centres) / ndtri(quantile), _SMALLEST_RISK)
    low = ends.min(axis=0)
    high = ends.max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        too_low = ndtr((middle - centres) / errors).mean(axis=0) < quantile
        low = np.where(too_low, middle, low)
        high = np.where(too_low, high, middle)
    return expit(high)

"""A made-up person's risks, computed from the tables of an equation as a reader would."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hazardformer.explanation.contrasts import round_step, tidy
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import OTHER, Category, Number

_COVARIATES = 4  # in which the person differs from the reference person: enough to show the steps


class WorkedExample(NamedTuple):
    """A `person`'s values, where they are not the reference person's, and what follows from them.

    `terms` are the equation's rows that are not 0, with each one's `value`. `scores` and `risks`
    have a number for each cause. The risks are from the time `start` to `end`.
    """

    person: dict[str, Any]
    terms: pd.DataFrame
    scores: np.ndarray
    risks: np.ndarray
    start: float
    end: float


def worked_example(
    model: LinearModel,
    terms: pd.DataFrame,
    baseline: pd.DataFrame,
    period: tuple[float, float],
    given: Mapping[str, float],
) -> WorkedExample:
    """Give round values to the covariates with the clearest effects, beside those `given`."""
    columns = {column.name: column for column in model.preprocessor_.covariates.columns}
    clearness = (terms["coefficient"] / terms["se"].fillna(1)).abs()
    names = terms["covariate"][clearness.sort_values(ascending=False).index].unique()
    values = {name: _other_value(columns[name], terms) for name in names if name not in given}
    chosen = [(name, value) for name, value in values.items() if value is not None]
    person = dict(chosen[:_COVARIATES]) | {name: given[name] for name in names if name in given}

    own = terms[terms["covariate"].isin(list(person))]
    own = own.assign(value=[_term_value(row, person[row.covariate]) for row in own.itertuples()])
    own = own[own["value"] != 0]
    products = own["coefficient"] * own["value"]
    scores = np.array([products[own["cause"] == cause].sum() for cause in model.causes_], float)

    start, end = period
    times = np.unique([start, *baseline["time"][baseline["time"].between(start, end)], end])
    by_cause = (baseline[baseline["cause"] == cause] for cause in model.causes_)
    hazards = [np.interp(times, rows["time"], rows["cumulative_hazard"]) for rows in by_cause]
    # From the very start, events at the time 0 count too.
    rises = np.diff(hazards) if start or model.delayed_entry else np.diff(hazards, prepend=0)
    risks = model.risk_from(rises * np.exp(scores)[:, None])[:, -1]
    return WorkedExample(person, own, scores, risks, start, end)


def _other_value(column: Number | Category, terms: pd.DataFrame) -> Any:
    """Return a level that has a term, a yes/no's rarer value, or about the upper quartile."""
    own = terms[terms["covariate"] == column.name]
    if isinstance(column, Category):
        return next((level for level in own["level"].dropna() if level != OTHER), None)
    if own["centre"].isna().all():
        return None
    if column.binary:
        return column.low + column.high - column.fill
    lower, _, upper = column.quartiles or [0, 0, 0]
    if lower == upper:
        return None
    step = round_step((upper - lower) / 2)
    return min(tidy(np.ceil(upper / step) * step), column.high)


def _term_value(term: Any, value: Any) -> float:
    """Evaluate one row of `equation.coefficients` for a value that is not missing."""
    if term.form in ("level", "missing"):
        return float(value == term.level)
    if term.form in ("below", "above"):
        return float(value < term.cut if term.form == "below" else value > term.cut)
    held = min(max(value, term.lowest), term.highest)
    if term.form == "linear":
        return held - term.centre
    ratio = (held - term.origin) / (term.centre - term.origin)
    return np.log(ratio) if term.form == "log" else (ratio**term.power - 1) / term.power

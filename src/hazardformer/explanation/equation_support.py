"""What a published equation needs beside its coefficients, and how many people it rests on."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.models import CauseSpecificCox, FineGray, RiskModel
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.preprocessing.preprocessor import LANDMARK_COLUMN
from hazardformer.preprocessing.summaries import OF_OCCURRENCE, OF_VALUES, Summary


class SlopeDefinition(NamedTuple):
    """How the slope of a repeated measurement v is computed.

    With v held within `limits`, it is the least-squares slope of ((v - origin) / unit)^power,
    divided by power and sd. That is shrunk towards `mean`, as `SlopePrior` does with its `ratio`.
    """

    measurement: str
    origin: float
    unit: float
    power: float
    sd: float
    mean: float
    ratio: float
    limits: tuple[float, float]


def has_equation(model: RiskModel) -> TypeGuard[LinearModel]:
    """Tell whether the equation gives a model's risks. A subclass or a recalibration may differ."""
    return type(model) in (CauseSpecificCox, FineGray) and model.calibration_ is None


def reference_levels(model: LinearModel) -> dict[str, str]:
    """Return the level of each categorical covariate that has no term."""
    columns = model.preprocessor_.covariates.columns
    return {column.name: column.fill for column in columns if isinstance(column, Category)}


def studied_ranges(model: LinearModel) -> dict[str, tuple[float, float]]:
    """Return each number's range in training, without outliers. A rare end is already rounded."""
    columns = model.preprocessor_.covariates.columns
    return {own.name: (own.low, own.high) for own in columns if isinstance(own, Number)}


def two_valued(model: LinearModel) -> set[str]:
    """Name the numbers that had only two values in training."""
    columns = model.preprocessor_.covariates.columns
    return {
        own.name for own in columns if isinstance(own, Number) and own.binary and not own.outliers
    }


def baseline_origin(model: LinearModel, cohort: Cohort) -> float | None:
    """Return the landmark from which the baseline counts: with stacked ones, the earliest.

    It is None without a history, and where each person has their own landmark.
    """
    landmarks = cohort.layout.landmark
    return min(landmarks) if model.shared_clock_ else next(iter(landmarks), None)


def slope_definitions(model: LinearModel) -> Iterator[SlopeDefinition]:
    """Define the slope of each repeated measurement whose slope is a covariate."""
    fitted = model.preprocessor_
    if not fitted.measurements:
        return
    for column in fitted.measurements.columns:
        if isinstance(column, Number) and Summary(column.name, "slope").name in fitted.origins:
            prior = fitted.slope_priors[column.name]
            yield SlopeDefinition(
                measurement=column.name,
                origin=column.low - column.unit,
                unit=column.unit,
                power=column.power,
                sd=column.sd,
                # The prior is on the preprocessor's own scale of time.
                mean=prior.mean / fitted.time_unit,
                ratio=prior.ratio * fitted.time_unit**2,
                limits=column.limits,
            )


def summary_definitions(model: LinearModel) -> dict[str, str]:
    """Say what each kind of summary among the model's covariates is."""
    fitted = model.preprocessor_
    origins = fitted.origins
    kinds = {summary.kind for summary in fitted.summaries if summary.name in origins}
    return {kind: words for kind, words in (OF_VALUES | OF_OCCURRENCE).items() if kind in kinds}


def value_limits(model: LinearModel) -> dict[str, tuple[float, float]]:
    """Return the limits of each measurement whose values are held within them for a summary."""
    fitted = model.preprocessor_
    unlimited = ("last", "first", "slope", *OF_OCCURRENCE)
    codes = {summary.code for summary in fitted.summaries if summary.kind not in unlimited}
    return {c.name: c.limits for c in fitted.columns if c.name in codes and isinstance(c, Number)}


def people_behind_terms(terms: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """Count the people whom each term sets apart from the most common value in a `table`."""

    def count(term: Any) -> int:
        column = table[term.covariate]
        if term.covariate == LANDMARK_COLUMN:
            return len(column)
        if term.form == "missing":
            return column.isna().sum()
        if term.form == "level":
            return (column == term.level).sum()
        if term.form == "below":
            return (column < term.cut).sum()
        if term.form == "above":
            return (column > term.cut).sum()
        return column.count() - column.value_counts(sort=False).to_numpy().max(initial=0)

    return pd.Series([count(term) for term in terms.itertuples()], terms.index, int)


def events_behind_baseline(model: LinearModel, cohort: Cohort, times: np.ndarray) -> np.ndarray:
    """Count each cause's events by each time, spread over the steps as the model spreads them."""
    outcomes = cohort.outcomes.with_causes(model.causes_)
    origin = baseline_origin(model, cohort)
    if origin is not None:
        outcomes = outcomes[outcomes.followed_past(origin)].from_landmark(origin)
    elif cohort.own_landmark is not None:
        outcomes = cohort.at_landmark().outcomes.with_causes(model.causes_)
    grid = model.grid_
    counts = np.empty((len(model.causes_), len(times)))
    for cause in range(1, len(model.causes_) + 1):
        event_times = np.sort(outcomes.time[outcomes.event == cause])
        by_step = np.append(0, np.searchsorted(event_times, grid.ends, "right"))
        counts[cause - 1] = np.interp(grid.position(times, cause), range(len(by_step)), by_step)
    return counts

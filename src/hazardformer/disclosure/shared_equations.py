"""What may be shared of a model's equation, whose baseline tells when events happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.privacy import counts_to_keep, is_small
from hazardformer.disclosure.rare_codes import NO_RARE_CODES, RareCodes
from hazardformer.explanation import equation_support
from hazardformer.explanation.equation import baseline, baseline_times, coefficients
from hazardformer.explanation.equation_support import SlopeDefinition
from hazardformer.explanation.worked_example import WorkedExample, worked_example
from hazardformer.models import FineGray, RiskModel
from hazardformer.models.landmark_fits import has_landmark_fits
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.preprocessor import LANDMARK_COLUMN
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.description import covariates_in_use

LARGEST_DIFFERENCE = 0.005  # of a risk: no more than rounding it to a whole percent would do


@dataclass(frozen=True)
class SharedEquation:
    """The `terms` and the `baseline` of a model, as `explanation.equation` defines them.

    The hazards are `subdistribution` hazards, or else cause-specific ones. `rare_covariates` have
    a term that is left out. With visits, the baseline counts from the landmark `origin`, and
    the equation is for risks from the `landmark` that was scored, or from `any_landmark`.
    With people's `own_landmarks`, the baseline counts from each one's.
    `summaries` defines each kind of summary of a history, with recency on the scale `typical_age`.
    Some summaries hold a measurement's values within its `value_limits`. `ranges` are those in
    which each number was studied, and some are `two_valued`. The `example` is of a made-up person.
    The baseline `is_approximate` if its interpolation notably moves the reference person's risks.
    """

    model: str
    causes: list[Cause]
    subdistribution: bool
    delayed_entry: bool
    origin: float | None
    landmark: float | None
    own_landmarks: bool
    any_landmark: bool
    terms: pd.DataFrame
    baseline: pd.DataFrame
    is_approximate: bool
    reference_levels: dict[str, str]
    slopes: list[SlopeDefinition]
    rare_covariates: list[str]
    summaries: dict[str, str]
    typical_age: float
    value_limits: dict[str, tuple[float, float]]
    ranges: dict[str, tuple[float, float]]
    two_valued: set[str]
    example: WorkedExample


def share_equations(
    models: Mapping[str, RiskModel],
    cohort: Cohort,
    horizons: Sequence[float],
    smallest: int,
    rare_codes: RareCodes = NO_RARE_CODES,
) -> list[SharedEquation]:
    """Release the models that have an equation: none, if any cause has few events."""
    outcomes = cohort.outcomes
    by_last_horizon = outcomes.since_entry().time <= max(horizons)
    events = [np.bincount(outcomes.event)[1:], np.bincount(outcomes.event[by_last_horizon])[1:]]
    if is_small(np.concatenate(events), smallest).any():
        return []
    linear = {name: model for name, model in models.items() if equation_support.has_equation(model)}
    if not linear:
        return []
    # The models of one run share their covariates, so a history is summarised once.
    table = covariates_in_use(cohort.at_landmark(), next(iter(linear.values())).preprocessor_)
    return [
        _share(name, model, cohort, table, horizons, smallest, rare_codes)
        for name, model in linear.items()
    ]


def _share(
    name: str,
    model: LinearModel,
    cohort: Cohort,
    covariates: pd.DataFrame,
    horizons: Sequence[float],
    smallest: int,
    rare_codes: RareCodes,
) -> SharedEquation:
    separate_fits = has_landmark_fits(model.weights_)
    landmark = next(iter(cohort.layout.landmark), None)
    model = model if landmark is None else model.fit_for(landmark)
    origin = equation_support.baseline_origin(model, cohort)
    if origin is not None and landmark is not None:
        horizons = [landmark - origin + horizon for horizon in horizons]
    terms = coefficients(model)
    if separate_fits:  # within each fit, the landmark is a constant
        terms = terms[terms["covariate"] != LANDMARK_COLUMN]
    rare = equation_support.people_behind_terms(terms, covariates) < smallest
    rare |= terms["covariate"].map(rare_codes.hides).astype(bool)
    levels = equation_support.reference_levels(model)
    limits = equation_support.value_limits(model)
    slopes = equation_support.slope_definitions(model)
    times = baseline_times(model, horizons)
    events = equation_support.events_behind_baseline(model, cohort, times)
    table = baseline(model, times, exact_rows(events, times, horizons, smallest))
    unmasked = baseline(model, times, np.ones(events.shape, bool))
    moved = abs(table["risk"].to_numpy() - unmasked["risk"].to_numpy())
    terms, rare_covariates = terms[~rare], terms["covariate"][rare]
    any_landmark = model.shared_clock_ and not separate_fits
    start = landmark - origin if any_landmark and landmark and origin is not None else 0.0
    period = _rows_apart(times, max(horizons)) if model.delayed_entry else (start, max(horizons))
    given = {} if landmark is None else {LANDMARK_COLUMN: landmark}
    ranges = equation_support.studied_ranges(model)
    return SharedEquation(
        model=name,
        causes=model.causes_,
        subdistribution=isinstance(model, FineGray),
        delayed_entry=model.delayed_entry,
        origin=origin,
        landmark=landmark,
        own_landmarks=cohort.own_landmark is not None,
        any_landmark=any_landmark,
        terms=terms,
        baseline=table,
        is_approximate=bool(moved.max() > LARGEST_DIFFERENCE),
        reference_levels={
            name: level for name, level in levels.items() if not rare_codes.hides(name)
        },
        slopes=[slope for slope in slopes if not rare_codes.hides(slope.measurement)],
        rare_covariates=rare_codes.names(rare_covariates),
        summaries=equation_support.summary_definitions(model),
        value_limits={name: own for name, own in limits.items() if not rare_codes.hides(name)},
        typical_age=model.preprocessor_.typical_age * model.preprocessor_.time_unit,
        ranges={name: ranges[name] for name in terms["covariate"] if name in ranges},
        two_valued=equation_support.two_valued(model) & set(terms["covariate"]),
        example=worked_example(model, terms, table, period, given),
    )


def _rows_apart(times: np.ndarray, horizon: float) -> tuple[float, float]:
    """Return the time of a middle row, and that of the row about a horizon later."""
    middle = (len(times) - 1) // 2
    later = times[middle + 1 :]
    return times[middle], later[abs(later - times[middle] - horizon).argmin()]


def exact_rows(
    events: np.ndarray, times: np.ndarray, horizons: Sequence[float], smallest: int
) -> np.ndarray:
    """Mark, for each cause, the last time and the times with enough events between them."""
    if smallest == 1:  # nothing is hidden
        return np.ones(events.shape, bool)
    horizons_first = np.argsort(~np.isin(times, horizons), kind="stable")
    exact = np.empty(events.shape, bool)
    for marks, counts in zip(exact, events, strict=True):
        marks[horizons_first] = counts_to_keep(smallest, counts[horizons_first], [0, counts[-1]])
    exact[:, -1] = True
    return exact

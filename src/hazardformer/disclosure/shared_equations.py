"""What may be shared of a model's equation, whose baseline tells when events happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.privacy import counts_to_keep, is_small
from hazardformer.explanation import equation_support
from hazardformer.explanation.equation import baseline, baseline_times, coefficients
from hazardformer.explanation.equation_support import SlopeDefinition
from hazardformer.models import FineGray, RiskModel
from hazardformer.models.landmark_fits import has_landmark_fits
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.preprocessor import LANDMARK_COLUMN
from hazardformer.survival.outcomes import Cause


@dataclass(frozen=True)
class SharedEquation:
    """The `terms` and the `baseline` of a model, as `explanation.equation` defines them.

    The hazards are `subdistribution` hazards, or else cause-specific ones. `rare_covariates` have
    a term that is left out. With visits, the baseline counts from the landmark `origin`, and
    the equation is for risks from the `landmark` that was scored, or from `any_landmark`.
    """

    model: str
    causes: list[Cause]
    subdistribution: bool
    delayed_entry: bool
    origin: float | None
    landmark: float | None
    any_landmark: bool
    terms: pd.DataFrame
    baseline: pd.DataFrame
    reference_levels: dict[str, str]
    slopes: list[SlopeDefinition]
    rare_covariates: list[str]


def share_equations(
    models: Mapping[str, RiskModel], cohort: Cohort, horizons: Sequence[float], smallest: int
) -> list[SharedEquation]:
    """Release the models that have an equation: none, if any cause has few events."""
    outcomes = cohort.outcomes
    by_last_horizon = outcomes.since_entry().time <= max(horizons)
    events = [np.bincount(outcomes.event)[1:], np.bincount(outcomes.event[by_last_horizon])[1:]]
    if is_small(np.concatenate(events), smallest).any():
        return []
    return [
        _share(name, model, cohort, horizons, smallest)
        for name, model in models.items()
        if equation_support.has_equation(model)
    ]


def _share(
    name: str, model: LinearModel, cohort: Cohort, horizons: Sequence[float], smallest: int
) -> SharedEquation:
    separate_fits = has_landmark_fits(model.weights_)
    model = model.fit_for(cohort.landmark)
    origin = equation_support.baseline_origin(model, cohort)
    if origin is not None and cohort.landmark is not None:
        horizons = [cohort.landmark - origin + horizon for horizon in horizons]
    terms = coefficients(model)
    if separate_fits:  # within each fit, the landmark is a constant
        terms = terms[terms["covariate"] != LANDMARK_COLUMN]
    rare = equation_support.people_behind_terms(terms, model, cohort) < smallest
    times = baseline_times(model, horizons)
    events = equation_support.events_behind_baseline(model, cohort, times)
    return SharedEquation(
        model=name,
        causes=model.causes_,
        subdistribution=isinstance(model, FineGray),
        delayed_entry=model.delayed_entry,
        origin=origin,
        landmark=cohort.landmark,
        any_landmark=model.shared_clock_ and not separate_fits,
        terms=terms[~rare],
        baseline=baseline(model, times, _exact_rows(events, times, horizons, smallest)),
        reference_levels=equation_support.reference_levels(model),
        slopes=list(equation_support.slope_definitions(model)),
        rare_covariates=terms["covariate"][rare].unique().tolist(),
    )


def _exact_rows(
    events: np.ndarray, times: np.ndarray, horizons: Sequence[float], smallest: int
) -> np.ndarray:
    """Mark, for each cause, the two ends and the times with enough events between them."""
    horizons_first = np.argsort(~np.isin(times, horizons), kind="stable")
    exact = np.empty(events.shape, bool)
    for marks, counts in zip(exact, events, strict=True):
        marks[horizons_first] = counts_to_keep(smallest, counts[horizons_first], counts[[0, -1]])
    exact[:, [0, -1]] = True
    return exact

"""The hazard ratios of a panel's transitions, which one illness-death likelihood gives together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError
from hazardformer.explanation.design import RegressionDesign, Remarks
from hazardformer.explanation.hazard_ratios import Estimate, PooledRegression
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.splines import EVENTS_PER_TERM

_STEPS = 30  # over which each baseline's spline is held constant


class TransitionRatios(PooledRegression):
    """One transition's part of the joint fit. Its errors allow for the unseen onsets."""

    def __init__(self, design: RegressionDesign, terms: pd.DataFrame, is_case: np.ndarray) -> None:
        super().__init__(design, terms, is_case)
        self.few_events = is_case.sum() < EVENTS_PER_TERM * len(terms)
        self.freedom = np.inf

    def _design_freedom(self, contrasts: np.ndarray) -> np.ndarray | float:
        return self.freedom


def seen_events(outcomes: Outcomes) -> dict[Cause, np.ndarray]:
    """Mark, for each transition, those who are recorded with it. Deaths go by any diagnosis."""
    cases = {cause: outcomes.event == code for code, cause in enumerate(outcomes.causes, start=1)}
    died = outcomes.panel is not None and outcomes.panel.died
    after = [cases[illness] & died for illness in outcomes.illnesses]
    return dict(zip(outcomes.transitions, [*cases.values(), *after], strict=True))


def transition_terms(design: RegressionDesign, remarks: Remarks) -> dict[Cause, pd.DataFrame]:
    """Choose each transition's terms. One with too few events has only a baseline.

    Death after an illness takes that illness's splines, if its own events can afford them.
    """
    outcomes = design.outcomes
    sources = [*outcomes.causes, *outcomes.illnesses]
    chosen = {}
    for (label, is_case), source in zip(seen_events(outcomes).items(), sources, strict=True):
        splines = design.splines[outcomes.causes.index(source) + 1]
        terms = len(splines) + (design.terms["role"] != "spline").sum()
        if label != source and is_case.sum() < EVENTS_PER_TERM * terms:
            splines = []
        alone = replace(outcomes, event=is_case.astype(int), causes=[label])
        try:
            chosen[label] = replace(design, outcomes=alone, splines={1: splines}).terms_for(
                1, remarks
            )
        except FitError as error:
            remarks.add(f"there are no hazard ratios, as {error}", cause=label)
    return chosen


def fit_transitions(
    design: RegressionDesign, terms: dict[Cause, pd.DataFrame]
) -> dict[Cause, TransitionRatios]:
    """Fit the transitions with these terms, once for each imputation."""
    from hazardformer.survival.transition_regression import TransitionRegression  # loads Numba

    outcomes = design.outcomes
    cases = seen_events(outcomes)
    fitted = {label: TransitionRatios(design, own, cases[label]) for label, own in terms.items()}
    row = {label: k for k, label in enumerate(outcomes.transitions)}
    used = np.zeros((len(row), design.x.shape[1]), bool)
    for label, own in terms.items():
        used[row[label], own.index] = True
    edges = TimeGrid.fit(outcomes, _STEPS).limits
    fit = None
    for x in design.completed():
        fit = TransitionRegression(x / np.nanstd(design.x, 0), outcomes, edges, used, start=fit)
        fit.maximise()
        model, covariance = fit.variances()
        places = np.arange(fit.coefficients.size).reshape(len(row), -1)[:, fit.basis.shape[1] :]
        for label, ratios in fitted.items():
            own_places = places[row[label], terms[label].index]
            block = np.ix_(own_places, own_places)
            coefficients = fit.coefficients.ravel()[own_places]
            ratios.estimates.append(Estimate(coefficients, model[block], covariance[block]))
            ratios.freedom = fit.degrees_of_freedom
    return fitted

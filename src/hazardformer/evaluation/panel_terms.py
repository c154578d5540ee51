"""What the auxiliary model of a panel knows of each person: all models' predictions, alike."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.evaluation.auxiliary_model import Terms
from hazardformer.evaluation.risks import Risks
from hazardformer.survival.censoring_model import CensoringModel, fit_censoring
from hazardformer.survival.censoring_terms import candidate_columns, censoring_terms
from hazardformer.survival.hazards import hazard_from_risk, interpolate
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.splines import nonlinear_terms, spline_knots

# Standard deviations of priors. A model that is right has the coefficient 1 on its log hazard.
_PREDICTION_SD = 2.0
_REFINEMENT_SD = 0.25  # of a standardised term for a curve, or for a change over time
_COVARIATES_SD = 0.5  # of all covariates together: with more, small samples are overfitted
_SPLINE_KNOTS = 4
_LARGEST_HAZARD = 0.999  # of one step: a risk of 1 would have no logarithm
_LEAST_SHARE = 0.1  # of a person's mean hazard, where their risk is flat or dips
_FARTHEST = 5.0  # a log hazard further than this from the median is moved in


@dataclass(frozen=True)
class PanelCovariates(CensoringModel):
    """Covariates on which a panel's visits, dropout and deaths may depend, as coded `terms`.

    They take the place of a model of censoring, as a panel is scored without censoring weights.
    """

    terms: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "PanelCovariates":
        return replace(self, terms=None if self.terms is None else self.terms[rows])


def model_follow_up(
    X: pd.DataFrame, outcomes: Outcomes, times: np.ndarray, penalised: bool = True
) -> CensoringModel:
    """Return `fit_censoring`, or for a panel, the covariates of its auxiliary model."""
    if outcomes.panel is None:
        return fit_censoring(X, outcomes, times, penalised)
    # The time of entry has terms of its own.
    columns = candidate_columns(X, outcomes)
    columns = columns if outcomes.entry is None else columns.drop(columns="entry")
    coded = censoring_terms(columns, float(np.mean(outcomes.event > 0)), _SPLINE_KNOTS)
    terms = np.hstack([*coded.values()]) if coded else None
    return PanelCovariates(candidates=list(columns), terms=terms)


def panel_terms(
    risks: Risks, entry: np.ndarray | None, covariates: np.ndarray | None, knots: np.ndarray
) -> Terms | None:
    """Return the terms at some knots, which count from entry and start at 0.

    They are each model's log hazard of each cause, so that the auxiliary model contains every
    model. Their mean over the models may also have a curved effect, and one that changes over time.
    """
    blocks: list[tuple[np.ndarray, float]] = []
    if risks.by_model and risks.times[-1] > 0:
        predicted = [_log_hazards(risk, risks.times, knots) for risk in risks.by_model.values()]
        blocks += [(own, _PREDICTION_SD) for own in predicted]
        for mean in np.mean(predicted, axis=0).transpose(2, 0, 1):
            over_time = mean * (knots.clip(max=risks.times[-1]) / risks.times[-1] - 0.5)
            blocks += [(over_time[..., None], 2 * _REFINEMENT_SD), (_curves(mean), _REFINEMENT_SD)]
    if entry is not None:
        age = entry[:, None] + knots
        linear = (entry[:, None, None] - entry.mean()) / (entry.std() or 1)
        blocks += [(linear, _PREDICTION_SD), (_curves(age), _REFINEMENT_SD)]
    if covariates is not None:
        blocks.append((covariates[:, None], _COVARIATES_SD / np.sqrt(covariates.shape[1])))
    if not blocks:
        return None
    values = [np.broadcast_to(x, (len(x), len(knots), x.shape[2])) for x, _ in blocks]
    prior = [np.full(x.shape[2], sd) for x, sd in blocks]
    return Terms(np.concatenate(values, axis=2), np.concatenate(prior))


def _log_hazards(risk: np.ndarray, times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the centred log hazards (people, knots, causes) that risks imply around each knot."""
    chances = hazard_from_risk(risk).clip(0)
    any_cause = chances.sum(1, keepdims=True).clip(np.finfo(float).tiny)
    cumulative = (chances / any_cause * -np.log1p(-any_cause.clip(max=_LARGEST_HAZARD))).cumsum(2)
    last = times[-1]
    reach = knots[1] / 2
    start, end = ((knots.clip(max=last) + side * reach).clip(0, last) for side in (-1, 1))
    gained = interpolate(cumulative, times, end) - interpolate(cumulative, times, start)
    hazard = np.maximum(gained / (end - start), _LEAST_SHARE * cumulative[..., -1:] / last)
    logs = np.log(hazard.clip(np.finfo(float).tiny))
    logs = (logs - np.median(logs, axis=0)).clip(-_FARTHEST, _FARTHEST)
    return (logs - logs.mean(0)).transpose(0, 2, 1)


def _curves(values: np.ndarray) -> np.ndarray:
    """Return a spline's nonlinear terms for values (people, knots), standardised and apart."""
    flat = values.ravel()
    nonlinear = nonlinear_terms(flat, spline_knots(flat, _SPLINE_KNOTS))
    basis = np.linalg.qr(np.column_stack([np.ones(len(flat)), flat, nonlinear]))[0]
    return np.sqrt(len(flat)) * basis[:, 2:].reshape(*values.shape, nonlinear.shape[1])

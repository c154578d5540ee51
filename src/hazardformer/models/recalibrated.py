"""Updating a fitted model to a new cohort."""

from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, InputError, listed, range_unchecked
from hazardformer.models.base import RiskModel
from hazardformer.models.calibration import Calibration, Update, odds_of
from hazardformer.models.closed_test import CauseData, UpdateFit, closed_test
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.query import Query
from hazardformer.preprocessing.input_frames import paired
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.outcomes import Outcomes

Model = TypeVar("Model", bound=RiskModel)
_SIGNIFICANCE = 0.05  # the chance of changing a correct model, shared out among its causes
_REFIT_PEOPLE = 500  # a draw's refit is a smooth average over people, for which a sample will do


def recalibrate(
    model: Model,
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: Any = None,
    sample_weight: Any = None,
) -> Model:
    """Update a fitted model to new people, as far as their events justify.

    With o a cause's odds against no event in a step, and c their geometric mean over the new
    people, the update is::

        log o' = log c + level + slope (log o - log c)

    For each cause, a closed test chooses between no update, a new level, a new level and slope,
    and those with a level that changes over time. The chance of changing a correct model is at
    most about 5%. A cause without any new event is left as it was, since it may not have been
    recorded. The update assumes that censoring is independent given the model's hazards.

    Parameters
    ----------
    model : RiskModel
        A fitted model. If it was recalibrated before, the new update builds on that one.
    X, y, visits, sample_weight
        The new people, as for `RiskModel.fit`. A category that the model lacks counts as missing.
    landmark : float, array or Series, optional
        As for `RiskModel.predict_risk`. People whose own landmark is outside the range of training
        are left out. By default the first that `fit` was given, or all that it chose.

    Returns
    -------
    RiskModel
        A copy of the same class, whose intervals include the uncertainty of the update. Its
        `calibration_` has each cause's `levels`, `slopes` and `updates`.

    References
    ----------
    Vergouwe et al. (2017). A closed testing procedure to select an appropriate method for
    updating prediction models. Statistics in Medicine 36, 4529-4539.

    Examples
    --------
    >>> from hazardformer import CauseSpecificCox, recalibrate, simulate
    >>> old, new = simulate(2000, seed=0), simulate(200, seed=1)
    >>> model = CauseSpecificCox().fit(old.X, old.y)
    >>> updated = recalibrate(model, new.X, new.y)
    >>> [update.kind for update in updated.calibration_.updates]
    ['none', 'none', 'none']
    """
    query = model._with_defaults(Query(X, visits, landmark))
    at_all_landmarks = landmark is None and model.preprocessor_.chose_landmarks
    y = paired(query.X, y, sample_weight)
    if model.is_panel or "last_well" in y:
        raise FitError(
            "a panel's onsets are not seen, so there is no recalibration: fit the model again"
        )
    inputs, outcomes = _new_people(model, query, y, at_all_landmarks)
    updated = copy(model)
    updated.calibration_ = _fit_calibration(model, inputs, outcomes)
    # The scores were those of the model before the update.
    updated.provenance_ = model.provenance_.model_copy(update={"scores": [], "design": ""})
    return updated


def _new_people(
    model: RiskModel, query: Query, y: pd.DataFrame, at_all_landmarks: bool
) -> tuple[Inputs, Outcomes]:
    """Return those event-free at any landmark, with outcomes on the scale of the model's grid."""
    outcomes = Outcomes.from_frame(y, model.causes_)
    foreign = outcomes.causes[len(model.causes_) :]
    if foreign:
        raise InputError(
            f"The outcomes have {len(foreign)} cause(s) that the model lacks. "
            f"Use {listed(model.causes_, 20)}, and 0 for censored."
        )
    if model.delayed_entry and outcomes.entry is None and model.grid_.start:
        raise InputError("The model was trained with delayed entry. Give y's `entry` (--entry).")
    rows = np.arange(len(outcomes))
    landmark = query.landmark
    if landmark is not None:
        fitted = model.preprocessor_
        starts = fitted.landmarks if at_all_landmarks else [landmark]
        landmark = np.concatenate([np.broadcast_to(start, len(rows)) for start in starts])
        rows = np.tile(rows, len(starts))
        follow_up = model.follow_up(landmark if at_all_landmarks else query.landmark)
        kept = outcomes[rows].followed_past(landmark) & ~np.isnan(follow_up)
        rows = rows[kept]
        landmark = landmark[kept]
        if len(starts) > 1 and outcomes.cluster is None:
            outcomes = replace(outcomes, cluster=np.arange(len(outcomes)))
    outcomes = model._on_grid(outcomes[rows], landmark)
    on_grid = (outcomes.time >= model.grid_.start) & (outcomes.time <= model.grid_.ends[-1])
    outcomes = replace(outcomes, event=outcomes.event * on_grid)
    if not outcomes.event.any():
        raise FitError("the new cohort has no events within the model's follow-up")
    if outcomes.cluster is not None and np.ptp(outcomes.cluster) == 0:
        outcomes = replace(outcomes, cluster=None)  # within one centre, the people are what varies
    X, visits = model.preprocessor_.blank_unseen(query.X, query.visits)
    with range_unchecked():
        inputs = model._inputs_for(Query(X.iloc[rows], visits, landmark))
    return inputs, outcomes


def _fit_calibration(model: RiskModel, inputs: Inputs, outcomes: Outcomes) -> Calibration:
    """Add to the model's calibration, if it has one, what each cause's closed test supports."""
    landmark = None if inputs.history is None else inputs.history.landmark
    hazard = hazard_from_risk(model._by_fit(landmark, lambda fit, rows: fit._risk(inputs[rows])))
    start = model.calibration_ or _no_change(hazard, outcomes.weights)
    log_odds = np.log(odds_of(start.apply(hazard)))
    distance = start.distance_from_centre(hazard)
    exposure, events = model.grid_.tally(outcomes)
    counts = events.sum((0, 2))

    levels, slopes, shifts = list(start.levels), list(start.slopes), list(start.shifts)
    earlier = start.updates or [Update("none", 0)] * len(counts)
    updates = [replace(update, kind="no events", events=0, p=None) for update in earlier]
    fits = {}
    for k in np.flatnonzero(counts).tolist():
        own = events[:, k]
        at_risk = np.where(events.any(1), own, exposure)
        data = CauseData(log_odds[:, k], distance[:, k], at_risk, own, outcomes)
        fit, p = closed_test(data, _SIGNIFICANCE / np.count_nonzero(counts))
        updates[k] = replace(updates[k], kind=fit.kind, events=int(counts[k]), p=p)
        if fit.kind != "none":
            fits[k] = fit
            change = fit.coefficients @ fit.terms
            shifts[k] = (shifts[k] + change[:-1]).tolist()
            slopes[k] += float(change[-1])
            levels[k] = float(np.average(shifts[k], weights=outcomes.weights @ own))
    fitted = Calibration(levels, slopes, shifts, start.centres, updates)
    # Where each landmark has its own fit, the one that serves most people stands for all.
    groups = [(fit, np.arange(len(inputs))[rows]) for fit, rows in model._fits_for(landmark)]
    return _with_uncertainty(fitted, fits, inputs, *max(groups, key=lambda group: len(group[1])))


def _no_change(hazard: np.ndarray, weights: np.ndarray) -> Calibration:
    """Return the calibration that changes nothing, centred on these people."""
    centres = np.exp(np.average(np.log(odds_of(hazard)), 0, weights))
    causes = len(centres)
    return Calibration([0.0] * causes, [1.0] * causes, (0 * centres).tolist(), centres.tolist())


def _with_uncertainty(
    calibration: Calibration,
    fits: dict[int, UpdateFit],
    inputs: Inputs,
    model: RiskModel,
    rows: np.ndarray,
) -> Calibration:
    """Add the errors of the causes' `fits`, and their refits to each of the model's draws.

    A refit is one Newton step: the weighted least-squares fit that undoes the draw's change in
    the log odds, as far as the update's terms can.
    """
    if not (fits and isinstance(model, IntervalModel) and model.has_intervals):
        return calibration
    rows = np.random.default_rng(0).permutation(rows)[:_REFIT_PEOPLE]
    estimate = np.log(odds_of(calibration.apply(model._hazard(inputs[rows]))))
    scores: dict[int, list[np.ndarray]] = {k: [] for k in fits}
    for drawn in model._draws(inputs[rows]):
        change = np.log(odds_of(calibration.apply(drawn))) - estimate
        for k, fit in fits.items():
            scores[k].append(fit.totals(-fit.curvature[rows] * change[:, :, k], rows).sum(1))
    updates = list(calibration.updates)
    for k, fit in fits.items():
        variances, axes = np.linalg.eigh(fit.variance)
        updates[k] = replace(
            updates[k],
            terms=fit.terms.tolist(),
            errors=(axes * np.sqrt(variances.clip(min=0))).T.tolist(),
            refits=np.linalg.solve(fit.information(rows), np.concatenate(scores[k]).T).T.tolist(),
        )
    return replace(calibration, updates=updates)

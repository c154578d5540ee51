"""Fitting one model on every fold and on everyone."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from time import perf_counter

import numpy as np
from sklearn.base import clone

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.preprocessor import TrainingSet
from hazardformer.cohort.splits import Splits
from hazardformer.errors import FitError
from hazardformer.evaluation.times import Schedule
from hazardformer.models.base import HazardModel
from hazardformer.parallel import Compute, run_all


@dataclass(frozen=True)
class Fitted:
    """A model, its risks for people that it has not seen, and the seconds that it took to fit."""

    model: HazardModel
    risk: np.ndarray
    seconds: float


def validate(
    estimator: HazardModel,
    training_sets: list[TrainingSet],
    splits: Splits,
    schedule: Schedule,
    compute: Compute,
    label: str,
) -> Fitted | str:
    """Return the final model with the risks from all folds, or the reason why a fit failed."""
    pairs = zip_longest(training_sets, (test for _, test in splits.pairs))
    jobs = [(estimator, training, test, schedule.times) for training, test in pairs]
    fits = []
    for _, fit in sorted(run_all(_fit_and_predict, jobs, compute, label)):
        if isinstance(fit, str):
            return fit
        fits.append(fit)
    fits[-1].model.horizons_ = schedule.horizons.tolist()
    return replace(fits[-1], risk=np.concatenate([fit.risk for fit in fits]))


def _fit_and_predict(
    estimator: HazardModel, training: TrainingSet, test: Cohort | None, times: np.ndarray
) -> Fitted | str:
    """Return the fit, or the reason why there is none, so that other models go on."""
    start = perf_counter()
    try:
        model = clone(estimator).fit_prepared(training)
    except (FitError, ArithmeticError, MemoryError, RuntimeError, ValueError) as error:
        return f"could not be fitted: {error}"
    seconds, risk = perf_counter() - start, np.empty((0, len(model.causes_), len(times)))
    if test is not None:
        known = model.preprocessor_.blank_unseen(test.X, test.visits)
        risk = model.predict_risk(known[0], times, known[1], test.landmark)
    return (
        Fitted(model, risk, seconds)
        if np.isfinite(risk).all()
        else "predicted risks that are not numbers"
    )

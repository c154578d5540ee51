"""Fitting one model on every fold and on everyone."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import zip_longest
from time import perf_counter

import numpy as np
from sklearn.base import clone

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import FitError
from hazardformer.common.jobs import Compute, Pending, run_all
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.times import Schedule
from hazardformer.models import HazardModel
from hazardformer.models.provenance import Score
from hazardformer.preprocessing.preprocessor import TrainingSet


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
) -> Pending[Fitted | str]:
    """Start the fits. They give the final model with all folds' risks, or why a fit failed."""
    pairs = zip_longest(training_sets, (test for _, test in splits.pairs))
    jobs = [(estimator, training, test, schedule.times) for training, test in pairs]
    running = run_all(_fit_and_predict, jobs[::-1], compute, label)  # the longest first

    def result() -> Fitted | str:
        fits = [fit for _, fit in sorted(running, reverse=True)]
        if failures := [fit for fit in fits if isinstance(fit, str)]:
            return failures[0]
        fits[-1].model.horizons_ = schedule.horizons.tolist()
        return replace(fits[-1], risk=np.concatenate([fit.risk for fit in fits]))

    return result


def with_validation(
    model: HazardModel,
    name: str,
    assessment: Assessment,
    splits: Splits,
    cohort: Cohort,
    wording: Wording,
) -> HazardModel:
    """Return a model that remembers its data and its scores, overall and at the horizons."""
    rows = assessment.scores.metrics
    rows = rows[
        (rows["model"] == name) & (rows["time"].isna() | rows["time"].isin(assessment.horizons))
    ]
    scores = [
        Score(**row) for row in rows.astype(object).where(rows.notna(), None).to_dict("records")
    ]
    found = {
        "data": cohort.hashes(),
        "wording": wording,
        "design": splits.description,
        "scores": scores,
    }
    model = copy(model)
    model.provenance_ = model.provenance_.model_copy(update=found)
    return model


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
        risk = model.predict_held_out(test.X, times, test.visits, test.landmark)
    return (
        Fitted(model, risk, seconds)
        if np.isfinite(risk).all()
        else "predicted risks that are not numbers"
    )

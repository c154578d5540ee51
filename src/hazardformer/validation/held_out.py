"""The one place that fits a model, and predicts for people whom it has not seen."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
from pydantic import PositiveInt
from sklearn.base import clone

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.new_people import remember_file
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import FitError, NotFitted, in_file
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.common.strict import Strict
from hazardformer.evaluation.times import Schedule
from hazardformer.models import RiskModel
from hazardformer.models.panel_model import PanelModel
from hazardformer.models.query import Query
from hazardformer.preprocessing.encoder import Encoder
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.landmarks import landmarks_of, stacked

Model = TypeVar("Model", bound=RiskModel)
_ENCODERS: dict[str, Encoder] = {}  # by a hash of the training rows, with the last used at the end
_ENCODERS_KEPT = 24  # enough for ten folds and the final fit, with two encoders each


class SizeLimit(Strict):
    """The largest cohort that a model is fitted to."""

    people: PositiveInt | None = None
    columns: PositiveInt | None = None

    def refusal(self, name: str, **sizes: int) -> NotFitted | None:
        """Say why the model `name` is skipped for a cohort of these sizes, if it is."""
        for what, most in self:
            if most and sizes.get(what, 0) > most:
                return NotFitted(
                    f"is skipped: it takes too much time and memory above {most:,} {what}, and "
                    f"this cohort has {sizes[what]:,}. To fit it anyway, raise "
                    f"`skip_above.{name}.{what}`"
                )
        return None


@dataclass(frozen=True)
class Fitted:
    """A model, its risks for people that it has not seen, and the seconds that it took to fit.

    With several landmarks, the risks are `stacked`. `ids` has the person of each row. In a
    panel, `log_likelihood` is that of each person at the first landmark. Otherwise it is empty.
    """

    model: RiskModel
    risk: np.ndarray
    seconds: float
    ids: pd.Index | None = None
    log_likelihood: np.ndarray = field(default_factory=lambda: np.empty(0))


def fit(
    estimator: RiskModel,
    people: Cohort,
    causes: list[Cause],
    largest: SizeLimit | None = None,
    only_to_validate: bool = False,
) -> RiskModel | NotFitted:
    """Fit a copy of the estimator, which remembers what the people's file was like."""
    with in_file(people.name):
        training = prepare(
            people.X,
            people.y,
            people.visits,
            people.training_landmarks,
            causes,
            covariates=people.X.columns,
            fit_encoder=_shared_encoder,
        )
    remember_file(training.preprocessor, people)
    rows, columns = training.inputs.x.shape
    refusal = largest and largest.refusal(estimator.name, people=rows, columns=columns)
    if refusal:
        return refusal
    try:
        return clone(estimator).fit_prepared(replace(training, only_to_validate=only_to_validate))
    except FitError as error:
        return NotFitted(f"could not be fitted: {error}")
    except MemoryError:
        return NotFitted("could not be fitted: the memory ran out")


def _shared_encoder(*training: Any) -> Encoder:
    """Return `Encoder.fit`, which is the same for every model that has these training rows."""
    key = joblib.hash(training)
    encoder = _ENCODERS.pop(key, None) or Encoder.fit(*training)
    _ENCODERS[key] = encoder
    for oldest in list(_ENCODERS)[:-_ENCODERS_KEPT]:
        _ENCODERS.pop(oldest, None)
    return deepcopy(encoder)


def held_out_risks(model: RiskModel, people: Cohort, times: np.ndarray) -> np.ndarray:
    """Return the risks (people, causes, times) of people `at_landmark`, from their own entry."""
    if not len(people):
        return np.empty((0, len(model.causes_), len(times)))
    entry = None
    if model.delayed_entry or "entry" in people.y:
        # The model adds the landmark again.
        start = 0 if people.landmark is None else people.landmark
        entry = elapsed(start, people.y.get("entry", 0)).clip(min=0)
    if model.preprocessor_.has_own_landmarks:
        model = _for_any_landmark(model, people.landmark)
    return model.predict_held_out(people.X, times, people.visits, people.landmark, entry)


def held_out_log_likelihood(model: RiskModel, people: Cohort) -> np.ndarray:
    """Return each person's log-likelihood from their landmark. It is empty except for a panel."""
    if not (isinstance(model, PanelModel) and model.is_panel and people.outcomes.panel):
        return np.empty(0)
    if model.preprocessor_.has_own_landmarks:
        model = _for_any_landmark(model, people.landmark)
    query = Query(people.X, people.visits, people.landmark)
    return model.log_likelihood_for(query, people.outcomes)


def _for_any_landmark(model: Model, landmark: Any) -> Model:
    """Return a copy of a model of each person's own landmark, which accepts any landmark.

    Everyone must be scored, and some held-out people always lie outside the range of training.
    """
    fitted = model.preprocessor_
    model = copy(model)
    landmarks = (
        [0.0, float(np.max(landmark, initial=fitted.landmarks[-1]))]
        if len(fitted.landmarks) > 1
        else fitted.landmarks
    )
    model.preprocessor_ = replace(fitted, landmarks=landmarks, followed_until=np.inf)
    return model


def fit_and_predict(
    estimator: RiskModel,
    training: Cohort,
    test: Cohort | None,
    causes: list[Cause],
    times: np.ndarray,
    largest: SizeLimit | None = None,
    only_to_validate: bool = False,
    other_landmarks: Sequence[tuple[Cohort, np.ndarray]] = (),
) -> Fitted | NotFitted:
    """Fit to `training`, and predict for `test`, if there is one.

    `other_landmarks` has the test people and the times of each further landmark.
    """
    start = perf_counter()
    model = fit(estimator, training, causes, largest, only_to_validate)
    if isinstance(model, NotFitted):
        return model
    seconds = perf_counter() - start
    risks = [np.empty((0, len(causes), len(times)))]
    if test is not None:
        risks = [held_out_risks(model, *own) for own in [(test, times), *other_landmarks]]
    if not all(np.isfinite(risk).all() for risk in risks):
        return NotFitted("predicted risks that are not numbers")
    log_likelihood = np.empty(0) if test is None else held_out_log_likelihood(model, test)
    return Fitted(model, stacked(risks), seconds, log_likelihood=log_likelihood)


def validate(
    estimator: RiskModel,
    splits: Splits,
    schedule: Schedule,
    compute: Compute,
    largest: SizeLimit | None = None,
) -> Fitted | NotFitted:
    """Return the final model, with the risks of each landmark in turn, fold after fold."""
    refusal = largest and largest.refusal(estimator.name, people=len(splits.cohort))
    if refusal:
        return refusal
    unsupported = estimator.unsupported(splits.cohort.outcomes)
    if unsupported:
        return NotFitted(f"is skipped: it cannot allow for {joined(unsupported)}")
    causes = splits.cohort.causes
    times = schedule.times
    landmarks = landmarks_of(splits, times)
    # The fit to everyone takes longest, so it starts first. Only the first job's model is kept.
    jobs: list[tuple] = []
    if splits.refitted:
        jobs.append((estimator, splits.cohort, None, causes, times, largest))
    landmark_of_row = []
    for fold in range(len(splits.tests)):
        training = splits.training(fold)
        test = landmarks[0].in_fold(fold)
        others = [(own.in_fold(fold), own.times) for own in landmarks[1:]]
        jobs.append((estimator, training, test, causes, times, largest, len(jobs) > 0, others))
        sizes = [len(test), *(len(people) for people, _ in others)]
        landmark_of_row.append(np.arange(len(sizes)).repeat(sizes))
    fits = in_order(run_all(fit_and_predict, jobs, compute, estimator.name))
    failures = [each for each in fits if isinstance(each, NotFitted)]
    if failures:
        return failures[0]
    fits[0].model.horizons_ = schedule.horizons.tolist()
    order = np.argsort(np.concatenate(landmark_of_row), kind="stable")
    risk = np.concatenate([each.risk for each in fits])[order]
    first, *later = (own.people.y.index for own in landmarks)
    log_likelihood = np.concatenate([each.log_likelihood for each in fits])
    return replace(fits[0], risk=risk, ids=first.append(later), log_likelihood=log_likelihood)

"""A saved model on a cohort that it has not seen, as it is and recalibrated."""

from dataclasses import dataclass, replace

import numpy as np

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Splits, Validation, split
from hazardformer.common.errors import FitError, InputError
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess, with_likelihood
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.times import Schedule, last_seen
from hazardformer.models import RiskModel
from hazardformer.models.recalibrated import recalibrate
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.censoring_predictors import censoring_predictors
from hazardformer.validation.held_out import held_out_log_likelihood, held_out_risks
from hazardformer.validation.held_out_scores import with_validation
from hazardformer.validation.landmarks import ScoredLandmark, score_together, scored_landmarks

RECALIBRATED = "recalibrated"
_NOT_FITTED_TO_A_PANEL = (
    "The model was not fitted as an illness-death model, but is scored against onsets. If it was "
    "trained on diagnoses, its risks of illness will seem too low: add --as-diagnosed."
)


@dataclass(frozen=True)
class External:
    """The assessment of a saved `model` on new `people`.

    The procedure that gave any `recalibrated` model was
    scored in the `splits`.
    """

    model: RiskModel
    people: Cohort
    assessment: Assessment
    splits: Splits | None = None
    recalibrated: RiskModel | None = None

    @property
    def changed(self) -> bool:
        """Whether the new events justified an update of any cause."""
        calibration = self.recalibrated and self.recalibrated.calibration_
        updates = calibration.updates if calibration else []
        return any(update.kind not in ("none", "no events") for update in updates)

    @property
    def unrecorded(self) -> list[Cause]:
        """The model's causes of which the people scored have no event."""
        outcomes = self.people.at_landmark().outcomes.with_causes(self.model.causes_)
        causes = enumerate(self.model.causes_, start=1)
        return [cause for code, cause in causes if code not in outcomes.event]


def check_kind_of_outcome(model: RiskModel, layout: Layout) -> None:
    """Refuse to score a panel's risks of onset against diagnoses, which are fewer and later."""
    are_onsets = layout.is_panel != layout.as_diagnosed  # alone, the second means "not a panel"
    if model.is_panel and not are_onsets:
        raise InputError(
            "This model predicts the onset of illness, diagnosed or not. Against diagnoses, its "
            "risks would seem too high. Read the file as a panel (--last-well and --first-ill, or "
            "--ill), without --as-diagnosed. If it is not a panel, and has the exact time of every "
            "onset, give --as-diagnosed alone."
        )


def validate_externally(
    model: RiskModel,
    people: Cohort,
    options: Evaluation,
    update: bool,
    labels: StudyLabels,
    seed: int,
) -> External:
    """Score a model at its own horizons, where follow-up reaches them, and perhaps `update` it."""
    if people.outcomes.panel is not None and not model.is_panel:
        people = replace(people, notes=[*people.notes, _NOT_FITTED_TO_A_PANEL])
    first = people.at_landmark()
    outcomes = first.outcomes.with_causes(model.causes_).since_entry()
    last = min(_follow_up(model, first), last_seen(outcomes).max())
    horizons = options.horizons or [time for time in model.horizons_ if time <= last]
    predictors = censoring_predictors(first)
    schedule = Schedule.plan(outcomes, horizons, last, labels.time_unit, predictors=predictors)
    splits = split(people, Validation(design="cross_validation"), seed) if update else None
    fold = np.zeros(len(people), int) if splits is None else splits.assigned
    updates = [_recalibrated(model, training) for training, _ in splits.pairs] if splits else []
    landmarks = scored_landmarks(people, fold, schedule.times, model.follow_up)
    risks = [_risks(model, updates, own) for own in landmarks]
    # An update hardly changes the order of people's risks, so they are ranked across the folds.
    fixed = Refitting()
    assessment = assess(first.y, risks[0], schedule.horizons, fixed, options, seed, predictors)
    assessment = with_likelihood(assessment, {model.name: held_out_log_likelihood(model, first)})
    if len(landmarks) > 1:
        pooled = score_together(landmarks, risks, schedule, fixed, options)
        assessment = replace(assessment, known=assessment.scores, pooled=pooled)
    if splits is None:
        return External(model, people, assessment)
    updated = _recalibrated(model, people)
    updated.horizons_ = schedule.horizons.tolist()
    updated = with_validation(updated, RECALIBRATED, assessment.scores, splits, labels)
    return External(model, people, assessment, splits, updated)


def _follow_up(model: RiskModel, people: Cohort) -> float:
    """Return the longest horizon at which a model can predict for all these people."""
    fitted = model.preprocessor_
    if fitted.has_own_landmarks:  # its clock restarts at any landmark
        return model.follow_up(fitted.landmarks[0])
    longest = np.min(model.follow_up(people.landmark))
    if np.isnan(longest):
        raise InputError(
            f"Some people's landmarks are outside the range that the model was trained on, from "
            f"{min(fitted.landmarks):g} to {max(fitted.landmarks):g}. Remove these people."
        )
    return float(longest)


def _risks(model: RiskModel, updates: list[RiskModel], landmark: ScoredLandmark) -> Risks:
    """Predict by the saved model, and by any update that has not seen a person's fold."""
    times = landmark.times
    by_model = {model.name: held_out_risks(model, landmark.people, times)}
    if updates:
        risk = np.empty_like(by_model[model.name])
        for fold, updated in enumerate(updates):
            risk[landmark.fold == fold] = held_out_risks(updated, landmark.in_fold(fold), times)
        by_model[RECALIBRATED] = risk
    return Risks(by_model, model.causes_, times)


def _recalibrated(model: RiskModel, people: Cohort) -> RiskModel:
    """Recalibrate on a cohort, or say why the command cannot."""
    try:
        return recalibrate(model, people.X, people.y, people.visits, people.landmark)
    except FitError as error:
        raise InputError(
            f"The model cannot be recalibrated: {error}. Leave out --recalibrate."
        ) from None

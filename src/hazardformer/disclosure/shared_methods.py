"""The facts that the methods of a report state. Only their counts of events need protection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.privacy import is_small
from hazardformer.disclosure.rare_codes import RareCodes
from hazardformer.disclosure.shared_counts import as_range
from hazardformer.evaluation.assessment import Assessment, Evaluation
from hazardformer.models import RiskModel
from hazardformer.models.landmark_fits import has_landmark_fits
from hazardformer.preprocessing.summaries import OF_OCCURRENCE, OF_VALUES
from hazardformer.survival.censoring_calibration import LARGEST_STABILISED_WEIGHT
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.performance import events_by

Clock = Literal["since entry", "since landmark", "separate fits"]


@dataclass(frozen=True)
class StudyDesign:
    """The parts of a study's design, and the columns that they were read from, where known."""

    landmark: float | None
    own_landmarks: bool
    delayed_entry: bool
    weighted: bool
    clustered: bool
    entry_column: str | None
    weight_column: str | None
    cluster_column: str | None
    panel: bool = False
    death_by_wave: bool = False


@dataclass(frozen=True)
class ScoringMethod:
    """How predictions were scored. `events` says how many of each cause were scored.

    The model of censoring kept the `censoring_covariates`, out of the `censoring_candidates`.
    `assumption` is a sentence about people who could not be followed to the last time.
    """

    options: Evaluation
    events: dict[Cause, str]
    has_competing_events: bool
    censoring_candidates: list[str]
    censoring_covariates: list[str]
    censoring_penalised: bool
    largest_stabilised_weight: float
    assumption: str
    several_folds: bool
    variance_inflation: float
    inflation_measured: bool


@dataclass(frozen=True)
class ModelMethods:
    """The `predictors` of some models, how they were coded, and each model's description.

    With several landmarks, `clocks` lists the models that count time in each way. With a history,
    `codes` counts its measurements and events, and `summaries` those chosen of each kind.
    """

    predictors: list[str]
    coding: str
    descriptions: dict[str, str]
    skipped: dict[str, str]
    clocks: dict[Clock, list[str]]
    codes: tuple[int, int] = (0, 0)
    summaries: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Development:
    """How models were trained and validated. `training_sizes` has the smallest and the largest."""

    people: int
    parameters: int
    predictors_named: bool
    screened_for_leaks: bool
    has_missing_values: bool
    landmarks: Sequence[float]
    validation: str
    training_sizes: tuple[int, int]
    people_scored: int
    refitted: bool


@dataclass(frozen=True)
class SharedMethods:
    """All that the methods state, with the `settings`, and the SHA-256 of each of the `data`."""

    design: StudyDesign
    scoring: ScoringMethod
    data: Mapping[str, str]
    settings: dict[str, Any]
    models: ModelMethods | None = None
    development: Development | None = None
    fit_seconds: Mapping[str, float] = field(default_factory=dict)


def study_design(cohort: Cohort) -> StudyDesign:
    """Describe a cohort's design."""
    outcomes = cohort.outcomes
    panel = outcomes.panel
    return StudyDesign(
        landmark=next(iter(cohort.layout.landmark), None),
        own_landmarks=cohort.own_landmark is not None,
        delayed_entry=outcomes.entry is not None,
        weighted=outcomes.weight is not None,
        clustered=outcomes.cluster is not None,
        entry_column=cohort.layout.entry,
        weight_column=cohort.layout.weight,
        cluster_column=cohort.layout.cluster,
        panel=panel is not None,
        death_by_wave=panel is not None and bool((panel.last_alive < panel.end).any()),
    )


def scoring_method(assessment: Assessment, smallest: int) -> ScoringMethod:
    """Describe how an assessment was made."""
    censoring = assessment.censoring
    return ScoringMethod(
        options=assessment.options,
        events=_events_scored(assessment, smallest),
        has_competing_events=len(assessment.sample.outcomes.causes) > 1,
        censoring_candidates=list(censoring.candidates),
        censoring_covariates=list(censoring.covariates),
        censoring_penalised=censoring.penalised,
        largest_stabilised_weight=LARGEST_STABILISED_WEIGHT,
        assumption=censoring.assumption,
        several_folds=len(assessment.sample.folds) > 1,
        variance_inflation=assessment.refitting.inflation,
        inflation_measured=bool(assessment.refitting.measured),
    )


def model_methods(
    models: Mapping[str, RiskModel], skipped: Mapping[str, str] | None = None
) -> ModelMethods:
    """Describe fitted models, which share their predictors, and say why others were `skipped`."""
    fitted = next(iter(models.values())).preprocessor_
    clocks: dict[Clock, list[str]] = {}
    for name, model in models.items():
        clocks.setdefault(_clock(model), []).append(name)
    kinds = [summary.kind for summary in fitted.summaries if summary.name in fitted.origins]
    return ModelMethods(
        predictors=[column.name for column in fitted.columns],
        coding=fitted.covariates.describe(),
        descriptions={name: model.describe() for name, model in models.items()},
        skipped=dict(skipped or {}),
        clocks=clocks,
        codes=(len(fitted.columns) - len(fitted.baseline.columns), len(fitted.event_codes)),
        summaries={kind: kinds.count(kind) for kind in OF_VALUES | OF_OCCURRENCE if kind in kinds},
    )


def without_rare_codes(methods: SharedMethods, rare: RareCodes) -> SharedMethods:
    """Name no rare code among the predictors, of events or of censoring."""
    scoring = methods.scoring
    scoring = replace(scoring, censoring_covariates=rare.names(scoring.censoring_covariates))
    models = methods.models
    if models is not None:
        models = replace(models, predictors=rare.names(models.predictors))
    return replace(methods, scoring=scoring, models=models)


def development(splits: Splits, model: RiskModel) -> Development:
    """Describe how a model was trained and validated in these splits."""
    cohort = splits.cohort
    sizes = [len(outcomes) for outcomes in splits.training_outcomes]
    return Development(
        people=len(cohort.at_landmark()),
        parameters=model.preprocessor_.covariates.parameters,
        predictors_named=bool(cohort.layout.covariates),
        screened_for_leaks=bool(cohort.sources),
        has_missing_values=bool(cohort.X.isna().any(axis=None)),
        landmarks=cohort.layout.landmark,
        validation=splits.description,
        training_sizes=(min(sizes), max(sizes)),
        people_scored=len(splits.y),
        refitted=splits.refitted,
    )


def _clock(model: RiskModel) -> Clock:
    if has_landmark_fits(model.weights_):
        return "separate fits"
    return "since entry" if model.shared_clock_ or model.delayed_entry else "since landmark"


def _events_scored(assessment: Assessment, smallest: int) -> dict[Cause, str]:
    """Count the events by the last horizon. Give a range if that would reveal a small count."""
    totals = np.bincount(assessment.sample.event)
    events = {}
    for cause in assessment.risks.causes:
        count = int(events_by(assessment, cause, assessment.horizons[-1]))
        later = events_by(assessment, cause, np.inf) - count
        revealing = is_small([*totals, count, later], smallest).any()
        events[cause] = as_range(count, smallest, int(count + later)) if revealing else f"{count:,}"
    return events

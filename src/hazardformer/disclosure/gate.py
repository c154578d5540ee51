"""Statistical disclosure control: the one way from results to what a report may show.

Each `release_*` function serves one kind of report. It returns `SharedFindings`, in which figures
that rest on fewer than `smallest_cell` people are hidden.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import NotFitted
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure import shared_methods
from hazardformer.disclosure.rare_codes import RareCodes
from hazardformer.disclosure.shared_cohort import (
    SharedCohort,
    SharedSampleSize,
    share_cohort,
    share_sample_size,
)
from hazardformer.disclosure.shared_comparisons import (
    SharedAddedValue,
    SharedExistingScore,
    SharedPlainForm,
    share_added_value,
    share_existing_scores,
    share_plain_form,
)
from hazardformer.disclosure.shared_effects import SharedEffects, share_effects
from hazardformer.disclosure.shared_equations import SharedEquation, share_equations
from hazardformer.disclosure.shared_external import SharedExternal, share_external
from hazardformer.disclosure.shared_landmarks import (
    SharedHistory,
    SharedLandmarks,
    share_history,
    share_landmarks,
)
from hazardformer.disclosure.shared_methods import SharedMethods
from hazardformer.disclosure.shared_scores import (
    SharedCurves,
    SharedScores,
    share_curves,
    share_scores,
)
from hazardformer.disclosure.shared_subgroups import SharedSubgroups, share_subgroups
from hazardformer.evaluation.assessment import Assessment
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import Importance
from hazardformer.models import RiskModel
from hazardformer.production.comparison import Comparison
from hazardformer.production.index import Version
from hazardformer.production.plan import Plan
from hazardformer.production.promotion import CANDIDATE, IN_USE, Retraining
from hazardformer.validation.external import RECALIBRATED, External
from hazardformer.validation.further_analyses import PLAIN_COX, FurtherResults
from hazardformer.validation.simulation_summary import (
    SimulatedHazards,
    StudySummary,
    simulated_hazards,
    summarise_study,
)
from hazardformer.validation.verdict import Recommendation, recommend


@dataclass(frozen=True)
class RunResults:
    """All that a run found, and the `settings` behind it. This must not be shared."""

    splits: Splits
    models: Mapping[str, RiskModel]
    failures: Mapping[str, NotFitted]
    fit_seconds: Mapping[str, float]
    assessment: Assessment
    further: FurtherResults
    cox: CoxAnalysis
    importance: Importance
    study_errors: pd.DataFrame
    settings: dict[str, Any]
    plain_cox: RiskModel | None = None


@dataclass(frozen=True)
class SharedRetraining:
    """A new `version`, the `rules` that judged it, and the drift since the model in use.

    The store keeps all this too, so `production` has already left out the small counts.
    """

    version: Version
    rules: Retraining
    covariate_drift: pd.DataFrame
    calibration_drift: pd.DataFrame


@dataclass(frozen=True)
class SharedFindings:
    """All that a report may show. Each kind of report has only some of the optional parts.

    `stamp` is a word that marks made-up data. The two parts about simulations hold no real person.
    """

    labels: StudyLabels
    cohort_name: str
    stamp: str
    cohort: SharedCohort
    scores: SharedScores
    curves: SharedCurves
    methods: SharedMethods
    recommendation: Recommendation | None = None
    landmarks: SharedLandmarks | None = None
    history: SharedHistory | None = None
    subgroups: SharedSubgroups | None = None
    added_value: SharedAddedValue | None = None
    existing_scores: Sequence[SharedExistingScore] = ()
    effects: SharedEffects | None = None
    equations: Sequence[SharedEquation] = ()
    plain_form: SharedPlainForm | None = None
    sample_size: SharedSampleSize | None = None
    external: SharedExternal | None = None
    retraining: SharedRetraining | None = None
    simulated_hazards: SimulatedHazards | None = None
    study: StudySummary | None = None


def release_run(results: RunResults, labels: StudyLabels) -> SharedFindings:
    """Release the findings of a run, which are mainly about the recommended model."""
    smallest = labels.smallest_cell
    splits = results.splits
    cohort = splits.cohort
    assessment = results.assessment
    rare = RareCodes.of(cohort, smallest)
    cause = labels.leading(assessment.risks.causes)
    recommendation = recommend(assessment.overall, assessment.options.margin, cause)
    first = recommendation.model
    model = results.models[first]
    development = shared_methods.development(splits, model)
    horizons = assessment.horizons.tolist()
    plain = {} if results.plain_cox is None else {PLAIN_COX: results.plain_cox}
    skipped = {name: failure.reason for name, failure in results.failures.items()}
    methods = replace(
        _methods(cohort, assessment, results.settings, smallest),
        data=cohort.hashes() | (splits.second.hashes() if splits.second else {}),
        models=shared_methods.model_methods(results.models, skipped),
        development=development,
        fit_seconds=results.fit_seconds,
    )
    described = share_cohort(
        cohort,
        assessment,
        labels,
        model.preprocessor_,
        splits.second,
        results.importance.ranked,
        rare,
    )
    incomplete = described.missing_values.incomplete if described.missing_values else None
    return replace(
        _release(cohort, described, assessment, first, methods, labels, results.further, rare=rare),
        recommendation=recommendation,
        effects=share_effects(
            results.importance, results.cox, smallest, incomplete, rare, labels.plain_column
        ),
        equations=share_equations({**results.models, **plain}, cohort, horizons, smallest, rare),
        plain_form=share_plain_form(results.further, assessment, smallest, cause),
        sample_size=share_sample_size(
            cohort.at_landmark().outcomes, development.parameters, horizons[-1], smallest
        ),
        simulated_hazards=simulated_hazards(splits.tests[0], assessment, results.models),
        study=summarise_study(results.study_errors),
    )


def release_evaluation(
    cohort: Cohort,
    assessment: Assessment,
    further: FurtherResults,
    settings: dict[str, Any],
    labels: StudyLabels,
) -> SharedFindings:
    """Release the scores of risks that were predicted elsewhere."""
    cause = labels.leading(assessment.risks.causes)
    recommendation = recommend(assessment.scores, assessment.options.margin, cause)
    first = recommendation.model
    methods = _methods(cohort, assessment, settings, labels.smallest_cell)
    described = share_cohort(cohort, assessment, labels)
    return replace(
        _release(cohort, described, assessment, first, methods, labels, further),
        recommendation=recommendation,
    )


def release_validation(
    found: External, further: FurtherResults, settings: dict[str, Any], labels: StudyLabels
) -> SharedFindings:
    """Release the validation of a saved model in a new cohort."""
    smallest = labels.smallest_cell
    model = found.model
    cohort = found.people
    assessment = found.assessment
    external = share_external(found, smallest)
    recalibration = external.recalibration
    first = RECALIBRATED if recalibration and recalibration.recommended else model.name
    training_data = {f"{name} (training)": sha for name, sha in model.provenance_.data.items()}
    methods = replace(
        _methods(cohort, assessment, settings, smallest),
        data=cohort.hashes() | training_data,
        models=shared_methods.model_methods({model.name: model}),
    )
    rare = RareCodes.of(cohort, smallest)
    described = share_cohort(cohort, assessment, labels, model.preprocessor_, rare=rare)
    against = model.name if recalibration else None
    return replace(
        _release(cohort, described, assessment, first, methods, labels, further, against, rare),
        stamp=cohort.stamp or model.preprocessor_.stamp,
        external=external,
    )


def release_retraining(
    version: Version, comparison: Comparison, candidate: RiskModel, plan: Plan, labels: StudyLabels
) -> SharedFindings:
    """Release the findings of a retraining, which are mainly about the model now in use."""
    cohort = plan.cohort
    assessment = comparison.assessment
    first = CANDIDATE if version.promoted or version.change is None else IN_USE
    methods = replace(
        _methods(cohort, assessment, plan.settings, labels.smallest_cell),
        models=shared_methods.model_methods({version.model: candidate}),
        development=shared_methods.development(plan.splits, candidate),
    )
    rare = RareCodes.of(cohort, labels.smallest_cell)
    described = share_cohort(cohort, assessment, labels, candidate.preprocessor_, rare=rare)
    return replace(
        _release(cohort, described, assessment, first, methods, labels, against=IN_USE, rare=rare),
        retraining=SharedRetraining(
            version, plan.rules, comparison.covariate_drift, comparison.calibration_drift
        ),
    )


def _methods(
    cohort: Cohort, assessment: Assessment, settings: dict[str, Any], smallest: int
) -> SharedMethods:
    design = shared_methods.study_design(cohort)
    scoring = shared_methods.scoring_method(assessment, smallest)
    return SharedMethods(design, scoring, cohort.hashes(), settings)


def _release(
    cohort: Cohort,
    described: SharedCohort,
    assessment: Assessment,
    first: str,
    methods: SharedMethods,
    labels: StudyLabels,
    further: FurtherResults | None = None,
    against: str | None = None,
    rare: RareCodes | None = None,
) -> SharedFindings:
    """Release the parts that every report has, and the results of any `further` analyses."""
    smallest = labels.smallest_cell
    thresholds = further.questions.thresholds if further else ()
    rare = rare or RareCodes.of(cohort, smallest)
    cause = labels.leading(assessment.risks.causes)
    curves = share_curves(assessment, first, labels, thresholds)
    findings = SharedFindings(
        labels=labels,
        cohort_name=cohort.name,
        stamp=cohort.stamp,
        cohort=described,
        scores=share_scores(assessment, first, smallest, against, cause),
        curves=replace(curves, censoring_tests=rare.rows(curves.censoring_tests)),
        methods=shared_methods.without_rare_codes(methods, rare),
        landmarks=share_landmarks(cohort, assessment, smallest),
    )
    if further is None:
        return findings
    return replace(
        findings,
        history=share_history(further.history, assessment.options.margin, smallest, cause),
        subgroups=share_subgroups(further.subgroups, assessment, smallest, first, cause),
        added_value=share_added_value(further, assessment, smallest, cause),
        existing_scores=list(share_existing_scores(further, assessment, smallest)),
    )

"""Which sections each kind of report has, in order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import NotFitted
from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.tables import COLUMNS
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import Importance
from hazardformer.models import RiskModel
from hazardformer.report import (
    cohort,
    comparisons,
    effects,
    equations,
    external,
    methods,
    performance,
    scoring_methods,
    simulation,
    subgroups,
    verdict,
)
from hazardformer.report.masking import scored_people
from hazardformer.report.page import Page, Section, Text
from hazardformer.validation.external import External
from hazardformer.validation.questions import Answers


@dataclass(frozen=True)
class Findings:
    """All that a run found, and the `settings` behind it."""

    splits: Splits
    models: Mapping[str, RiskModel]
    failures: Mapping[str, NotFitted]
    seconds: Mapping[str, float]
    assessment: Assessment
    answers: Answers
    cox: CoxAnalysis
    importance: Importance
    study_errors: pd.DataFrame
    settings: dict[str, Any]


def run_page(found: Findings, wording: Wording) -> Page:
    """Report on the models of a run."""
    splits, assessment, people = found.splits, found.assessment, found.splits.cohort
    second, causes = [] if splits.second is None else [splits.second], assessment.risks.causes
    model = assessment.recommendation.model
    paragraphs = [
        *methods.development(
            splits,
            found.models,
            assessment.horizons,
            wording,
            found.failures,
            scored_people(assessment),
        ),
        scoring_methods.paragraph(assessment, wording),
        methods.further(found.answers),
        effects.methods(found.importance, found.cox, wording),
    ]
    data = {name: digest for each in (people, *second) for name, digest in each.hashes().items()}
    how = methods.section(paragraphs, data, found.settings, assessment.scores.notes)
    how.files["fit_seconds"] = pd.DataFrame(found.seconds.items(), columns=["model", "seconds"])
    remarks = [
        comparisons.added_finding(found.answers, assessment, wording),
        *comparisons.existing_findings(found.answers, assessment, model, wording),
        *(Text(f"{model_name(n)} {why.reason}.", "warning") for n, why in found.failures.items()),
    ]
    fitted = found.models[model].preprocessor_
    sections = [
        verdict.section(assessment, wording, remarks, saved=True),
        cohort.section(people, fitted, wording, second, found.importance.ranked, assessment),
        *_scores(assessment, found.answers, model, wording),
        effects.section(found.importance, found.cox, causes, wording),
        equations.section(found.models, people, assessment.horizons.tolist(), wording),
        *simulation.truth(splits.tests[0], assessment),
        *simulation.study(found.study_errors),
        how,
    ]
    subtitle = f"Events: {joined(map(wording.cause, causes))}. Validated by {splits.description}."
    title, metrics = f"Risk prediction in {people.name}", _metrics(assessment, found.answers)
    return Page(title, subtitle, list(filter(None, sections)), metrics, people.stamp)


def scores_page(
    people: Cohort,
    risks_file: str,
    assessment: Assessment,
    answers: Answers,
    settings: dict[str, Any],
    wording: Wording,
) -> Page:
    """Report on anyone's risks for these people."""
    paragraphs = [
        methods.design(people, fitted=False),
        scoring_methods.paragraph(assessment, wording),
        methods.further(answers),
    ]
    model = assessment.recommendation.model
    remarks = list(comparisons.existing_findings(answers, assessment, model, wording))
    sections = [
        verdict.section(assessment, wording, remarks),
        cohort.section(people, None, wording, scored=assessment),
        *_scores(assessment, answers, model, wording),
        methods.section(paragraphs, people.sources, settings, assessment.scores.notes, False),
    ]
    title, subtitle = (
        f"Scoring predicted risks: {risks_file}",
        f"Against the outcomes in {people.name}",
    )
    return Page(title, subtitle, list(filter(None, sections)), _metrics(assessment, answers))


def external_page(
    found: External, answers: Answers, settings: dict[str, Any], wording: Wording
) -> Page:
    """Report on a saved model in a new cohort."""
    assessment, people, model = found.assessment, found.people, found.model
    paragraphs = [
        *external.paragraphs(found, wording),
        scoring_methods.paragraph(assessment, wording),
        methods.further(answers),
    ]
    trained_on = {f"{name} (training)": digest for name, digest in model.provenance_.data.items()}
    sections = [
        external.conclusion(found, wording),
        cohort.section(people, model.preprocessor_, wording, scored=assessment),
        external.differences(found, wording),
        *_scores(assessment, answers, found.model.name, wording),
        methods.section(
            paragraphs, people.hashes() | trained_on, settings, assessment.scores.notes
        ),
    ]
    title = f"External validation in {people.name}"
    subtitle = (
        f"Model: {model_name(model.name)}. Events: {joined(map(wording.cause, model.causes_))}."
    )
    metrics, stamp = _metrics(assessment, answers), people.stamp or model.preprocessor_.stamp
    return Page(title, subtitle, list(filter(None, sections)), metrics, stamp)


def _scores(
    assessment: Assessment, answers: Answers, model: str, wording: Wording
) -> list[Section | None]:
    """Return the sections that judge predictions, in which this model comes first."""
    thresholds = answers.questions.thresholds
    return [
        performance.section(assessment, wording, thresholds=thresholds, first=model),
        subgroups.section(answers.subgroups, assessment, model, wording),
        comparisons.added(answers, assessment, wording),
        comparisons.existing(answers, assessment, model, wording),
    ]


def _metrics(assessment: Assessment, answers: Answers) -> pd.DataFrame:
    existing = [own.scores.metrics.query("model == @own.column") for own in answers.existing]
    return pd.concat([assessment.scores.metrics, *existing], ignore_index=True)[COLUMNS]

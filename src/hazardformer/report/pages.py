"""Which sections each kind of report has, in order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import NotFitted
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.scores import COLUMNS
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import Importance
from hazardformer.models import RiskModel
from hazardformer.production.comparison import Comparison
from hazardformer.production.gate import Retraining
from hazardformer.production.store import Version
from hazardformer.report import (
    cohort,
    effects,
    methods,
    performance,
    retraining,
    scoring_methods,
    simulation,
    verdict,
)
from hazardformer.report.page import Page, Section


@dataclass(frozen=True)
class Findings:
    """All that a run found, and the `settings` behind it."""

    splits: Splits
    models: Mapping[str, RiskModel]
    failures: Mapping[str, NotFitted]
    seconds: Mapping[str, float]
    assessment: Assessment
    cox: CoxAnalysis
    importance: Importance
    study_errors: pd.DataFrame
    settings: dict[str, Any]


def run_page(found: Findings, wording: Wording) -> Page:
    """Report on the models of a run."""
    splits, assessment, people = found.splits, found.assessment, found.splits.cohort
    second, causes = [] if splits.second is None else [splits.second], assessment.risks.causes
    fitted = next(iter(found.models.values())).preprocessor_
    paragraphs = [
        *methods.development(splits, found.models, assessment.horizons, wording),
        scoring_methods.paragraph(assessment, wording),
        methods.explanation(found.importance, wording),
    ]
    data = {name: digest for each in (people, *second) for name, digest in each.hashes().items()}
    how = methods.section(paragraphs, data, found.settings, assessment.scores.notes)
    how.files["fit_seconds"] = pd.DataFrame(found.seconds.items(), columns=["model", "seconds"])
    warnings = [f"{name} {why.reason}." for name, why in found.failures.items()]
    sections = [
        verdict.section(
            assessment, wording, warnings + effects.censoring_warning(found.cox), saved=True
        ),
        cohort.section(people, fitted, wording, second, found.importance.ranked),
        performance.section(assessment, wording),
        effects.section(found.importance, found.cox, causes, wording),
        *simulation.truth(splits.tests[0], assessment),
        *simulation.study(found.study_errors),
        how,
    ]
    subtitle = f"Events: {joined(map(wording.cause, causes))}. Validated by {splits.description}."
    title = f"Risk prediction in {people.name}"
    return Page(title, subtitle, sections, _metrics(assessment), people.stamp)


def scores_page(
    assessment: Assessment,
    names: tuple[str, str],
    hashes: Mapping[str, str],
    settings: dict[str, Any],
    wording: Wording,
) -> Page:
    """Report on anyone's risks. `names` are those of the files of outcomes and of risks."""
    people = assessment.sample.outcomes
    scoring = scoring_methods.paragraph(assessment, wording)
    sections = [
        verdict.section(assessment, wording, []),
        Section(
            "The cohort", [cohort.overview(people, wording), cohort.incidence(people, wording)]
        ),
        performance.section(assessment, wording),
        methods.section([scoring], hashes, settings, assessment.scores.notes, of_cohort=False),
    ]
    title, subtitle = f"Scoring predicted risks: {names[1]}", f"Against the outcomes in {names[0]}"
    return Page(title, subtitle, sections, _metrics(assessment))


def version_page(
    version: Version,
    comparison: Comparison,
    candidate: RiskModel,
    splits: Splits,
    rules: Retraining,
    settings: dict[str, Any],
    wording: Wording,
) -> Page:
    """Report on one retraining."""
    assessment, people = comparison.assessment, splits.cohort
    paragraphs = [
        *methods.development(splits, {rules.model: candidate}, assessment.horizons, wording),
        scoring_methods.paragraph(assessment, wording),
        retraining.rule(rules),
    ]
    sections = [
        retraining.decision(version, comparison, wording),
        retraining.drift(version, comparison, wording),
        cohort.section(people, candidate.preprocessor_, wording),
        performance.section(assessment, wording, private=False),
        methods.section(paragraphs, people.hashes(), settings, assessment.scores.notes),
    ]
    title = f"Retraining: version {version.number}"
    subtitle = f"{people.name}, {version.created:%Y-%m-%d}"
    return Page(title, subtitle, sections, _metrics(assessment), people.stamp)


def _metrics(assessment: Assessment) -> pd.DataFrame:
    return assessment.scores.metrics[COLUMNS]

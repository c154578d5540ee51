"""The four kinds of report: each passes its results through the gate, and lists its sections.

This is the only module of the report that sees results before disclosure control.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure import gate
from hazardformer.disclosure.confidential import complete_metrics, tables_of_people
from hazardformer.disclosure.gate import RunResults, SharedFindings
from hazardformer.evaluation.assessment import Assessment
from hazardformer.models import RiskModel
from hazardformer.production.comparison import Comparison
from hazardformer.production.index import Version
from hazardformer.production.plan import Plan
from hazardformer.report.cohort_section import cohort_section
from hazardformer.report.comparison_sections import added_value_section, existing_scores_section
from hazardformer.report.effects_section import effects_section
from hazardformer.report.equations_section import equations_section
from hazardformer.report.external_sections import external_verdict_section, shifts_section
from hazardformer.report.landmarks_section import landmarks_section
from hazardformer.report.methods_section import methods_section
from hazardformer.report.page import Page, Section
from hazardformer.report.performance_section import performance_section
from hazardformer.report.retraining_sections import (
    decision_section,
    drift_section,
    drift_sentences,
)
from hazardformer.report.sentences import sentences
from hazardformer.report.simulation_sections import study_section, truth_section
from hazardformer.report.subgroups_section import subgroups_section
from hazardformer.report.verdict_section import verdict_section
from hazardformer.validation.external import External
from hazardformer.validation.further_analyses import FurtherResults

# A section function returns None where the findings have nothing for it.
Sections = Sequence[Callable[[SharedFindings], Section | None]]
_SCORES: Sections = (
    landmarks_section,
    performance_section,
    subgroups_section,
    added_value_section,
    existing_scores_section,
)
_SECTIONS: dict[str, Sections] = {
    "run": (
        verdict_section,
        cohort_section,
        *_SCORES,
        effects_section,
        equations_section,
        truth_section,
        study_section,
        methods_section,
    ),
    "evaluation": (verdict_section, cohort_section, *_SCORES, methods_section),
    "validation": (
        external_verdict_section,
        cohort_section,
        shifts_section,
        *_SCORES,
        methods_section,
    ),
    "retraining": (
        decision_section,
        drift_section,
        cohort_section,
        landmarks_section,
        performance_section,
        methods_section,
    ),
}


def run_page(results: RunResults, labels: StudyLabels) -> Page:
    """Report on the models of a run."""
    findings = gate.release_run(results, labels)
    metrics = complete_metrics(results.assessment, results.further.existing)
    residuals = {"schoenfeld_residuals": results.cox.residuals}
    return _page("run", findings, metrics, tables_of_people(results.assessment) | residuals)


def scores_page(
    people: Cohort,
    risks_file: str,
    assessment: Assessment,
    further: FurtherResults,
    settings: dict[str, Any],
    labels: StudyLabels,
) -> Page:
    """Report on risks that were predicted elsewhere."""
    findings = gate.release_evaluation(people, assessment, further, settings, labels)
    metrics = complete_metrics(assessment, further.existing)
    return _page("evaluation", findings, metrics, tables_of_people(assessment), risks_file)


def external_page(
    found: External, further: FurtherResults, settings: dict[str, Any], labels: StudyLabels
) -> Page:
    """Report on a saved model in a new cohort."""
    findings = gate.release_validation(found, further, settings, labels)
    metrics = complete_metrics(found.assessment, further.existing)
    return _page("validation", findings, metrics, tables_of_people(found.assessment))


def version_page(
    version: Version, comparison: Comparison, candidate: RiskModel, plan: Plan, labels: StudyLabels
) -> Page:
    """Report on one retraining. A store keeps no rows about single people."""
    findings = gate.release_retraining(version, comparison, candidate, plan, labels)
    return _page("retraining", findings, complete_metrics(comparison.assessment), {})


def drift_findings(comparison: Comparison, labels: StudyLabels) -> list[str]:
    """Return a sentence for each kind of drift, for the store to keep with the version."""
    return list(drift_sentences(comparison.covariate_drift, comparison.calibration_drift, labels))


def _page(
    kind: str,
    findings: SharedFindings,
    metrics: pd.DataFrame,
    confidential: Mapping[str, pd.DataFrame],
    *title_facts: str,
) -> Page:
    say = sentences("titles", findings.labels)
    sections = [section(findings) for section in _SECTIONS[kind]]
    return Page(
        title=say(f"{kind}_title", findings, *title_facts),
        subtitle=say(f"{kind}_subtitle", findings),
        sections=[section for section in sections if section is not None],
        metrics=metrics,
        stamp=findings.stamp,
        confidential=confidential,
    )

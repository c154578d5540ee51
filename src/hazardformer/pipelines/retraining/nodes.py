"""The graph is fixed, so where nothing has changed each node hands on `UNCHANGED`."""

import logging
from pathlib import Path

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import FitError, InputError
from hazardformer.datasets import NewVersion
from hazardformer.datasets.parameters import Settings
from hazardformer.evaluation.scores import COLUMNS
from hazardformer.io.csv_output import stamped
from hazardformer.models import HazardModel
from hazardformer.production.comparison import Comparer, Trial
from hazardformer.production.gate import CANDIDATE
from hazardformer.production.plan import Plan
from hazardformer.production.store import Store, Version
from hazardformer.report import cohort as cohort_report
from hazardformer.report import methods, performance, retraining
from hazardformer.report.page import Files, Page
from hazardformer.validation.held_out import with_validation

UNCHANGED = "The data and settings are unchanged since the last retraining: there is nothing to do."


def split_by_id(cohort: Cohort, store: Store, settings: Settings) -> Plan | str:
    """Put each person on their side, unless this very retraining was the last one."""
    plan = Plan.make(store, cohort, settings.retraining.held_out_share, settings.behind_a_version())
    return UNCHANGED if plan.is_repeat else plan


def train_candidate(plan: Plan | str, settings: Settings) -> HazardModel | str:
    """Fit the candidate to the training side alone."""
    if isinstance(plan, str):
        return plan
    name, (training,) = settings.retraining.model, plan.splits.training_sets(plan.cohort)
    if reason := settings.too_large_for(name, training):
        raise InputError(f"{name} {reason}.")
    try:
        return settings.estimator(name).fit_prepared(training)
    except FitError as error:
        raise InputError(f"{name} could not be fitted: {error}. The store is as it was.") from None


def compare_models(
    plan: Plan | str,
    candidate: HazardModel | str,
    people: Path,
    visits: Path | None,
    settings: Settings,
) -> Trial | str:
    """Decide on the candidate, and look for drift."""
    if isinstance(plan, str) or isinstance(candidate, str):
        return UNCHANGED
    options = (settings.evaluation, settings.retraining, settings.seed)
    return Comparer(plan, candidate, (people, visits), *options).trial()


def write_version(
    plan: Plan | str, candidate: HazardModel | str, trial: Trial | str, settings: Settings
) -> tuple[NewVersion | str, str]:
    """Return the version with its model and report, and the findings as text."""
    if isinstance(plan, str) or isinstance(candidate, str) or isinstance(trial, str):
        return UNCHANGED, UNCHANGED
    cohort, assessment, decision = plan.cohort, trial.assessment, trial.decision
    wording, rules = cohort.wording.under(settings.report), settings.retraining
    change: dict = {
        key: getattr(decision.verdict, key, None) for key in ("change", "lower", "upper")
    }
    version = Version(
        number=plan.store.next_number,
        model=rules.model,
        fingerprint=plan.fingerprint,
        people=len(cohort),
        compared_with=plan.store.index.in_use,
        promoted=decision.promoted,
        reason=decision.reason,
        drift=retraining.drift_findings(trial, wording),
        **change,
    )
    paragraphs = [
        *methods.development(
            cohort, plan.splits, {rules.model: candidate}, assessment.horizons, wording
        ),
        methods.scoring(assessment, wording, rules.margin),
        retraining.rule(rules),
    ]
    sections = [
        retraining.decision(version, trial, wording),
        retraining.drift(version, trial, wording),
        cohort_report.section(cohort, candidate.preprocessor_, wording),
        performance.section(assessment, wording, private=False),
        methods.section(
            paragraphs, cohort.hashes(), settings.behind_a_version(), assessment.scores.notes
        ),
    ]
    page = Page(
        f"Retraining: version {version.number}",
        f"{cohort.name}, {version.created:%Y-%m-%d}",
        sections,
        cohort.stamp,
    )
    figures = page.figure_files(settings.compute)
    files: Files = {
        "report.html": page.html(figures).encode(),
        "metrics.csv": stamped(assessment.scores.metrics[COLUMNS], cohort.stamp),
        **{f"figures/{name}": content for name, content in figures.items()},
        **{f"tables/{name}": content for name, content in page.table_files().items()},
        **plan.baseline_files(candidate),
    }
    model = with_validation(candidate, CANDIDATE, assessment, plan.splits, cohort, wording)
    model.horizons_ = trial.horizons
    report = plan.store.path(version.number) / "report.html"
    return NewVersion(
        plan.store, version, plan.share, model, files
    ), f"{page.summary()}\n\nReport: {report}"


def announce(stored: Store, findings: str) -> str:
    """Give the findings, now that the store holds them."""
    summary = f"{findings}\nIn use: version {stored.index.in_use}"
    logging.getLogger(__name__).info("Retraining\n%s", summary)
    return summary

"""The graph is fixed, so where nothing has changed each node hands on `UNCHANGED`."""

import logging
from collections.abc import Mapping
from typing import Any

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError, NotFitted
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.datasets.models import NewVersion
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.io.frames import Source
from hazardformer.models import RiskModel
from hazardformer.pipelines import tables
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.reporting.nodes import report_files
from hazardformer.pipelines.tables import Partitions
from hazardformer.production.comparison import Challenge
from hazardformer.production.gate import CANDIDATE, Retraining
from hazardformer.production.plan import Plan
from hazardformer.production.store import Store, Version
from hazardformer.report.page import Files
from hazardformer.report.pages import version_page
from hazardformer.report.retraining import drift_findings
from hazardformer.validation.held_out import Size, fit
from hazardformer.validation.scoring import with_validation

UNCHANGED = NotFitted(
    "The data and settings are unchanged since the last retraining: there is nothing to do."
)


def train_candidate(
    cohort: Partitions,
    store: Store,
    retraining: Retraining,
    evaluation: Evaluation,
    skip_above: dict[str, Size | None],
    seed: int,
    *,
    kinds: Mapping[str, type[RiskModel]],
    **parameters: dict[str, Any],
) -> RiskModel | NotFitted:
    """Fit to those who are not held out, unless this very retraining was the last one."""
    name, lineage = retraining.model, Lineage("retraining.train_candidate")
    people = tables.read_cohort(cohort, lineage)
    settings = _settings(people, retraining, evaluation, seed, parameters)
    plan = Plan.make(store, people, retraining.held_out_share, settings)
    if plan.is_repeat:
        return UNCHANGED
    estimator = kinds[name](**parameters[name]).with_seed(seed)
    model = fit(estimator, plan.splits.training(0), people.causes, skip_above.get(name))
    if isinstance(model, NotFitted):
        raise InputError(f"{name} {model.reason}. The store is as it was.")
    lineage.add(settings=settings, held_out_share=plan.share, store=store.state)
    return lineage.mark(model)


def compare_candidate(
    cohort: Partitions,
    store: Store,
    candidate: RiskModel | NotFitted,
    source: Source,
    visits: Source | None,
    retraining: Retraining,
    evaluation: Evaluation,
    report: Wording,
    seed: int,
    compute: Compute,
    **parameters: dict[str, Any],
) -> tuple[NewVersion | NotFitted, str]:
    """Decide on the candidate. Return it as a version with its report, and the findings as text."""
    lineage = Lineage("retraining.compare_candidate")
    people = tables.read_cohort(cohort, lineage)
    settings = _settings(people, retraining, evaluation, seed, parameters)
    plan = Plan.make(store, people, retraining.held_out_share, settings)
    if plan.is_repeat:
        return UNCHANGED, UNCHANGED.reason
    if isinstance(candidate, NotFitted):
        raise InputError("There is no candidate. Use `--from-nodes retraining.train_candidate`.")
    lineage.add(settings=settings, held_out_share=plan.share)
    lineage.take(candidate)
    store.check_state(lineage.facts["store"])
    comparison = Challenge(plan, candidate, (source, visits), evaluation, retraining, seed).run()
    decision, wording = comparison.decision, people.wording.under(report)
    verdict = decision.verdict
    version = Version(
        number=store.next_number,
        model=retraining.model,
        fingerprint=plan.fingerprint,
        people=len(people),
        compared_with=store.index.in_use,
        promoted=decision.promoted,
        reason=decision.reason,
        change=verdict.change if verdict else None,
        lower=verdict.lower if verdict else None,
        upper=verdict.upper if verdict else None,
        drift=drift_findings(comparison, wording),
    )
    page = version_page(version, comparison, candidate, plan.splits, retraining, settings, wording)
    html, metrics, table_files, figures, summary = report_files(page, compute)
    files: Files = {
        "report.html": html.encode(),
        "metrics.csv": metrics,
        **{f"figures/{name}": content for name, content in figures.items()},
        **{f"tables/{name}": content for name, content in table_files.items()},
        **plan.baseline_files(candidate),
    }
    candidate.horizons_ = comparison.assessment.horizons.tolist()
    scores = comparison.assessment.scores
    model = with_validation(candidate, CANDIDATE, scores, plan.splits, wording)
    model.horizons_ = comparison.horizons
    findings = f"{summary}\n\nReport: {store.path(version.number) / 'report.html'}"
    return NewVersion(store, version, plan.share, model, files), findings


def announce(stored: Store, findings: str) -> str:
    """Give the findings, now that the store holds them."""
    summary = f"{findings}\nIn use: version {stored.index.in_use}"
    logging.getLogger(__name__).info("Retraining\n%s", summary)
    return summary


def _settings(
    people: Cohort,
    rules: Retraining,
    evaluation: Evaluation,
    seed: int,
    parameters: Mapping[str, dict[str, Any]],
) -> dict[str, Any]:
    """Return the settings that a retraining's result depends on, beyond the cohort as read."""
    return {
        "seed": seed,
        "retraining": rules.model_dump(exclude={"held_out_share"}),  # that is fixed for a store
        rules.model: parameters[rules.model],
        "cohort": people.layout.model_dump(include={"id", "missing", "landmark"}),
        "evaluation": evaluation.model_dump(include={"horizons", "intervals"}),
    }

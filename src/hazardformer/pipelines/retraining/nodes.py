"""Kedro cannot skip nodes. So if there is nothing to do, each node passes on `UNCHANGED`."""

import logging
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, NotFitted, SuspectFile
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.datasets.models import NewVersion
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.io.sources import Source
from hazardformer.models import RiskModel
from hazardformer.pipelines import saved_results
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.reporting.nodes import report_files
from hazardformer.pipelines.saved_results import Partitions
from hazardformer.production.comparison import CandidateTrial
from hazardformer.production.plan import Plan
from hazardformer.production.promotion import CANDIDATE, Retraining
from hazardformer.production.store import REPORT, Store
from hazardformer.report.page import Files
from hazardformer.report.pages import drift_findings, version_page
from hazardformer.validation.held_out import SizeLimit, fit
from hazardformer.validation.held_out_scores import with_validation

UNCHANGED = NotFitted(
    "The data and settings are unchanged since the last retraining: there is nothing to do."
)
# Settings of a cohort that older stores do not list.
_ADDED_LATER = {
    *("landmark_column", "entry_date", "time_unit", "endpoints", "cause_column", "cause_names"),
    *("count", "last_well", "first_ill", "last_alive", "ill", "state", "well", "dead"),
    *("wave_times", "dropouts", "as_diagnosed"),
}
_OF_WORDS = ("study_title", "population", "cause_of_interest", "columns")


def train_candidate(
    cohort: Partitions,
    store: Store,
    *,
    kinds: Mapping[str, type[RiskModel]],
    **settings: Any,
) -> RiskModel | NotFitted:
    """Fit to those who are not held out, if the file is new and continues the last one."""
    lineage = Lineage("retraining.train_candidate")
    plan = _plan(cohort, store, lineage, **settings)
    plan.check()
    plan.cohort.labels.under(settings["report"]).leading(plan.cohort.causes)
    if plan.is_repeat:
        return UNCHANGED
    refusal = plan.refusal
    if refusal:
        store.record(refusal)
        raise SuspectFile(
            f"{refusal.reason} Version {store.index.in_use} stays in use. Correct the export. If "
            "the change is on purpose, run this once with --accept."
        )
    name = plan.rules.model
    estimator = kinds[name](**settings[name]).with_seed(settings["seed"])
    largest = settings["skip_above"].get(name)
    model = fit(estimator, plan.splits.training(0), plan.cohort.causes, largest)
    if isinstance(model, NotFitted):
        raise InputError(f"{name} {model.reason}. The store is unchanged.")
    lineage.add(store=store.state)
    return lineage.mark(model)


def compare_candidate(
    cohort: Partitions,
    store: Store,
    candidate: RiskModel | NotFitted,
    source: Source,
    visits: Source | None,
    compute: Compute,
    **settings: Any,
) -> tuple[NewVersion | NotFitted, str]:
    """Decide on the candidate. Return it as a version with its report, and the findings as text."""
    lineage = Lineage("retraining.compare_candidate")
    plan = _plan(cohort, store, lineage, **settings)
    if plan.is_repeat:
        return UNCHANGED, " ".join([UNCHANGED.reason, *plan.unused_columns])
    if isinstance(candidate, NotFitted):
        raise InputError("There is no candidate. Use `--from-nodes retraining.train_candidate`.")
    lineage.take(candidate)
    store.check_state(lineage.facts["store"])
    labels = plan.cohort.labels.under(settings["report"])
    comparison = CandidateTrial(
        plan, candidate, (source, visits), settings["evaluation"], labels, settings["seed"]
    ).run()
    records = plan.records(candidate)
    version = plan.version(
        candidate, comparison.decision, drift_findings(comparison, labels), records
    )
    page = version_page(version, comparison, candidate, plan, labels)
    html, metrics, table_files, figures, summary = report_files(page, compute)
    files: Files = {
        REPORT: html.encode(),
        "metrics.csv": metrics,
        **{f"figures/{name}": content for name, content in figures.items()},
        **{f"tables/{name}": content for name, content in table_files.items()},
        **records,
    }
    # The model keeps its scores at every horizon scored, but predicts at those of the store.
    candidate.horizons_ = comparison.assessment.horizons.tolist()
    scores = comparison.assessment.scores
    model = with_validation(candidate, CANDIDATE, scores, plan.splits, labels)
    model.horizons_ = comparison.horizons
    findings = f"{summary}\n\nReport: {store.path(version.number) / REPORT}"
    return NewVersion(store, version, plan.held_out_share, model, files), findings


def announce(stored: Store, findings: str) -> str:
    """Report the findings, once the store has been written."""
    summary = f"{findings}\nIn use: version {stored.index.in_use}"
    logging.getLogger(__name__).info("Retraining\n%s", summary)
    return summary


def _plan(
    cohort: Partitions,
    store: Store,
    lineage: Lineage,
    layout: Layout,
    retraining: Retraining,
    evaluation: Evaluation,
    report: StudyLabels,
    skip_above: dict[str, SizeLimit | None],
    seed: int,
    **parameters: dict[str, Any],
) -> Plan:
    """Gather the settings that a retraining's result depends on, which the store remembers."""
    name = retraining.model
    settings = {
        "seed": seed,
        # Later settings are left out if unused, so that older stores recognise their files.
        "cohort": layout.model_dump(exclude={n for n in _ADDED_LATER if not getattr(layout, n)}),
        "retraining": retraining.model_dump(include={"model", "margin", "fewest_events"}),
        name: {key: own for key, own in parameters[name].items() if own or key != "plain"},
        "skip_above": {name: skip_above.get(name)},
        "evaluation": evaluation.model_dump(include={"horizons", "intervals", "censoring"}),
        "report": report.model_dump(exclude={n for n in _OF_WORDS if not getattr(report, n)}),
    }
    people = saved_results.read_cohort(cohort, lineage)
    plan = Plan(store, people, retraining, to_jsonable_python(settings), report.smallest_cell)
    plan = plan.with_stored_columns().with_main_landmark()
    lineage.add(
        settings=plan.settings, held_out_share=plan.held_out_share, accept=retraining.accept
    )
    return plan

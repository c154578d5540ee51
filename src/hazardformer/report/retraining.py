"""The report on a retraining, with the sections that only it has: the decision, and drift."""

import pandas as pd

from hazardformer.common.cells import interval, joined
from hazardformer.common.labels import Wording
from hazardformer.evaluation.tables import COLUMNS
from hazardformer.models import RiskModel
from hazardformer.production.comparison import Comparison
from hazardformer.production.drift import FEWEST_NEW
from hazardformer.production.gate import CANDIDATE, IN_USE, Retraining
from hazardformer.production.index import Version
from hazardformer.production.plan import Plan
from hazardformer.report import cohort, methods, performance, scoring_methods, verdict
from hazardformer.report.masking import scored_people
from hazardformer.report.page import Page, Section, Table, Text


def version_page(
    version: Version, comparison: Comparison, candidate: RiskModel, plan: Plan, wording: Wording
) -> Page:
    """Report on one retraining."""
    assessment, people = comparison.assessment, plan.cohort
    models, scored = {version.model: candidate}, scored_people(assessment)
    paragraphs = [
        *methods.development(plan.splits, models, assessment.horizons, wording, scored=scored),
        scoring_methods.paragraph(assessment, wording),
        rule(plan.rules),
    ]
    sections = [
        decision(version, comparison, wording),
        drift(version, comparison, wording),
        cohort.section(people, candidate.preprocessor_, wording, scored=assessment),
        performance.section(assessment, wording, private=False, first=_now_in_use(version)),
        methods.section(paragraphs, people.hashes(), plan.settings, assessment.scores.notes),
    ]
    title = f"Retraining: version {version.number}"
    subtitle = f"{people.name}, {version.created:%Y-%m-%d}"
    return Page(title, subtitle, sections, assessment.scores.metrics[COLUMNS], people.stamp)


def decision(version: Version, comparison: Comparison, wording: Wording) -> Section:
    """Say which model is in use now, and why."""
    lead = f"Version {version.number} is promoted, and is now in use."
    if not version.promoted:
        lead = (
            f"Version {version.number} is not promoted: version {version.compared_with} stays in "
            "use."
        )
    warnings = [Text(finding, "warning") for finding in (*version.changes, *version.drift)]
    return Section(
        "Decision",
        [
            Text(version.reason, "finding", lead),
            *warnings,
            verdict.censoring(comparison.assessment),
            verdict.ranking(comparison.assessment, wording, _now_in_use(version), IN_USE),
        ],
    )


def _now_in_use(version: Version) -> str:
    return CANDIDATE if version.promoted or version.change is None else IN_USE


def rule(rules: Retraining) -> Text:
    """State the rule of promotion, for the methods."""
    return Text(
        "A candidate replaces the model in use only if the upper 95% limit of the paired change in "
        f"the main endpoint is at most {100 * rules.margin:g}%, on held-out people with at least "
        f"{rules.fewest_events} events. No cause may be clearly worse, and a step down must "
        "also stay within that limit of the best earlier versions. The same people judge every "
        "candidate, so after many versions the scores of the one in use are a little optimistic.",
        lead="Updating.",
        items=("12f",),
    )


def drift_findings(comparison: Comparison, wording: Wording) -> list[str]:
    """Return a sentence for each kind of drift and group of people that shows it."""
    findings = []
    for who, rows in _drifted(comparison.covariate_drift):
        names = rows.sort_values("stability_index", ascending=False)["covariate"]
        findings.append(f"Drift in the covariates, among {who}: {joined(names)}.")
    for who, rows in _drifted(comparison.calibration_drift):
        worst = rows.groupby("cause", sort=False).last().itertuples()
        ratios = [
            f"{wording.cause(r.Index)} ({r.value:.2f} by {wording.time(r.time)})" for r in worst
        ]
        findings.append(
            f"Drift in calibration, among {who}: observed over expected has moved for "
            f"{joined(ratios)}."
        )
    return findings


def _drifted(table: pd.DataFrame) -> list:
    return list(table[table["drifted"]].groupby("people", sort=False)) if len(table) else []


def drift(version: Version, comparison: Comparison, wording: Wording) -> Section:
    """Compare the people now with those behind the model that was in use."""
    if version.compared_with is None:
        return Section(
            "Drift", [Text("Drift is measured from the model in use, so from the next run on.")]
        )
    opening = Text(
        f"This is measured from version {version.compared_with}, which was in use when this run "
        "began. New people are those who were not in its file; "
        f"{FEWEST_NEW} or more of them are also shown on their own."
    )
    quiet = (
        None
        if version.drift
        else Text("No drift was found beyond what chance explains.", "finding")
    )
    return Section(
        "Drift",
        [
            opening,
            quiet,
            _covariates(comparison.covariate_drift),
            _calibration(comparison.calibration_drift, wording),
        ],
    )


def _covariates(table: pd.DataFrame) -> Table | None:
    if table.empty:
        return None
    table = table.sort_values(["drifted", "stability_index"], ascending=False)
    shown = {
        "Covariate": table["covariate"],
        "Among": table["people"],
        "Stability index": table["stability_index"].map("{:.3f}".format),
        "Missing then": table["missing_then"].map("{:.1%}".format),
        "Missing now": table["missing_now"].map("{:.1%}".format),
        "Drifted": table["drifted"].map({True: "yes", False: "no"}),
    }
    note = (
        "The population stability index is 0 where a covariate is spread as it was in training. "
        "It counts as drift above 0.1, if chance does not explain it. The shares missing are of "
        "rounded counts."
    )
    return Table("covariate_drift", "Drift in the covariates", pd.DataFrame(shown), note, table)


def _calibration(table: pd.DataFrame, wording: Wording) -> Table | None:
    if table.empty:
        return None
    shown = {
        "Among": table["people"],
        "Cause": table["cause"].map(wording.title),
        "Horizon": table["time"].map(wording.time),
        "When stored": table["then"].map("{:.2f}".format, na_action="ignore"),
        "Now": [
            interval(*row, style=".2f") for row in table[["value", "lower", "upper"]].to_numpy()
        ],
        "Drifted": table["drifted"].map({True: "yes", False: "no"}),
    }
    note = (
        "Above 1, more events happen than the model predicts. It counts as drift if the ratio is "
        "a tenth further from 1 than it was, and clearly not 1 at 1% over all causes and horizons, "
        "which asks for more than its interval does."
    )
    caption = "Observed over expected events under the model in use, with 95% intervals"
    return Table("calibration_drift", caption, pd.DataFrame(shown), note, table)

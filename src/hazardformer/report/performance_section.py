"""The section on how well each cause is predicted, which applies to any model's risks."""

import numpy as np
import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.report.incidence_figures import risk_group_tests, risk_groups_figure
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.panel_parts import log_likelihood_table
from hazardformer.report.performance_figures import CauseFigures, weights_figure
from hazardformer.report.score_tables import (
    AT_A_HORIZON,
    OVER_ALL_TIMES,
    of_cause,
    score_table,
    with_intervals,
)
from hazardformer.report.sentences import EMPTY, HIDDEN, sentences
from hazardformer.survival.outcomes import Cause

_AT_A_THRESHOLD = {
    "flagged": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}


def performance_section(findings: SharedFindings) -> Section:
    """Show the first model on the featured cause. Other models, causes and details are folded."""
    labels = findings.labels
    say = sentences("performance", labels)
    scores = findings.scores
    curves = findings.curves
    models = list(dict.fromkeys([scores.first, *scores.ranked]))
    parts: list[Part] = [
        _finding(findings),
        Text(say("first_landmark", findings.methods.design.landmark))
        if findings.landmarks
        else None,
    ]
    for cause in scores.numbered_causes:
        main, details = _parts_of_cause(findings, models, cause)
        if cause == scores.featured:
            heading = Text(labels.title(cause), "heading")
            parts += [heading, *main, Fold(say("details_title", cause, len(models)), details)]
        else:
            parts.append(Fold(labels.title(cause), [*main, *details]))
    groups = risk_groups_figure(curves.risk_groups, scores.first, scores.horizons[-1], labels)
    overall = [_over_all_times(findings, models), log_likelihood_table(findings, models)]
    parts += [Fold("Groups of predicted risk", [groups]), Fold("Scores over all times", overall)]
    if not findings.methods.design.panel:
        censoring = Text(say("censoring", findings.methods.scoring))
        parts.append(Fold("Censoring", [censoring, weights_figure(findings)]))
    files = {
        "differences": scores.differences,
        "standard_errors": scores.metrics,
        "roc_curves": curves.roc,
        "calibration_curves": curves.calibration,
        "net_benefit": curves.net_benefit,
        "net_benefit_differences": curves.net_benefit_differences,
        "thresholds": curves.thresholds,
        "gray_tests": risk_group_tests(curves.risk_groups, labels),
        "follow_up": curves.follow_up,
        "censoring_tests": curves.censoring_tests,
    }
    return Section("How well each cause is predicted", parts, files)


def _finding(findings: SharedFindings) -> Text:
    """Say how well the first model ranks people by the last horizon, and if its risks are right."""
    say = sentences("performance", findings.labels)
    scores = findings.scores
    rows = of_cause(scores.metrics, scores.featured)
    rows = rows[(rows["model"] == scores.first) & (rows["time"] == scores.horizons[-1])]
    auc = rows.loc[rows["metric"] == "auc", "value"].dropna()
    if auc.empty:
        return Text("", "finding", say("unscored_lead", scores))
    faults = list(of_cause(scores.miscalibrations, scores.featured).itertuples())
    has_enough = scores.featured not in scores.unjudged_causes
    lead = say("lead", scores, auc.item(), faults, has_enough, findings.landmarks)
    return Text(say("evidence", scores), "finding", lead)


def _parts_of_cause(
    findings: SharedFindings, models: list[str], cause: Cause
) -> tuple[list[Part], list[Part]]:
    """Return the main parts about one cause, and its details."""
    say = sentences("performance", findings.labels)
    if cause in findings.scores.rare_causes:
        return [Text(say("rare_cause"))], []
    name = f"cause_{findings.scores.numbered_causes[cause]}"
    figures = CauseFigures(findings, cause, name)
    roc = figures.roc()
    main: list[Part] = [
        _at_horizons(findings, models[:1], cause, f"{name}_scores"),
        figures.calibration(),
        figures.decision_curves(),
        _at_thresholds(findings, cause, name),
    ]
    details: list[Part] = [
        figures.scores_over_time(),
        Text(say("no_roc"), "note") if roc.is_empty else roc,
        _at_horizons(findings, models[1:], cause, f"{name}_other_models"),
    ]
    return main, details


def _over_all_times(findings: SharedFindings, models: list[str]) -> ReportTable:
    say = sentences("performance", findings.labels)
    scores = findings.scores
    rows = scores.metrics[scores.metrics["metric"].isin(OVER_ALL_TIMES)]
    keys: dict[str, list] = {"cause": list(scores.numbered_causes), "model": models}
    return ReportTable(
        "scores_by_cause",
        say("overall_caption"),
        score_table(rows, keys, OVER_ALL_TIMES, findings.labels),
        say("overall_note", has_concordance=rows["metric"].eq("c_td").any()),
        with_intervals(rows, ["model", "cause"]),
    )


def _at_horizons(
    findings: SharedFindings, models: list[str], cause: Cause, name: str
) -> ReportTable:
    say = sentences("performance", findings.labels)
    horizons = findings.scores.horizons
    rows = of_cause(findings.scores.metrics, cause)
    rows = rows[rows["time"].isin(horizons) & rows["model"].isin(models)]
    shown = score_table(rows, {"time": horizons, "model": models}, AT_A_HORIZON, findings.labels)
    note = say("horizons_note", has_empty=(shown == EMPTY).any(axis=None))
    return ReportTable(
        name,
        say("horizons_caption", cause, findings.scores.first in models),
        shown,
        note,
        has_csv=False,
    )


def _at_thresholds(findings: SharedFindings, cause: Cause, name: str) -> ReportTable | None:
    measures = of_cause(findings.curves.thresholds, cause)
    if measures.empty:
        return None
    say = sentences("performance", findings.labels)
    model = findings.scores.first
    measures = measures[measures["model"] == model]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in measures.itertuples():
        cell = interval(100 * row.value, 100 * row.lower, 100 * row.upper, style=".1f")
        key = findings.labels.time(row.time), f"{100 * row.threshold:g}%"
        rows.setdefault(key, {})[row.metric] = HIDDEN if np.isnan(row.value) else cell
    shown = pd.DataFrame(
        [[*key, *(cells.get(m, EMPTY) for m in _AT_A_THRESHOLD)] for key, cells in rows.items()],
        columns=["Horizon", "Threshold", *_AT_A_THRESHOLD.values()],
    )
    note = say("thresholds_note", model, has_hidden=measures["value"].hasnans)
    caption = say("thresholds_caption", cause)
    return ReportTable(f"{name}_thresholds", caption, shown, note, has_csv=False)

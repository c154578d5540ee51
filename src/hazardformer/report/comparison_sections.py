"""The sections on the value of added columns, and on scores that are already in use."""

from collections.abc import Iterator

import pandas as pd

from hazardformer.common.cells import interval, p_value
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_comparisons import SharedAddedValue, SharedExistingScore
from hazardformer.report.model_labels import model_label
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.score_tables import (
    AT_A_HORIZON,
    CHANCE_AUC,
    HEADINGS,
    OVER_ALL_TIMES,
    decimals,
    of_cause,
    score_table,
)
from hazardformer.report.sentences import EMPTY, sentences


def added_value_finding(findings: SharedFindings) -> Text | None:
    """Say whether the added columns carry information, and how much they improve predictions."""
    added = findings.added_value
    if added is None:
        return None
    say = sentences("comparisons", findings.labels)
    tests = list(added.tests.dropna(subset="p").itertuples()) if len(added.tests) else []
    if not tests and added.verdict is None:
        return Text(say("added_evidence", added, tests), "warning")
    return Text(say("added_evidence", added, tests), "finding", say("added_lead", added, tests))


def existing_score_findings(findings: SharedFindings) -> Iterator[Text]:
    """Say whether the first model discriminates better than each existing score."""
    say = sentences("comparisons", findings.labels)
    model = findings.scores.first
    last = findings.scores.horizons[-1]
    for score in findings.existing_scores:
        rows = _auc_differences(score)
        rows = rows[(rows["model"] == model) & (rows["time"] == last)]
        if rows.empty or not score.enough_events:
            continue
        change = next(rows.itertuples())
        size = interval(change.value, change.lower, change.upper, style="+.3f")
        lead = say("existing_lead", score, model, change)
        yield Text(say("existing_evidence", last, size), "finding", lead)


def added_value_section(findings: SharedFindings) -> Section | None:
    """Tabulate the tests of the added columns, and a model without and with them."""
    added = findings.added_value
    if added is None or (added.tests.empty and added.changes.empty):
        return None
    finding = added_value_finding(findings)
    parts: list[Part] = [
        Text("", "finding", finding.lead) if finding else None,
        _added_value_tests(added, findings),
        Fold("The change in each score", [_added_value_changes(added, findings)]),
    ]
    return Section("What the added columns add", parts)


def existing_scores_section(findings: SharedFindings) -> Section | None:
    """Put each existing score beside the models."""
    if not findings.existing_scores:
        return None
    tables = [_existing_score_table(score, findings) for score in findings.existing_scores]
    differences = pd.concat(score.differences for score in findings.existing_scores)
    leads = [finding.lead for finding in existing_score_findings(findings)]
    lead = " ".join(leads) or sentences("comparisons", findings.labels)("existing_unknown")
    parts: list[Part] = [Text("", "finding", lead), Fold("Each score beside the models", tables)]
    return Section("Against existing scores", parts, {"existing_score_differences": differences})


def _added_value_tests(added: SharedAddedValue, findings: SharedFindings) -> ReportTable | None:
    labels = findings.labels
    tests = added.tests
    if tests.empty:
        return None
    say = sentences("comparisons", labels)
    shown = {
        "Cause": tests["cause"].map(labels.title),
        "Test": tests["test"],
        "Chi-square": tests["chisq"],
        "Degrees of freedom": tests["df"],
        "p": tests["p"].map(p_value),
        "Adjusted p": tests["p_adjusted"].map(p_value),
    }
    caption = say("tests_caption", added)
    note = say("tests_note", findings.methods.design.panel)
    return ReportTable("added_value_tests", caption, pd.DataFrame(shown), note, tests)


def _added_value_changes(added: SharedAddedValue, findings: SharedFindings) -> ReportTable | None:
    changes = added.changes
    if changes.empty:
        return None
    labels = findings.labels
    say = sentences("comparisons", labels)
    at_horizon = changes["time"].isin(findings.scores.horizons)
    wanted = changes["metric"].isin(OVER_ALL_TIMES)
    wanted |= changes["metric"].isin(["auc", "brier"]) & at_horizon
    rows = []
    for cause in findings.scores.causes:
        for row in of_cause(changes[wanted], cause).itertuples():
            score = HEADINGS[row.metric]
            if pd.notna(row.time):
                score += f" by {labels.time(row.time)}"
            digits = decimals(row.metric)
            change = interval(row.value, row.lower, row.upper, style=f"+.{digits + 1}f")
            scores = f"{row.without:.{digits}f}", f"{row.with_added:.{digits}f}"
            rows.append((labels.title(cause), score, *scores, change))
    return ReportTable(
        "added_value",
        say("changes_caption", added),
        pd.DataFrame(rows, columns=["Cause", "Score", "Without", "With", "Change"]),
        say("changes_note"),
        changes.drop(columns=["without", "with_added"]),
    )


def _existing_score_table(score: SharedExistingScore, findings: SharedFindings) -> ReportTable:
    labels = findings.labels
    say = sentences("comparisons", labels)
    scores = findings.scores
    rows = score.metrics
    models = list(dict.fromkeys([score.column, scores.first, *scores.models]))
    keys = {"time": sorted(set(rows["time"])), "model": models}
    shown = score_table(rows, keys, AT_A_HORIZON if score.is_risk else ["auc", "c_index"], labels)
    if len(shown):
        changes = {
            (labels.time(row.time), model_label(row.model)): interval(
                row.value, row.lower, row.upper, style="+.3f"
            )
            for row in _auc_differences(score).itertuples()
        }
        cells = zip(shown["Horizon"], shown["Model"], strict=True)
        shown["AUC minus the score's"] = [changes.get(cell, EMPTY) for cell in cells]
    own_aucs = rows[(rows["metric"] == "auc") & (rows["model"] == score.column)]
    seems_reversed = (own_aucs["upper"] < CHANCE_AUC).any()
    return ReportTable(
        f"cause_{scores.causes.index(score.cause) + 1}_existing_score",
        say("existing_caption", score),
        shown,
        say("existing_note", score, scores.horizons[-1], seems_reversed),
        rows,
    )


def _auc_differences(score: SharedExistingScore) -> pd.DataFrame:
    return score.differences[score.differences["metric"] == "auc"]

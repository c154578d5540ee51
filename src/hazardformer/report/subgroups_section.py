"""The section on how a model performs in each subgroup."""

from itertools import compress
from typing import Any

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_subgroups import SharedSubgroups
from hazardformer.evaluation.tabulation import COLUMNS
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.panels import Forest
from hazardformer.report.model_labels import looks
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.score_tables import AT_A_HORIZON, HEADINGS, decimals, of_cause, score_table
from hazardformer.report.sentences import EMPTY, HIDDEN, sentences
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.subgroup_differences import MARGINS

_CALIBRATION_METRICS = ("oe_ratio", "calibration_slope")  # perfect at 1
_MOST_SENTENCES = 2  # on the clearest differences; the tables have the rest
_AXIS_HEIGHT = 0.55  # inches
_ROW_HEIGHT = 0.2


def subgroups_warning(findings: SharedFindings) -> Text | None:
    """Say, for the verdict, where the first model clearly works differently."""
    subgroups = findings.subgroups
    if subgroups is None or not subgroups.differences["clear"].any():
        return None
    finding = _finding(findings, subgroups)
    return Text(f"{finding.lead} {finding.text}", "warning")


def subgroups_section(findings: SharedFindings) -> Section | None:
    """Show the first model at the last horizon. The file has every model, metric and time."""
    subgroups = findings.subgroups
    if subgroups is None:
        return None
    say = sentences("subgroups", findings.labels)
    scores = findings.scores
    parts: list[Part] = [
        _finding(findings, subgroups),
        Text(say("opening", scores.first, scores.horizons[-1])),
    ]
    for cause in scores.numbered_causes:
        table, figure = _scores_of_cause(findings, subgroups, cause)
        tables = [table, _differences_table(findings, subgroups, cause)]
        if cause == scores.featured:
            parts += [*tables, Fold(say("figure_title", cause), [figure])]
        else:
            parts.append(Fold(findings.labels.title(cause), [*tables, figure]))
    file = pd.concat(subgroups.scores, keys=subgroups.keys, names=["by", "level"])
    files = {
        "subgroups": file.reset_index(["by", "level"]),
        "subgroup_differences": subgroups.differences,
    }
    return Section("Subgroups", parts, files)


def _finding(findings: SharedFindings, subgroups: SharedSubgroups) -> Text:
    labels = findings.labels
    say = sentences("subgroups", labels)
    scores = findings.scores
    judged = subgroups.differences[subgroups.differences["judged"]]
    clear = judged[judged["clear"]]
    order = list(scores.numbered_causes)
    rows = sorted(
        clear.itertuples(),
        key=lambda row: (order.index(row.cause), -abs(row.value) / (row.upper - row.lower)),
    )
    evidence = [
        say(
            "difference",
            row,
            *(_name(row.by, level, labels) for level in (row.level, row.reference)),
            decimals(row.metric),
            _change(row),
        )
        for row in rows[:_MOST_SENTENCES]
    ]
    evidence.append(say("others", len(rows) - len(evidence), len(judged), len(rows)))
    columns = (clear if len(clear) else judged)["by"].unique().tolist()
    lead = say("lead", scores.first, columns, is_clear=len(clear) > 0)
    return Text(" ".join(evidence).strip(), "finding", lead)


def _scores_of_cause(
    findings: SharedFindings, subgroups: SharedSubgroups, cause: Cause
) -> tuple[Part, Part]:
    """Return one cause's scores in each subgroup, as a table and as a figure."""
    labels = findings.labels
    say = sentences("subgroups", labels)
    scores = findings.scores
    last = scores.horizons[-1]
    names = ["Everyone", *(_name(column, level, labels) for column, level in subgroups.keys)]
    if len(set(names)) < len(names):  # two codes or columns have the same label
        names = ["Everyone", *(_name(*key, StudyLabels()) for key in subgroups.keys)]
    counts = subgroups.counts[cause]
    rows = pd.concat([scores.metrics[COLUMNS], *subgroups.scores], keys=names)
    rows = rows.assign(Subgroup=rows.index.get_level_values(0))
    rows = rows[(rows["model"] == scores.first) & (rows["time"] == last) & (rows["cause"] == cause)]
    rows = rows[rows["Subgroup"].isin(list(compress(names, counts.any_events)))]
    if rows.empty:
        return None, None
    shown = pd.DataFrame(
        {
            "Subgroup": names,
            "People": [HIDDEN if count is None else f"{count:,}" for count in counts.people],
            "Events": [count or HIDDEN for count in counts.events],
        }
    )
    metrics = score_table(rows, {"Subgroup": names}, AT_A_HORIZON, labels)
    shown = shown.merge(metrics, how="left").fillna(EMPTY)
    has_hidden = None in [*counts.people, *counts.events]
    note = say("table_note", last, counts.in_ranges, has_hidden)
    name = f"cause_{scores.numbered_causes[cause]}_subgroups"
    figure = Plot(
        name,
        say("figure_caption", cause),
        say("figure_reading"),
        _forest_panels(rows, names, looks(scores.models)[scores.first].colour),
        across=2,
        row_height=_AXIS_HEIGHT + _ROW_HEIGHT * len(names),
    )
    return ReportTable(name, say("table_caption", cause), shown, note, has_csv=False), figure


def _differences_table(
    findings: SharedFindings, subgroups: SharedSubgroups, cause: Cause
) -> ReportTable:
    labels = findings.labels
    say = sentences("subgroups", labels)
    cells: dict[tuple, dict[str, str]] = {}
    for row in of_cause(subgroups.differences, cause).itertuples():
        reference = labels.level(row.by, row.reference) or row.reference
        compared = {"Comparison": f"{_name(row.by, row.level, labels)} against {reference}"}
        cells.setdefault((row.by, row.level), compared)[HEADINGS[row.metric]] = _change(row)
    columns = ["Comparison", *(HEADINGS[metric] for metric in MARGINS)]
    return ReportTable(
        f"cause_{findings.scores.numbered_causes[cause]}_subgroup_differences",
        say("differences_caption", cause),
        pd.DataFrame(cells.values(), columns=columns).dropna(axis=1, how="all").fillna(EMPTY),
        say("differences_note", findings.methods.design.clustered),
        has_csv=False,
    )


def _name(column: str, level: str, labels: StudyLabels) -> str:
    return f"{labels.column(column)}: {labels.level(column, level) or level}"


def _change(row: Any) -> str:
    return interval(row.value, row.lower, row.upper, style=f"+.{decimals(row.metric)}f")


def _forest_panels(rows: pd.DataFrame, names: list[str], colour: str) -> list[Forest]:
    panels = []
    for metric in AT_A_HORIZON:
        own = rows[rows["metric"] == metric].set_index("Subgroup").reindex(names)
        estimates = own[["value", "lower", "upper"]]
        log_scale = metric == "oe_ratio"
        if log_scale:
            estimates = estimates.where(own["value"] > 0)
        if estimates["value"].isna().all():
            continue
        guide = 1 if metric in _CALIBRATION_METRICS else own["value"].iloc[0]
        values, lower, upper = estimates.to_numpy(float).T
        panels.append(
            Forest("", HEADINGS[metric], names, values, lower, upper, guide, log_scale, colour)
        )
    return panels

"""The section on how a model performs in each subgroup."""

from itertools import compress

import pandas as pd

from hazardformer.disclosure.gate import SharedFindings
from hazardformer.evaluation.tabulation import COLUMNS
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.panels import Forest
from hazardformer.report.model_labels import looks
from hazardformer.report.page import Part, ReportTable, Section, Text
from hazardformer.report.score_tables import AT_A_HORIZON, HEADINGS, score_table
from hazardformer.report.sentences import EMPTY, HIDDEN, sentences

_CALIBRATION_METRICS = ("oe_ratio", "calibration_slope")  # perfect at 1
_AXIS_HEIGHT = 0.55  # inches
_ROW_HEIGHT = 0.2


def subgroups_section(findings: SharedFindings) -> Section | None:
    """Show the first model at the last horizon. The file has every model, metric and time."""
    subgroups = findings.subgroups
    if subgroups is None:
        return None
    say = sentences("subgroups", findings.labels)
    scores = findings.scores
    last = scores.horizons[-1]
    names = ["Everyone", *(f"{column}: {level}" for column, level in subgroups.keys)]
    rows = pd.concat([scores.metrics[COLUMNS], *subgroups.scores], keys=names)
    rows = rows[(rows["model"] == scores.first) & (rows["time"] == last)]
    rows = rows.assign(Subgroup=rows.index.get_level_values(0))
    colour = looks(scores.models)[scores.first].colour
    parts: list[Part] = [Text(say("opening", scores.first, last))]
    for cause, number in scores.numbered_causes.items():
        counts = subgroups.counts[cause]
        with_events = list(compress(names, counts.any_events))
        own = rows[(rows["cause"] == cause) & rows["Subgroup"].isin(with_events)]
        if own.empty:
            continue
        shown = pd.DataFrame(
            {
                "Subgroup": names,
                "People": [HIDDEN if count is None else f"{count:,}" for count in counts.people],
                "Events": [count or HIDDEN for count in counts.events],
            }
        )
        metrics = score_table(own, {"Subgroup": names}, AT_A_HORIZON, findings.labels)
        shown = shown.merge(metrics, how="left").fillna(EMPTY)
        has_hidden = None in [*counts.people, *counts.events]
        note = say("table_note", last, counts.in_ranges, has_hidden)
        name = f"cause_{number}_subgroups"
        parts += [
            ReportTable(name, say("table_caption", cause), shown, note),
            Plot(
                name,
                say("figure_caption", cause),
                say("figure_reading"),
                _forest_panels(own, names, colour),
                across=2,
                row_height=_AXIS_HEIGHT + _ROW_HEIGHT * len(names),
            ),
        ]
    file = pd.concat(subgroups.scores, keys=subgroups.keys, names=["by", "level"])
    return Section("Subgroups", parts, {"subgroups": file.reset_index(["by", "level"])})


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

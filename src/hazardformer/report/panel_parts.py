"""The parts that only the report of a panel has, where illness is seen only at visits."""

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.evaluation.log_likelihood import LOG_LIKELIHOOD
from hazardformer.report.model_labels import model_label
from hazardformer.report.page import ReportTable, Text
from hazardformer.report.sentences import sentences


def as_diagnosed_text(findings: SharedFindings) -> Text | None:
    """Say that the counts of people are by what was diagnosed."""
    if not findings.methods.design.panel:
        return None
    return Text(sentences("panel", findings.labels)("as_diagnosed"))


def incidence_table(findings: SharedFindings) -> ReportTable | None:
    """Put the diagnosed incidence beside the estimated one, at each horizon."""
    rows = findings.curves.incidence
    if rows.empty:
        return None
    labels = findings.labels
    say = sentences("panel", labels)
    estimates = rows[["value", "lower", "upper"]].to_numpy()
    shown = {
        "Cause": rows["cause"].map(labels.title),
        "Horizon": rows["time"].map(labels.time),
        "As diagnosed": rows["diagnosed"].map("{:.1%}".format),
        "Estimated": [interval(*row, style=".1%") for row in estimates],
    }
    caption = say("incidence_caption")
    return ReportTable("incidence", caption, pd.DataFrame(shown), say("incidence_note"), rows)


def log_likelihood_table(findings: SharedFindings, models: list[str]) -> ReportTable | None:
    """Give each model's held-out log-likelihood, and its difference from the first model's."""
    scores = findings.scores
    rows = scores.metrics[scores.metrics["metric"] == LOG_LIKELIHOOD.name].set_index("model")
    models = [name for name in models if name in rows.index]
    if not models:
        return None
    rows = rows.loc[models, ["value", "lower", "upper"]]
    pairs = scores.differences[scores.differences["metric"] == LOG_LIKELIHOOD.name]
    changes = {}
    for pair in pairs.itertuples():
        changes[pair.model, pair.reference] = pair.value, pair.lower, pair.upper
        changes[pair.reference, pair.model] = -pair.value, -pair.upper, -pair.lower
    first, *others = models
    shown = {
        "Model": list(map(model_label, models)),
        "Log-likelihood": [interval(*row, style=".3f") for row in rows.to_numpy()],
    }
    if others:
        cells = [interval(*changes[name, first], style="+.3f") for name in others]
        shown[f"Change against {model_label(first)}"] = ["reference", *cells]
    say = sentences("panel", findings.labels)
    caption, note = say("likelihood_caption"), say("likelihood_note")
    return ReportTable(LOG_LIKELIHOOD.name, caption, pd.DataFrame(shown), note, rows.reset_index())

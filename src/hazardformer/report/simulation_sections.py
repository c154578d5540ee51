"""The sections that only a simulation has: the tables and figures of Oliver et al. 2024."""

from string import ascii_uppercase

import pandas as pd

from hazardformer.disclosure.gate import SharedFindings
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import Look
from hazardformer.plotting.panels import Curves, Line
from hazardformer.report.model_labels import TRUTH, looks, model_label
from hazardformer.report.page import Part, ReportTable, Section, Text
from hazardformer.report.performance_figures import models_to_draw
from hazardformer.report.score_tables import HEADINGS, with_intervals
from hazardformer.report.sentences import EMPTY, Say, sentences
from hazardformer.validation.simulation_summary import (
    SimulatedHazards,
    StudySummary,
)

_TIME_AXIS = "Time (steps)"
_GREY = Look("#555555", width=1)
_ERRORS = {"hazard_mae": "Hazard", "risk_mae": "Risk", "peak_time_mae": "Time of the peak (steps)"}
# What each metric of the study is multiplied by, as its caption says.
_STUDY_SCALES = {
    "hazard_mae": 1000,
    "risk_mae": 1000,
    "peak_time_mae": 1,
    "coverage": 100,
    "seconds": 1,
}


def truth_section(findings: SharedFindings) -> Section | None:
    """Compare predicted hazards with the true ones, if those are known."""
    hazards = findings.simulated_hazards
    if hazards is None:
        return None
    say = sentences("simulation", findings.labels)
    errors = hazards.errors.sort_values(["cause", "metric", "value"])
    shown = with_intervals(errors, ["cause", "model"])
    shown = shown.assign(model=shown["model"].map(model_label)).fillna(EMPTY)
    note = say("errors_note", has_peaks="peak_time_mae" in shown)
    shown = shown.rename(columns=HEADINGS | _ERRORS)
    causes = [str(cause) for cause in findings.scores.causes]
    parts: list[Part] = [
        Text(say("truth_opening"), "finding", say("truth_lead", _closest(errors, "value"))),
        ReportTable("errors_against_truth", say("errors_caption"), shown, note, errors),
        _true_hazards_figure(hazards, causes, say),
        _predicted_hazards_figure(hazards, causes, models_to_draw(findings.scores), say),
    ]
    return Section("Against the true hazards", parts)


def study_section(findings: SharedFindings) -> Section | None:
    """Summarise the repeated simulations at each size."""
    study = findings.study
    if study is None:
        return None
    say = sentences("simulation", findings.labels)
    largest = study.by_size[study.by_size["people"] == study.size]
    lead = say("study_lead", study.size, _closest(largest, "mean"))
    parts: list[Part] = [
        Text(say("study_opening", study.repeats, study.training_share), "finding", lead),
        *(_study_table(study, metric, say) for metric in _STUDY_SCALES),
        _study_figure(study, say),
        *(Text(say("failure", row), "note") for row in study.failures.itertuples()),
    ]
    return Section("Simulation study", parts, {"study_errors": study.errors})


def _closest(errors: pd.DataFrame, column: str) -> str | None:
    """Name the model whose hazards err least, on average over the causes."""
    means = errors[errors["metric"] == "hazard_mae"].groupby("model", observed=True)[column].mean()
    return str(means.idxmin()) if len(means) else None


def _true_hazards_figure(hazards: SimulatedHazards, causes: list[str], say: Say) -> Plot:
    panels = []
    for position, cause in enumerate(causes):
        lines = [Line("", _GREY, hazards.steps, person[position]) for person in hazards.true]
        panels.append(Curves(cause, _TIME_AXIS, "Hazard", lines))
    return Plot("true_hazards", say("true_hazards_caption"), say("true_hazards_reading"), panels)


def _predicted_hazards_figure(
    hazards: SimulatedHazards, causes: list[str], models: list[str], say: Say
) -> Plot:
    people, _, steps = hazards.predicted[models[0]].shape
    by_model = {TRUTH: hazards.true[..., :steps]} | {m: hazards.predicted[m] for m in models}
    panels = []
    for person, letter in enumerate(ascii_uppercase[:people]):
        for position, cause in enumerate(causes):
            lines = [
                Line(model_label(m), look, hazards.steps[:steps], by_model[m][person, position])
                for m, look in looks(by_model, emphasised=models[0]).items()
            ]
            panels.append(Curves(f"Person {letter}: {cause}", _TIME_AXIS, "Hazard", lines))
    caption = say("two_people_caption")
    return Plot("two_people", caption, say("two_people_reading"), panels, across=len(causes))


def _study_table(study: StudySummary, metric: str, say: Say) -> ReportTable | None:
    rows = study.by_size[study.by_size["metric"] == metric]
    if rows.empty:
        return None
    scale = _STUDY_SCALES[metric]
    cells = pd.Series(
        [f"{scale * mean:.2f} ({scale * sd:.2f})" for mean, sd in rows[["mean", "sd"]].to_numpy()],
        pd.MultiIndex.from_frame(rows[["cause", "people", "model"]]),
    )
    models = rows["model"].unique()
    data = cells.unstack()[models].rename_axis(columns=None).reset_index()
    headings = {"cause": "Cause", "people": "People"} | {m: model_label(m) for m in models}
    caption = say("study_caption", metric)
    return ReportTable(f"study_{metric}", caption, data.rename(columns=headings), data=data)


def _study_figure(study: StudySummary, say: Say) -> Plot:
    look = looks(study.errors["model"].unique())
    panels = []
    for cause, rows in study.over_time.groupby("cause"):
        by_model = dict(list(rows.groupby("model")))
        lines = [
            Line(model_label(name), look[name], by_model[name]["time"], by_model[name]["value"])
            for name in look
            if name in by_model
        ]
        panels.append(
            Curves(str(cause), _TIME_AXIS, "Mean absolute error", lines, y_range=(0, None))
        )
    caption = say("over_time_caption", study.size)
    return Plot("study_error_over_time", caption, say("over_time_reading"), panels)

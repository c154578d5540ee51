"""The sections that only a simulation has: the tables and figures of Oliver et al. 2024."""

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.simulation.families import t
from hazardformer.common.cells import with_intervals
from hazardformer.common.labels import model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import Look, looks
from hazardformer.plotting.panels import Curves, Line
from hazardformer.report.figures import few_models
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import EMPTY
from hazardformer.survival.hazards import hazard_from_risk

FIGURE_3_PEOPLE = 10_000
_STEPS = "Time (steps)"
_ERRORS = {"hazard_mae": "Hazard", "risk_mae": "Risk", "peak_time_mae": "Time of the peak (steps)"}


def truth(test: Cohort, assessment: Assessment) -> list[Section]:
    """Compare hazards with the true ones, if they are known. `test` is the first fold scored."""
    if (true := test.true_hazards) is None:
        return []
    risks, metrics = assessment.risks, assessment.scores.metrics
    whole = risks.times % 1 == 0
    hazards = {"truth": true[:2, :, : whole.sum()]}
    for name in few_models(assessment, assessment.recommendation.model):
        hazards[name] = hazard_from_risk(risks.by_model[name][:2, :, whole])
    causes, steps = list(enumerate(map(str, risks.causes))), risks.times[whole]
    eight = [
        Curves(cause, _STEPS, "Hazard", [Line("", Look("#555555"), t, own[k]) for own in true[:8]])
        for k, cause in causes
    ]
    two = [
        Curves(
            f"Person {letter}: {cause}",
            _STEPS,
            "Hazard",
            [
                Line(model_name(n), look, steps, hazards[n][i, k])
                for n, look in looks(hazards).items()
            ],
        )
        for i, letter in enumerate("AB"[: len(true)])
        for k, cause in causes
    ]
    errors = metrics[metrics["metric"].isin(list(_ERRORS))].sort_values(
        ["cause", "metric", "value"]
    )
    shown = with_intervals(errors, ["cause", "model"])
    shown = shown.assign(model=shown["model"].map(model_name)).fillna(EMPTY)
    parts: list[Part] = [
        Text("In a simulation the true hazards are known, so errors can be measured directly."),
        Table(
            "errors_against_truth",
            "Mean absolute errors, with 95% intervals",
            shown.rename(columns={"cause": "Cause", "model": "Model"} | _ERRORS),
            "Lower is better."
            + " Only a hazard with a single peak has an error in its time."
            * ("peak_time_mae" in shown),
            errors,
        ),
        Plot(
            "true_hazards",
            "The true hazards of eight simulated people",
            "Each line is one made-up person. Where the lines differ in shape, and not only in "
            "height, hazards are not proportional.",
            eight,
        ),
        Plot(
            "two_people",
            "True and predicted hazards of two simulated people",
            "The nearer a model's line is to the black one, the better it has recovered that "
            "person's hazard.",
            two,
            len(causes),
        ),
    ]
    return [Section("Against the true hazards", parts)]


def study(errors: pd.DataFrame) -> list[Section]:
    """Summarise the repeats at each size."""
    if errors.empty:
        return []
    overall, by_step = errors[errors["time"].isna()], errors[errors["time"].notna()]
    tables = [
        Table(
            f"study_{metric}",
            f"{caption}: mean (standard deviation) over repeats",
            (cells := _by_size(overall, metric, scale)).rename(columns=_heading),
            data=cells,
        )
        for metric, scale, caption in (
            ("hazard_mae", 1000, "Mean absolute error of the hazard, times 1,000"),
            ("risk_mae", 1000, "Mean absolute error of the risk, times 1,000"),
            ("peak_time_mae", 1, "Error in the time of peak hazard, in steps"),
            ("coverage", 100, "Percent of true risks inside the 95% interval"),
            ("seconds", 1, "Seconds to fit"),
        )
    ]
    size = min(errors["people"].unique(), key=lambda people: abs(people - FIGURE_3_PEOPLE))
    means = by_step[by_step["people"] == size].groupby(["cause", "model", "time"])["value"].mean()
    panels = [
        Curves(
            str(cause),
            _STEPS,
            "Mean absolute error",
            [
                Line(model_name(name), look, own[cause, name].index, own[cause, name])
                for name, look in looks(errors["model"].unique()).items()
                if (cause, name) in own.index
            ],
            y_range=(0, None),
        )
        for cause, own in means.groupby("cause")
    ]
    failed = errors[errors["metric"] == "failed"].groupby(["model", "people"]).size()
    parts: list[Part] = [
        Text(
            f"{errors['repeat'].nunique()} repeats at each size. Models train on 80% of the "
            "people and are scored on the rest."
        ),
        *tables,
        Plot(
            "study_error_over_time",
            f"Error of the hazard over time, at {size:,} people",
            "Each line is a model's distance from the true hazard at each step, averaged over "
            "people and repeats. Lower is better.",
            panels,
        ),
        *(
            Text(f"{model} could not be fitted in {count} repeats at {people:,} people.", "note")
            for (model, people), count in failed.items()
        ),
    ]
    return [Section("Simulation study", parts, {"study_errors": errors})]


def _heading(column: str) -> str:
    return column.capitalize() if column in ("cause", "people") else model_name(column)


def _by_size(errors: pd.DataFrame, metric: str, scale: float) -> pd.DataFrame:
    rows = errors[errors["metric"] == metric].fillna({"cause": "all"})
    if rows.empty:
        return rows
    if rows["cause"].nunique() > 1:
        means = rows.groupby(["model", "people", "repeat"], sort=False)["value"].mean()
        rows = pd.concat([means.reset_index().assign(cause="all"), rows])
    values = rows.groupby(["cause", "people", "model"], sort=False)["value"]
    cells = values.apply(lambda v: f"{scale * v.mean():.2f} ({scale * np.nan_to_num(v.std()):.2f})")
    return cells.unstack()[rows["model"].unique()].rename_axis(columns=None).reset_index()

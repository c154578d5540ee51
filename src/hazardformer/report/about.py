"""The sections on the cohort and on how the results were made."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.preprocessor import Preprocessor
from hazardformer.cohort.splits import Splits
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.scores import RESAMPLES
from hazardformer.models.validation import Fitted
from hazardformer.report.figures import Plot
from hazardformer.report.page import Section, Table
from hazardformer.survival.life_table import LifeTable
from hazardformer.survival.outcomes import Outcomes

_METHODS = (
    "Scores use exact times and reverse Kaplan-Meier weights, which assume that censoring does not "
    "depend on the covariates. Controls for the AUC are the event-free and those with a competing "
    "event. c_index is Wolbers' concordance and c_td is Antolini's. The integrated Brier score is "
    "the mean over the times scored, and the verdict rests on its paired difference, averaged over "
    "causes. Calibration intercepts and slopes are fitted to pseudo-values. In figures, bands are "
    "95% intervals, drawn for the main models."
)
_SOFTWARE = ("hazardformer", "torch", "lifelines", "pydts", "captum", "kedro")


def cohort(people: Cohort, preprocessor: Preprocessor) -> Section:
    """Describe the people, their events and their covariates."""
    people = people.at_landmark()
    outcomes = Outcomes.from_frame(people.y)
    events = pd.DataFrame(
        {"event": ["censored", *outcomes.causes], "people": np.bincount(outcomes.event)}
    )
    events["percent"] = (100 * events["people"] / len(people)).round(1)
    gaps = preprocessor.tabulate(people.X, people.visits, people.landmark)[0].isna().sum()
    rows = [(c.name, c.kind, gaps[c.name], c.fill) for c in preprocessor.covariates.columns]
    covariates = pd.DataFrame(rows, columns=["covariate", "kind", "missing", "imputed with"])
    tables = [
        Table("exclusions", "Flow of exclusions", pd.DataFrame(people.flow)),
        Table("events", "Events", events),
        Table("covariates", "Covariates", covariates, folded=len(rows) > 20),
    ]
    encoders = filter(None, [preprocessor.covariates, preprocessor.measurements])
    unused = [name for encoder in encoders for name in encoder.set_aside]
    notes = [f"Column {name!r} is set aside: it is constant or empty." for name in unused]
    text = f"{len(people):,} people, followed up to time {outcomes.time.max():g}."
    return Section("Cohort", [text], tables, [_incidence(outcomes)], notes=people.notes + notes)


def _incidence(outcomes: Outcomes) -> Plot:
    life = LifeTable(outcomes)
    times = np.unique(np.quantile(np.append(0, life.times), np.linspace(0, 1, 200), method="lower"))
    curves = zip(outcomes.causes, life.incidence[:, life.passed(times)], strict=True)
    columns = {("cumulative incidence", str(cause)): curve for cause, curve in curves}
    columns["number at risk", "event-free"] = life.number_at_risk(times)
    parts = {key: pd.DataFrame({"time": times, "value": curve}) for key, curve in columns.items()}
    lines = pd.concat(parts, names=["quantity", "cause"]).reset_index()
    caption = "Cumulative incidence (Aalen-Johansen) and numbers at risk"
    return Plot("incidence", caption, lines, "time", "value", ("quantity",), "cause", "steps")


def validation(people: Cohort, splits: Splits, results: dict[str, Fitted | str]) -> Section:
    """Describe the design, and what became of each model."""
    saved = "were refitted on everyone" if splits.refitted else "are those scored"
    text = [
        f"Models were scored by {splits.description}: {len(splits.fold):,} people, each by a model "
        "that had not seen them. Imputation, scaling, time steps and penalties were learned from "
        f"training rows alone. The saved models {saved}."
    ]
    if people.landmark is not None:
        landmarks = ", ".join(f"{time:g}" for time in people.layout.landmark)
        text.append(
            f"Models trained on the landmarks {landmarks}, and were scored at {people.landmark:g}, "
            "from which all times here count. The Transformer sees each visit; the other models "
            "see each measurement's last value and slope."
        )
    rows = [
        (name, f"skipped: {fit}", None)
        if isinstance(fit, str)
        else (name, "fitted", round(fit.seconds, 1))
        for name, fit in results.items()
    ]
    models = pd.DataFrame(rows, columns=["model", "status", "seconds for the final fit"])
    return Section("Validation", text, [Table("models", "Models", models)])


def methods(assessment: Assessment, settings: dict[str, Any]) -> Section:
    """State the methods, settings and versions, and which figures have no value."""
    source = "influence functions that allow for the estimated weights"
    if assessment.intervals == "bootstrap":
        source = f"{RESAMPLES} bootstrap resamples"
    scope = "They hold for these fitted models."
    if (inflation := assessment.refitting.inflation) > 1:
        scope = (
            f"Variances are multiplied by {inflation:.2f} to allow for refitting (Nadeau and "
            "Bengio), and people are ranked only within a fold."
        )
    software = ", ".join(f"{name} {version(name)}" for name in _SOFTWARE)
    text = [_METHODS, f"95% intervals come from {source}. {scope}", f"Software: {software}."]
    rows = [(key, json.dumps(value, ensure_ascii=False)) for key, value in settings.items()]
    table = Table("settings", "Settings", pd.DataFrame(rows, columns=["setting", "value"]), True)
    return Section("Methods", text, [table], notes=assessment.scores.notes)

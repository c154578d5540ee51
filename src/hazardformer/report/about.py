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


def cohort(people: Cohort, preprocessor: Preprocessor) -> Section:
    """Describe the people, their events and their covariates."""
    people = people.at_landmark()
    outcomes = Outcomes.from_frame(people.y)
    life, counts = LifeTable(outcomes), np.bincount(outcomes.event)
    events = pd.DataFrame(
        {
            "event": ["censored", *outcomes.causes],
            "people": counts,
            "percent": (100 * counts / len(people)).round(1),
        }
    )
    times = np.unique(np.quantile(np.append(0, life.times), np.linspace(0, 1, 200), method="lower"))
    by_cause = dict(
        zip(map(str, outcomes.causes), life.incidence[:, life.passed(times)], strict=True)
    )
    lines = pd.concat(
        [
            pd.DataFrame(
                {"quantity": "cumulative incidence", "cause": c, "time": times, "value": v}
            )
            for c, v in by_cause.items()
        ]
        + [
            pd.DataFrame(
                {
                    "quantity": "number at risk",
                    "cause": "event-free",
                    "time": times,
                    "value": life.number_at_risk(times),
                }
            )
        ]
    )
    frame = preprocessor.tabulate(people.X, people.visits, people.landmark)[0]
    covariates = pd.DataFrame(
        [
            (c.name, c.kind, frame[c.name].isna().sum(), c.fill)
            for c in preprocessor.covariates.columns
        ],
        columns=["covariate", "kind", "missing", "imputed with"],
    )
    encoders = filter(None, [preprocessor.covariates, preprocessor.measurements])
    unused = [
        f"Column {name!r} is set aside: it is constant or empty."
        for encoder in encoders
        for name in encoder.set_aside
    ]
    return Section(
        "Cohort",
        [
            f"{len(people):,} people, followed up to time {outcomes.time.max():g}, with {len(covariates)} covariates."
        ],
        [
            Table("exclusions", "Flow of exclusions", pd.DataFrame(people.flow)),
            Table("events", "Events", events),
            Table("covariates", "Covariates", covariates, folded=len(covariates) > 20),
        ],
        [
            Plot(
                "incidence",
                "Cumulative incidence (Aalen-Johansen) and numbers at risk",
                lines,
                "time",
                "value",
                ("quantity",),
                "cause",
                "steps",
            )
        ],
        notes=people.notes + unused,
    )


def validation(
    people: Cohort, splits: Splits, assessment: Assessment, results: dict[str, Fitted | str]
) -> Section:
    """Describe the design, and what became of each model."""
    text = [
        f"Models were scored by {splits.description}: {len(assessment.y):,} people, each by a model that had not seen them. "
        "Imputation, scaling, time steps and penalties were learned from training rows alone. "
        + (
            "The saved models were refitted on everyone."
            if splits.refitted
            else "The saved models are those scored."
        )
    ]
    if people.landmark is not None:
        text.append(
            f"Models trained on the landmarks {', '.join(f'{time:g}' for time in people.layout.landmark)}, and were scored at {people.landmark:g}, from which all times here count. "
            "The Transformer sees each visit; the other models see each measurement's last value and slope."
        )
    rows = [
        (name, f"skipped: {fit}", None)
        if isinstance(fit, str)
        else (name, "fitted", round(fit.seconds, 1))
        for name, fit in results.items()
    ]
    return Section(
        "Validation",
        text,
        [
            Table(
                "models",
                "Models",
                pd.DataFrame(rows, columns=["model", "status", "seconds for the final fit"]),
            )
        ],
    )


def methods(assessment: Assessment, settings: dict[str, Any]) -> Section:
    """State the methods, settings and versions, and which figures have no value."""
    source = (
        "influence functions that allow for the estimated weights"
        if assessment.intervals == "influence"
        else f"{RESAMPLES} bootstrap resamples"
    )
    inflation = assessment.refitting.inflation
    text = [
        "Scores use exact times and reverse Kaplan-Meier weights, which assume that censoring does not depend on the covariates. "
        "Controls for the AUC are the event-free and those with a competing event. c_index is Wolbers' concordance and c_td is Antolini's. "
        "The integrated Brier score is the mean over the times scored. Calibration intercepts and slopes are fitted to pseudo-values.",
        f"95% intervals come from {source}. "
        + (
            f"Variances are multiplied by {inflation:.2f} to allow for refitting (Nadeau and Bengio), and people are ranked only within a fold. "
            if inflation > 1
            else "They hold for these fitted models. "
        )
        + "The verdict rests on the paired difference in the integrated Brier score, averaged over causes. In figures, bands are 95% intervals, drawn for the main models.",
        "Software: "
        + ", ".join(
            f"{name} {version(name)}"
            for name in ("hazardformer", "torch", "lifelines", "pydts", "captum", "kedro")
        )
        + ".",
    ]
    table = pd.DataFrame(
        [(key, json.dumps(value, ensure_ascii=False)) for key, value in settings.items()],
        columns=["setting", "value"],
    )
    return Section(
        "Methods",
        text,
        [Table("settings", "Settings", table, folded=True)],
        notes=assessment.scores.notes,
    )

"""The methods of one run, worded for a paper, with the TRIPOD+AI items that they answer."""

import json
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.labels import Wording, model_name
from hazardformer.explanation.importance import Importance
from hazardformer.models import RiskModel
from hazardformer.report.page import Section, Table, Text

_SOFTWARE = ("hazardformer", "torch", "lifelines", "pydts", "captum", "numpy", "pandas", "kedro")
# Items of Collins et al., BMJ 2024;385:e078378, that the results answer.
_IN_COHORT = {
    "20a": ("Flow of people, events and follow-up", "The cohort"),
    "20b": ("Characteristics and missing values", "The cohort"),
}
_IN_SCORES = {
    "23a": ("Performance with intervals, but not by subgroup", "How well each cause is predicted"),
}
_LEFT_TO_AUTHORS = (
    "Only the authors can answer the other items, and complete these: the aims, source, setting "
    "and "
    "dates (1 to 6), how outcomes and predictors were measured (8, 9), why the sample is large "
    "enough (10), clusters, updating and fairness (12d, 12f, 14, 16, 23b, 24), ethics and open "
    "science (17 to 19), and the discussion (25 to 27)."
)


def paragraph(lead: str, items: str, *sentences: str) -> Text:
    """Join the sentences that apply. `items` are those of TRIPOD+AI, separated by spaces."""
    return Text(" ".join(filter(None, sentences)), lead=f"{lead}.", items=tuple(items.split()))


def development(
    splits: Splits,
    models: Mapping[str, RiskModel],
    horizons: np.ndarray,
    wording: Wording,
) -> Iterator[Text]:
    """Say what was predicted from what, with which models, and who scored them."""
    cohort = splits.cohort
    first, people = next(iter(models.values())), cohort.at_landmark()
    fitted, events = first.preprocessor_, int((people.y["event"] != 0).sum())
    start = (
        "entry" if cohort.landmark is None else f"the landmark at {wording.time(cohort.landmark)}"
    )
    causes, terms = first.causes_, len(fitted.covariates.sources)
    yield paragraph(
        "Outcomes",
        "8a 15",
        f"We predicted each person's absolute risk (cumulative incidence) of "
        f"{'the causes ' * (len(causes) > 1)}{joined(map(wording.cause, causes), 20)} by "
        f"{joined(map(wording.time, horizons))} from {start}.",
        "Only the first event counted, and the others were treated as competing with it."
        * (len(causes) > 1),
        "People without an event were censored at the end of their follow-up.",
        "Models give probabilities, and no threshold was used to classify people.",
    )
    chosen = (
        "named by the analyst"
        if cohort.layout.covariates
        else "all that the data held, less any set aside or excluded"
    )
    landmarks = joined(map(wording.time, cohort.layout.landmark))
    yield paragraph(
        "Predictors",
        "7 9a 12b",
        f"The {len(fitted.columns):,} predictors were {chosen}: "
        f"{joined((c.name for c in fitted.columns), 30) or 'none'}.",
        "No automatic selection was made among them.",
        "Columns were screened for signs that they reveal the outcome." * bool(cohort.sources),
        "Numbers were held to their training range, made symmetric by a Yeo-Johnson transform if "
        "skewed, and standardised; categories were coded as indicators.",
        f"Models were trained on the landmarks at {landmarks}, stacked, from the visits up to "
        "each. All saw each measurement's last value and slope, and the Transformer also saw "
        "each visit." * bool(landmarks),
    )
    yield paragraph(
        "Missing values",
        "11",
        "Nobody was excluded for a missing predictor.",
        "Gaps were filled once, with the median or most frequent value of the training rows.",
    )
    scored, trained = splits.y, sorted({len(y) for y in splits.training_outcomes})
    sizes = f"{trained[0]:,}" + f" to {trained[-1]:,}" * (len(trained) > 1)
    rarest = people.y["event"][people.y["event"] != 0].value_counts().min()
    yield paragraph(
        "Sample and validation",
        "10 12a 12c 13 21",
        f"The analysis had {len(people):,} people and {events:,} events.",
        f"The rarest cause had {rarest:,} events, against {terms:,} predictors after coding.",
        f"Validation was by {splits.description}: models trained on {sizes} people, and "
        f"{len(scored):,} people with {(scored['event'] != 0).sum():,} events were each scored by "
        "a model that had not seen them.",
        "Imputation, scaling, time steps and penalties were learned from training rows alone, "
        "and classes were not rebalanced.",
        "The saved models were then refitted on everyone."
        if splits.refitted
        else "The saved models are those scored.",
    )
    steps = joined(sorted({len(model.time_grid_) for model in models.values()}))
    yield paragraph(
        "Models",
        "12c 12g 22",
        f"Each model estimated cause-specific hazards in {steps} steps of time, from which risks "
        "follow.",
        *(f"{model_name(name)}: {model.describe()}" for name, model in models.items()),
        "The saved files hold each model in full, and give new people's risks with hazardformer "
        "predict.",
    )


def explanation(drivers: Importance, wording: Wording) -> Text:
    """Say how importance and hazard ratios were found."""
    return paragraph(
        "Explanation",
        "",
        f"Importance was the mean absolute integrated gradient of the risk in {drivers.people:,} "
        "people drawn at random, each at one of four evenly spaced times up to "
        f"{wording.time(drivers.horizon)}, from a reference with the median or most frequent "
        "value of each predictor." * bool(drivers.people),
        "Hazard ratios came from unpenalised cause-specific Cox models with Efron's ties, and "
        "proportional hazards were tested on their Schoenfeld residuals (Grambsch and Therneau).",
    )


def section(
    paragraphs: list[Text],
    data: Mapping[str, str],
    settings: dict[str, Any],
    notes: list[str],
    of_cohort: bool = True,
) -> Section:
    """Follow the paragraphs with the checklist, and with all that it takes to repeat the run."""
    software = joined(
        [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in _SOFTWARE)]
    )
    items = (_IN_COHORT if of_cohort else {}) | _IN_SCORES
    for text in paragraphs:
        for item in text.items:
            items[item] = (text.lead.rstrip("."), "Methods")
    by_topic = pd.Series(
        list(items), pd.MultiIndex.from_tuples(items.values(), names=["Topic", "Section"])
    )
    checklist = (
        by_topic.groupby(level=[0, 1], sort=False).agg(", ".join).rename("Items").reset_index()
    )
    checklist = checklist.sort_values("Section", key=lambda s: s != "Methods", kind="stable")
    record = [
        ("Seed", str(settings["seed"])),
        *((f"SHA-256 of {name}", digest) for name, digest in data.items()),
    ]
    chosen = [(group, _changed(value)) for group, value in settings.items() if group != "seed"]
    return Section(
        "Methods",
        [
            *paragraphs,
            paragraph(
                "Software", "", f"We used {software}, with the random seed {settings['seed']}."
            ),
            Table(
                "tripod_ai",
                "The TRIPOD+AI items that this report answers",
                checklist[["Items", "Topic", "Section"]],
                _LEFT_TO_AUTHORS,
            ),
            Table(
                "settings",
                "The data and settings of this run",
                pd.DataFrame(
                    [*record, *((g, v) for g, v in chosen if v)], columns=["Setting", "Value"]
                ),
                "Settings that are empty are left out.",
            ),
            Text("Scores without a value, by their names in metrics.csv", "heading")
            if notes
            else None,
            *(Text(note, "note") for note in notes),
        ],
    )


def _changed(value: Any) -> str:
    """Write a setting, or those in a group that have a value."""
    if isinstance(value, dict):
        given = {key: inner for key, inner in value.items() if inner not in (None, [], {})}
        return "; ".join(
            f"{key}: {json.dumps(inner, ensure_ascii=False)}" for key, inner in given.items()
        )
    return "" if value is None else json.dumps(value, ensure_ascii=False)

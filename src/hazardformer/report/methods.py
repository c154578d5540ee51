"""The methods of one run, worded for a paper, with the TRIPOD+AI items that they answer."""

import json
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import NotFitted
from hazardformer.common.labels import Wording, model_name
from hazardformer.common.privacy import is_small
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import Category
from hazardformer.report.masking import roughly
from hazardformer.report.page import Section, Table, Text
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.validation.questions import Answers

_SOFTWARE = ("hazardformer", "torch", "scikit-learn", "numpy", "scipy", "pandas", "kedro")
# Items of Collins et al., BMJ 2024;385:e078378, that the results answer.
_IN_COHORT = {
    "20a": ("Flow of people, events and follow-up", "The cohort"),
    "20b": ("Characteristics and missing values", "The cohort"),
}
_IN_SCORES = {"23a": ("Performance with intervals", "How well each cause is predicted")}
_LEFT_TO_AUTHORS = (
    "Only the authors can answer the other items, and complete these: the aims, source, setting "
    "and dates (1 to 6), how outcomes and predictors were measured (8, 9), why the sample is "
    "large enough (10), ethics and open science (17 to 19), and the discussion (25 to 27)."
)


def paragraph(lead: str, items: str, *sentences: str) -> Text:
    """Join the sentences that apply. `items` are those of TRIPOD+AI, separated by spaces."""
    return Text(" ".join(filter(None, sentences)), lead=f"{lead}.", items=tuple(items.split()))


def development(
    splits: Splits,
    models: Mapping[str, RiskModel],
    horizons: np.ndarray,
    wording: Wording,
    skipped: Mapping[str, NotFitted] | None = None,
    scored: pd.DataFrame | None = None,
) -> Iterator[Text]:
    """Say what was predicted from what, with which models, and who scored them."""
    cohort, first = splits.cohort, next(iter(models.values()))
    fitted, causes = first.preprocessor_, first.causes_
    yield outcomes(cohort, causes, horizons, wording)
    yield design(cohort, fitted=True)
    chosen = (
        "named by the analyst"
        if cohort.layout.covariates
        else "all that the data held, less any set aside or excluded"
    )
    landmarks = joined(map(wording.time, cohort.layout.landmark))
    yield paragraph(
        "Predictors",
        "7 9a 11 12b",
        f"The predictors were {chosen}: {joined((c.name for c in fitted.columns), 30)}."
        if fitted.columns
        else "There were no predictors.",
        "Columns were screened for signs that they reveal the outcome." * bool(cohort.sources),
        fitted.covariates.describe(),
        "Nobody was excluded for a missing predictor." * bool(cohort.X.isna().any(axis=None)),
        f"Models were trained on the landmarks at {landmarks}, stacked, from the visits up to "
        "each, with each measurement's last value and slope." * bool(landmarks),
        "The Transformer also saw each visit." * bool(landmarks and "transformer" in models),
    )
    # Three or more levels have an indicator each, of which one follows from the others.
    spare = sum(isinstance(c, Category) and len(c.levels) > 2 for c in fitted.covariates.columns)
    terms = len(fitted.covariates.sources) - spare
    trained = sorted({len(y) for y in splits.training_outcomes})
    sizes = f"{trained[0]:,}" + f" to {trained[-1]:,}" * (len(trained) > 1)
    yield paragraph(
        "Sample and validation",
        "10 12a 12c 13 21",
        f"The analysis had {len(cohort.at_landmark()):,} people, and "
        f"{terms:,} predictor parameter{'s' * (terms != 1)} for each cause.",
        f"Validation was by {splits.description}: models trained on {sizes} people, and "
        f"{len(splits.y):,} each got their risks from a model that had not seen them.",
        events(splits.y if scored is None else scored, causes, horizons[-1], wording),
        "Time steps and penalties were learned from training rows alone, and classes were not "
        "rebalanced.",
        "The saved models were then refitted on everyone."
        if splits.refitted
        else "The saved models are those scored.",
    )
    yield paragraph(
        "Models",
        "12c 12g 22",
        *(f"{model_name(name)}: {model.describe()}" for name, model in models.items()),
        *(f"{model_name(name)} {why.reason}." for name, why in (skipped or {}).items()),
    )


def outcomes(cohort: Cohort, causes: list[Cause], horizons: np.ndarray, wording: Wording) -> Text:
    """Say what was predicted."""
    start = "each person's entry"
    if cohort.landmark is not None:
        start = f"the landmark, {wording.time(cohort.landmark)} after entry"
    return paragraph(
        "Outcomes",
        "8a 15",
        "We predicted the absolute risk (cumulative incidence) of "
        f"{joined(map(wording.cause, causes), 20)} by {joined(map(wording.time, horizons))} from "
        f"{start}.",
        "Only the first event counted, and the others were treated as competing with it."
        * (len(causes) > 1),
        "People without an event were censored at the end of their follow-up.",
    )


def design(cohort: Cohort, fitted: bool) -> Text:
    """Say how the study's design was allowed for: in the scores, and if `fitted` in the models."""
    people, layout = Outcomes.from_frame(cohort.y), cohort.layout

    def column(name: str | None) -> str:
        return f" ({name})" if name else ""

    return paragraph(
        "Design",
        "12d" * (people.cluster is not None),
        f"Entry was delayed{column(layout.entry)}: on the models' time scale, people were at risk "
        "only from their entry (left truncation)." * (people.entry is not None),
        f"Sampling weights{column(layout.weight)} were used in every {'fit and ' * fitted}"
        "estimate, scaled to a mean of 1." * (people.weight is not None),
        f"People were in clusters{column(layout.cluster)}, which intervals allow for"
        f"{', and which were never split between training and scoring' * fitted}."
        * (people.cluster is not None),
    )


def events(y: pd.DataFrame, causes: list[Cause], last: float, wording: Wording) -> str:
    """Count the events that the scores rest on: roughly, where few come before or after."""
    people, smallest, words = (
        Outcomes.from_frame(y, causes).since_entry(),
        wording.smallest_cell,
        [],
    )
    totals = np.bincount(people.event, minlength=len(causes) + 1)
    for k, cause in enumerate(causes, start=1):
        count = int(((people.event == k) & (people.time <= last)).sum())
        rough = is_small([*totals, count, totals[k] - count], smallest).any()
        number = roughly(count, smallest) if rough else f"{count:,}"
        words.append(f"{wording.cause(cause)} in {number}")
    return f"By {wording.time(last)}, the events among those scored were {joined(words, 20)}."


def further(answers: Answers) -> Text:
    """Say how subgroups, added columns, existing scores and thresholds were judged."""
    by, asked = dict.fromkeys(group.by for group in answers.subgroups), answers.questions
    return paragraph(
        "Further analyses",
        "14 23b" * bool(by),
        f"Scores were repeated within the subgroups of {joined(by)}, from the same predictions, "
        "with censoring estimated in each." * bool(by),
        f"The value of {joined(asked.added)} was measured by fitting the model again without, on "
        "the same folds, and pairing the scores." * (answers.gain is not None),
        f"The models were compared with {joined(own.column for own in answers.existing)} by "
        "paired differences, on the people with a value." * bool(answers.existing),
        "Sensitivity, specificity and predictive values were estimated at risks of "
        f"{joined(f'{100 * risk:g}%' for risk in asked.thresholds)}." * bool(asked.thresholds),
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
            *(text for text in paragraphs if text.text),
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
            Text("Notes on the scores, by their names in metrics.csv", "heading")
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

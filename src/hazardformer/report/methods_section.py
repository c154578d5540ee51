"""The methods of one run, worded for a paper, with the TRIPOD+AI items that they answer.

The items are those of Collins et al., BMJ 2024;385:e078378.
"""

import json
import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import pandas as pd

from hazardformer.disclosure.gate import SharedFindings
from hazardformer.evaluation.refitting import FACTORS
from hazardformer.evaluation.scores import RESAMPLES
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.sentences import Say, sentences
from hazardformer.validation.verdict import FEWEST_EVENTS

_SOFTWARE = ("hazardformer", "torch", "scikit-learn", "numpy", "scipy", "pandas", "kedro")
# The items that other sections answer, each with its topic and that section.
_COHORT_ITEMS = {
    "20a": ("Flow of people, events and follow-up", "The cohort"),
    "20b": ("Characteristics and missing values", "The cohort"),
}
_SCORE_ITEMS = {"23a": ("Performance with intervals", "How well each cause is predicted")}


def methods_section(findings: SharedFindings) -> Section:
    """Give the methods, the checklist, and all that it takes to repeat the run."""
    say = sentences("methods", findings.labels)
    methods = findings.methods
    paragraphs = [text for text in _paragraphs(findings, say) if text.text]
    software = [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in _SOFTWARE)]
    other_items = _SCORE_ITEMS if methods.models is None else _COHORT_ITEMS | _SCORE_ITEMS
    # The verdict has already stated the assumption.
    notes = [note for note in findings.scores.notes if note != methods.scoring.assumption]
    used = Text(say("software", software, methods.settings["seed"]), lead="Software.")
    checklist = _checklist(paragraphs, other_items, say)
    parts: list[Part] = [
        Text("", "finding", say("lead", findings)),
        Fold("The methods, worded for a paper", [*paragraphs, used]),
        Fold("The checklist, data and settings", [checklist, _settings_table(findings, say)]),
        Fold(say("notes_heading"), [Text(note, "note") for note in notes]),
    ]
    seconds = pd.DataFrame(methods.fit_seconds.items(), columns=["model", "seconds"])
    return Section("Methods", parts, {"fit_seconds": seconds})


def _paragraphs(findings: SharedFindings, say: Say) -> Iterator[Text]:
    """Yield the paragraphs that apply to this kind of report. Some may be empty."""

    def paragraph(lead: str, items: str, macro: str, **facts: Any) -> Text:
        return Text(say(macro, findings, **facts), lead=f"{lead}.", items=tuple(items.split()))

    methods = findings.methods
    if methods.models:
        yield paragraph("Outcomes", "8a 15", "outcomes")
    yield paragraph("Design", "12d" if methods.design.clustered else "", "design")
    if methods.development:
        yield paragraph("Predictors", "7 9a 11 12b", "predictors")
        yield paragraph("Sample and validation", "10 12a 12c 13 21", "sample")
        yield paragraph("Models", "12c 12g 22", "models")
    if findings.external:
        yield paragraph("External validation", "9a 11 12g 16 20c 21", "external_validation")
        yield paragraph("Updating", "12f 24", "recalibration")
    constants = {"fewest_events": FEWEST_EVENTS, "resamples": RESAMPLES, "factors": FACTORS}
    yield paragraph("Performance", "12e", "performance", **constants)
    yield paragraph("Further analyses", "14 23b" if findings.subgroups else "", "further_analyses")
    if findings.effects:
        yield paragraph("Explanation", "", "explanation")
    if findings.retraining:
        yield paragraph("Updating", "12f", "promotion")


def _checklist(
    paragraphs: list[Text], other_items: dict[str, tuple[str, str]], say: Say
) -> ReportTable:
    """List the items by topic. An item that two paragraphs answer goes to the later one."""
    in_methods = {item: (p.lead.rstrip("."), "Methods") for p in paragraphs for item in p.items}
    by_topic: dict[tuple[str, str], list[str]] = {}
    for item, topic in (in_methods | other_items).items():
        by_topic.setdefault(topic, []).append(item)
    rows = [(", ".join(items), *topic) for topic, items in by_topic.items()]
    shown = pd.DataFrame(rows, columns=["Items", "Topic", "Section"])
    caption = say("checklist_caption")
    return ReportTable("tripod_ai", caption, shown, say("checklist_note"), has_csv=False)


def _settings_table(findings: SharedFindings, say: Say) -> ReportTable:
    methods = findings.methods
    groups = {name: _written(group) for name, group in methods.settings.items() if name != "seed"}
    rows = [
        ("Seed", str(methods.settings["seed"])),
        *((f"SHA-256 of {name}", digest) for name, digest in methods.data.items()),
        *((name, text) for name, text in groups.items() if text),
    ]
    shown = pd.DataFrame(rows, columns=["Setting", "Value"])
    return ReportTable(
        "settings", say("settings_caption"), shown, say("settings_note"), has_csv=False
    )


def _written(setting: Any) -> str:
    """Write a setting, or those in a group that have a value."""
    if not isinstance(setting, dict):
        return "" if setting is None else json.dumps(setting, ensure_ascii=False)
    return "; ".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in setting.items()
        if value not in (None, [], {})
    )

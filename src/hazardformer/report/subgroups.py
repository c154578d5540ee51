"""The section on how a model does in each subgroup."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from hazardformer.common.labels import Wording, model_name
from hazardformer.common.privacy import is_small, to_hide
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.tables import COLUMNS
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import looks
from hazardformer.plotting.panels import Forest
from hazardformer.report.masking import HIDDEN, events_by, roughly, why_hidden, without_few_events
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import AT_A_HORIZON, EMPTY, HEADINGS, spread
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.subgroups import Subgroup

_EVERYONE = "Everyone"
_COUNTING = ["aalen_johansen", "brier_null", "ipa"]  # without censoring, they give the events


def section(
    subgroups: list[Subgroup], assessment: Assessment, model: str, wording: Wording
) -> Section | None:
    """Show one model at the last horizon. The file has every model, metric and time."""
    if not subgroups:
        return None
    smallest, last = wording.smallest_cell, assessment.horizons[-1]
    tables = list(_scores(subgroups, assessment, smallest))
    keys = [(group.by, group.level) for group in subgroups]
    file = pd.concat(tables, keys=keys, names=["by", "level"]).reset_index(["by", "level"])
    labels = [_EVERYONE, *(f"{by}: {level}" for by, level in keys)]
    rows = pd.concat(
        [without_few_events(assessment.scores.metrics[COLUMNS], assessment, smallest), *tables],
        keys=labels,
    )
    rows = rows[(rows["model"] == model) & (rows["time"] == last)]
    rows = rows.assign(Subgroup=rows.index.get_level_values(0))
    parts: list[Part] = [
        Text(
            f"These are the scores of {model_name(model)} by {wording.time(last)}, within each "
            "subgroup. The Brier score depends on how common events are, and the AUC on how much "
            "people differ, so calibration is what compares most fairly. The file subgroups.csv "
            "has the other models, scores and times."
        )
    ]
    for place, cause in enumerate(assessment.risks.causes, start=1):
        some = [
            events_by(part, cause, last) > 0
            for part in (assessment, *(g.assessment for g in subgroups))
        ]
        own = rows[(rows["cause"] == cause) & rows["Subgroup"].isin(np.array(labels)[some])]
        if own.empty:
            continue
        name, title = f"cause_{place}_subgroups", wording.cause(cause)
        scores = spread(own, {"Subgroup": labels}, AT_A_HORIZON, wording)
        shown = _counts(subgroups, assessment, cause, smallest).assign(Subgroup=labels)
        shown = shown[["Subgroup", "People", "Events"]].merge(scores, how="left").fillna(EMPTY)
        note = (
            f"Events are those by {wording.time(last)}. A subgroup has no scores if nobody in it "
            f"is followed that long, or if it has fewer than {smallest} events."
        )
        if shown["Events"].str.contains(" to ").any():
            note += " Events are given as ranges, since few came later."
        note += f" {why_hidden(smallest)}" * bool(shown.eq(HIDDEN).any(axis=None))
        parts += [
            Table(name, f"Scores by subgroup, with 95% intervals: {title}", shown, note),
            _forest(name, title, own, labels, looks(assessment.risks.by_model)[model].colour),
        ]
    return Section("Subgroups", parts, {"subgroups": file})


def _scores(subgroups: list[Subgroup], whole: Assessment, smallest: int) -> Iterator[pd.DataFrame]:
    """Yield the scores of each subgroup that give away no few events, its own or another's."""
    times = whole.risks.times
    for _, levels in groupby(subgroups, lambda group: group.by):
        parts = [group.assessment for group in levels]
        guarded = {
            (cause, time): list(
                map(any, _hidden([_count(p, cause, time) for p in (whole, *parts)], smallest))
            )
            for cause in whole.risks.causes
            for time in times
        }
        for place, part in enumerate(parts):
            rows = without_few_events(part.scores.metrics[COLUMNS], part, smallest)
            rows = without_few_events(rows, whole, smallest)
            keys = pd.MultiIndex.from_frame(rows[["cause", "time"]])
            guards = keys.isin([key for key, hidden in guarded.items() if hidden[place]])
            counting = rows["metric"].isin(_COUNTING) | (rows["model"] == "aalen_johansen")
            rows = rows[~(guards & counting)]
            yield rows if len(part.risks.times) == len(times) else rows.dropna(subset="time")


def _count(part: Assessment, cause: Cause, time: float) -> np.ndarray:
    """Count the people scored, their events by a time, and the rest of them."""
    people, events = part.sample.scored.sum(), events_by(part, cause, time)
    return np.array([people, events, people - events])


def _hidden(counts: list, smallest: int) -> np.ndarray:
    """Mark which of the counts after the first, their total, to hide. Some may be in no level."""
    total, *parts = counts
    return to_hide([*parts, total - np.sum(parts, axis=0)], smallest)[:-1]


def _counts(
    subgroups: list[Subgroup], whole: Assessment, cause: Cause, smallest: int
) -> pd.DataFrame:
    """Count the people and events: of everyone, and then of each subgroup."""

    parts, last = [whole, *(group.assessment for group in subgroups)], whole.horizons[-1]
    counts = np.array([_count(part, cause, last) for part in parts])
    # The table of characteristics counts the events at any time.
    later = [events_by(part, cause, np.inf) for part in parts] - counts[:, 1]
    rough = is_small(later, smallest).any()
    cells = np.array(
        [[f"{n:,}", roughly(k, smallest) if rough else f"{k:,}"] for n, k, _ in counts], object
    )
    for by in dict.fromkeys(group.by for group in subgroups):
        own = 1 + np.flatnonzero([group.by == by for group in subgroups])
        hidden = _hidden([counts[0], *counts[own]], smallest)[:, :2]
        cells[own] = np.where(hidden, HIDDEN, cells[own])
    return pd.DataFrame(cells, columns=["People", "Events"])


def _forest(name: str, title: str, rows: pd.DataFrame, labels: list[str], colour: str) -> Plot:
    panels = []
    for metric in AT_A_HORIZON:
        own = rows[rows["metric"] == metric].set_index("Subgroup").reindex(labels)
        ratio = metric == "oe_ratio"
        ends = own[["value", "lower", "upper"]].where(own["value"].gt(0) | (not ratio))
        guide = 1 if metric in ("oe_ratio", "calibration_slope") else own["value"].iloc[0]
        if ends["value"].notna().any():
            value, lower, upper = ends.to_numpy(float).T
            panels.append(
                Forest("", HEADINGS[metric], labels, value, lower, upper, guide, ratio, colour)
            )
    reading = (
        "Each square is a subgroup's score, with its 95% interval. The dotted line is everyone's "
        "AUC or Brier score, or perfect calibration. Among many subgroups, one in twenty will miss "
        "it by chance."
    )
    return Plot(name, f"Scores by subgroup: {title}", reading, panels, 2, 0.55 + 0.2 * len(labels))

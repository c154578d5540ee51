"""What may be shared of the scores in subgroups, whose counts add up to known totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hazardformer.common.privacy import counts_to_keep, is_small, to_hide
from hazardformer.disclosure.shared_counts import as_range
from hazardformer.disclosure.shared_scores import OBSERVED_RISK, without_few_events
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.tabulation import COLUMNS
from hazardformer.models import traits_of
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.performance import events_by
from hazardformer.validation.subgroup_differences import differences, is_clear
from hazardformer.validation.subgroups import Subgroup
from hazardformer.validation.verdict import FEWEST_EVENTS

# Without censoring, each of these metrics reveals the number of events.
_COUNTING_METRICS = [OBSERVED_RISK, "brier_null", "ipa"]


class SubgroupCounts(NamedTuple):
    """The people, and the events of a cause by the last horizon: of everyone, then each subgroup.

    Events are `in_ranges` if few came after that horizon. `any_events` marks the rows with some.
    """

    people: list[int | None]
    events: list[str | None]
    in_ranges: bool
    any_events: list[bool]


@dataclass(frozen=True)
class SharedSubgroups:
    """Each subgroup's column and level (`keys`), its table of `scores`, and the `counts`.

    `differences` compares one model's scores at the last horizon with those in each column's
    largest subgroup. Those with enough events, for any cause of interest, are `judged`, and some
    of these are `clear`.
    """

    keys: list[tuple[str, str]]
    scores: list[pd.DataFrame]
    counts: dict[Cause, SubgroupCounts]
    differences: pd.DataFrame


def share_subgroups(
    subgroups: list[Subgroup],
    whole: Assessment,
    smallest: int,
    model: str | None = None,
    cause: Cause | None = None,
) -> SharedSubgroups | None:
    """Release the subgroups of the `whole` assessment, or return None if there are none."""
    if not subgroups:
        return None
    scores = list(_scores(subgroups, whole, smallest))
    return SharedSubgroups(
        keys=[(group.by, group.level) for group in subgroups],
        scores=scores,
        counts={own: _counts(subgroups, whole, own, smallest) for own in whole.risks.causes},
        differences=_differences(subgroups, scores, model, whole.horizons[-1], cause),
    )


def _differences(
    subgroups: list[Subgroup],
    scores: list[pd.DataFrame],
    model: str | None,
    horizon: float,
    cause: Cause | None,
) -> pd.DataFrame:
    """Compare the scores that have been released, so that a difference reveals nothing more."""
    tables = []
    for by, pairs in groupby(zip(subgroups, scores, strict=True), lambda pair: pair[0].by):
        parts = {}
        rows = {}
        for group, own in pairs:
            parts[group.level] = group.assessment
            rows[group.level] = own[(own["model"] == model) & (own["time"] == horizon)]
        largest = max(parts, key=lambda level: (len(rows[level]) > 0, len(parts[level].y)))
        table = differences(by, {largest: rows[largest]} | rows)
        fewest_events = [
            min(int(events_by(parts[level], row.cause, horizon)) for level in (row.level, largest))
            for row in table.itertuples()
        ]
        tables.append(table.assign(judged=np.array(fewest_events) >= FEWEST_EVENTS))
    table = pd.concat([own for own in tables if len(own)] or tables[:1], ignore_index=True)
    if cause is not None:
        table["judged"] &= table["cause"] == cause
    clear = is_clear(table[table["judged"]])
    return table.assign(clear=clear.reindex(table.index, fill_value=False).astype(bool))


def _scores(subgroups: list[Subgroup], whole: Assessment, smallest: int) -> Iterator[pd.DataFrame]:
    """Yield each subgroup's scores, without those that reveal a hidden count."""
    times = whole.risks.times
    without_covariates = [n for n in whole.risks.by_model if not traits_of(n).uses_covariates]
    for _, levels in groupby(subgroups, lambda group: group.by):
        parts = [group.assessment for group in levels]
        has_hidden_count: dict[tuple, Any] = {
            (cause, time): _hidden(whole, parts, cause, time, smallest).any(axis=1) | is_close
            for cause in whole.risks.causes
            for time, is_close in _close_times(whole, parts, cause, smallest).items()
        }
        for position, part in enumerate(parts):
            rows = without_few_events(part.scores.metrics[COLUMNS], part, smallest)
            rows = without_few_events(rows, whole, smallest)
            protected = [key for key, hidden in has_hidden_count.items() if hidden[position]]
            is_protected = pd.MultiIndex.from_frame(rows[["cause", "time"]]).isin(protected)
            counts_events = rows["metric"].isin(_COUNTING_METRICS)
            counts_events |= rows["model"].isin(without_covariates)
            rows = rows[~(is_protected & counts_events)]
            # Scores over all times are comparable only if the subgroup reaches the last time.
            yield rows if len(part.risks.times) == len(times) else rows.dropna(subset="time")


def _close_times(
    whole: Assessment, parts: list[Assessment], cause: Cause, smallest: int
) -> pd.Series:
    """Mark the times at which some part's events are only a few from another count of them."""
    is_close = np.zeros(len(whole.risks.times), bool)
    for part in parts:
        known = [0, *events_by(part, cause, np.array([whole.horizons[-1], np.inf]))]
        is_close |= ~counts_to_keep(smallest, events_by(part, cause, whole.risks.times), known)
    return pd.Series(is_close, whole.risks.times)


def _counts(
    subgroups: list[Subgroup], whole: Assessment, cause: Cause, smallest: int
) -> SubgroupCounts:
    last = whole.horizons[-1]
    parts = [whole, *(group.assessment for group in subgroups)]
    people, events, _ = np.transpose([_count(part, cause, last) for part in parts])
    # The table of characteristics counts the events at any time, so it reveals the later ones.
    later = np.array([events_by(part, cause, np.inf) for part in parts]) - events
    in_ranges = bool(is_small(later, smallest).any())
    hidden = [np.zeros((1, 3), bool)]
    for _, levels in groupby(subgroups, lambda group: group.by):
        hidden.append(_hidden(whole, [g.assessment for g in levels], cause, last, smallest))
    hide_people, hide_events, _ = np.vstack(hidden).T
    written = [
        as_range(count, smallest, total) if in_ranges else f"{count:,}"
        for count, total in zip(events, events + later, strict=True)
    ]
    return SubgroupCounts(
        people=[None if hide else int(n) for n, hide in zip(people, hide_people, strict=True)],
        events=[None if hide else n for n, hide in zip(written, hide_events, strict=True)],
        in_ranges=in_ranges,
        any_events=(events > 0).tolist(),
    )


def _count(part: Assessment, cause: Cause, time: float) -> np.ndarray:
    """Count the people, those with the cause by a time, and the others."""
    people = len(part.y)
    events = events_by(part, cause, time)
    return np.array([people, events, people - events])


def _hidden(
    whole: Assessment, parts: list[Assessment], cause: Cause, time: float, smallest: int
) -> np.ndarray:
    """Mark which of each part's three counts to hide, given the whole's."""
    counts = [_count(part, cause, time) for part in parts]
    in_no_part = _count(whole, cause, time) - np.sum(counts, axis=0)
    return to_hide([*counts, in_no_part], smallest)[:-1]

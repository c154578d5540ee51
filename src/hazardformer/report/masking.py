"""Keeping few people from showing through groups, curves and scores."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hazardformer.common.privacy import is_small
from hazardformer.evaluation.assessment import Assessment
from hazardformer.survival.outcomes import Cause

HIDDEN = "hidden"


def why_hidden(smallest: int) -> str:
    """Explain the mark, for the note of a table that has it."""
    return f"A cell is {HIDDEN} if it is of fewer than {smallest} people, or would give one away."


def pooled(counts: np.ndarray, fewest: int) -> list[list[int]]:
    """Group the places of the counts above 0, by merging the smallest until all reach `fewest`."""
    groups = [[place] for place in np.flatnonzero(counts).tolist()]
    while len(groups) > 1:
        first, second, *rest = sorted(groups, key=lambda group: counts[group].sum())
        if counts[first].sum() >= fewest:
            break
        groups = [sorted(first + second), *rest]
    return sorted(groups)


def spaced(smallest: int, *series: ArrayLike) -> np.ndarray:
    """Mark the points of running counts to keep, so that no count and no step is small."""
    counts = np.column_stack(series)
    kept, last = np.zeros(len(counts), bool), np.zeros(counts.shape[1])
    for place, row in enumerate(counts):
        if not is_small([row, abs(row - last)], smallest).any():
            kept[place], last = True, row
    return kept


def apart(smallest: int, counts: ArrayLike, known: ArrayLike) -> np.ndarray:
    """Mark in turn the running counts that are no small step from one `known` or marked."""
    taken, kept = list(np.asarray(known)), []
    for count in np.asarray(counts):
        kept.append(not is_small(abs(count - np.array(taken)), smallest).any())
        taken += [count] * kept[-1]
    return np.array(kept, bool)


def roughly(count: int, smallest: int) -> str:
    """Write a range, for a count that would give a few people away beside another."""
    low = count - count % (2 * smallest)
    return f"{low:,} to {low + 2 * smallest - 1:,}"


def part_of(count: int, total: int, smallest: int) -> str:
    """Write a count whose total is known: roughly, if it or the rest is small."""
    if not is_small([count, total - count], smallest).any():
        return f"{count:,}"
    return f"fewer than {smallest}" if count < smallest else f"about {total:,}"


def scored_people(assessment: Assessment) -> pd.DataFrame:
    """Return the outcomes of those whom the scores rest on."""
    sample = assessment.sample
    return assessment.y.iloc[np.sort(sample.order[sample.scored])]


def events_by(assessment: Assessment, cause: Cause, times: ArrayLike) -> np.ndarray:
    """Count the people scored who have had this cause by each time."""
    sample = assessment.sample
    own = sample.time[sample.scored & (sample.event == sample.outcomes.causes.index(cause) + 1)]
    return np.searchsorted(own, times, "right")


def without_few_events(table: pd.DataFrame, assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Leave out the rows of a `cause` and `time` that rest on few events, and so count them.

    Times between the horizons also go where a score would move by few events.
    """
    every = assessment.risks.times
    times = table["time"].fillna(every[-1]).to_numpy(float)
    fixed = np.isin(every, [*assessment.horizons, every[-1]])
    few = np.zeros(len(table), bool)
    for cause in assessment.risks.causes:
        counts, own = events_by(assessment, cause, every), (table["cause"] == cause).to_numpy()
        close = every[~fixed & ~apart(smallest, counts, [0, *counts[fixed]])]
        few[own] = is_small(events_by(assessment, cause, times[own]), smallest)
        few[own] |= np.isin(times[own], close)
    return table[~few]


def flagged_counts(table: pd.DataFrame, assessment: Assessment) -> np.ndarray:
    """Count the cases and others above, and then below, each row's `threshold`: (rows, 4)."""
    sample, risks, counts = assessment.sample, assessment.risks, np.zeros((len(table), 4), int)
    groups = table.groupby(["model", "cause", "time"], observed=True, sort=False).indices
    for (model, cause, time), rows in groups.items():
        k = risks.causes.index(cause)
        risk = risks.by_model[model][sample.order, k, np.searchsorted(risks.times, time)]
        case = (sample.event == k + 1) & (sample.time <= time)
        for column, own in enumerate(
            map(np.sort, (risk[case & sample.scored], risk[~case & sample.scored]))
        ):
            below = np.searchsorted(own, table["threshold"].to_numpy()[rows], "right")
            counts[rows, column], counts[rows, column + 2] = len(own) - below, below
    return counts

"""The columns that alone predict the outcome best. A leak that no rule finds is often among them.

People are grouped by a column's levels or fifths, and those without a value are one more group.
For each cause, the groups' observed events O are compared with those expected, E, as in the
log-rank test. That is done in the early and in the late half of the events, so an effect may
change with time. With the deviance D = 2 sum O log(O / E) and its degrees of freedom df, the
strength is::

    1 - exp(-(D - df) / events)

This is the explained randomness of O'Quigley, Xu and Stare (2005), less what chance would give.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, rel_entr
from scipy.stats import rankdata

from hazardformer.cohort.checks.leaks.leak_sample import LeakSample
from hazardformer.cohort.rules import LeakRules
from hazardformer.common.labels import StudyLabels
from hazardformer.survival.outcomes import Cause


class Predictor(NamedTuple):
    """A column's `strength` from 0 to 1, for the `cause` that it predicts best.

    `by_missing` tells whether most of that comes from who has a value at all.
    """

    column: str
    cause: Cause
    strength: float
    by_missing: bool

    def cells(self, labels: StudyLabels) -> dict[str, str]:
        """Return it as a row of a table."""
        return {
            "Covariate": labels.column(self.column),
            "Predicts": labels.cause(self.cause),
            "By": "being missing" if self.by_missing else "its value",
            "Strength": f"{self.strength:.2f}",
        }


def strongest_predictors(X: pd.DataFrame, y: pd.DataFrame, smallest: int) -> list[Predictor]:
    """Return the few strongest columns, in order. A cause needs the `smallest` number of events."""
    fewest_events = max(smallest, LeakRules.FEWEST_CASES)
    sample = LeakSample.of(X, y)
    events = np.bincount(sample.event)
    causes = [_Cause(sample, k) for k in range(1, len(events)) if events[k] >= fewest_events]
    found = []
    for name, column in sample.columns.items():
        groups = _groups(column, name in sample.categories)
        strengths = [cause.strength(groups) for cause in causes]
        if any(strengths):
            best = causes[np.argmax(strengths)]
            by_missing = best.strength(np.minimum(groups, 1)) > max(strengths) / 2
            found.append(Predictor(name, best.label, max(strengths), by_missing))
    return sorted(found, key=lambda predictor: -predictor.strength)[: LeakRules.LISTED]


def _groups(column: np.ndarray, is_category: bool) -> np.ndarray:
    """Number each person's group, with 0 for a missing value."""
    filled = ~np.isnan(column)
    values = column[filled]
    groups = np.zeros(len(column), int)
    groups[filled] = 1 + (values if is_category else 5 * rankdata(values) / (len(values) + 1))
    return groups


class _Cause:
    """Each person's observed and expected events of one cause: (early and late, people)."""

    def __init__(self, sample: LeakSample, code: int) -> None:
        case = sample.event == code
        early = sample.time <= np.median(sample.time[case])
        halves = [half for half in (case & early, case & ~early) if half.any()]
        weight = sample.weight / sample.weight[case][0]  # so that the events are those sampled
        self.label = sample.labels[code]
        self.observed = weight * np.array(halves)
        self.expected = weight * np.array([sample.expected(half) for half in halves])

    def strength(self, groups: np.ndarray) -> float:
        """Return how well the groups predict this cause, or 0 if chance could explain it."""
        observed, expected = (
            np.array([np.bincount(groups, half) for half in counts])
            for counts in (self.observed, self.expected)
        )
        deviance = 2 * rel_entr(observed, expected).sum()
        freedom = np.count_nonzero(expected) - len(expected)
        if not freedom or chdtrc(freedom, max(deviance, 0)) > LeakRules.LISTED_LEVEL:
            return 0.0
        return float(-np.expm1(-(deviance - freedom) / observed.sum()))

"""Columns that tell who had an event.

A strong predictor does so too, but it acts through the hazard. The cases that it marks come early,
and the people whom it marks are censored like anyone else while they are at risk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import poisson

from hazardformer.cohort.checks.leaks.by_name import is_named_like_an_event
from hazardformer.cohort.checks.leaks.leak_sample import (
    Leaks,
    LeakSample,
    overlap_p_value,
    spearman,
)
from hazardformer.cohort.rules import EventLeakRules as Rules
from hazardformer.cohort.rules import LeakRules


@dataclass(frozen=True)
class _Sign:
    """Some of a column's values, and how closely they must go with a group to be a leak.

    Attributes
    ----------
    text : str
        The values in words.
    values : ndarray
        Marks them among the column's sorted distinct values.
    excess : float
        They leak if their share in the group exceeds their share outside it by this much.
    cover : float
        They also leak if they hardly occur outside the group, and this share of it has them.
    may_predict : bool
        Whether a real predictor could look like this.
    direction : int
        1 if they are the column's high numbers, -1 if the low ones, and else 0.
    tries : float
        How many such sets of values were tried, to correct the p-value.
    """

    text: str
    values: np.ndarray
    excess: float = np.inf
    cover: float = np.inf
    may_predict: bool = True
    direction: int = 0
    tries: float = 1


@dataclass(frozen=True)
class _OutcomeGroup:
    """The people with some of the sample's `outcomes`, such as all cases."""

    sample: LeakSample
    text: str
    outcomes: np.ndarray

    @cached_property
    def rows(self) -> np.ndarray:
        return self.outcomes[self.sample.event]

    @property
    def is_censored(self) -> bool:
        return bool(self.outcomes[0])

    def shares(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn counts (values, outcomes) into each value's share inside the group, and outside."""
        people = counts * self.sample.sizes / counts.sum(axis=0).clip(1)
        inside = people[:, self.outcomes].sum(axis=1)
        outside = people[:, ~self.outcomes].sum(axis=1)
        return inside / inside.sum(), outside / outside.sum()

    def precision(self, inside: float, outside: float) -> float:
        """Return the share who are in the group, of those with values that have these shares."""
        members = inside * self.sample.sizes[self.outcomes].sum()
        others = outside * self.sample.sizes[~self.outcomes].sum()
        return members / (members + others)

    def beyond_chance(self, marked: np.ndarray, tries: float) -> bool:
        """Tell whether more of the `marked` people are in the group than chance explains."""
        both = (marked & self.rows).sum()
        p_value = overlap_p_value(both, len(marked), self.rows.sum(), marked.sum())
        if both < Rules.FEWEST_PEOPLE or p_value * tries >= LeakRules.LEVEL:
            return False
        # Those who entered early have more events, so compare within periods (Mantel-Haenszel).
        period = self.sample.entry_period
        people = np.bincount(period).clip(1)
        share_in_group = np.bincount(period, self.rows) / people
        share_marked = np.bincount(period, marked) / people
        expected = people @ (share_in_group * share_marked)
        variance = people @ (
            share_in_group * (1 - share_in_group) * share_marked * (1 - share_marked)
        )
        return bool(both - expected > Rules.WITHIN_PERIOD_Z * np.sqrt(variance))

    def is_predicted_by(self, score: np.ndarray, marked: np.ndarray) -> bool:
        """Tell whether a high score acts on the hazard, as it would if it were known at entry."""
        time = self.sample.time
        rows = self.rows
        earlier = -spearman(score[rows], time[rows])
        if earlier < max(Rules.EARLIER_CORRELATION, Rules.EARLIER_Z / np.sqrt(rows.sum())):
            return False
        # As in the log-rank test: how many other outcomes the marked would have by their times.
        weight = self.sample.weight / self.sample.weight[~rows].mean()
        place = np.unique(time, return_inverse=True)[1]
        at_risk = np.bincount(place, weight)[::-1].cumsum()[::-1]
        hazard = np.bincount(place, weight * ~rows) / at_risk
        expected = (weight * (hazard.cumsum()[place] - hazard[place] * rows))[marked].sum()
        observed = (marked & ~rows).sum()
        return (
            observed > Rules.OTHER_OUTCOMES_SHARE * expected
            or poisson.cdf(observed, expected) > Rules.OTHER_OUTCOMES_LEVEL
        )


def leaks_of_the_event(sample: LeakSample) -> Leaks:
    """Yield the columns in which some values go too closely with one outcome."""
    kinds = sample.case_groups() | {"without an event": np.arange(len(sample.labels)) == 0}
    groups = [_OutcomeGroup(sample, text, outcomes) for text, outcomes in kinds.items()]
    groups = [group for group in groups if group.rows.any() and not group.rows.all()]
    for name, column in sample.columns.items():
        if name == sample.entry_date_column:
            continue
        distinct, codes = np.unique(column, return_inverse=True)
        filled = ~np.isnan(distinct)
        shape = (len(distinct), len(sample.labels))
        cells = np.ravel_multi_index((codes, sample.event), shape)
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        for group in groups:
            inside, outside = group.shares(counts)
            for sign in _signs(name, group, filled, counts.sum(axis=1), inside - outside):
                shares = inside[sign.values].sum(), outside[sign.values].sum()
                if _is_leak(sign, group, codes, *shares):
                    yield name, f"{sign.text} mainly for people {group.text}"


def _signs(
    name: str, group: _OutcomeGroup, filled: np.ndarray, counts: np.ndarray, excess: np.ndarray
) -> Iterator[_Sign]:
    """Yield the sets of values to try. The arrays have an entry for each distinct value."""
    place = np.arange(len(filled))
    usual = place == (counts * filled).argmax()
    cover_if_empty = Rules.COVER_OF_MOST if group.is_censored else Rules.COVER_OF_MISSING
    cover_if_unusual = Rules.COVER_OF_MOST if group.is_censored else Rules.COVER
    yield _Sign("it is filled", filled, Rules.EXCESS_OF_MISSING, cover=0, may_predict=False)
    yield _Sign("it is empty", ~filled, Rules.EXCESS_OF_MISSING, cover_if_empty, may_predict=False)
    yield _Sign("it differs from its most common value", filled & ~usual, cover=cover_if_unusual)
    if group.is_censored:
        return  # the other signs mirror those of the cases, or mark people who are well protected

    values = filled.sum()
    is_category = name in group.sample.categories
    named = is_named_like_an_event(name)
    if values <= LeakRules.FEW_VALUES:
        named_flag = named and values <= Rules.VALUES_IF_NAMED
        yield _Sign(
            "some of its values occur",
            excess > 0,
            Rules.EXCESS_IF_NAMED if named_flag else Rules.EXCESS,
            cover=1,
            may_predict=not named_flag,
            tries=2.0 ** (values - 1),  # the ways to split the values in two
        )
    if values <= (LeakRules.FEW_VALUES if is_category else Rules.CODED_NUMBERS):
        for value in np.flatnonzero(filled & (excess > Rules.EXCESS_OF_ONE_VALUE)):
            yield _Sign(
                "one of its values occurs",
                place == value,
                cover=Rules.COVER,
                may_predict=not named,
                tries=Rules.TRIES_IF_NAMED if named else 1,
            )
    else:
        yield _Sign("its most common value occurs", usual, Rules.EXCESS, Rules.COVER_OF_MOST)
    if not is_category:
        excess_up_to = np.cumsum(excess * filled)
        cuts = [
            ("its high values occur", place > excess_up_to.argmin(), 1),
            ("its low values occur", place <= excess_up_to.argmax(), -1),
        ]
        for text, side, direction in cuts:
            yield _Sign(
                text,
                side & filled,
                Rules.EXCESS_OF_CUT,
                direction=direction,
                tries=Rules.TRIES_OF_CUT,
            )


def _is_leak(
    sign: _Sign, group: _OutcomeGroup, codes: np.ndarray, inside: float, outside: float
) -> bool:
    """Judge values that have these shares inside and outside the group."""
    if inside <= outside:
        return False
    excess = inside - outside
    precision = group.precision(inside, outside)
    beyond_predictors = excess >= Rules.EXCESS_BEYOND_PREDICTORS or not sign.may_predict
    least_precision = Rules.PRECISION_BEYOND_PREDICTORS if beyond_predictors else Rules.PRECISION
    separates = excess >= sign.excess and precision >= least_precision
    confined = (
        inside >= sign.cover
        and outside <= Rules.CONFINED_RATIO * inside
        and precision >= Rules.CONFINED_PRECISION
    )
    if not (separates or confined):
        return False
    marked = sign.values[codes]
    if not group.beyond_chance(marked, sign.tries):
        return False
    if beyond_predictors or group.is_censored:
        return True
    score = sign.direction * codes if sign.direction else marked
    return not group.is_predicted_by(score, marked)

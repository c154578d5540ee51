"""Columns that tell who had an event.

A strong predictor does so too. But it acts through the hazard: the cases that it marks come early,
and those whom it marks are censored like anyone else while they are at risk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import hypergeom, poisson

from hazardformer.cohort.leaks.names import names_an_event
from hazardformer.cohort.leaks.sample import CHANCE, FEW_VALUES, Found, Sample, spearman


@dataclass(frozen=True)
class _Sign:
    """Some of a column's values, and how closely they must go with a group to be a leak.

    Either their share inside the group exceeds that outside by `gap`, or they are all but confined
    to it and `cover` this share of it. `rising` is +1 or -1 if they are its high or low numbers.
    """

    text: str
    values: np.ndarray
    gap: float = np.inf
    cover: float = np.inf
    may_predict: bool = True
    rising: int = 0
    tried: float = 1


@dataclass(frozen=True)
class _Group:
    """The people with some of the outcomes."""

    sample: Sample
    text: str
    outcomes: np.ndarray

    @cached_property
    def rows(self) -> np.ndarray:
        return self.outcomes[self.sample.event]

    def shares(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn counts (values, outcomes) into each value's share inside, and outside."""
        people = counts * self.sample.sizes / counts.sum(0).clip(1)
        inside, outside = people[:, self.outcomes].sum(1), people[:, ~self.outcomes].sum(1)
        return inside / inside.sum(), outside / outside.sum()

    def precision(self, inside: float, outside: float) -> float:
        """Return the share who are in the group, of those with a sign that has these shares."""
        sizes = self.sample.sizes
        members = inside * sizes[self.outcomes].sum()
        return members / (members + outside * sizes[~self.outcomes].sum())

    def beyond_chance(self, shown: np.ndarray, tried: float) -> bool:
        both = (shown & self.rows).sum()
        chance = hypergeom.sf(both - 1, len(shown), self.rows.sum(), shown.sum())
        if both < 5 or chance * tried >= CHANCE:
            return False
        # Those who entered early have more events. Compare like with like (Mantel and Haenszel).
        period = self.sample.period
        people = np.bincount(period).clip(1)
        members, marked = (np.bincount(period, each) / people for each in (self.rows, shown))
        variance = people @ (members * (1 - members) * marked * (1 - marked))
        return bool(both - people @ (members * marked) > 3.5 * np.sqrt(variance))

    def predicted_by(self, score: np.ndarray, shown: np.ndarray) -> bool:
        """Tell whether a high score hastens the event, as it would if it were known at entry."""
        time, rows = self.sample.time, self.rows
        earlier = -spearman(score[rows], time[rows])
        if earlier < max(0.05, 2 / np.sqrt(rows.sum())):
            return False
        # As in the log-rank test: the other outcomes that those shown would have by their times.
        weight = self.sample.weight / self.sample.weight[~rows].mean()
        place = np.unique(time, return_inverse=True)[1]
        at_risk = np.bincount(place, weight)[::-1].cumsum()[::-1]
        hazard = np.bincount(place, weight * ~rows) / at_risk
        expected = (weight * (hazard.cumsum()[place] - hazard[place] * rows))[shown].sum()
        seen = (shown & ~rows).sum()
        return seen > expected / 10 or poisson.cdf(seen, expected) > 100 * CHANCE


def by_event(sample: Sample) -> Found:
    kinds = sample.cases() | {"without an event": np.arange(len(sample.labels)) == 0}
    groups = [_Group(sample, text, outcomes) for text, outcomes in kinds.items()]
    groups = [group for group in groups if 0 < group.rows.sum() < len(sample.event)]
    for name, column in sample.columns.items():
        if name == sample.clock:
            continue
        distinct, codes = np.unique(column, return_inverse=True)
        shape = (len(distinct), len(sample.labels))
        cells = np.ravel_multi_index((codes, sample.event), shape)
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        for group in groups:
            inside, outside = group.shares(counts)
            for sign in _signs(name, group, ~np.isnan(distinct), counts.sum(1), inside - outside):
                if _leaks(
                    sign, group, codes, inside[sign.values].sum(), outside[sign.values].sum()
                ):
                    yield name, f"{sign.text} mainly for people {group.text}"


def _signs(
    name: str, group: _Group, filled: np.ndarray, counts: np.ndarray, excess: np.ndarray
) -> Iterator[_Sign]:
    """Yield what to try. `excess` is each value's share inside the group less that outside."""
    place, censored = np.arange(len(filled)), group.outcomes[0]
    yield _Sign("it is filled", filled, 0.6, 0, may_predict=False)
    yield _Sign("it is empty", ~filled, 0.6, 0.5 if censored else 0.15, may_predict=False)
    usual = place == (counts * filled).argmax()
    yield _Sign("it leaves its usual value", filled & ~usual, cover=0.5 if censored else 0.1)
    if censored:  # the rest mirror the signs of cases, or mark those who are well protected
        return
    if filled.sum() <= FEW_VALUES:
        hinted = filled.sum() <= 4 and names_an_event(name)
        gap, tried = 0.3 if hinted else 0.8, 2.0 ** (filled.sum() - 1)
        yield _Sign("some of its values occur", excess > 0, gap, 1, not hinted, tried=tried)
    if filled.sum() <= (FEW_VALUES if name in group.sample.categories else 5):
        hinted = names_an_event(name)
        tried = 1e-3 if hinted else 1  # few columns have such a name, so less evidence will do
        for own in np.flatnonzero(filled & (excess > 0.09)):
            yield _Sign("one of its values occurs", place == own, np.inf, 0.1, not hinted, 0, tried)
    else:
        yield _Sign("its usual value occurs", usual, 0.8, 0.5)
    if name not in group.sample.categories:
        below = np.cumsum(excess * filled)
        high, low = place > below.argmin(), place <= below.argmax()
        yield _Sign("its high values occur", high & filled, 0.85, rising=1, tried=10)
        yield _Sign("its low values occur", low & filled, 0.85, rising=-1, tried=10)


def _leaks(sign: _Sign, group: _Group, codes: np.ndarray, inside: float, outside: float) -> bool:
    if inside <= outside:
        return False
    gap, precision = inside - outside, group.precision(inside, outside)
    confined = inside >= sign.cover and outside <= 0.02 * inside and precision >= 0.9
    close = gap >= sign.gap and precision >= (0.2 if gap >= 0.95 or not sign.may_predict else 0.5)
    if not (confined or close) or not group.beyond_chance(shown := sign.values[codes], sign.tried):
        return False
    if gap >= 0.95 or not sign.may_predict or group.outcomes[0]:
        return True
    return not group.predicted_by(sign.rising * codes if sign.rising else shown, shown)

"""Observed and expected events in the follow-up that a file adds to the last one.

A store keeps nobody's time or event, but only a life table: the person-time in each interval since
entry, and the number of events. The added follow-up is the difference between two such tables. Its
expected events follow by indirect standardisation::

    expected = sum over the intervals of (added person-time) * (mean hazard of those at risk)
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError
from hazardformer.models import RiskModel
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.panel import DEATH
from hazardformer.validation.held_out import held_out_risks

ANY_CAUSE = ""
_INTERVALS = 20
_MOST_PREDICTED = 10_000  # people, which is plenty for a mean hazard
_LAST_PART = 0.2  # of a model's follow-up, whose mean hazard is carried on past its end
# Past that end, the hazard may fall or rise like a Weibull hazard of any shape in this range.
_WEIBULL_SHAPES = (0, 4)
_LEAST_SURVIVAL = 1e-12


class LifeTable(BaseModel):
    """A file's person-time in the intervals that have these `ends`, and each cause's events.

    Times count from entry, or from the `landmark`. Sampling weights are not applied, as a survey
    renews them with each release. A count below the `smallest` cell is raised to it.
    """

    landmark: float | None
    ends: list[float]
    person_time: list[float]
    events: dict[str, int]
    smallest: int

    @classmethod
    def of(cls, cohort: Cohort, smallest: int) -> Self:
        """Tabulate a cohort. The intervals are shortest at first, where hazards change fastest."""
        followed = settled(_from_start(cohort))
        ends = followed.waves[followed.waves > 0]
        if not len(ends):
            ends = followed.time.max() * np.linspace(0, 1, _INTERVALS + 1)[1:] ** 2
        events = _events(followed).sum(axis=0).clip(min=smallest)
        return cls(
            landmark=common_landmark(cohort),
            ends=ends.tolist(),
            person_time=[float(f"{time:.5g}") for time in _person_time(followed, ends).sum(axis=0)],
            events=dict(zip(map(str, followed.causes), events.tolist(), strict=True)),
            smallest=smallest,
        )

    def emptied(self) -> Self:
        """Return a table of nobody, to which a file adds its whole follow-up."""
        nobody = {"person_time": [0.0] * len(self.ends), "events": dict.fromkeys(self.events, 0)}
        return self.model_copy(update=nobody)


class Departed(NamedTuple):
    """The `share` of a cause's events that left the file, and the `variance` of their number."""

    share: float
    variance: float


@dataclass(frozen=True)
class AddedEvents:
    """One cause's events in the added follow-up.

    Attributes
    ----------
    observed, expected : float
        The counts. Corrections can make `observed` negative.
    least, most : float
        The range of `expected`, where hazards had to be carried past the end of the training data.
    known, known_expected : float
        The observed and expected events in the earlier follow-up of the people who stayed.
    gone : float
        The variance of the number of events that left the file with their people.
    design_effect : float
        The factor by which clustering raises the variance of a count.
    """

    observed: float
    expected: float
    least: float
    most: float
    known: float = 0.0
    known_expected: float = 0.0
    gone: float = 0.0
    design_effect: float = 1.0


@dataclass(frozen=True)
class AddedFollowUp:
    """The events by cause, and of `ANY_CAUSE`. `by_model` is false if crude rates were used."""

    events: dict[str, AddedEvents]
    by_model: bool

    @classmethod
    def since(
        cls,
        table: LifeTable,
        cohort: Cohort,
        seen: np.ndarray,
        retained: float,
        model: RiskModel,
        departed: Mapping[str, Departed] | None = None,
        implausible: np.ndarray | None = None,
    ) -> Self:
        """Compare a cohort with an earlier `table`.

        `seen` marks the people of the earlier file, of whom the share `retained` are still here.
        Those who left are taken to have had their share of the events, unless `departed` is more
        precise. New people with `implausible` values are given the mean hazard of the others.
        """
        people = _from_start(cohort)
        followed = settled(people)
        seen = people.X.index.isin(cohort.X.index[seen])
        # One more interval takes all follow-up that is longer than any before.
        ends = np.append(table.ends, max(followed.time.max(), 1.01 * table.ends[-1]))
        time = _person_time(followed, ends)
        events = _events(followed)
        counts = events.sum(axis=0).clip(min=table.smallest)
        groups = [seen, ~seen]
        if implausible is not None:
            plausible = ~seen & ~people.X.index.isin(cohort.X.index[implausible])
            groups[1] = plausible if plausible.any() else ~seen

        last = table.ends[-1]
        rates = [_crude_rates(followed, ends, last)] * len(groups)
        by_model = False
        if _can_predict(model, people):
            with suppress(InputError):  # such as for a column that is now excluded
                rates = [_model_rates(model, people[np.flatnonzero(own)], ends) for own in groups]
                last = model.follow_up(table.landmark)
                by_model = True

        time_then = retained * np.append(table.person_time, 0)
        added_time = [time[seen].sum(axis=0) - time_then, time[~seen].sum(axis=0)]
        expected = rates[0] * added_time[0] + rates[1] * added_time[1]  # (causes, intervals)
        bounds = [_weibull_factor(ends, last, shape) for shape in _WEIBULL_SHAPES]
        residuals = events - np.where(seen[:, None], time @ rates[0].T, time @ rates[1].T)

        names = list(map(str, followed.causes))
        parts = {name: [row] for row, name in enumerate(names) if name in table.events}
        if len(parts) > 1:
            parts[ANY_CAUSE] = [row for (row,) in parts.values()]
        left = {
            name: _events_left(count, retained, (departed or {}).get(name))
            for name, count in table.events.items()
        }
        found = {}
        for name, rows in parts.items():
            before = sum(table.events[names[row]] for row in rows)
            gone, variance = np.sum([left[names[row]] for row in rows], axis=0)
            by_interval = expected[rows].sum(axis=0)
            least, most = np.sort([max(by_interval @ bound, 0) for bound in bounds])
            found[name] = AddedEvents(
                observed=counts[rows].sum() - (before - gone),
                expected=max(by_interval.sum(), 0),
                least=0 if before == table.smallest else least,  # which may hide a smaller count
                most=most,
                known=before - gone,
                known_expected=rates[0][rows].sum(axis=0) @ time_then,
                gone=variance,
                design_effect=_design_effect(followed, residuals[:, rows].sum(axis=1)),
            )
        return cls(found, by_model)


def _events_left(events: int, retained: float, departed: Departed | None) -> tuple[float, float]:
    """Return how many `events` left the file with their people, and that number's variance."""
    by_chance = (1 - retained) * events
    if departed is None or departed.variance >= by_chance:
        return by_chance, by_chance  # a Poisson count
    return departed.share * events, departed.variance


def settled(cohort: Cohort) -> Outcomes:
    """Return the outcomes since entry that later follow-up cannot revise: in a panel, the deaths.

    A new wave of visits brings many diagnoses at once, of people whose deaths may be known already.
    """
    followed = cohort.outcomes.since_entry()
    if followed.panel is None:
        return followed
    died = followed.panel.died.astype(int)
    return Outcomes(followed.panel.end, died, [DEATH], cluster=followed.cluster)


def common_landmark(cohort: Cohort) -> float | None:
    """Return the landmark that a life table counts from. People's own may move between files."""
    is_shared = cohort.own_landmark is None and cohort.outcomes.panel is None
    return next(iter(cohort.layout.landmark), None) if is_shared else None


def _from_start(cohort: Cohort) -> Cohort:
    return cohort if common_landmark(cohort) is None else cohort.at_landmark()


def _can_predict(model: RiskModel, people: Cohort) -> bool:
    """A panel's model does not predict all deaths, nor does any predict before a landmark."""
    is_plain = people.outcomes.panel is None and people.own_landmark is None
    return is_plain and model.causes_ == people.causes


def _events(followed: Outcomes) -> np.ndarray:
    """Mark each person's event: (people, causes)."""
    return followed.event[:, None] == np.arange(1, len(followed.causes) + 1)


def _person_time(followed: Outcomes, ends: np.ndarray) -> np.ndarray:
    """Return each person's time in each interval: (people, intervals)."""
    return np.diff(np.minimum(followed.time[:, None], ends), prepend=0)


def _model_rates(model: RiskModel, people: Cohort, ends: np.ndarray) -> np.ndarray:
    """Return a model's mean hazards (causes, intervals) of the people at risk in each interval."""
    if not len(people):
        return np.zeros((len(model.causes_), len(ends)))
    people = people[np.arange(0, len(people), 1 + len(people) // _MOST_PREDICTED)]
    last = model.follow_up(people.landmark)
    times = np.append(ends[ends < last], last)
    risk = held_out_risks(model, people, times)
    # The hazard of any event is minus the change in log survival. Causes share it as they do risk.
    survival = (1 - risk.sum(axis=1, keepdims=True)).clip(min=_LEAST_SURVIVAL)
    chances = np.diff(risk, prepend=0).clip(min=0)
    shares = _ratio(chances, chances.sum(axis=1, keepdims=True))
    rates = _carried_on(-np.diff(np.log(survival), prepend=0) * shares, times, ends)
    time = _person_time(people.outcomes.since_entry(), ends)
    return _ratio(np.einsum("pci,pi->ci", rates, time), time.sum(axis=0))


def _crude_rates(followed: Outcomes, ends: np.ndarray, last: float) -> np.ndarray:
    """Return events over person-time (causes, intervals), from the follow-up until `last`."""
    times = ends[ends <= last]
    interval = np.searchsorted(times, followed.time)[:, None] == np.arange(len(times))
    events = _events(followed).T.astype(float) @ interval
    rates = _ratio(events, _person_time(followed, times).sum(axis=0))
    return _carried_on(rates * np.diff(times, prepend=0), times, ends)


def _carried_on(hazards: np.ndarray, times: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Turn the cumulative hazards between `times` into rates in the intervals with these `ends`.

    The `times` are the first `ends`, and the last time that is known. Intervals that end later
    have the mean rate of the last part.
    """
    widths = np.diff(times, prepend=0)
    is_late = times > (1 - _LAST_PART) * times[-1]
    late_rate = hazards[..., is_late].sum(axis=-1, keepdims=True) / widths[is_late].sum()
    known = (hazards / widths)[..., : np.count_nonzero(ends <= times[-1])]
    return np.concatenate([known, late_rate.repeat(len(ends) - known.shape[-1], -1)], axis=-1)


def _weibull_factor(ends: np.ndarray, last: float, shape: float) -> np.ndarray:
    """Return a Weibull hazard in each interval past `last`, over that in the last part before."""
    middles = ends - np.diff(ends, prepend=0) / 2
    growth = np.maximum(middles / ((1 - _LAST_PART / 2) * last), 1)
    return np.where(ends > last, growth ** (shape - 1), 1)


def _design_effect(followed: Outcomes, residuals: np.ndarray) -> float:
    """Return the variance of the clusters' sums of martingale residuals, over that of people."""
    residuals = residuals - residuals.mean()
    by_cluster = followed.by_cluster(residuals)
    return max(float(_ratio(by_cluster @ by_cluster, residuals @ residuals)), 1)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, where 0 / 0 is 0."""
    return top / np.where(bottom > 0, bottom, 1)

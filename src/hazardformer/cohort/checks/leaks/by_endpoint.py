"""The time and the status of another endpoint.

Two endpoints of one follow-up end on the same day for everyone who has neither, and for everyone
in whom one event ends both. No covariate repeats the time so exactly.
"""

import numpy as np
from scipy.special import gammainc

from hazardformer.cohort.checks.leaks.by_name import name_one_endpoint
from hazardformer.cohort.checks.leaks.leak_sample import Leaks, LeakSample, overlap_p_value
from hazardformer.cohort.rules import EndpointRules as Rules
from hazardformer.cohort.rules import LeakRules


def other_endpoints(sample: LeakSample) -> Leaks:
    """Yield the columns with the time or the status of another endpoint."""
    for name, column in sample.numbers.items():
        yield from endpoint_columns(sample, name, column)


def endpoint_columns(sample: LeakSample, name: str, times: np.ndarray) -> Leaks:
    """If these `times` are an endpoint's, yield their column, and then the endpoint's status."""
    # Each contrast is a pair: those who may have had that endpoint, and those who then have not.
    order = _order_against_follow_up(times, sample)
    if order is not None:
        yield name, "it equals the follow-up time for many people, like another endpoint's time"
        last = times == np.nanmax(times)
        case = sample.event > 0
        contrasts = [
            (order < 0, (order == 0) & ~case),  # a relapse before death
            ((order > 0) & ~last, last),  # a death after relapse
            ((order == 0) & case, order < 0),  # a death that ends a stay in hospital
        ]
    elif _within_follow_up(times, sample.time):
        yield name, "it is empty or lies within follow-up, like the time of an earlier event"
        contrasts = [(~np.isnan(times), np.isnan(times))]
    else:
        return
    for other, column in sample.columns.items():
        values = _distinct(column)
        if 1 < len(values) <= Rules.STATUS_VALUES and (
            name_one_endpoint(name, other)
            or any(_separates(column, value, *pair) for value in values for pair in contrasts)
        ):
            yield other, "it is the status of another endpoint"


def filled_with_leaks(sample: LeakSample, leaks: list[str]) -> Leaks:
    """Yield the columns that are filled only after another endpoint, such as a donor's type."""
    incomplete = {
        name: ~np.isnan(column) for name, column in sample.columns.items() if np.isnan(column).any()
    }
    for leak in leaks:
        column = sample.columns[leak]
        values = _distinct(column)
        groups = [~np.isnan(column)]
        if len(values) == 2:
            groups += [column == value for value in values]
        for marked in groups:
            if 0 < marked.mean() < Rules.MARKED_SHARE:
                for name, filled in incomplete.items():
                    if _is_filled_only_for(marked, filled):
                        yield name, f"it is filled only together with {leak!r}"


def _distinct(column: np.ndarray) -> np.ndarray:
    return np.unique(column[~np.isnan(column)])


def _is_filled_only_for(marked: np.ndarray, filled: np.ndarray) -> bool:
    if filled[~marked].any() or filled[marked].mean() <= Rules.COMPANION_FILLED_SHARE:
        return False
    return overlap_p_value(filled.sum(), len(marked), marked.sum(), filled.sum()) < LeakRules.LEVEL


def _within_follow_up(times: np.ndarray, follow_up: np.ndarray) -> bool:
    """Tell whether the times that are filled never pass the follow-up, as many would by chance."""
    filled = times[~np.isnan(times)]
    if (
        len(filled) > Rules.FILLED_SHARE * len(follow_up)
        or len(np.unique(filled)) < Rules.FEWEST_EVENT_TIMES
        or (times > follow_up).any()
    ):
        return False
    chance_to_pass = np.searchsorted(np.sort(follow_up), filled, side="left") / len(follow_up)
    return bool(np.prod(1 - chance_to_pass) < LeakRules.LEVEL)


def _separates(column: np.ndarray, usual: float, had: np.ndarray, had_not: np.ndarray) -> bool:
    """Tell whether those who `had_not` the endpoint have the usual value, and the others do not."""
    filled = ~np.isnan(column)
    unusual_if_had = column[had & filled] != usual
    unusual_if_not = column[had_not & filled] != usual
    if not (len(unusual_if_had) and len(unusual_if_not)):
        return False
    if unusual_if_had.mean() - unusual_if_not.mean() < Rules.STATUS_EXCESS:
        return False
    people = len(unusual_if_had) + len(unusual_if_not)
    unusual = unusual_if_had.sum() + unusual_if_not.sum()
    p_value = overlap_p_value(unusual_if_had.sum(), people, len(unusual_if_had), unusual)
    return p_value < Rules.STATUS_LEVEL


def _order_against_follow_up(times: np.ndarray, sample: LeakSample) -> np.ndarray | None:
    """Return -1, 0 or 1 where the times end before, with or after follow-up, in any unit.

    Return None unless they often end with it.
    """
    follow_up = sample.time
    distinct = np.unique(times[times > 0])
    follow_ups, counts = np.unique(follow_up, return_counts=True)
    if min(len(distinct), len(follow_ups)) < Rules.FEWEST_TIMES:
        return None
    # Many people may leave on one closing day, and share some value by chance.
    usable = (times > 0) & (follow_up > 0) & (follow_up != follow_ups[counts.argmax()])
    for rows in (usable, usable & (sample.event == 0), usable & (sample.event > 0)):
        if rows.sum() < Rules.FEWEST_PEOPLE:
            continue
        unit = _commonest(times[rows] / follow_up[rows])
        rounding = max(np.diff(distinct).min(), unit * np.diff(follow_ups).min())
        for factor in Rules.WIDTHS:
            width = factor * np.maximum(rounding, times / Rules.PARTS)
            if _often_match(times[rows], unit * follow_up[rows], width[rows]):
                return np.sign(((times - unit * follow_up) / width).round())
    return _order_by_closing_day(times, follow_up) if len(distinct) > Rules.CLOSING_TIMES else None


def _commonest(ratios: np.ndarray) -> float:
    """Return the ratio that most of them nearly share."""
    ratios = np.sort(ratios)
    ends = np.searchsorted(ratios, Rules.UNIT_RATIO * ratios)
    first = (ends - np.arange(len(ratios))).argmax()
    return float(np.median(ratios[first : ends[first]]))


def _often_match(times: np.ndarray, follow_up: np.ndarray, width: np.ndarray) -> bool:
    """Tell whether matches far outnumber both near misses and chance matches.

    A predictor misses narrowly as often as it matches. A match lies in a band of one `width`
    around the follow-up, and a near miss in one of the two bands beside it.
    """
    distance = abs(times - follow_up) / width
    matches = distance <= 0.5
    near_misses = (distance > 0.5) & (distance <= 1.5)
    chance_matches = abs(times - np.roll(follow_up, 1)) / width <= 0.5
    expected = max(near_misses.sum() / 2, chance_matches.sum()) + 1
    return bool(
        matches.mean() >= Rules.SAME_TIME_SHARE
        and matches.sum() >= Rules.OVER_CHANCE * expected
        and gammainc(matches.sum(), expected) < Rules.MATCH_LEVEL  # Poisson's upper tail
        and len(np.unique(times[matches])) >= Rules.FEWEST_TIMES
    )


def _order_by_closing_day(times: np.ndarray, follow_up: np.ndarray) -> np.ndarray | None:
    """Return the order where both stop on one closing day: in one unit, or one always first."""
    end = np.nanmax(times)
    closing = follow_up.max()
    at_both_ends = (times == end) & (follow_up == closing)
    if at_both_ends.sum() < max(Rules.FEWEST_PEOPLE, Rules.SAME_TIME_SHARE * len(follow_up)):
        return None

    def order_of(values: np.ndarray) -> np.ndarray:
        return np.sign((values / end - follow_up / closing).round(Rules.CLOSING_DECIMALS))

    order = order_of(times)
    by_chance = order_of(np.roll(times, 1))
    one_is_first = any(
        not (order == side).any() and (by_chance == side).sum() > Rules.CLOSING_CHANCE_COUNT
        for side in (-1, 1)
    )
    return order if end == closing or one_is_first else None

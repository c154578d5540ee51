"""The time and the status of another endpoint.

Two endpoints of one follow-up end on the same day for everyone who has neither, and for everyone
in whom one event ends both. No covariate repeats the time so exactly.
"""

import numpy as np
from scipy.special import gammainc

from hazardformer.cohort.checks.leaks.by_time import ENTRY, best_partners, numbers_with_entry
from hazardformer.cohort.checks.leaks.leak_sample import Leaks, LeakSample, distinct, go_together
from hazardformer.cohort.rules import LeakRules as Rules


def other_endpoints(sample: LeakSample) -> Leaks:
    """Yield the columns with the time, the date or the age at another endpoint, and its status."""
    found = [
        leak
        for name, own in sample.numbers.items()
        for leak in _endpoint_columns(sample, name, own)
    ]
    yield from found
    numbers = numbers_with_entry(sample, skipped=dict(found))
    for later, earlier, *_ in best_partners(numbers, sample.time, np.ones(len(sample.time), bool)):
        difference = numbers[later] - numbers[earlier]
        if later != ENTRY and not (difference < 0).any():
            yield from _endpoint_columns(sample, later, difference)


def _endpoint_columns(sample: LeakSample, name: str, times: np.ndarray) -> Leaks:
    """If these `times` are an endpoint's, yield their column, and then the endpoint's status."""
    if len(distinct(times)) < Rules.FEWEST_TIMES:
        return
    # Each contrast is a pair: those who may have had that endpoint, and those who then have not.
    contrasts = [(~np.isnan(times), np.isnan(times))]  # a time that only its cases have
    order = _order_against_follow_up(times, sample)
    if order is not None:
        yield name, "it equals the follow-up time for many people, like another endpoint's time"
        last = times == np.nanmax(times)
        case = sample.event > 0
        contrasts += [
            (order < 0, (order == 0) & ~case),  # a relapse before death
            ((order > 0) & ~last, last),  # a death after relapse
            ((order > 0) & case, (order == 0) & ~case),  # the same, without a closing day
            ((order == 0) & case, order < 0),  # a death that ends a stay in hospital
        ]
    elif _within_follow_up(times, sample.time):
        yield name, "it is empty or lies within follow-up, like the time of an earlier event"
    else:
        return
    for other, column in sample.columns.items():
        values = distinct(column)
        if 1 < len(values) <= Rules.STATUS_VALUES and any(
            _separates(column, value, *pair) for value in values for pair in contrasts
        ):
            yield other, "it is the status of another endpoint"


def filled_with_leaks(sample: LeakSample, leaks: list[str]) -> Leaks:
    """Yield the columns that are filled only after another endpoint, such as a donor's type."""
    filled = {name: ~np.isnan(column) for name, column in sample.columns.items()}
    for leak in leaks:
        values = distinct(sample.columns[leak])
        groups = [sample.columns[leak] == value for value in values] if len(values) == 2 else []
        for marked in (filled[leak], *groups):
            # If nearly everyone is marked, a few empty rows would empty any two columns.
            if marked.mean() < 1 - Rules.COVER:
                for name, own in filled.items():
                    within = not own[~marked].any() and 2 * own.sum() > marked.sum()
                    if within and go_together(marked, own):
                        yield name, f"it is filled only together with {leak!r}"


def _within_follow_up(times: np.ndarray, follow_up: np.ndarray) -> bool:
    """Tell whether the times that are filled never pass the follow-up, as many would by chance."""
    empty = np.isnan(times)
    if empty.mean() < Rules.STRAY or (times > follow_up).any():
        return False
    chance_to_pass = np.searchsorted(np.sort(follow_up), times[~empty]) / len(follow_up)
    return bool(np.prod(1 - chance_to_pass) < Rules.LEVEL)


def _separates(column: np.ndarray, usual: float, had: np.ndarray, had_not: np.ndarray) -> bool:
    """Tell whether those who `had_not` the endpoint have the usual value, and the others do not."""
    rows = (had | had_not) & ~np.isnan(column)
    had = had[rows]
    unusual = column[rows] != usual
    if had.all() or not had.any():
        return False
    return unusual[had].mean() - unusual[~had].mean() > Rules.EXCESS and go_together(had, unusual)


def _order_against_follow_up(times: np.ndarray, sample: LeakSample) -> np.ndarray | None:
    """Return -1, 0 or 1 where the times end before, with or after follow-up, in any unit.

    Return None unless they often end with it.
    """
    follow_up = sample.time
    follow_ups, counts = np.unique(follow_up, return_counts=True)
    # Many people may leave on one closing day, and share some value by chance.
    usable = (times > 0) & (follow_up > 0) & (follow_up != follow_ups[counts.argmax()])
    for rows in (usable, usable & (sample.event == 0), usable & (sample.event > 0)):
        if rows.sum() < Rules.FEWEST_TIMES:
            continue
        unit = _commonest(times[rows] / follow_up[rows])
        rounding = max(np.diff(distinct(times)).min(), unit * np.diff(follow_ups).min())
        width = np.maximum(rounding, times * Rules.SAME_TIME)
        if _often_match(times[rows], unit * follow_up[rows], width[rows]):
            return np.sign(((times - unit * follow_up) / width).round())
    return None


def _commonest(ratios: np.ndarray) -> float:
    """Return the ratio that most of them nearly share."""
    ratios = np.sort(ratios)
    ends = np.searchsorted(ratios, (1 + Rules.SAME_TIME) * ratios)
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
        matches.mean() >= Rules.COVER
        and matches.sum() >= Rules.OVER_CHANCE * expected
        and gammainc(matches.sum(), expected) < Rules.LEVEL  # Poisson's upper tail
        and len(distinct(times[matches])) >= Rules.FEWEST_TIMES
    )

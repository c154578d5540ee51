"""The time and the status of another endpoint.

Two endpoints of one follow-up end on the same day for everyone who has neither, and for those
whom one event ends both. No covariate repeats the time so exactly.
"""

import numpy as np
from scipy.special import gammainc
from scipy.stats import hypergeom

from hazardformer.cohort.leaks.names import named_alike
from hazardformer.cohort.leaks.sample import CHANCE, Found, Sample

_SHARE = 0.1  # the least share of people for whom both times are the same
_STATUSES = 5


def other_endpoints(sample: Sample) -> Found:
    for name, column in sample.numbers.items():
        yield from endpoint(sample, name, column)


def endpoint(sample: Sample, name: str, times: np.ndarray) -> Found:
    """Yield the column that holds these times, if they are an endpoint's, and then its status."""
    # Each contrast has those who may have had that endpoint, and those who would then be spared.
    if (lead := _lead(times, sample)) is not None:
        yield name, "it ends when follow-up does for many people, like another endpoint's time"
        last, case = times == np.nanmax(times), sample.event > 0
        contrasts = [
            (lead < 0, (lead == 0) & ~case),  # a relapse before death
            ((lead > 0) & ~last, last),  # a death after relapse
            ((lead == 0) & case, lead < 0),  # a death that ends a stay in hospital
        ]
    elif _within_follow_up(times, sample.time):
        yield name, "it is empty or falls within follow-up, like the time of an event on the way"
        contrasts = [(~np.isnan(times), np.isnan(times))]
    else:
        return
    for other, column in sample.columns.items():
        values = np.unique(column[~np.isnan(column)])
        if 1 < len(values) <= _STATUSES and (
            named_alike(name, other)
            or any(_parts(column, value, *contrast) for value in values for contrast in contrasts)
        ):
            yield other, "it is the status of another endpoint"


def companions(sample: Sample, leaks: list[str]) -> Found:
    """Yield the columns that are filled only after another endpoint, as a donor's type is."""
    gappy = {name: ~gaps for name, own in sample.columns.items() if (gaps := np.isnan(own)).any()}
    for leak in leaks:
        column = sample.columns[leak]
        values = np.unique(column[~np.isnan(column)])
        marks = [~np.isnan(column), *(column == value for value in values if len(values) == 2)]
        for marked in marks:
            # A few empty rows would empty any two columns.
            if not 0 < marked.mean() < 0.9:
                continue
            for name, filled in gappy.items():
                if not filled[~marked].any() and filled[marked].mean() > 0.5:
                    both = filled.sum()
                    if hypergeom.sf(both - 1, len(marked), marked.sum(), both) < CHANCE:
                        yield name, f"it is filled only along with {leak!r}"


def _within_follow_up(times: np.ndarray, time: np.ndarray) -> bool:
    """Tell whether those that are filled never pass the time, though by chance many would."""
    own = times[~np.isnan(times)]
    if len(own) > 0.95 * len(time) or len(np.unique(own)) < 10 or (times > time).any():
        return False
    chances = np.searchsorted(np.sort(time), own, side="left") / len(time)
    return bool(np.prod(1 - chances) < CHANCE)


def _parts(column: np.ndarray, usual: float, had: np.ndarray, spared: np.ndarray) -> bool:
    """Tell whether the spared have the usual value, and those who had the endpoint another."""
    filled = ~np.isnan(column)
    had, spared = column[had & filled] != usual, column[spared & filled] != usual
    if not (len(had) and len(spared)) or had.mean() - spared.mean() < 0.85:
        return False
    people, marked = len(had) + len(spared), had.sum() + spared.sum()
    return bool(hypergeom.sf(had.sum() - 1, people, len(had), marked) < 10 * CHANCE)


def _lead(times: np.ndarray, sample: Sample) -> np.ndarray | None:
    """Return -1, 0 or 1 as they end before, with or after follow-up, if often with it."""
    distinct, (own, counts) = (
        np.unique(times[times > 0]),
        np.unique(sample.time, return_counts=True),
    )
    if len(distinct) < 5 or len(own) < 5:
        return None
    # Many may leave on one closing day, and share some value by chance.
    telling = (times > 0) & (sample.time > 0) & (sample.time != own[counts.argmax()])
    for rows in (telling, telling & (sample.event == 0), telling & (sample.event > 0)):
        if rows.sum() < 10:
            continue
        unit = _commonest(times[rows] / sample.time[rows])
        rounding = max(np.diff(distinct).min(), unit * np.diff(own).min())
        for widths in (1, 3):
            width = widths * np.maximum(rounding, times / 250)
            if _coincide(times[rows], unit * sample.time[rows], width[rows]):
                return np.sign(((times - unit * sample.time) / width).round())
    return _lead_by_closing(times, sample.time) if len(distinct) > 15 else None


def _commonest(ratios: np.ndarray) -> float:
    """Return the ratio that most of them share, to within 1%."""
    ratios = np.sort(ratios)
    ends = np.searchsorted(ratios, 1.01 * ratios)
    first = (ends - np.arange(len(ratios))).argmax()
    return float(np.median(ratios[first : ends[first]]))


def _coincide(times: np.ndarray, time: np.ndarray, width: np.ndarray) -> bool:
    """Tell whether hits far outnumber both near misses, as no predictor's do, and chance hits."""
    apart, by_chance = (abs(times - each) / width for each in (time, np.roll(time, 1)))
    hits, near = apart <= 0.5, (apart > 0.5) & (apart <= 1.5)
    expected = max(near.sum() / 2, (by_chance <= 0.5).sum()) + 1
    return bool(
        hits.mean() >= _SHARE
        and hits.sum() >= 3 * expected
        and gammainc(hits.sum(), expected) < CHANCE / 10  # Poisson's upper tail
        and len(np.unique(times[hits])) >= 5
    )


def _lead_by_closing(times: np.ndarray, time: np.ndarray) -> np.ndarray | None:
    """As `_lead`, where both stop on one closing day: in one unit, or with one always first."""
    end, own_end = np.nanmax(times), time.max()
    both = (times == end) & (time == own_end)
    if both.sum() < max(10, _SHARE * len(time)):
        return None
    lead = np.sign((times / end - time / own_end).round(2))
    by_chance = np.sign((np.roll(times, 1) / end - time / own_end).round(2))
    nested = any(not (lead == side).any() and (by_chance == side).sum() > 20 for side in (-1, 1))
    return lead if end == own_end or nested else None

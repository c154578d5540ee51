"""Columns that tell when an event came: alone, or with another as two ages do.

They are judged among cases. For the censored, a later entry rightly means a shorter time.
"""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from hazardformer.cohort.leaks.endpoints import endpoint
from hazardformer.cohort.leaks.sample import (
    CHANCE,
    FEW_VALUES,
    Found,
    Sample,
    correlation,
    level_means,
    spearman,
)

_ENTRY = "(entry)"
_PARTNERS = 3  # for each column, the most promising others that are tried with it


def by_time(sample: Sample) -> Found:
    groups = [outcomes[sample.event] for outcomes in sample.cases().values()]
    for name, column in sample.columns.items():
        coded, filled = name in sample.categories, ~np.isnan(column)
        for rows in groups:
            values, time = column[rows & filled], sample.time[rows & filled]
            if len(time) < 10 or (coded and len(np.unique(values)) > FEW_VALUES):
                continue
            values = level_means(values, rankdata(time)) if coded else values
            if _follows(values, time, None if coded else column, sample):
                yield name, "it follows the time closely"
            elif _are_bands(values, time) or (coded and _are_bands(values > values.min(), time)):
                yield name, "its values mark bands of the time"
            elif not filled.all() and _are_bands(filled[rows], sample.time[rows]):
                yield name, "whether it is filled depends on the time alone"


def _follows(
    values: np.ndarray, time: np.ndarray, column: np.ndarray | None, sample: Sample
) -> bool:
    """Tell whether the cases' values go with their times more closely than a predictor's could."""
    likeness = spearman(values, time)
    if abs(likeness) <= 0.85 or not _beyond_chance(likeness, len(time)):
        return False
    if abs(likeness) > 0.95 or column is None:
        return abs(likeness) > 0.95
    # No predictor foretells the time of censoring as well as that of the event.
    censored = ~np.isnan(column) & (sample.event == 0)
    return censored.sum() >= 10 and spearman(column[censored], sample.time[censored]) > 0.85


def _beyond_chance(likeness: float, rows: int) -> bool:
    t = abs(likeness) * np.sqrt((rows - 2) / max(1 - likeness**2, 1e-12))
    return bool(2 * stdtr(rows - 2, -t) < CHANCE)


def _are_bands(values: np.ndarray, time: np.ndarray) -> bool:
    ranks = rankdata(values)
    in_order = min(_disorder(ranks, time), _disorder(-ranks, time)) < 0.01
    return in_order and _beyond_chance(spearman(ranks, time), len(time))


def _disorder(ranks: np.ndarray, along: np.ndarray) -> float:
    """Return 0 if the ranks never fall `along` the other values, and about 1 if unrelated.

    It is 1 less Spearman's correlation, as a share of the highest that the ranks' ties allow.
    """
    places = np.arange(len(ranks)) - (len(ranks) - 1) / 2
    return 1 - ranks[np.argsort(along, kind="stable")] @ places / (np.sort(ranks) @ places or 1)


def by_pair(sample: Sample, known: Collection[str]) -> Found:
    """Find the later of two ages, dates or bands, and totals that are a rate times the time."""
    numbers = {name: own for name, own in sample.numbers.items() if name not in known}
    if sample.entry is not None:
        numbers[_ENTRY] = sample.entry
    numbers = {name: own for name, own in numbers.items() if len(np.unique(own)) > 1}
    columns = numbers | _ordered(sample, numbers, known)
    blamed: dict[str, str] = {}
    for later, earlier in _pairs(columns, sample):
        if later != _ENTRY and earlier not in blamed:
            blamed.setdefault(later, earlier)
    for later, earlier in blamed.items():
        other = "the time of entry" if earlier == _ENTRY else repr(earlier)
        yield later, f"together with {other} it gives the time"
    everyone = np.ones(len(sample.time), bool)
    for later, earlier in _suspects(numbers, sample.time, everyone):
        between = numbers[later] - numbers[earlier]
        if later != _ENTRY and not (between < 0).any():
            yield from endpoint(sample, later, between)


def _ordered(
    sample: Sample, numbers: dict[str, np.ndarray], known: Collection[str]
) -> dict[str, np.ndarray]:
    """Score the levels of each category by the number that goes with it best, if one does."""
    names = [name for name in sample.columns if name in sample.categories and name not in known]
    if not (names and numbers):
        return {}
    z, found = _standardised(np.column_stack(list(numbers.values()))), {}
    for name in names:
        codes = sample.columns[name]
        if len(levels := np.unique(codes)) <= FEW_VALUES:
            members = (codes == levels[:, None]).astype(float)
            explained = ((members @ z) ** 2 / members.sum(1)[:, None].clip(1)).sum(0) / len(z)
            if explained.max() > 0.2:
                found[name] = level_means(codes, list(numbers.values())[explained.argmax()])
    return found


def _standardised(x: np.ndarray) -> np.ndarray:
    """Centre and scale each column, with 0 for gaps."""
    filled = ~np.isnan(x)
    centred = np.where(filled, x - np.nansum(x, 0) / filled.sum(0).clip(1), 0)
    spread = centred.std(0)
    return centred / np.where(spread > 0, spread, np.inf)


def _pairs(columns: dict[str, np.ndarray], sample: Sample) -> Iterator[tuple[str, str]]:
    """Yield the column to blame and its partner, for each pair that gives the time."""
    logs = {name: _log(own) for name, own in columns.items() if not (own < 0).any()}
    for outcomes in sample.cases().values():
        cases = outcomes[sample.event]
        for scale, time in ((columns, sample.time), (logs, _log(sample.time))):
            for name, other in _suspects(scale, time, cases):
                rows = cases & ~np.isnan(scale[name] + scale[other] + time)
                own, partner = scale[name][rows], scale[other][rows]
                if (slopes := _joint_slopes(own, partner, time[rows])) is None:
                    continue
                # Of an age and a count back from it, such as the year of birth, the age is later.
                later = slopes[1] > 0 if slopes[0] > 0 else abs(own.mean()) < abs(partner.mean())
                yield (name, other) if later else (other, name)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _suspects(
    columns: dict[str, np.ndarray], time: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, str]]:
    """Yield each column with others that explain much of it, once the time is added."""
    if len(columns) < 2 or rows.sum() < 20:
        return
    names, z = list(columns), _standardised(np.column_stack([*columns.values(), time])[rows])
    r = z.T @ z / len(z)
    between, own = r[:-1, :-1], r[:-1, -1]
    left = (1 - between**2).clip(1e-9)
    partial = (own[:, None] - between * own) ** 2 / (left * (1 - own**2).clip(1e-9))  # squared
    unexplained = left * (1 - partial)
    unexplained[(partial * len(z) < 9) | (unexplained > 0.6 * (1 - own[:, None] ** 2))] = np.inf
    for name, row in zip(names, unexplained, strict=True):
        yield from ((name, names[k]) for k in np.argsort(row)[:_PARTNERS] if row[k] < 0.6)


def _joint_slopes(own: np.ndarray, partner: np.ndarray, time: np.ndarray) -> np.ndarray | None:
    """Return the slopes of a line in the partner and the time, if it alone orders the column."""
    if len(own) < 20:
        return None
    x, ranks = _standardised(np.column_stack([partner, time])), rankdata(own)
    slopes = np.linalg.lstsq(x, own - own.mean())[0]
    alone = min(_disorder(ranks, sign * part) for part in x.T for sign in (1, -1))
    # Least squares finds the line only roughly when the column is in bands.
    together = min(_disorder(ranks, x @ (slopes * [1, k])) for k in np.geomspace(0.5, 2, 9))
    rest = [each - x[:, 0] * (x[:, 0] @ each) / len(x) for each in (own, x[:, 1])]
    matters = abs(correlation(*rest)) * np.sqrt(len(own)) > 3.5
    return slopes if matters and together < min(0.05, alone / 5) else None

"""Columns that tell when an event came: alone, or as a pair such as the ages at entry and exit.

Such a column is target leakage: it was not known at entry, and makes predictions look too good.
They are judged among cases. For the censored, a later entry rightly means a shorter time.
"""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from hazardformer.cohort.checks.leaks.by_endpoint import endpoint_columns
from hazardformer.cohort.checks.leaks.leak_sample import (
    Leaks,
    LeakSample,
    level_means,
    pearson,
    spearman,
)
from hazardformer.cohort.rules import LeakRules
from hazardformer.cohort.rules import TimeLeakRules as Rules

Columns = dict[str, np.ndarray]

_ENTRY = "(entry)"  # the name of the time of entry among the columns
# These keep divisions finite where a correlation is perfect.
_LEAST_VARIANCE = 1e-9
_LEAST_RANK_VARIANCE = 1e-12


def leaks_of_the_time(sample: LeakSample) -> Leaks:
    """Yield the columns that give the cases' times by themselves."""
    groups = [outcomes[sample.event] for outcomes in sample.case_groups().values()]
    for name in sample.columns:
        for cases in groups:
            reason = _how_it_gives_the_time(sample, name, cases)
            if reason:
                yield name, reason


def _how_it_gives_the_time(sample: LeakSample, name: str, cases: np.ndarray) -> str | None:
    column = sample.columns[name]
    filled = ~np.isnan(column)
    values = column[cases & filled]
    time = sample.time[cases & filled]
    is_category = name in sample.categories
    if len(time) < Rules.FEWEST_CASES:
        return None
    if is_category:
        if len(np.unique(values)) > LeakRules.FEW_VALUES:
            return None
        values = level_means(values, rankdata(time))  # this orders the levels by their times

    correlation = spearman(values, time)
    too_close = abs(correlation) > Rules.CORRELATION or (
        abs(correlation) > Rules.CORRELATION_WITH_CENSORED
        and not is_category
        and _follows_censoring(column, sample)
    )
    if too_close and _beyond_chance(correlation, len(time)):
        return "it is very strongly correlated with the follow-up time"
    if _are_bands(values, time) or (is_category and _are_bands(values > values.min(), time)):
        return "each of its values stands for a range of the time"
    if not filled.all() and _are_bands(filled[cases], sample.time[cases]):
        return "the follow-up time alone decides whether it is missing"
    return None


def _follows_censoring(column: np.ndarray, sample: LeakSample) -> bool:
    censored = ~np.isnan(column) & (sample.event == 0)
    return (
        censored.sum() >= Rules.FEWEST_CASES
        and spearman(column[censored], sample.time[censored]) > Rules.CORRELATION_WITH_CENSORED
    )


def _beyond_chance(correlation: float, people: int) -> bool:
    """Test a rank correlation by Student's t."""
    freedom = people - 2
    t = abs(correlation) * np.sqrt(freedom / max(1 - correlation**2, _LEAST_RANK_VARIANCE))
    return bool(2 * stdtr(freedom, -t) < LeakRules.LEVEL)


def _are_bands(values: np.ndarray, time: np.ndarray) -> bool:
    """Tell whether the values only rise, or only fall, with the time."""
    ranks = rankdata(values)
    in_order = min(_disorder(ranks, time), _disorder(-ranks, time)) < Rules.BANDS_DISORDER
    return in_order and _beyond_chance(spearman(ranks, time), len(time))


def _disorder(ranks: np.ndarray, along: np.ndarray) -> float:
    """Return 0 if the ranks never fall `along` the other values, and about 1 if unrelated.

    It is 1 minus Spearman's correlation divided by the highest one that the ranks' ties allow.
    """
    places = np.arange(len(ranks)) - (len(ranks) - 1) / 2
    highest = np.sort(ranks) @ places
    return 1 - ranks[np.argsort(along, kind="stable")] @ places / (highest or 1)


def leaks_in_pairs(sample: LeakSample, skipped: Collection[str]) -> Leaks:
    """Yield the later of two ages, dates or bands, and totals that are a rate times the time."""
    numbers = {name: own for name, own in sample.numbers.items() if name not in skipped}
    if sample.entry is not None:
        numbers[_ENTRY] = sample.entry
    numbers = {name: own for name, own in numbers.items() if len(np.unique(own)) > 1}
    columns = numbers | _categories_as_numbers(sample, numbers, skipped)
    partners: dict[str, str] = {}
    for later, earlier in _pairs_that_give_the_time(columns, sample):
        if later != _ENTRY and earlier not in partners:
            partners.setdefault(later, earlier)
    for later, earlier in partners.items():
        partner = "the time of entry" if earlier == _ENTRY else repr(earlier)
        yield later, f"together with {partner} it gives the time"

    # The difference of a pair may also be the time to another endpoint, such as a relapse.
    everyone = np.ones(len(sample.time), bool)
    for later, earlier in _promising_pairs(numbers, sample.time, everyone):
        difference = numbers[later] - numbers[earlier]
        if later != _ENTRY and not (difference < 0).any():
            yield from endpoint_columns(sample, later, difference)


def _categories_as_numbers(
    sample: LeakSample, numbers: Columns, skipped: Collection[str]
) -> Columns:
    """Replace each category's levels by their means of the number that it explains best, if any."""
    names = [name for name in sample.columns if name in sample.categories and name not in skipped]
    if not (names and numbers):
        return {}
    columns = list(numbers.values())
    standardised = _standardised(np.column_stack(columns))
    found = {}
    for name in names:
        codes = sample.columns[name]
        levels = np.unique(codes)
        if len(levels) <= LeakRules.FEW_VALUES:
            members = (codes == levels[:, None]).astype(float)  # (levels, people)
            sizes = members.sum(axis=1)[:, None].clip(1)
            explained = ((members @ standardised) ** 2 / sizes).sum(axis=0) / len(codes)
            if explained.max() > Rules.CATEGORY_EXPLAINS:
                found[name] = level_means(codes, columns[explained.argmax()])
    return found


def _standardised(x: np.ndarray) -> np.ndarray:
    """Centre and scale each column, with 0 for a missing value."""
    filled = ~np.isnan(x)
    mean = np.nansum(x, axis=0) / filled.sum(axis=0).clip(1)
    centred = np.where(filled, x - mean, 0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, np.inf)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _pairs_that_give_the_time(columns: Columns, sample: LeakSample) -> Iterator[tuple[str, str]]:
    """Yield the column that is known later and its partner, as sums and then as products."""
    logarithms = {name: _log(own) for name, own in columns.items() if not (own < 0).any()}
    for outcomes in sample.case_groups().values():
        cases = outcomes[sample.event]
        for values, time in ((columns, sample.time), (logarithms, _log(sample.time))):
            for name, other in _promising_pairs(values, time, cases):
                rows = cases & ~np.isnan(values[name] + values[other] + time)
                own = values[name][rows]
                partner = values[other][rows]
                slopes = _slopes_on_partner_and_time(own, partner, time[rows])
                if slopes is None:
                    continue
                on_partner, on_time = slopes
                # Of an age and a count back from it, such as the year of birth, the age is later.
                is_later = on_time > 0 if on_partner > 0 else abs(own.mean()) < abs(partner.mean())
                yield (name, other) if is_later else (other, name)


def _promising_pairs(
    columns: Columns, time: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, str]]:
    """Yield each column with the partners that explain most of it once the time is added."""
    if len(columns) < 2 or rows.sum() < Rules.FEWEST_CASES_FOR_PAIRS:
        return
    names = list(columns)
    standardised = _standardised(np.column_stack([*columns.values(), time])[rows])
    people = len(standardised)
    correlations = standardised.T @ standardised / people
    with_partner = correlations[:-1, :-1]  # (columns, partners)
    with_time = correlations[:-1, -1]
    left_by_partner = (1 - with_partner**2).clip(_LEAST_VARIANCE)
    left_by_time = 1 - with_time**2
    # The squared partial correlation of each column with the time, given each partner.
    partial = (with_time[:, None] - with_partner * with_time) ** 2 / (
        left_by_partner * left_by_time.clip(_LEAST_VARIANCE)
    )
    unexplained = left_by_partner * (1 - partial)
    time_adds_little = partial * people < Rules.SCREENING_CHI_SQUARE
    partner_adds_little = unexplained > Rules.UNEXPLAINED_SHARE * left_by_time[:, None]
    unexplained[time_adds_little | partner_adds_little] = np.inf
    for name, left in zip(names, unexplained, strict=True):
        for partner in np.argsort(left)[: Rules.PARTNERS]:
            if left[partner] < Rules.UNEXPLAINED_SHARE:
                yield name, names[partner]


def _slopes_on_partner_and_time(
    own: np.ndarray, partner: np.ndarray, time: np.ndarray
) -> np.ndarray | None:
    """Regress a column on both. Return the slopes if the two order it, and neither does alone."""
    if len(own) < Rules.FEWEST_CASES_FOR_PAIRS:
        return None
    both = _standardised(np.column_stack([partner, time]))
    partner, time = both.T
    ranks = rankdata(own)
    slopes = np.linalg.lstsq(both, own - own.mean())[0]
    alone = min(_disorder(ranks, sign * one) for one in (partner, time) for sign in (1, -1))
    # Least squares need not give the slopes that order the column best, so others are tried.
    factors = np.geomspace(*Rules.SLOPE_FACTORS)
    together = min(_disorder(ranks, both @ (slopes * [1, factor])) for factor in factors)

    def given_partner(values: np.ndarray) -> np.ndarray:
        return values - partner * (partner @ values) / len(own)

    # The partial correlation of the column with the time, in standard errors.
    z = abs(pearson(given_partner(own), given_partner(time))) * np.sqrt(len(own))
    in_order = together < min(Rules.PAIR_DISORDER, alone / Rules.PAIR_GAIN)
    return slopes if in_order and z > Rules.PAIR_Z else None

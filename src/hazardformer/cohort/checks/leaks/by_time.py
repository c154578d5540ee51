"""Columns that tell when follow-up ended: alone, or as a pair like the ages at entry and exit."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from hazardformer.cohort.checks.leaks.leak_sample import Leaks, LeakSample, distinct, go_together
from hazardformer.cohort.rules import LeakRules as Rules

ENTRY = "(entry)"  # the name of the time of entry among the columns
_LEAST_VARIANCE = 1e-9  # keeps divisions finite where a correlation is perfect


def leaks_of_the_time(sample: LeakSample) -> Leaks:
    """Yield the columns whose values, or whose being filled, follow from the time."""
    case = sample.event > 0
    for name, column in sample.columns.items():
        filled = ~np.isnan(column)
        # Immortal time: to have a value, one had to stay event-free until it was measured.
        first_with_value = sample.time[case & filled].min(initial=np.inf)
        # If any cases have a value, only cases are compared: those with one may be at low risk.
        among = case if first_with_value < np.inf else slice(None)
        if go_together(~filled[among], (case & (sample.time < first_with_value))[among]):
            yield name, "it is filled only for people who stayed event-free for some time"
        rows = filled & (sample.time > 0)  # an illness before entry may be coded as one at time 0
        time = sample.time[rows]
        for values in _orders(column[rows], time, name in sample.categories):
            # A predictor may order the cases' times, and the date of entry those of the censored.
            if _orders_the_time(values, time) and _orders_the_time(
                values[case[rows]], time[case[rows]]
            ):
                yield name, "it rises or falls with the follow-up time, with few exceptions"


def _orders(values: np.ndarray, time: np.ndarray, is_category: bool) -> list[np.ndarray]:
    """Return a number as it is. Order levels by their times, and also mark the first of them."""
    if not is_category:
        return [values]
    if not 1 < len(distinct(values)) <= Rules.FEW_VALUES:
        return []
    means = pd.Series(time).groupby(values).transform("mean").to_numpy()
    return [means, 1.0 * (means > means.min())]


def _orders_the_time(values: np.ndarray, time: np.ndarray) -> bool:
    """Judge by Goodman and Kruskal's gamma, the rank correlation among pairs without a tie."""
    levels = len(distinct(values))
    if min(levels, len(distinct(time))) < 2:
        return False
    tau, p_value = kendalltau(values, time)
    by_value, by_time, by_either = (
        _untied_pairs(own) for own in (values, time, values + 1j * time)
    )
    gamma = tau * np.sqrt(by_value * by_time) / (by_value + by_time - by_either)
    least = Rules.GAMMA_OF_BANDS if levels <= Rules.FEW_VALUES else Rules.GAMMA
    return bool(abs(gamma) > least and p_value < Rules.LEVEL)


def _untied_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(len(values) ** 2 - counts @ counts) / 2


def leaks_in_pairs(sample: LeakSample, skipped: Collection[str]) -> Leaks:
    """Yield the later of two ages or dates, and totals that are a rate times the time."""
    numbers = numbers_with_entry(sample, skipped)
    case = sample.event > 0
    logarithms = {name: _log(own) for name, own in numbers.items() if not (own < 0).any()}
    partners: dict[str, str] = {}
    for columns, time in ((numbers, sample.time), (logarithms, _log(sample.time))):
        for later, earlier, partial, explained in best_partners(columns, time, case):
            if partial > Rules.PAIR_CORRELATION and explained > Rules.PAIR_EXPLAINS:
                partners.setdefault(later, earlier)
    for later, earlier in partners.items():
        # The year of birth also rises with the time, given the age at exit. The age is the smaller.
        larger = abs(np.nanmean(numbers[later])) > abs(np.nanmean(numbers[earlier]))
        if later != ENTRY and not (earlier in partners and larger):
            partner = "the time of entry" if earlier == ENTRY else repr(earlier)
            yield later, f"together with {partner} it gives the time"


def numbers_with_entry(sample: LeakSample, skipped: Collection[str]) -> dict[str, np.ndarray]:
    """Return the columns of numbers that are not `skipped`, and any time of entry."""
    numbers = {name: own for name, own in sample.numbers.items() if name not in skipped}
    return numbers if sample.entry is None else numbers | {ENTRY: sample.entry}


def best_partners(
    columns: dict[str, np.ndarray], time: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, str, float, float]]:
    """Yield each column with the partner that, together with the time, explains most of it.

    With them come the column's partial correlation with the time, and the share explained.
    """
    if len(columns) < 2 or rows.sum() < Rules.FEWEST_CASES:
        return
    names = list(columns)
    table = pd.DataFrame(np.column_stack([*columns.values(), time])[rows])
    standardised = ((table - table.mean()) / table.std()).fillna(0).to_numpy()
    norms = np.linalg.norm(standardised, axis=0).clip(_LEAST_VARIANCE)
    correlations = standardised.T @ standardised / np.outer(norms, norms)
    with_partner = correlations[:-1, :-1]  # (columns, partners)
    with_time = correlations[:-1, -1]
    left_by_partner = (1 - with_partner**2).clip(_LEAST_VARIANCE)
    partial = (with_time[:, None] - with_partner * with_time) / np.sqrt(
        left_by_partner * (1 - with_time**2).clip(_LEAST_VARIANCE)
    )
    explained = 1 - left_by_partner * (1 - partial**2)
    explained[partial * np.sqrt(len(table)) < Rules.PAIR_Z] = 0  # the time must add something
    for own, partner in enumerate(explained.argmax(axis=1)):
        if explained[own, partner]:
            yield names[own], names[partner], partial[own, partner], explained[own, partner]


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))

"""Antolini's time-dependent concordance, which compares risks at each case's own time.

With F[j](u) person j's predicted risk by the time u, it is the share of pairs with::

    F[i](T[i]) > F[j](T[i])

Here i has the cause by the last time scored, and j is followed longer or is censored at T[i]. Equal
risks count half, and under cross-validation pairs form only within a fold. Risks are interpolated
between the times at which they are given.

A pair has its sampling weights, but no censoring weights. So the value depends on the study's
pattern of censoring, and `c_index` is better for comparing studies.

References
----------
Antolini L, Boracchi P, Biganzoli E (2005). A time-dependent discrimination index for survival data.
Statistics in Medicine 24:3927-3944.
"""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.pairs import earlier_below, later_below, rank_against
from hazardformer.evaluation.ranking import concordant_share, surplus
from hazardformer.evaluation.sample import Estimate, Sample, Undefined
from hazardformer.survival.hazards import interpolate

# Everyone is ranked anew at each case's time, while people times rankings stay within the budget.
# Beyond that, neighbouring cases share the time of the middle one.
RANKING_BUDGET = 1_000_000
FEWEST_RANKINGS = 50
FEWEST_TIMES = 5  # with fewer, interpolated risks would say little about the model


def c_td(sample: Sample, cause: int, risk: np.ndarray, times: np.ndarray) -> Estimate:
    """Return the concordance of risks (people, times), in the sample's order."""
    cases = np.flatnonzero((sample.event == cause) & (sample.time <= times[-1]))
    if len(times) < FEWEST_TIMES and not np.isin(sample.time[cases], times).all():
        raise Undefined(f"it needs risks at {FEWEST_TIMES} or more times")
    as_case = np.zeros((2, sample.n))
    as_later = np.zeros((2, sample.n))
    most_rankings = max(FEWEST_RANKINGS, RANKING_BUDGET // sample.n)
    for batch in _batches(cases, sample.time[cases], most_rankings):
        first, middle, last = batch[[0, len(batch) // 2, -1]]
        risk_now = interpolate(risk, times, sample.time[[middle]])[:, 0]
        for fold in np.unique(sample.fold[batch]):
            rows = first + np.flatnonzero(sample.fold[first:] == fold)
            in_batch = (sample.event[rows] == cause) & (rows <= last)
            group = sample.tie_group[rows]
            rank = rank_against(risk_now[rows], in_batch)
            weight = sample.weight[rows]
            as_case[:, rows] += later_below(group, rank, weight, in_batch, with_ties=False)
            if sample.errors:
                case_weight = weight * in_batch
                as_later[:, rows] += earlier_below(
                    group, rank, case_weight, weight > 0, with_ties=False
                )
    value, total = concordant_share(sample.weight * as_case)
    if not sample.errors:
        return Estimate(value)
    terms = sample.weight * (surplus(as_case, value) - surplus(as_later, 1 - value))
    return Estimate(value, terms * sample.n / total)


def _batches(cases: np.ndarray, times: np.ndarray, most: int) -> list[np.ndarray]:
    """Split cases, sorted by time, into batches: one for each distinct time if `most` allows."""
    starts = np.unique(times, return_index=True)[1]
    if len(starts) > most:
        evenly_spaced = times[np.arange(most) * len(times) // most]
        starts = np.unique(np.searchsorted(times, evenly_spaced))
    return np.split(cases, starts)[1:]


C_TD = Metric("c_td", "highest", (0, 1), wilson, ranks=True)

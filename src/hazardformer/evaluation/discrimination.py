"""How well risks rank people. Pairs form only within a fold, and equal risks count half.

Each metric is a weighted share of concordant pairs. A person's influence is the sum, over their
pairs, of the pair's weight times its score's distance from that share.
"""

from collections.abc import Callable

import numpy as np

from hazardformer.evaluation.pairs import earlier_below, later_below, rank_against, weight_below
from hazardformer.evaluation.sample import Estimate, Horizon, Sample, Undefined
from hazardformer.survival.hazards import interpolate

# `c_td` ranks everyone at each case's own time while that takes at most this many rankings.
RANKING_BUDGET = 1_000_000
FEWEST_RANKINGS = 50


def rank_within_folds(at: Horizon, cause: int, risk: np.ndarray) -> np.ndarray:
    """Return the ranks that `auc` and `c_index` take."""
    rank, cases = np.empty(len(risk), np.int32), at.cases(cause)
    for rows in at.sample.folds:
        rank[rows] = rank_against(risk[rows], cases[rows])
    return rank


def auc(at: Horizon, cause: int, rank: np.ndarray) -> Estimate:
    """Compare cases with everyone event-free or with a competing event (Blanche et al. 2013)."""
    case = at.weight * at.cases(cause)
    control = at.weight - case

    def against(weight: np.ndarray) -> np.ndarray:
        return _by_fold(at.sample, lambda r, w: (weight_below(r, w), w.sum()), rank, weight)

    as_case = case * against(control)
    value, total = _share(as_case)
    if not at.sample.errors:
        return Estimate(value)
    terms = _surplus(as_case, value) - _surplus(control * against(case), 1 - value)
    return Estimate(value, at.influence(terms * at.sample.n / total))


def c_index(at: Horizon, cause: int, rank: np.ndarray) -> Estimate:
    """Return the concordance of Wolbers et al. 2014, up to the horizon and with its risks.

    A case is paired with everyone followed longer, or censored at the same time, and with
    everyone whose competing event came no later.
    """
    sample, cases = at.sample, at.cases(cause)
    position, rivals = sample.table.position, at.ended & (sample.event > 0) & ~cases
    rival_weight, case_weight = sample.event_weight * rivals, sample.event_weight * cases
    survivor_weight = case_weight / sample.G[position + 1]
    everyone = np.ones(sample.n, bool)

    def pairs(
        sweep: Callable, weight: np.ndarray, asked: np.ndarray, own_group: bool
    ) -> np.ndarray:
        return _by_fold(sample, lambda *a: sweep(*a, own_group), sample.group, rank, weight, asked)

    with_later = survivor_weight * pairs(later_below, everyone.astype(float), cases, False)
    with_rivals = case_weight * pairs(earlier_below, rival_weight, cases, True)
    value, total = _share(with_later + with_rivals)
    if not sample.errors:
        return Estimate(value)
    as_later = -_surplus(pairs(earlier_below, survivor_weight, everyone, False), 1 - value)
    as_rival = -_surplus(rival_weight * pairs(later_below, case_weight, rivals, True), 1 - value)
    weighted = _surplus(with_later + with_rivals, value) + as_rival
    through_g = sample.censoring_influence(weighted, position)
    through_g += sample.censoring_influence(_surplus(with_later, value), position + 1)
    return Estimate(value, (weighted + as_later + through_g) * sample.n / total)


def c_td(sample: Sample, cause: int, risk: np.ndarray, times: np.ndarray) -> Estimate:
    """Return the concordance of Antolini et al. 2005, for cases up to the last of `times`.

    A case is compared with everyone followed longer, by their risks (people, times) at the
    case's own time. In large cohorts neighbouring cases share the time of the middle one.
    """
    cases = np.flatnonzero((sample.event == cause) & (sample.time <= times[-1]))
    as_case, as_later = np.zeros((2, 2, sample.n))
    for run in _runs(sample.time[cases], max(FEWEST_RANKINGS, RANKING_BUDGET // sample.n)):
        own = cases[run]
        now = interpolate(risk, times, sample.time[own[[len(own) // 2]]])[:, 0]
        for fold in np.unique(sample.fold[own]):
            rows = own[0] + np.flatnonzero(sample.fold[own[0] :] == fold)
            asked = (sample.event[rows] == cause) & (rows <= own[-1])
            order, ones = (sample.group[rows], rank_against(now[rows], asked)), np.ones(len(rows))
            as_case[:, rows] += later_below(*order, ones, asked, False)
            if sample.errors:
                as_later[:, rows] += earlier_below(*order, asked * ones, ones > 0, False)
    value, total = _share(as_case)
    terms = _surplus(as_case, value) - _surplus(as_later, 1 - value)
    return Estimate(value, terms * sample.n / total if sample.errors else None)


def _runs(times: np.ndarray, most: int) -> list[np.ndarray]:
    """Split sorted times into at most `most` runs, one for each distinct time if that fits."""
    starts = np.unique(times, return_index=True)[1]
    if len(starts) > most:
        starts = np.unique(np.searchsorted(times, times[np.arange(most) * len(times) // most]))
    return np.split(np.arange(len(times)), starts)[1:]


def _by_fold(sample: Sample, count: Callable, *arrays: np.ndarray) -> np.ndarray:
    """Return two rows: the weight of each person's partners ranked lower, and of them all."""
    counts = np.empty((2, sample.n))
    for rows in sample.folds:
        counts[0, rows], counts[1, rows] = count(*(array[rows] for array in arrays))
    return counts


def _share(counts: np.ndarray) -> tuple[float, float]:
    concordant, total = counts.sum(1)
    if not total:
        raise Undefined("there is no case with someone to compare with")
    return float(min(concordant / total, 1)), float(total)


def _surplus(counts: np.ndarray, share: float) -> np.ndarray:
    return counts[0] - share * counts[1]

"""The time-dependent concordance of Antolini et al. 2005."""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.pairs import earlier_below, later_below, rank_against
from hazardformer.evaluation.ranking import pair_influence, share, surplus
from hazardformer.evaluation.sample import Estimate, Sample, Undefined
from hazardformer.survival.hazards import interpolate

# Everyone is ranked at each case's own time while that takes at most this many rankings.
RANKING_BUDGET = 1_000_000
FEWEST_RANKINGS = 50
FEWEST_TIMES = 5  # to interpolate risks between


def c_td(sample: Sample, cause: int, risk: np.ndarray, times: np.ndarray) -> Estimate:
    """Compare each case up to the last of `times` with everyone followed longer.

    They are ranked by their risks (people, times) at the case's own time, and a pair has their
    sampling weights alone. In large cohorts neighbouring cases share the time of the middle one.
    """
    cases = np.flatnonzero((sample.event == cause) & (sample.time <= times[-1]))
    if len(times) < FEWEST_TIMES and not np.isin(sample.time[cases], times).all():
        raise Undefined(f"it needs risks at {FEWEST_TIMES} or more times")
    as_case, as_later = np.zeros((2, 2, sample.n))
    for run in _runs(sample.time[cases], max(FEWEST_RANKINGS, RANKING_BUDGET // sample.n)):
        own = cases[run]
        now = interpolate(risk, times, sample.time[own[[len(own) // 2]]])[:, 0]
        for fold in np.unique(sample.fold[own]):
            rows = own[0] + np.flatnonzero(sample.fold[own[0] :] == fold)
            asked = (sample.event[rows] == cause) & (rows <= own[-1])
            order, weight = (
                (sample.tie_group[rows], rank_against(now[rows], asked)),
                sample.weight[rows],
            )
            as_case[:, rows] += later_below(*order, weight, asked, False)
            if sample.errors:
                as_later[:, rows] += earlier_below(*order, asked * weight, weight > 0, False)
    value, total = share(sample.weight * as_case)
    if not sample.errors:
        return Estimate(value)
    terms = sample.weight * (surplus(as_case, value) - surplus(as_later, 1 - value))
    return Estimate(value, pair_influence(sample, terms, 0, total))


def _runs(times: np.ndarray, most: int) -> list[np.ndarray]:
    """Split sorted times into at most `most` runs, one for each distinct time if that fits."""
    starts = np.unique(times, return_index=True)[1]
    if len(starts) > most:
        starts = np.unique(np.searchsorted(times, times[np.arange(most) * len(times) // most]))
    return np.split(np.arange(len(times)), starts)[1:]


C_TD = Metric("c_td", "highest", (0, 1), wilson, ranks=True)

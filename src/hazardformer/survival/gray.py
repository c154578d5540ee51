"""Whether groups differ in the cumulative incidence of a cause.

The tests assume that censoring is independent of the events within each group.

References
----------
Gray RJ (1988). A class of K-sample tests for comparing the cumulative incidence of a competing
risk. Annals of Statistics 16:1141-1154.

Pepe MS, Mori M (1993). Kaplan-Meier, marginal or conditional probability curves in summarizing
competing risks failure time data? Statistics in Medicine 12:737-751.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_AREA_TIMES = 20  # evenly spaced times at which the area under a curve is taken
_NOBODY = 1e-12  # a number of people that is 0 but for rounding


class ChiSquare(NamedTuple):
    """A test statistic, its degrees of freedom and its p-value."""

    chisq: float
    df: int
    p: float


def gray_test(outcomes: Outcomes, group: np.ndarray, cause: int) -> ChiSquare:
    """Test one cause, counted from 1, over the time since entry (Gray 1988, with rho = 0).

    Gray's variance holds only for a simple sample. Under weights or clusters this is instead the
    robust Wald test of the areas under the curves (Pepe and Mori 1993). With nothing to compare,
    the result is NaN.
    """
    outcomes = outcomes.since_entry()
    members = [group == label for label in np.unique(group)]
    nothing_to_compare = ChiSquare(np.nan, 0, np.nan)
    if len(members) < 2 or not (outcomes.event == cause).any():
        return nothing_to_compare
    statistic = _gray_scores if outcomes.is_simple_sample else _area_differences
    contrast, covariance = statistic(outcomes, members, cause)
    df = int(np.linalg.matrix_rank(covariance, hermitian=True))
    chisq = float(contrast @ np.linalg.pinv(covariance, hermitian=True) @ contrast)
    if outcomes.cluster is None:
        return ChiSquare(chisq, df, float(chdtrc(df, chisq))) if df else nothing_to_compare
    # Hotelling's F, as the covariance may rest on few clusters.
    clusters = len(np.unique(outcomes.cluster))
    ratio = chisq * (clusters - df) / (clusters * max(df, 1))
    return ChiSquare(chisq, df, float(fdtrc(df, clusters - df, ratio)))


def _gray_scores(
    outcomes: Outcomes, members: list[np.ndarray], cause: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return Gray's scores of all groups but the last, and their covariance, as R's `cuminc`.

    Arrays are (groups, times). A score sums the group's cases less its share of all cases, which
    is in proportion to N (1 - F(u-)). N is the number at risk over S(u-), with S the all-cause
    survival and F the incidence.
    """
    sets = RiskSets(outcomes)
    event = outcomes.event

    def count(who: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(sets.position, who & m, len(sets.times)) for m in members])

    cases = count(event == cause)
    competing = count((event > 0) & (event != cause))
    all_cases = cases.sum(0)
    at_risk = np.array([sets.total(member) for member in members])
    survival = np.cumprod(1 - _ratio(cases + competing, at_risk), axis=1)
    survival_before = np.pad(survival[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    jumps = survival_before * _ratio(cases, at_risk)
    size = _ratio(at_risk, survival_before)  # N
    total_size = size.sum(0)
    without_the_cause = size * (1 - jumps.cumsum(1) + jumps)
    score = (cases - all_cases * _ratio(without_the_cause, without_the_cause.sum(0))).sum(1)

    # The variances of the counts under the null hypothesis, with corrections for ties.
    pooled_jumps = all_cases / total_size
    pooled_free = 1 - pooled_jumps.cumsum()
    case_ties = 1 - _ratio(all_cases - 1, total_size * survival_before - 1)
    case_variance = case_ties * _ratio(survival_before * pooled_jumps, at_risk)
    competing_ties = 1 - _ratio(competing - 1, at_risk - 1)
    competing_variance = competing_ties * competing * _ratio(survival_before, at_risk) ** 2

    # An event in group g moves every score at once, and again through all later risk sets.
    covariance = np.zeros((len(members), len(members)))
    for g, free_over_survival in enumerate(_ratio(pooled_free, survival)):
        at_once = size * (np.eye(len(members))[:, [g]] - size[g] / total_size)
        steps = at_once * _ratio(pooled_jumps, pooled_free + pooled_jumps)
        later = steps.sum(1, keepdims=True) - steps.cumsum(1)
        of_a_case = at_once + (1 - free_over_survival) * later
        of_a_competing_event = free_over_survival * later
        covariance += (of_a_case * case_variance[g]) @ of_a_case.T
        covariance += (of_a_competing_event * competing_variance[g]) @ of_a_competing_event.T
    return score[:-1], covariance[:-1, :-1]


def _area_differences(
    outcomes: Outcomes, members: list[np.ndarray], cause: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean incidence less the last's, while all are followed."""
    last = min(outcomes.time[member].max() for member in members)
    times = np.linspace(0, last, _AREA_TIMES + 1)[1:]
    area = np.zeros(len(members))
    influence = np.zeros((len(members), len(outcomes)))
    for g, member in enumerate(members):
        curve = AalenJohansenCurve(outcomes[member])
        area[g] = curve.at(times)[cause - 1].mean()
        for passed in curve.sets.passed(times):
            influence[g, member] += curve.influence(cause - 1, passed) / len(times)
    sums = outcomes.by_cluster(influence[:-1] - influence[-1])
    return area[:-1] - area[-1], sums @ sums.T


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with 0 where nobody is left."""
    return top / np.where(bottom > _NOBODY, bottom, np.inf)

"""Whether groups differ in the cumulative incidence of a cause."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_AREA_TIMES = 20


class ChiSquare(NamedTuple):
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
    if len(members) < 2 or not (outcomes.event == cause).any():
        return ChiSquare(np.nan, 0, np.nan)
    simple = outcomes.weight is None and outcomes.cluster is None
    contrast, covariance = (_score if simple else _areas)(outcomes, members, cause)
    df = int(np.linalg.matrix_rank(covariance, hermitian=True))
    chisq = float(contrast @ np.linalg.pinv(covariance, hermitian=True) @ contrast)
    if outcomes.cluster is None:
        return (
            ChiSquare(chisq, df, float(chdtrc(df, chisq))) if df else ChiSquare(np.nan, 0, np.nan)
        )
    # Hotelling's F, as the covariance may rest on few clusters.
    clusters = len(np.unique(outcomes.cluster))
    ratio = chisq * (clusters - df) / (clusters * max(df, 1))
    return ChiSquare(chisq, df, float(fdtrc(df, clusters - df, ratio)))


def _score(
    outcomes: Outcomes, members: list[np.ndarray], cause: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return Gray's scores of all groups but the last, and their covariance, as R's `cuminc`.

    Arrays are (groups, times). A score sums the group's cases less its share of all cases, which
    is in proportion to N (1 - F(u-)). N is the number at risk over S(u-), with S the all-cause
    survival and F the incidence.
    """
    sets, event = RiskSets(outcomes), outcomes.event

    def count(who: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(sets.position, who & m, len(sets.times)) for m in members])

    cases, rivals = count(event == cause), count((event > 0) & (event != cause))
    at_risk = np.array([sets.total(member) for member in members])
    survival = np.cumprod(1 - _ratio(cases + rivals, at_risk), axis=1)
    before = np.pad(survival[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    jumps, size = before * _ratio(cases, at_risk), _ratio(at_risk, before)
    exposed, all_cases, total = size * (1 - jumps.cumsum(1) + jumps), cases.sum(0), size.sum(0)
    score = (cases - all_cases * _ratio(exposed, exposed.sum(0))).sum(1)

    pooled = all_cases / total
    free = 1 - pooled.cumsum()
    ties = 1 - _ratio(all_cases - 1, total * before - 1)
    of_cases = ties * _ratio(before * pooled, at_risk)
    of_rivals = (1 - _ratio(rivals - 1, at_risk - 1)) * rivals * _ratio(before, at_risk) ** 2
    covariance = np.zeros((len(members), len(members)))
    for g, carried in enumerate(_ratio(free, survival)):
        now = size * (np.eye(len(members))[:, [g]] - size[g] / total)
        steps = now * _ratio(pooled, free + pooled)
        later = steps.sum(1, keepdims=True) - steps.cumsum(1)
        own = now + (1 - carried) * later
        covariance += (own * of_cases[g]) @ own.T + (later * carried**2 * of_rivals[g]) @ later.T
    return score[:-1], covariance[:-1, :-1]


def _areas(
    outcomes: Outcomes, members: list[np.ndarray], cause: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean incidence less the last's, while all are followed."""
    last = min(outcomes.time[member].max() for member in members)
    times = np.linspace(0, last, _AREA_TIMES + 1)[1:]
    area, influence = np.zeros(len(members)), np.zeros((len(members), len(outcomes)))
    for g, member in enumerate(members):
        curve = AalenJohansenCurve(outcomes[member])
        area[g] = curve.at(times)[cause - 1].mean()
        for place in curve.sets.passed(times):
            influence[g, member] += curve.influence(cause - 1, place) / len(times)
    sums = outcomes.by_cluster(influence[:-1] - influence[-1])
    return area[:-1] - area[-1], sums @ sums.T


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with 0 where nobody is left."""
    return top / np.where(bottom > 1e-12, bottom, np.inf)

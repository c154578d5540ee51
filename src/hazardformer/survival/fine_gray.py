"""Regression on the subdistribution hazard (Fine and Gray 1999), by running sums."""

import numpy as np

from hazardformer.survival.cox import PartialLikelihood, PerCase
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets


class SubdistributionSets(RiskSets):
    """Risk sets in which a competing event at T leaves a person counting G(u-) / G(T-) at u.

    G is the Kaplan-Meier curve of censoring. Unless `events_first`, the events at a time are
    still at risk of being censored there.
    """

    def __init__(self, outcomes: Outcomes, cause: int, events_first: bool) -> None:
        self.plain = plain = RiskSets(outcomes)
        exposed = plain.at_risk - events_first * plain.events.sum(0)
        self.followed = np.append(1, np.cumprod(1 - plain.censored[:-1] / exposed[:-1]))  # G(u-)
        competing = (outcomes.event > 0) & (outcomes.event != cause)
        self._lingers = competing / self.followed[plain.position]
        super().__init__(outcomes)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        return self.plain.total(values) + self.followed * self.lingering(values)

    def accumulated(self, jumps: np.ndarray) -> np.ndarray:
        later = np.append(self.to_come(jumps)[1:], 0)
        return self.plain.accumulated(jumps) + self._lingers * later[self.position]

    def lingering(self, values: np.ndarray | None) -> np.ndarray:
        """Sum value / G(T-) over the competing events before each time."""
        own = self._lingers if values is None else self._lingers * values
        return np.bincount(self.position + 1, own, len(self.times) + 1).cumsum()[:-1]

    def to_come(self, jumps: np.ndarray) -> np.ndarray:
        """Sum G(u-) times the jumps from each time on."""
        return (self.followed * jumps)[::-1].cumsum()[::-1]


class SubdistributionLikelihood(PartialLikelihood):
    """Cox's partial likelihood on `SubdistributionSets`, for people followed from time 0.

    `as_crr` treats ties as R's cmprsk does: by Breslow's method, and with events at risk of
    censoring. Otherwise they are Efron's and events leave first, which suits times in waves.
    """

    _sets: SubdistributionSets

    def __init__(
        self, x: np.ndarray, outcomes: Outcomes, cause: int = 1, as_crr: bool = True
    ) -> None:
        self._as_crr = as_crr
        super().__init__(x, outcomes, cause)
        self.needs_sandwich = True
        self._censored = outcomes.event[self._order] == 0
        if as_crr:
            self._gone[:] = 0
            self.move_to(self.beta)

    def score_residuals(self, g: PerCase = 1.0) -> np.ndarray:
        """Add each person's share through the estimate of G: the sum of w Q(s) / Y(s) dM(s).

        M is their martingale of censoring. Q(s) sums r (x - mean) W(u) jump(u) over competing
        events before s and times u from s on, which is a difference of two products of sums.
        """
        sets, plain, jumps = self._sets, self._sets.plain, g * self._v / self._total

        def to_come(values: np.ndarray) -> np.ndarray:
            return sets.to_come(np.bincount(self._place[self._tie], values, len(sets.times)))

        shares, lingering, ahead = np.empty_like(self._x), sets.lingering(self._r), to_come(jumps)
        for share, term, mean in zip(shares, self._x, self._means, strict=True):
            q = sets.lingering(self._r * term) * ahead - lingering * to_come(jumps * mean)
            q /= plain.at_risk * self.rescaled_by
            expected = plain.accumulated(q * plain.censored / plain.at_risk)
            share[:] = self._weight * (self._censored * q[sets.position] - expected)
        return super().score_residuals(g) + shares.T[np.argsort(self._order)]

    def _risk_sets(self, outcomes: Outcomes, cause: int) -> SubdistributionSets:
        return SubdistributionSets(outcomes, cause, events_first=not self._as_crr)

"""The risk sets of the subdistribution hazard (Fine and Gray 1999), as running sums."""

import numpy as np

from hazardformer.survival.likelihood import CaseRiskSets, scale_rows, sum_by
from hazardformer.survival.outcomes import Outcomes


class SubdistributionSets(CaseRiskSets):
    """Risk sets in which a competing event at T leaves a person counting G(u-) / G(T-) at u.

    G is the Kaplan-Meier curve of censoring within the person's `stratum`. The ratio is the
    chance that they would still have been followed. Unless `events_first`, the events at a time
    are still at risk of being censored there, as in R's `crr`. Everyone is followed from time 0.
    """

    estimated_weights = True

    def __init__(
        self, outcomes: Outcomes, cause: int, stratum: np.ndarray, events_first: bool
    ) -> None:
        super().__init__(outcomes, cause)
        is_competing = (outcomes.event > 0) & (outcomes.event != cause)
        self._strata = [
            _Stratum(outcomes, np.flatnonzero(stratum == own), cause, self.times, events_first)
            for own in np.unique(stratum[is_competing])
        ]

    def total(self, values: np.ndarray) -> np.ndarray:
        total = super().total(values)
        for stratum in self._strata:
            total += stratum.total(values[stratum.competing])
        return total

    def accumulated(self, jumps: np.ndarray) -> np.ndarray:
        sums = super().accumulated(jumps)
        for stratum in self._strata:
            sums[stratum.competing] += stratum.accumulated(jumps)
        return sums

    def score_through_weights(
        self, x: np.ndarray, relative: np.ndarray, jumps: np.ndarray, mean_jumps: np.ndarray
    ) -> np.ndarray:
        shares = np.zeros_like(x)
        for stratum in self._strata:
            rows = stratum.competing
            shares[stratum.rows] = stratum.score(x[rows], relative[rows], jumps, mean_jumps)
        return shares


class _Stratum:
    """The `rows` that share a curve G, and what those with a `competing` event add to the sets."""

    def __init__(
        self,
        outcomes: Outcomes,
        rows: np.ndarray,
        cause: int,
        times: np.ndarray,
        events_first: bool,
    ) -> None:
        own = outcomes[rows]
        is_competing = (own.event > 0) & (own.event != cause)
        self.rows = rows
        self.competing = rows[is_competing]
        self._times = times
        self._competing_times = own.time[is_competing]
        self._outcomes = own

        self._censoring = CaseRiskSets(own, cause=0)
        self._at_risk = self._censoring.total(own.weights)
        self._censored = self._weight_leaving(own.event == 0)
        exposed = self._at_risk
        if events_first:
            exposed = exposed - self._weight_leaving(own.event > 0)
        curve = np.append(1, np.cumprod(1 - self._censored / exposed))

        self._followed = curve[np.searchsorted(self._censoring.times, times)]  # G(u-)
        self._inverse_followed = (
            1 / curve[np.searchsorted(self._censoring.times, self._competing_times)]
        )
        self._first_after = np.searchsorted(times, self._competing_times, side="right")
        self._sum_by_time = sum_by(self._first_after, len(times) + 1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum value G(u-) / G(T-) over the competing events before each time u."""
        earlier = (self._sum_by_time @ scale_rows(self._inverse_followed, values)).cumsum(0)[:-1]
        return scale_rows(self._followed, earlier)

    def accumulated(self, jumps: np.ndarray) -> np.ndarray:
        """Sum jump G(u-) / G(T-) over the times u after each competing event."""
        return scale_rows(self._inverse_followed, self._from_each_time(jumps)[self._first_after])

    def score(
        self, x: np.ndarray, relative: np.ndarray, jumps: np.ndarray, mean_jumps: np.ndarray
    ) -> np.ndarray:
        """Return each row's share of the score through G: the sum of w Q(s) / Y(s) dM(s).

        M is the row's martingale of censoring, and Y the weight at risk. w is the sampling weight,
        and r is `relative`. Q(s) sums r (x - mean) jump(u) G(u-) / G(T-) over competing events
        before s and times u from s on. That is a difference of two products of running sums.
        """
        times = self._censoring.times
        by_time = sum_by(np.searchsorted(times, self._competing_times, "right"), len(times) + 1)
        relative = relative * self._inverse_followed
        earlier = (by_time @ relative).cumsum()[:-1]
        earlier_terms = (by_time @ scale_rows(relative, x)).cumsum(0)[:-1]
        first = np.searchsorted(self._times, times)
        q = scale_rows(self._from_each_time(jumps)[first], earlier_terms)
        q -= scale_rows(earlier, self._from_each_time(mean_jumps)[first])
        q /= self._at_risk[:, None]

        own = self._outcomes
        shares = np.zeros((len(own), x.shape[1]))
        if len(times):
            shares -= self._censoring.accumulated(scale_rows(self._censored / self._at_risk, q))
            shares[own.event == 0] += q[np.searchsorted(times, own.time[own.event == 0])]
        return scale_rows(own.weights, shares)

    def _from_each_time(self, jumps: np.ndarray) -> np.ndarray:
        """Sum G(u-) times the jumps from each time on. A last row of 0 is for any later time."""
        later = scale_rows(self._followed, jumps)[::-1].cumsum(0)[::-1]
        return np.concatenate([later, np.zeros_like(later[:1])])

    def _weight_leaving(self, leaves: np.ndarray) -> np.ndarray:
        """Sum the weights of some rows that leave at each time of a censoring."""
        times = self._censoring.times
        rows = leaves & np.isin(self._outcomes.time, times)
        place = np.searchsorted(times, self._outcomes.time[rows])
        return np.bincount(place, self._outcomes.weights[rows], len(times))

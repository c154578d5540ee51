"""Cox's partial likelihood, with Efron's ties, delayed entry, sampling weights and clusters."""

import numpy as np

from hazardformer.survival.likelihood import (
    CaseRiskSets,
    Likelihood,
    scale_rows,
    sum_by,
    weighted_squares,
)
from hazardformer.survival.outcomes import Outcomes

PerCase = float | np.ndarray
_COLLINEAR = 1e-8  # the share of a column's variance that earlier columns leave unexplained


class PartialLikelihood(Likelihood):
    """The partial likelihood of one cause (Cox 1972), with ties as in Efron 1977.

    A person has the sampling weight w, the terms x and the weighted hazard ratio r = w exp(b x).
    A time with m tied cases of mean weight v adds this to the log-likelihood::

        sum over the cases of w b x  -  v * sum over j < m of log A[j]
        A[j] = sum of r at risk  -  (j / m) * sum of r over the tied cases

    So each case has a denominator A[j] of its own. With `breslow`, the last term is left out.
    A factor `g` for each case, the same for tied ones, gives the score and the information of
    effects b g(t) that vary with time.
    """

    def __init__(
        self,
        x: np.ndarray,
        outcomes: Outcomes,
        cause: int = 1,
        sets: CaseRiskSets | None = None,
        breslow: bool = False,
    ) -> None:
        super().__init__(x, outcomes, cause, sets)
        _, first, self._time_of_case, self._tied = np.unique(
            self.case_times, return_index=True, return_inverse=True, return_counts=True
        )
        self._sum_by_time = sum_by(self._time_of_case, len(self.times))
        place_in_tie = np.arange(len(self.cases)) - first[self._time_of_case]
        efron_fraction = place_in_tie / self._tied[self._time_of_case]  # j / m
        self._efron_fraction = np.zeros_like(efron_fraction) if breslow else efron_fraction
        self._mean_weight = self._mean_in_tie(self.case_weights)  # v
        self.move_to(np.zeros(x.shape[1]))

    def move_to(self, beta: np.ndarray) -> float:
        linear_predictor = self.x @ beta
        self.beta = beta
        self._weighted_ratio = self.weight * np.exp(linear_predictor)  # r
        self._denominator = self._sum_at_risk(self._weighted_ratio)  # A
        self._cached_means: np.ndarray | None = None
        log_denominator = np.log(self._denominator)
        of_cases = self.case_weights @ linear_predictor[self.cases]
        return float(of_cases - self._mean_weight @ log_denominator)

    def score(self, g: PerCase = 1.0) -> np.ndarray:
        observed = (g * self.case_weights) @ self.x[self.cases]
        return observed - (g * self._mean_weight) @ self._means

    def information(self, g: PerCase = 1.0) -> np.ndarray:
        """Sum the covariances of the terms in each case's risk set."""
        expected = self._weighted_ratio * self._sum_while_at_risk(g * self._case_jumps)
        squares = weighted_squares(expected, self.x)
        return squares - weighted_squares(g * self._mean_weight, self._means)

    def score_residuals(self, g: PerCase = 1.0) -> np.ndarray:
        """Return each person's sum over times of w (x - mean) dM, where M is their martingale."""
        jumps = g * self._case_jumps
        mean_jumps = scale_rows(jumps, self._means)
        shares = self._sum_while_at_risk(mean_jumps)
        shares -= scale_rows(self._sum_while_at_risk(jumps), self.x)
        shares *= self._weighted_ratio[:, None]
        shares[self.cases] += scale_rows(g * self.case_weights, self.schoenfeld_residuals)
        shares += self._sets.score_through_weights(
            self.x, self._weighted_ratio, self._sum_by_time @ jumps, self._sum_by_time @ mean_jumps
        )
        return shares

    def firth_score(self, variance: np.ndarray) -> np.ndarray:
        """Return the gradient of half the log determinant of the information (Firth 1993).

        With V the `variance`, component k is half the trace of V times the derivative of the
        information in b[k]. That derivative sums the third central moments of x in the risk sets.
        They are expanded here into sums over people and over cases.
        """
        jumps = self._case_jumps
        distance = ((self.x @ variance) * self.x).sum(1)  # x' V x of each person
        scaled_means = self._means @ variance
        cross = (self.x * self._sum_while_at_risk(scale_rows(jumps, scaled_means))).sum(1)
        by_person = self._weighted_ratio * (distance * self._sum_while_at_risk(jumps) - 2 * cross)
        mean_distance = self._sum_at_risk(self._weighted_ratio * distance) / self._denominator
        by_case = mean_distance - 2 * (scaled_means * self._means).sum(1)
        return (by_person @ self.x - (self._mean_weight * by_case) @ self._means) / 2

    def baseline_residuals(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        per_jump = periods / (self.jumps @ periods)
        squared = self._case_jumps / self._denominator
        shares = self._sets.accumulated(scale_rows(self._sum_by_time @ squared, per_jump))
        shares *= -self._weighted_ratio[:, None]
        tie_correction = (self._sum_by_time @ (self._efron_fraction * squared))[self._time_of_case]
        own_event = self.case_weights * self._mean_in_tie(1 / self._denominator)
        own_event += self._weighted_ratio[self.cases] * tie_correction
        shares[self.cases] += scale_rows(own_event, per_jump[self._time_of_case])
        mean_jumps = self._sum_by_time @ scale_rows(self._case_jumps, self._means)
        return shares, -mean_jumps.T @ per_jump - self.centre[:, None]

    @property
    def schoenfeld_residuals(self) -> np.ndarray:
        """Each case's terms less their mean in the risk set: (cases, terms)."""
        return self.x[self.cases] - self._mean_in_tie(self._means)

    @property
    def jumps(self) -> np.ndarray:
        return np.asarray(self._sum_by_time @ self._case_jumps)

    @property
    def expected(self) -> np.ndarray:
        return self._weighted_ratio / self.weight * self._sum_while_at_risk(self._case_jumps)

    @property
    def _case_jumps(self) -> np.ndarray:
        """What each case adds to the cumulative baseline hazard."""
        return self._mean_weight / self._denominator

    @property
    def _means(self) -> np.ndarray:
        """The mean of each term over the people in each case's denominator: (cases, terms)."""
        if self._cached_means is None:
            sums = self._sum_at_risk(scale_rows(self._weighted_ratio, self.x))
            self._cached_means = sums / self._denominator[:, None]
        return self._cached_means

    def _sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each person as each case's denominator does."""
        tied = (self._sum_by_time @ values[self.cases])[self._time_of_case]
        return self._sets.total(values)[self._time_of_case] - scale_rows(self._efron_fraction, tied)

    def _sum_while_at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each case for each person, by their share in its denominator."""
        sums = self._sets.accumulated(self._sum_by_time @ values)
        tie_correction = self._sum_by_time @ scale_rows(self._efron_fraction, values)
        sums[self.cases] -= tie_correction[self._time_of_case]
        return sums

    def _mean_in_tie(self, values: np.ndarray) -> np.ndarray:
        """Give each case the mean value of the cases at its time."""
        return scale_rows(1 / self._tied, self._sum_by_time @ values)[self._time_of_case]


def independent_terms(x: np.ndarray) -> np.ndarray:
    """Tell which columns vary in a way that earlier ones do not determine.

    This is Gaussian elimination of the correlation matrix, which skips a pivot near 0.
    """
    varying = np.ptp(x, axis=0) > 0
    x = np.divide(x - x.mean(0), x.std(0), out=np.zeros(x.shape), where=varying)
    unexplained = x.T @ x / len(x)
    kept = np.zeros(x.shape[1], bool)
    for j in range(len(kept)):
        if unexplained[j, j] > _COLLINEAR:
            kept[j] = True
            row = unexplained[j, j:]
            unexplained[j:, j:] -= np.outer(row, row) / row[0]
    return kept

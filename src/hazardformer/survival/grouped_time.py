"""The exact likelihood of proportional hazards where times are grouped into waves."""

from dataclasses import replace

import numpy as np

from hazardformer.survival.likelihood import (
    ROUGH_TOLERANCE,
    CaseRiskSets,
    Likelihood,
    scale_rows,
    sum_by,
    weighted_squares,
)
from hazardformer.survival.outcomes import Outcomes

# Whoever has an event also counts as event-free for this share of the wave. That keeps the
# baseline finite in a wave that nobody survives, and moves no other estimate.
_LEAST_SURVIVAL = 1e-9
_SMALL_HAZARD = 1e-3  # below this, the moments of the time of an event come from their series
_BASELINE_STEPS = 50
_LONGEST_BASELINE_STEP = 1  # on the log scale: Newton's method can overshoot far from the maximum
_BASELINE_TOLERANCE = 1e-16  # on the squared length of Newton's step, in standard errors
# The causes are fitted in turn, until a round moves the hazards by less than this for each event.
_COMPETING_TOLERANCE = 0.01
_COMPETING_ROUNDS = 10
_COMPETING_RIDGE = 4  # on standardised terms: weak, but it keeps a rare cause's fit finite


class GroupedLikelihood(Likelihood):
    """One cause's likelihood in waves (Prentice and Gloeckler 1978), with competing causes.

    In wave t, the cause's hazard adds up to h = a[t] exp(b x), and that of all causes to H. If
    the causes keep their proportions within a wave, then someone who is at risk has the chances::

        no event     exp(-H)
        this cause   (h / H) (1 - exp(-H))

    The baseline a is maximised out at each b. The other causes matter only in the wave of a
    person's event, where their hazards add up to `competing`: see `competing_hazards`. They
    count as known, because their estimates are almost uncorrelated with this cause's. Without
    `competing`, another cause's event counts as a wave without an event, as in Fine-Gray's model.
    """

    def __init__(
        self,
        x: np.ndarray,
        outcomes: Outcomes,
        cause: int = 1,
        sets: CaseRiskSets | None = None,
        competing: np.ndarray | None = None,
    ) -> None:
        super().__init__(x, outcomes, cause, sets)
        is_case = outcomes.event == cause
        has_event = is_case if competing is None else outcomes.event > 0
        # The arrays below are over these rows, whose follow-up ends with an event in a wave.
        self._ending = np.flatnonzero(has_event & np.isin(outcomes.time, self.times))
        self._is_case = is_case[self._ending]
        self._competing = 0.0 if competing is None else competing[self._ending]
        self._weight = self.weight[self._ending]
        self._wave = np.searchsorted(self.times, outcomes.time[self._ending])
        self._sum_by_wave = sum_by(self._wave, len(self.times))

        self._events = self._sum_by_wave @ (self._weight * self._is_case)
        all_events = self._sum_by_wave @ self._weight
        at_risk = self._sets.total(self.weight)
        all_hazard = -np.log1p(-np.minimum(all_events / at_risk, 1 - _LEAST_SURVIVAL))
        self._crude_total = at_risk * all_hazard * self._events / all_events
        self.move_to(np.zeros(x.shape[1]))

    def move_to(self, beta: np.ndarray) -> float:
        self.beta = beta
        self._ratio = np.exp(self.x @ beta)
        self._weighted_ratio = self.weight * self._ratio
        self._cached_means: np.ndarray | None = None
        at_risk = self._sets.total(self._weighted_ratio)
        ending = self._sum_by_wave @ self._weighted_ratio[self._ending]
        event_free = (at_risk - ending).clip(min=0) + _LEAST_SURVIVAL * ending
        self._fit_baseline(self._crude_total / at_risk, event_free)

        total = self._hazard + self._competing
        log_chance = np.log(-np.expm1(-total) / total) + self._is_case * np.log(self._hazard)
        return float(self._weight @ log_chance - self._baseline @ event_free)

    def score(self) -> np.ndarray:
        observed = self.case_weights @ self.x[self.cases]
        return observed - (self.weight * self.expected) @ self.x

    def information(self) -> np.ndarray:
        curvature = self._weighted_ratio * self._sets.accumulated(self._baseline)
        curvature[self._ending] -= self._curvature_lost
        return weighted_squares(curvature, self.x) - weighted_squares(self._curvature, self._means)

    def score_residuals(self) -> np.ndarray:
        mean_jumps = scale_rows(self._baseline, self._means)
        shares = self._sets.accumulated(mean_jumps)
        shares -= scale_rows(self._sets.accumulated(self._baseline), self.x)
        shares *= self._weighted_ratio[:, None]
        centred = self.x[self._ending] - self._means[self._wave]
        shares[self._ending] += scale_rows(self._event_residuals, centred)
        shares += self._sets.score_through_weights(
            self.x, self._weighted_ratio, self._baseline, mean_jumps
        )
        return shares

    def baseline_residuals(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        share_of_period = scale_rows(self._baseline, periods) / (self._baseline @ periods)
        per_residual = share_of_period / self._curvature[:, None]
        shares = self._sets.accumulated(scale_rows(self._baseline, per_residual))
        shares *= -self._weighted_ratio[:, None]
        shares[self._ending] += scale_rows(self._event_residuals, per_residual[self._wave])
        return shares, -self._means.T @ share_of_period - self.centre[:, None]

    @property
    def jumps(self) -> np.ndarray:
        return self._baseline

    @property
    def expected(self) -> np.ndarray:
        expected = self._ratio * self._sets.accumulated(self._baseline)
        expected[self._ending] -= self._hazard_not_lived
        return expected

    @property
    def hazard_at_event(self) -> np.ndarray:
        """Each person's h in the wave of their event, of whichever cause. It is 0 without one."""
        hazard = np.zeros(len(self.x))
        hazard[self._ending] = self._hazard
        return hazard

    @property
    def _event_residuals(self) -> np.ndarray:
        """What an event adds to the derivative in log h, beyond a wave without an event."""
        return self._weight * (self._is_case + self._hazard_not_lived)

    @property
    def _means(self) -> np.ndarray:
        """The mean of each term in each wave, weighted by the curvature: (waves, terms)."""
        if self._cached_means is None:
            at_risk = self._sets.total(scale_rows(self._weighted_ratio, self.x))
            lost = self._sum_by_wave @ scale_rows(self._curvature_lost, self.x[self._ending])
            sums = scale_rows(self._baseline, at_risk) - lost
            self._cached_means = sums / self._curvature[:, None]
        return self._cached_means

    def _fit_baseline(self, baseline: np.ndarray, event_free: np.ndarray) -> None:
        """Maximise over each wave's log a by Newton's method, from a first `baseline`.

        `event_free` is the sum of w exp(b x) over those who pass each wave without an event.
        """
        ratio = self._ratio[self._ending]
        for _ in range(_BASELINE_STEPS):
            self._baseline = baseline
            hazard = baseline[self._wave] * ratio
            self._hazard = hazard
            mean, variance = _share_of_wave_lived(hazard + self._competing)
            expected = baseline * event_free + self._sum_by_wave @ (self._weight * hazard * mean)
            # The information that is missing because the time within the wave is not known.
            missing = self._weight * hazard**2 * variance
            least = _LEAST_SURVIVAL * self._events
            self._curvature = np.maximum(expected - self._sum_by_wave @ missing, least)
            step = (self._events - expected) / self._curvature
            if not step**2 @ self._curvature > _BASELINE_TOLERANCE:
                break
            baseline = baseline * np.exp(step.clip(-_LONGEST_BASELINE_STEP, _LONGEST_BASELINE_STEP))
        self._hazard_not_lived = hazard * (1 - mean - _LEAST_SURVIVAL)
        self._curvature_lost = self._weight * self._hazard_not_lived + missing


def _share_of_wave_lived(total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of the share of a wave that passes before an event in it.

    That share is an exponential time with the rate `total`, truncated at 1.
    """
    is_small = total < _SMALL_HAZARD
    inverse = 1 / np.maximum(total, _SMALL_HAZARD)
    odds_of_none = -1 / np.expm1(-np.maximum(total, _SMALL_HAZARD)) - 1
    mean = np.where(is_small, 1 / 2 - total / 12, inverse - odds_of_none)
    variance = np.where(is_small, 1 / 12, inverse**2 - odds_of_none * (1 + odds_of_none))
    return mean, variance


def competing_hazards(x: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return, for each cause, the other causes' hazard in the wave of each person's event.

    The result (causes, people) is from a first fit of all causes together, on the terms `x`.
    """
    hazards = np.zeros((len(outcomes.causes), len(outcomes)))
    causes = np.unique(outcomes.event[outcomes.event > 0])
    if len(causes) < 2:
        return hazards
    # Each cause starts from its crude hazard, which is exact if no term has an effect.
    any_event = replace(outcomes, event=outcomes.event.clip(max=1), causes=[1])
    crude = GroupedLikelihood(x[:, :0], any_event).hazard_at_event
    wave = np.unique(outcomes.time, return_inverse=True)[1]
    for cause in causes:
        hazards[cause - 1] = np.bincount(wave, outcomes.weights * (outcomes.event == cause))[wave]
    hazards *= np.divide(crude, hazards.sum(0), out=np.zeros_like(crude), where=crude > 0)

    ridge = _COMPETING_RIDGE * x.var(0)
    betas = np.zeros((len(hazards), x.shape[1]))
    for _ in range(_COMPETING_ROUNDS):
        before = hazards.copy()
        for cause in causes:
            others = np.delete(hazards, cause - 1, axis=0).sum(0)
            fit = GroupedLikelihood(x, outcomes, cause, competing=others)
            betas[cause - 1] = fit.maximise(
                ridge, start=betas[cause - 1], tolerance=ROUGH_TOLERANCE
            )
            hazards[cause - 1] = fit.hazard_at_event
        if abs(hazards - before).sum() <= _COMPETING_TOLERANCE * np.count_nonzero(outcomes.event):
            break
    return np.asarray(hazards.sum(0) - hazards)

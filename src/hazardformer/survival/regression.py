"""Choosing the likelihood of a Cox or Fine-Gray regression, to suit the times and the censoring."""

import numpy as np
from scipy.special import ndtri

from hazardformer.survival.censoring import censoring_as_event
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.fine_gray import SubdistributionSets
from hazardformer.survival.grouped_time import GroupedLikelihood, competing_hazards
from hazardformer.survival.likelihood import ROUGH_TOLERANCE, Likelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets
from hazardformer.survival.shrinkage import adaptive_ridge

# Up to this hazard in a wave, Efron's log hazard ratios are within about 1% of the exact ones.
LIGHT_TIES = 0.1
# Where censoring is independent, the weights differ from those of R's crr only this often.
_CENSORING_TEST_LEVEL = 0.001
_CENSORING_STRATA = 10  # each has its own Kaplan-Meier curve of censoring
_STRATA_TAIL = 0.005  # the people beyond this quantile at each end do not widen the strata


class Regression:
    """The likelihoods of a cohort's causes. What they share is estimated once, from the terms `x`.

    Parameters
    ----------
    x : ndarray
        The terms (people, terms).
    outcomes : Outcomes
        Times in waves get the exact grouped likelihood, and other times the partial likelihood.
    subdistribution : bool
        Whether the hazard is Fine and Gray's, and not the cause-specific one.
    textbook : bool
        Whether to follow R's `coxph` and `crr` wherever their approximations hold. That includes
        waves with light ties, in which the average event falls at a hazard up to `LIGHT_TIES`.
    marginal_censoring : bool
        Whether Fine and Gray's weights must ignore the terms.

    Attributes
    ----------
    grouped : bool
        Whether the likelihood is the grouped one.
    censoring_strata : ndarray
        The stratum of each person for Fine and Gray's weights. All are 0 if those are marginal.
    """

    def __init__(
        self,
        x: np.ndarray,
        outcomes: Outcomes,
        subdistribution: bool = False,
        textbook: bool = False,
        marginal_censoring: bool = False,
    ) -> None:
        self.outcomes = outcomes
        self.grouped = outcomes.in_waves and (not textbook or _wave_hazard(outcomes) > LIGHT_TIES)
        self._subdistribution = subdistribution
        self._as_crr = subdistribution and textbook and not self.grouped
        self.censoring_strata = np.zeros(len(outcomes), int)
        if subdistribution and len(outcomes.causes) > 1 and not marginal_censoring:
            self.censoring_strata = _censoring_strata(x, outcomes)
        self._competing = None
        if self.grouped and not subdistribution:
            self._competing = competing_hazards(x, outcomes)

    def likelihood(self, x: np.ndarray, cause: int) -> Likelihood:
        """Return the likelihood of a cause, numbered from 1, for any terms of the same people."""
        sets = None
        if self._subdistribution:
            sets = SubdistributionSets(
                self.outcomes, cause, self.censoring_strata, events_first=not self._as_crr
            )
        if not self.grouped:
            return PartialLikelihood(x, self.outcomes, cause, sets, breslow=self._as_crr)
        competing = None if self._competing is None else self._competing[cause - 1]
        return GroupedLikelihood(x, self.outcomes, cause, sets, competing)


def _wave_hazard(outcomes: Outcomes) -> float:
    """Return the share of those at risk who have an event in a wave, averaged over the events."""
    sets = RiskSets(outcomes)
    events = sets.events.sum(0)
    return float(np.average(events / sets.at_risk, weights=events)) if events.any() else 0.0


def _censoring_strata(x: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Group people by their hazard of censoring in a Cox model (He et al. 2016).

    There is one group unless the score test of some term is significant, after Bonferroni's
    correction. Otherwise the groups are of equal width in the log hazard, so that a small group
    of people who drop out much more often gets a curve of its own.
    """
    one_stratum = np.zeros(len(outcomes), int)
    censoring = censoring_as_event(outcomes, np.inf)
    x = x[:, np.ptp(x, axis=0) > 0]
    if not x.shape[1] or not censoring.event.any():
        return one_stratum
    fit = PartialLikelihood(x / x.std(0), censoring)
    critical = ndtri(1 - _CENSORING_TEST_LEVEL / (2 * x.shape[1]))
    if (fit.score() ** 2 <= critical**2 * (np.diag(fit.information()) + fit.ridge)).all():
        return one_stratum

    log_hazard = fit.x @ fit.maximise(adaptive_ridge(fit).precision, tolerance=ROUGH_TOLERANCE)
    low, high = np.quantile(log_hazard, [_STRATA_TAIL, 1 - _STRATA_TAIL])
    return np.digitize(log_hazard, np.linspace(low, high, _CENSORING_STRATA + 1)[1:-1])

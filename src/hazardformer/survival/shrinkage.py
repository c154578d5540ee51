"""How much to shrink each effect of a regression: a spike-and-slab prior that the data adapt."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import inv
from scipy.special import softmax

from hazardformer.survival.likelihood import ROUGH_TOLERANCE, PerTerm

# Standard deviations of effects, for coded columns: those have a scale of about 1.
_SPIKE_SCALES = np.array([0.0125, 0.025, 0.05, 0.1, 0.2, 0.4])
_SLAB_SCALE = 0.75
_WIDEST_SLAB = 1.5  # an indicator spans 2, so this admits hazard ratios in the hundreds
_SLAB_ODDS = np.array([0.005, 0.05, 0.5])
# How likely each of those is, before any data are seen.
_SPIKE_CHANCES = np.array([0.05, 0.05, 0.1, 0.15, 0.4, 0.25])
_ODDS_CHANCES = np.array([0.2, 0.4, 0.4])
# That a value is missing usually says little, so a large effect needs much stronger evidence.
_MISSING_SPIKE_CHANCES = np.array([0.05, 0.05, 0.2, 0.67, 0.03, 1e-6])
_MISSING_ODDS_FACTOR = 2e-4

_FIRST_SCALE = 0.1  # of the one normal prior that the search starts from
_EXPANSIONS = 2  # a rare term's likelihood is far from quadratic, so it is expanded again
_ROUNDS = 8  # for each expansion
_LEAST_CHANCE = 1e-300


class Shrinkage(NamedTuple):
    """Each term's ridge `precision`, and the variance that doubt about it adds to the effect."""

    precision: np.ndarray
    excess_variance: np.ndarray | float = 0.0


class Shrinkable(Protocol):
    """A log-likelihood of the effects `beta`, such as a `Likelihood`."""

    @property
    def beta(self) -> np.ndarray: ...

    def maximise(self, ridge: PerTerm, *, tolerance: float) -> np.ndarray: ...

    def score(self) -> np.ndarray: ...

    def information(self) -> np.ndarray: ...


def adaptive_ridge(
    fit: Shrinkable,
    power: float = 1.0,
    family: np.ndarray | None = None,
    marks_missing: np.ndarray | None = None,
    rarity: np.ndarray | None = None,
) -> Shrinkage:
    """Return the ridge precisions that give each effect its posterior mean.

    An effect comes from a narrow normal spike or from a wide normal slab (George and McCulloch
    1993). The terms of a family share the spike's scale and the slab's odds, and both are
    averaged over. So many weak effects shrink each other, while a strong one stays as it is.

    Given the priors of the others, the log-likelihood of one effect b is about q b - s b² / 2,
    where q is its slope at 0 and s its curvature.
    If the prior has the standard deviation t, the posterior variance is V = t² / (1 + s t²), and
    the evidence for that t is exp(q² V / 2) √V / t. The posterior mean is q times the mean of V,
    which the precision 1 / (mean of V) - s reproduces. That is repeated as in expectation
    propagation (Minka 2001).

    Parameters
    ----------
    fit : Shrinkable
        It is left near the maximum under the result.
    power : float
        The factor on the log-likelihood that allows for the study's design.
    family : ndarray, optional
        Each term's family, numbered from 0. By default there is one.
    marks_missing : ndarray, optional
        Which terms are indicators of missing values. They must form a family of their own.
    rarity : ndarray, optional
        One over each term's variance, 1 by default. A rare indicator needs a large effect to
        explain as much as another term. So this multiplies its slab's odds and variance.
    """
    terms = len(fit.beta)
    family = np.zeros(terms, int) if family is None else family
    marks_missing = np.zeros(terms, bool) if marks_missing is None else marks_missing
    rarity = np.ones(terms) if rarity is None else rarity
    odds = np.outer(np.where(marks_missing, _MISSING_ODDS_FACTOR, rarity), _SLAB_ODDS)[:, None]
    slab = (_SLAB_SCALE * rarity**0.5).clip(max=_WIDEST_SLAB)
    scales = np.column_stack([np.tile(_SPIKE_SCALES, (terms, 1)), slab])
    spike_chances = np.where(marks_missing[:, None], _MISSING_SPIKE_CHANCES, _SPIKE_CHANCES)
    log_prior = np.log(spike_chances[:, :, None] * _ODDS_CHANCES)

    precision = 1 / (rarity * _FIRST_SCALE**2)
    for _ in range(_EXPANSIONS):
        fit.maximise(precision / power, tolerance=ROUGH_TOLERANCE)
        information = power * fit.information()
        slope_at_zero = information @ fit.beta + power * fit.score()
        for _ in range(_ROUNDS):
            covariance = inv(information + np.diag(precision), check_finite=False)
            curvature = (1 / np.diag(covariance) - precision).clip(min=0)
            slope = covariance @ slope_at_zero / np.diag(covariance)
            variance = 1 / (curvature[:, None] + scales**-2)
            log_evidence = slope[:, None] ** 2 * variance / 2 + np.log(variance**0.5 / scales)
            chances = _chances_of_scales(log_evidence, family, log_prior, odds)
            mean_variance = (chances * variance).sum(1)
            matched = 1 / mean_variance - curvature
            # Half a step, or two correlated terms would take turns to explain the same thing.
            precision = np.sqrt(precision * matched.clip(min=slab**-2))
    excess = slope**2 * (chances * (variance - mean_variance[:, None]) ** 2).sum(1)
    return Shrinkage(precision / power, excess)


def _chances_of_scales(
    log_evidence: np.ndarray, family: np.ndarray, log_prior: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """Return each term's posterior chance of each spike, and then of the slab: (terms, scales)."""
    evidence = softmax(log_evidence, axis=1).clip(min=_LEAST_CHANCE)
    # Arrays are now (terms, scales of the spike, odds of the slab).
    in_spike = evidence[:, :-1, None] / (1 + odds)
    in_slab = evidence[:, -1:, None] * odds / (1 + odds)
    either = in_spike + in_slab
    flat = (len(family), len(_SPIKE_SCALES) * len(_SLAB_ODDS))
    of_family = np.zeros((family.max(initial=0) + 1, flat[1]))
    np.add.at(of_family, family, np.log(either).reshape(flat))
    posterior = softmax(of_family[family] + log_prior.reshape(flat), axis=1).reshape(either.shape)
    spike_chances = (posterior * in_spike / either).sum(2)
    return np.column_stack([spike_chances, (posterior * in_slab / either).sum((1, 2))])

"""How much to shrink each effect of a regression: adaptive shrinkage, by empirical Bayes."""

import numpy as np
from scipy.special import softmax

from hazardformer.survival.likelihood import Likelihood

# The prior of an effect is a mixture of normal distributions with a mean of 0 and these standard
# deviations. A coded column has a scale of about 1, and a yes/no column spans 2.
SCALES = np.array([0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 1.0])
# The shares of the mixture before any data are seen. Most covariates are there for a reason.
COVARIATE_SHARES = np.array([0.1, 0.1, 0.15, 0.25, 0.25, 0.1, 0.05])
# That a value is missing usually says little, so a large effect needs stronger evidence.
MISSING_VALUE_SHARES = np.array([0.2, 0.25, 0.3, 0.2, 0.045, 0.004, 0.001])
_PRIOR_TERMS = 4  # those shares count as much as the effects of this many terms
_FIRST_SCALE = 0.2  # of the one normal prior that the search starts from
_EXPANSIONS = 2  # a rare term's likelihood is far from quadratic, so it is expanded again
_ROUNDS = 10  # for each expansion
_SHARE_ROUNDS = 5  # for each round: they are cheap, as they invert no matrix


def adaptive_ridge(
    fit: Likelihood, family: np.ndarray, prior_shares: np.ndarray, power: float
) -> np.ndarray:
    """Return the ridge precisions that give each effect its posterior mean under a mixture prior.

    The prior is a scale mixture of normals whose shares are learned (Stephens 2017). So many
    weak effects shrink each other, while the heavy tail leaves a strong effect as it is.

    Given the priors of the others, the log-likelihood of one effect b is about q b - s b² / 2.
    Under the scale t, its posterior variance is V = t² / (1 + s t²), and the evidence for that
    scale is exp(q² V / 2) √V / t. The posterior mean is q times the mean of V, which the precision
    1 / (mean of V) - s reproduces. All terms are updated in turn, as in expectation propagation.

    Parameters
    ----------
    fit : Likelihood
        It is left near the maximum under the result.
    family : ndarray
        A number from 0 for each term. The terms of a family learn their shares together.
    prior_shares : ndarray
        The shares of `SCALES` for each term, before any data are seen: (terms, scales).
    power : float
        The factor on the log-likelihood that allows for the study's design.
    """
    precision = np.full(len(family), _FIRST_SCALE**-2)
    membership = np.eye(family.max(initial=0) + 1)[family]
    posterior = prior_shares
    for _ in range(_EXPANSIONS):
        fit.maximise(precision / power, tolerance=1)
        information = power * fit.information()
        slope_at_zero = information @ fit.beta + power * fit.score()
        for _ in range(_ROUNDS):
            covariance = np.linalg.inv(information + np.diag(precision))
            s = (1 / np.diag(covariance) - precision).clip(min=0)
            q = covariance @ slope_at_zero / np.diag(covariance)
            variance = 1 / (s[:, None] + SCALES**-2)
            log_evidence = q[:, None] ** 2 * variance / 2 + np.log(variance**0.5 / SCALES)
            for _ in range(_SHARE_ROUNDS):
                # A term's prior is learned from the others alone, or it would confirm itself.
                others = ((membership.T @ posterior)[family] - posterior).clip(min=0)
                shares = _PRIOR_TERMS * prior_shares + others
                posterior = softmax(log_evidence + np.log(shares), axis=1)
            matched = 1 / (posterior * variance).sum(1) - s
            # Half a step, or two correlated terms would take turns to explain the same thing.
            precision = np.sqrt(precision * matched.clip(SCALES[-1] ** -2, SCALES[0] ** -2))
    return precision / power

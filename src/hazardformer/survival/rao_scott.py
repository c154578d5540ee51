"""Testing that some coefficients are 0, under sampling weights and clusters too."""

import numpy as np
from scipy.special import chdtrc, fdtrc


def p_value(
    statistic: float, model: np.ndarray, robust: np.ndarray | None = None, freedom: float = np.inf
) -> float:
    """Return the p-value of a likelihood-ratio or Wald statistic that ignores the study's design.

    `model` is the inverse information of the tested coefficients, and `robust` their covariance
    under the design, estimated with so many degrees of `freedom`. The eigenvalues d of
    model⁻¹ robust are design effects, and the statistic is referred to (Rao and Scott 1984)::

        sum(d) F(k, k freedom),  where k = sum(d)² / sum(d²)

    This is the usual chi-square test without `robust`, and the robust t test for one coefficient.
    Unlike the robust Wald test, it inverts no matrix that few clusters would leave singular.
    """
    if robust is None:
        return float(chdtrc(len(model), max(statistic, 0)))
    design_effects = np.linalg.solve(model, robust)
    total = np.trace(design_effects)
    terms = total**2 / np.trace(design_effects @ design_effects)
    mean_square = max(statistic, 0) / total
    if np.isinf(freedom):
        return float(chdtrc(terms, terms * mean_square))
    return float(fdtrc(terms, terms * freedom, mean_square))

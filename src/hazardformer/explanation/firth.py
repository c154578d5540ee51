"""Firth's penalised likelihood, for regressions with few events for each term."""

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.survival.cox import PartialLikelihood

_STEPS = 200
_TOLERANCE = 1e-7  # the squared length of the last step, in standard errors


@np.errstate(all="ignore")  # a step that overflows is halved
def maximise_firth(fit: PartialLikelihood) -> None:
    """Move to the maximum of log-likelihood + log det(information) / 2.

    The estimate has less bias than the plain one, and is finite even where the terms separate the
    events (Firth 1993; Heinze and Schemper 2001).
    """
    beta = np.zeros_like(fit.beta)
    step = np.zeros_like(beta)
    highest = -np.inf
    length = np.inf
    for _ in range(_STEPS):
        value = fit.move_to(beta + step)
        information = fit.information() + np.diag(fit.ridge)
        sign, log_determinant = np.linalg.slogdet(information)
        value += log_determinant / 2
        if sign > 0 and np.isfinite(value) and value >= highest - _TOLERANCE:
            beta = beta + step
            highest = value
            variance = np.linalg.inv(information)
            score = fit.score() + fit.firth_score(variance)
            step = variance @ score
            length = step @ score
        else:
            step = step / 2
            length = length / 4
        if length < _TOLERANCE:
            fit.move_to(beta)
            return
    raise FitError("the fit did not converge: covariates may separate the events")

"""Fine and Gray's regression, which models each cause's risk directly."""

import numpy as np

from hazardformer.models.linear import TINY, ProportionalHazards, library_of
from hazardformer.models.parameters import Horizon, Penalty, Steps
from hazardformer.survival.hazards import Array
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.regression import Regression


class FineGray(ProportionalHazards):
    """One model of the subdistribution hazard for each cause.

    It takes sampling weights and clusters, but not delayed entry.

    Parameters
    ----------
    penalty : float, optional
        The strength of the ridge penalty, as for `CauseSpecificCox`. 0 gives the plain fit of
        R's `crr`, whose censoring weights ignore the covariates.
    steps : int, default 30
        The number of steps to cut continuous times into. The effects do not depend on it.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.

    Notes
    -----
    The risk of cause k by time t, for the coded covariates x, is::

        F[k](t | x) = 1 - exp(-H[k](t) exp(b[k] x))

    The model assumes that this holds with the same b at all times. The causes are fitted apart,
    so a person's risks could add up to more than 1. They stop rising where they reach it.

    After a competing event, a person stays in the risk set, weighted by the chance that they
    would still have been followed. Where covariates predict censoring, that chance is estimated
    among people with a like hazard of censoring. Censoring must be independent of the events,
    given the covariates. Times in waves get the exact grouped likelihood.

    References
    ----------
    Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a competing risk.
    J Am Stat Assoc 1999;94:496-509.

    He P, Eriksson F, Scheike TH, Zhang MJ. A proportional hazards regression model for the
    subdistribution with covariates-adjusted censoring weight for competing risks data.
    Scand J Stat 2016;43:103-122.

    Examples
    --------
    >>> from hazardformer import FineGray, simulate
    >>> cohort = simulate(500, "proportional")
    >>> model = FineGray().fit(cohort.X, cohort.y)
    >>> model.predict_risk(cohort.X[:4], times=[10, 20]).shape  # people, causes, times
    (4, 2, 2)
    """

    name = "fine_gray"
    label = "Fine-Gray"
    colour = "#009e73"
    dash = (0, (4, 1, 1, 1, 1, 1))
    simplicity = 2
    designs = frozenset({"weight", "cluster"})

    def __init__(
        self, penalty: Penalty | None = None, steps: Steps = 30, horizon: Horizon = None
    ) -> None:
        self.penalty = penalty
        self.steps = steps
        self.horizon = horizon

    def describe(self) -> str:
        penalty = self._describe_penalty()
        return f"one proportional subdistribution-hazards model for each cause, {penalty}."

    def _regression(self, x: np.ndarray, outcomes: Outcomes) -> Regression:
        plain = self.penalty == 0
        return Regression(
            x, outcomes, subdistribution=True, textbook=plain, marginal_censoring=plain
        )

    def _link(self, scaled: Array) -> Array:
        library = library_of(scaled)
        before = library.zeros_like(scaled)
        before[..., 1:] = scaled.cumsum(-1)[..., :-1]
        without_cause = library.exp(-before)  # 1 - risk, at the start of each step
        rise = without_cause * -library.expm1(-scaled)
        event_free = without_cause.sum(1) - (scaled.shape[1] - 1)
        return rise / library.maximum(event_free, rise.sum(1)).clip(min=TINY)[:, None]

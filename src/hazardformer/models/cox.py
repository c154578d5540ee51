"""Cause-specific Cox regression."""

from typing import Self

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.models.linear import TINY, ProportionalHazards, library_of, scaled_baseline
from hazardformer.models.model_file import Weights
from hazardformer.models.panel_model import WITH_PANELS, PanelModel
from hazardformer.models.parameters import Horizon, Penalty, Share, Steps
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.hazards import Array
from hazardformer.survival.likelihood import Likelihood, PerTerm
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.regression import Regression

_LEAST_SD = 1e-12  # of a column that is constant in these rows


class CauseSpecificCox(ProportionalHazards, PanelModel):
    """One Cox model for each cause, with effects that are shrunk as far as the data suggest.

    Parameters
    ----------
    penalty : float, optional
        The strength of one penalty on all standardised effects, against the summed
        log-likelihood. By default, each effect has its own, from a prior with heavy tails that
        is learned from the data. 0 gives the fit of R's `coxph`.
    l1_ratio : float, default 0
        The lasso's share of the penalty. The rest is a ridge penalty.
    steps : int, default 30
        The number of steps to cut continuous times into. The effects do not depend on it.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.
    plain : bool, default False
        Whether a skewed number gets one term, which a journal can print: its logarithm if it has a
        long upper tail, and else itself. By default it enters both as given and as a fitted power.

    Notes
    -----
    The hazard of cause k at time t, for the coded covariates x, is::

        h[k](t | x) = h[k](t) exp(b[k] x)

    In a step, let H[k] be the integral of that hazard, and H the sum over the causes. Someone
    who is event-free at the start of the step then has cause k in it with the chance::

        (H[k] / H) (1 - exp(-H))

    The model assumes that each hazard ratio is constant in time, and that covariates add up on
    the log scale. Censoring and entry must be independent of the events, given the covariates.

    Continuous times get Cox's partial likelihood, with Efron's method for ties. Times in waves
    get the exact likelihood of the chances above. With ``penalty=0``, waves with hazards up to
    0.1 get Efron's method too, as in R.

    A panel gets the illness-death likelihood, with one more model for death after each illness.
    Each log baseline is then a spline of time, and the lasso is not available.

    References
    ----------
    Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.

    Prentice RL, Gloeckler LA. Regression analysis of grouped survival data with application to
    breast cancer data. Biometrics 1978;34:57-67.

    George EI, McCulloch RE. Variable selection via Gibbs sampling. J Am Stat Assoc
    1993;88:881-889.

    Examples
    --------
    >>> from hazardformer import CauseSpecificCox, simulate
    >>> cohort = simulate(500, "proportional")
    >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
    >>> model.predict_risk(cohort.X[:4], times=[10, 20]).shape  # people, causes, times
    (4, 2, 2)
    """

    name = "cox"
    label = "Cox"
    colour = "#0072b2"
    dash = (0, (3, 2.5))
    simplicity = 3
    designs = WITH_PANELS

    def __init__(
        self,
        penalty: Penalty | None = None,
        l1_ratio: Share = 0.0,
        steps: Steps = 30,
        horizon: Horizon = None,
        plain: bool = False,
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.steps = steps
        self.horizon = horizon
        self.plain = plain

    def fit_prepared(self, training: TrainingSet) -> Self:
        return super().fit_prepared(training.in_plain_form() if self.plain else training)

    def describe(self) -> str:
        if self.is_panel:
            return (
                "an illness-death model for onsets between visits, with proportional hazards and a "
                f"spline baseline for each transition, {self._describe_penalty()}."
            )
        words = f"one proportional-hazards model for each cause, {self._describe_penalty()}."
        if self.l1_ratio and self.penalty != 0:
            words += f" A share {self.l1_ratio:g} of the penalty was the lasso's."
        return words

    def _fit(self, training: TrainingSet) -> Weights:
        if training.outcomes.panel is None:
            return super()._fit(training)
        if self.l1_ratio and self.penalty != 0:
            raise FitError("it has no lasso for a panel: set l1_ratio to 0")
        from hazardformer.models.panel_cox import panel_weights  # which loads Numba

        return panel_weights(training, self.grid_.limits, self.penalty)

    def _hazard_when_ill(self, inputs: Inputs) -> np.ndarray:
        weights = self.weights_
        return scaled_baseline(inputs.x, weights["effects_when_ill"], weights["baseline_when_ill"])

    def _regression(self, x: np.ndarray, outcomes: Outcomes) -> Regression:
        return Regression(x, outcomes, textbook=self.penalty == 0)

    def _maximise(self, fit: Likelihood, precision: np.ndarray) -> None:
        lasso: PerTerm = 0.0
        if self.l1_ratio:
            lasso = self.l1_ratio * precision / fit.x.std(0, ddof=1).clip(_LEAST_SD)
        fit.maximise((1 - self.l1_ratio) * precision, lasso)

    def _link(self, scaled: Array) -> Array:
        total = scaled.sum(1)[:, None] + TINY
        any_event = -library_of(scaled).expm1(-total)
        return scaled * (any_event / total)

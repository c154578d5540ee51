"""Cause-specific Cox regression."""

import numpy as np
from torch import Tensor

from hazardformer.models.linear import LinearModel
from hazardformer.models.parameters import Penalty, Share, Steps
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes


class CauseSpecificCox(LinearModel):
    """One elastic-net Cox model for each cause.

    Parameters
    ----------
    penalty : float, optional
        Strength of the penalty on standardised effects, against the summed log-likelihood.
        By default each cause takes the one with the highest marginal likelihood.
    l1_ratio : float
        The lasso's share of the penalty.
    steps : int
        Steps to cut continuous times into.
    """

    name = "cox"

    def __init__(
        self, penalty: Penalty | None = None, l1_ratio: Share = 0.01, steps: Steps = 30
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.steps = steps

    def describe(self) -> str:
        return (
            f"one proportional-hazards model for each cause, with an elastic-net penalty (strength "
            f"{self._strength}; lasso share {self.l1_ratio:g})."
        )

    def _effects(self, x: np.ndarray, outcomes: Outcomes, cause: int, penalty: float) -> np.ndarray:
        scale = x.std(0, ddof=1)
        ridge, lasso = penalty * (1 - self.l1_ratio) * scale**2, penalty * self.l1_ratio * scale
        return PartialLikelihood(x, outcomes, cause).maximise(ridge, lasso)

    def _link(self, scaled: Tensor) -> Tensor:
        total = scaled.sum(1, keepdim=True) + 1e-100
        return scaled * (-(-total).expm1() / total)

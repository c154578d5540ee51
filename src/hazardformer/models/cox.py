"""Cause-specific Cox regression."""

import numpy as np
from torch import Tensor

from hazardformer.models.base import EVERY_DESIGN, Weights
from hazardformer.models.linear import LinearModel, Ridge
from hazardformer.models.parameters import Penalty, Share, Steps
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Outcomes


class CauseSpecificCox(LinearModel):
    """One penalised Cox model for each cause, with Efron's ties.

    Parameters
    ----------
    penalty : float, optional
        Strength of the penalty on standardised effects, against the summed log-likelihood. By
        default each effect's is chosen by marginal likelihood. 0 gives the plain fit.
    l1_ratio : float
        The lasso's share of the penalty.
    steps : int
        Steps to cut continuous times into.
    """

    name = "cox"
    designs = EVERY_DESIGN

    def __init__(
        self, penalty: Penalty | None = None, l1_ratio: Share = 0.0, steps: Steps = 30
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.steps = steps

    def describe(self) -> str:
        lasso = f" A share {self.l1_ratio:g} of the penalty was the lasso's."
        shared = bool(self.l1_ratio) and self.penalty != 0
        return f"one proportional-hazards model for each cause, {self._terms}.{lasso * shared}"

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return self._textbook_grid(outcomes)

    def _fit(self, training: TrainingSet) -> Weights:
        weights = super()._fit(training)
        # Efron's baselines leave too few events in a wave that several causes share.
        in_waves = self.grid_.discrete and self.penalty != 0
        return self._matched(weights, training) if in_waves else weights

    def _regress(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, ridge: Ridge
    ) -> PartialLikelihood:
        fit = PartialLikelihood(x, outcomes, cause)
        precision = ridge(fit)
        lasso = self.l1_ratio and self.l1_ratio * precision / x.std(0, ddof=1).clip(1e-12)
        fit.maximise((1 - self.l1_ratio) * precision, lasso)
        return fit

    def _link(self, scaled: Tensor) -> Tensor:
        total = scaled.sum(1, keepdim=True) + 1e-100
        return scaled * (-(-total).expm1() / total)

"""Fine and Gray's regression, which models each cause's risk directly."""

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from hazardformer.models.linear import LinearModel, Ridge
from hazardformer.models.parameters import Penalty, Steps
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.fine_gray import SubdistributionLikelihood
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Outcomes


class FineGray(LinearModel):
    """One model of the subdistribution hazard for each cause: risk = 1 - exp(-H(t) exp(b x)).

    The causes are fitted apart, so a person's risks could add up to more than 1. They stop
    rising where they reach it.

    Parameters
    ----------
    penalty : float, optional
        Strength of the ridge penalty, as for `CauseSpecificCox`. 0 gives the fit of R's `crr`.
    steps : int
        Steps to cut continuous times into.
    """

    name = "fine_gray"
    designs = frozenset({"weight", "cluster"})

    def __init__(self, penalty: Penalty | None = None, steps: Steps = 30) -> None:
        self.penalty = penalty
        self.steps = steps

    def describe(self) -> str:
        return f"one proportional subdistribution-hazards model for each cause, {self._terms}."

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return self._textbook_grid(outcomes)

    def _regress(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, ridge: Ridge
    ) -> PartialLikelihood:
        fit = SubdistributionLikelihood(x, outcomes, cause, as_crr=self.penalty == 0)
        fit.maximise(ridge(fit))
        return fit

    def _link(self, scaled: Tensor) -> Tensor:
        spared = (-pad(scaled.cumsum(-1), (1, -1))).exp()  # 1 - risk, at the start of each step
        rise = spared * -(-scaled).expm1()
        event_free = spared.sum(1, keepdim=True) - (scaled.shape[1] - 1)
        return rise / event_free.maximum(rise.sum(1, keepdim=True)).clamp(min=1e-100)

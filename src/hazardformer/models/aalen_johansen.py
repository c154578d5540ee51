"""The floor: everyone gets the same risks."""

from collections.abc import Callable

import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.parameters import Steps
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.risk_sets import RiskSets


class AalenJohansen(DifferentiableModel):
    """The Aalen-Johansen estimate, exact at the end of each step. It ignores the covariates."""

    name = "aalen_johansen"
    uses_covariates = False

    def __init__(self, steps: Steps = 30) -> None:
        self.steps = steps

    def describe(self) -> str:
        return "the Aalen-Johansen estimate, the same for everyone."

    def _fit(self, training: TrainingSet) -> Weights:
        table = RiskSets(training.outcomes)
        return {"hazard": hazard_from_risk(table.incidence[:, table.passed(self.time_grid_)])}

    def hazard_function(self) -> Callable[..., Tensor]:
        hazard = torch.tensor(self.weights_["hazard"])
        return lambda x: hazard + 0 * x.sum(1)[:, None, None]

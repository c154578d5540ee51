"""The floor: everyone gets the same risks."""

from collections.abc import Callable

import torch
from torch import Tensor

from hazardformer.models.base import EVERY_DESIGN, Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.parameters import Horizon, Steps
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.step_shapes import step_hazards


class AalenJohansen(DifferentiableModel):
    """The Aalen-Johansen estimate. It ignores the covariates, but knows the age at entry."""

    name = "aalen_johansen"
    label = "No covariates"
    label_in_sentence = "using no covariates"
    colour = "#888888"
    simplicity = 4
    designs = EVERY_DESIGN
    uses_covariates = False

    def __init__(self, steps: Steps = 30, horizon: Horizon = None) -> None:
        self.steps = steps
        self.horizon = horizon

    def describe(self) -> str:
        whom = "from each person's own entry" if self.delayed_entry else "the same for everyone"
        return f"the Aalen-Johansen estimate, {whom}."

    def _without_shrinkage(self) -> "AalenJohansen":
        return self

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return TimeGrid.fit(outcomes, self.steps, smooth=False)

    def _fit(self, training: TrainingSet) -> Weights:
        return {"hazard": step_hazards(training.outcomes, self.time_grid_)}

    def hazard_function(self) -> Callable[..., Tensor]:
        hazard = torch.tensor(self.weights_["hazard"])
        return lambda x: hazard + 0 * x.sum(1)[:, None, None]

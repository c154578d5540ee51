"""The floor: everyone gets the same risks."""

import numpy as np

from hazardformer.cohort.preprocessor import Inputs, TrainingSet
from hazardformer.models.base import HazardModel, Weights
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.life_table import LifeTable


class AalenJohansen(HazardModel):
    """The Aalen-Johansen estimate, exact at the end of each step. It ignores the covariates."""

    def __init__(self, steps: int = 30) -> None:
        self.steps = steps

    def _fit(self, training: TrainingSet) -> Weights:
        table = LifeTable(training.outcomes)
        return {"hazard": hazard_from_risk(table.incidence[:, table.passed(self.time_grid_)])}

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        return np.repeat(self.weights_["hazard"][None], len(inputs), axis=0)

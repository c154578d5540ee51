"""Models that give hazards, from which their risks follow, and those that give intervals."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.models.base import RiskModel
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import risk_from_hazard


class HazardModel(RiskModel):
    """A model of discrete-time, cause-specific hazards. It supplies `_hazard` for `_risk`."""

    @abstractmethod
    def _hazard(self, inputs: Inputs) -> np.ndarray:
        """Return the hazards (people, causes, steps), which sum to at most 1 over the causes."""

    def predict_hazard(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """Return the chance of each cause in each step, if event-free: (people, causes, steps)."""
        return self._hazard(self._inputs(X, visits, landmark))

    def _risk(self, inputs: Inputs) -> np.ndarray:
        return risk_from_hazard(self._hazard(inputs))


class IntervalModel(HazardModel):
    """A model that knows how sure it is. It supplies `_limits`."""

    @abstractmethod
    def _limits(
        self, inputs: Inputs, quantity: Callable[[np.ndarray, slice], np.ndarray], level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of a probability: a `quantity` of some rows' hazards, and the rows."""

    def predict_risk_interval(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        level: float = 0.95,
        given: Any = None,
        entry: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper credible limits of `predict_risk`, each of its shape."""
        inputs = self._inputs(X, visits, landmark)
        window = self._window(times, len(inputs), landmark, given, entry)
        return self._limits(inputs, window.risk, level)

    def predict_hazard_interval(
        self,
        X: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        level: float = 0.95,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper credible limits of `predict_hazard`, each of its shape."""
        return self._limits(self._inputs(X, visits, landmark), lambda hazard, _: hazard, level)

"""Models that give hazards, from which their risks follow, and those that give intervals."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.models.base import RiskModel
from hazardformer.models.limits import log_odds, normal_limits
from hazardformer.models.threads import cores
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import risk_from_hazard

_BLOCK = 256


class HazardModel(RiskModel):
    """A model of discrete-time, cause-specific hazards. It supplies `_hazard` for `_risk`."""

    @abstractmethod
    def _hazard(self, inputs: Inputs) -> np.ndarray:
        """Return the hazards (people, causes, steps), which sum to at most 1 over the causes."""

    def predict_hazard(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """Return the chance of each cause in each step, if event-free: (people, causes, steps)."""
        return self._calibrated(self._hazard(self._inputs(X, visits, landmark)))

    def _risk(self, inputs: Inputs) -> np.ndarray:
        return risk_from_hazard(self._hazard(inputs))

    def _calibrated(self, hazard: np.ndarray) -> np.ndarray:
        return hazard if self.calibration_ is None else self.calibration_.apply(hazard)


class IntervalModel(HazardModel):
    """A model that knows how sure it is. It supplies `_draws`."""

    @abstractmethod
    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Yield the hazards under a few plausible weights at a time: (draws, people, ...)."""

    @property
    def has_intervals(self) -> bool:
        return True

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
        """Return the lower and upper limits of `predict_risk`, each of its shape."""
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
        """Return the lower and upper limits of `predict_hazard`, each of its shape."""
        inputs = self._inputs(X, visits, landmark)
        return self._limits(inputs, lambda hazard, _: self._calibrated(hazard), level)

    def _limits(
        self, inputs: Inputs, quantity: Callable[[np.ndarray, slice], np.ndarray], level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of a probability: a `quantity` of some rows' hazards, and the rows."""
        if not self.has_intervals:
            raise InputError("This model has no intervals. Fit `transformer` for them.")
        hazard = self._hazard(inputs)
        freedom = self._degrees_of_freedom

        def limits(rows: slice) -> np.ndarray:
            drawn = np.concatenate([quantity(some, rows) for some in self._draws(inputs[rows])])
            error = self._deviation(log_odds(drawn))
            return np.stack(normal_limits(quantity(hazard[rows], rows), error, level, freedom))

        with cores() as spread:
            lower, upper = np.concatenate(spread(limits, inputs.blocks(_BLOCK)), axis=1)
        return lower, upper

    def _error_of_mean(self, inputs: Inputs, window: Window, weight: np.ndarray) -> np.ndarray:
        if not self.has_intervals:
            return super()._error_of_mean(inputs, window, weight)

        def total(rows: slice) -> np.ndarray:
            risks = np.concatenate([window.risk(some, rows) for some in self._draws(inputs[rows])])
            return np.moveaxis(risks, 1, -1) @ weight[rows]

        with cores() as spread:
            return self._deviation(
                log_odds(sum(spread(total, inputs.blocks(_BLOCK))) / weight.sum())
            )

    @property
    def _degrees_of_freedom(self) -> float:
        """Of Student's t for the limits. They are finite where errors rest on few clusters."""
        return np.inf

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        """Return a quantity's standard error from its value under each draw."""
        return drawn.std(0)

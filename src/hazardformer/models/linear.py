"""Models in which covariates scale a baseline by the same factor at every step."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.cox import best_penalty
from hazardformer.survival.outcomes import Outcomes


class LinearModel(DifferentiableModel):
    """One vector of effects for each cause, and a baseline that matches each step's events."""

    penalty: float | None

    @abstractmethod
    def _effects(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, penalty: float
    ) -> np.ndarray: ...

    @abstractmethod
    def _link(self, scaled: Tensor) -> Tensor:
        """Turn baseline times relative hazard into hazards, with causes on the second axis."""

    @property
    def _strength(self) -> str:
        return "chosen by marginal likelihood" if self.penalty is None else f"{self.penalty:g}"

    def _fit(self, training: TrainingSet) -> Weights:
        x, outcomes = training.inputs.x, training.outcomes
        effects = np.zeros((x.shape[1], len(outcomes.causes)))
        for cause in np.unique(outcomes.event[outcomes.event > 0]) if x.shape[1] else ():
            penalty = self.penalty
            if penalty is None:
                penalty = best_penalty(x, outcomes, cause, training.weight)
            effects[:, cause - 1] = self._effects(x, outcomes, cause, penalty)
        exposure, events = self.grid_.tally(outcomes)
        relative = np.exp(x @ effects)
        steps = [
            self._baseline(relative, lived, seen)
            for lived, seen in zip(exposure.T, events.sum(0).T, strict=True)
        ]
        return {"effects": effects, "baseline": np.column_stack(steps)}

    def _baseline(self, relative: np.ndarray, exposure: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Solve for the baseline at which one step's expected events equal those seen."""
        relative, exposure = relative[exposure > 0], exposure[exposure > 0]
        baseline = seen / (exposure @ relative)
        for _ in range(200):
            expected = exposure @ self._link(torch.as_tensor(baseline * relative)).numpy()
            if np.allclose(expected, seen, rtol=1e-9):
                break
            baseline *= seen / np.maximum(expected, 1e-300)
        return baseline

    def hazard_function(self) -> Callable[..., Tensor]:
        effects, baseline = (torch.tensor(self.weights_[name]) for name in ("effects", "baseline"))
        return lambda x: self._link((x @ effects).exp()[:, :, None] * baseline)

"""Models in which covariates scale a baseline by the same factor at every step."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.linear_intervals import Influences, LinearIntervals
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.shrinkage import best_ridge

Ridge = Callable[[PartialLikelihood], np.ndarray]
_HIGHEST = 100  # of a log hazard ratio, so that nothing overflows
_MOST_JUMPS = 4000  # event times by causes, beyond which a plain fit takes steps too


class LinearModel(DifferentiableModel, LinearIntervals):
    """`effects` (columns, causes) on a log scale, and a `baseline` (causes, steps).

    A skewed number enters both as it is and made symmetric, unless `penalty` is 0.
    """

    penalty: float | None

    @abstractmethod
    def _regress(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, ridge: Ridge
    ) -> PartialLikelihood:
        """Return one cause's likelihood at its fitted effects. `ridge` gives their precisions."""

    def hazard_function(self) -> Callable[..., Tensor]:
        effects, baseline = (torch.tensor(self.weights_[name]) for name in ("effects", "baseline"))
        return lambda x: self._link((x @ effects).clamp(max=_HIGHEST).exp()[:, :, None] * baseline)

    def risk_from(self, scaled: np.ndarray) -> np.ndarray:
        """Return the risks that follow from baseline times relative hazard: (causes, steps)."""
        return risk_from_hazard(self._link(torch.as_tensor(scaled[None])).numpy())[0]

    @property
    def _terms(self) -> str:
        """Say how the covariates entered, to end a description."""
        if self.penalty == 0:
            return "without a penalty"
        strength = (
            "whose strength for each effect was chosen by marginal likelihood"
            if self.penalty is None
            else f"of strength {self.penalty:g}"
        )
        roles = self.preprocessor_.covariates.roles
        forms = "; skewed covariates entered both as given and Yeo-Johnson transformed"
        return f"with a ridge penalty {strength}{forms * ('shaped' in roles)}"

    def _fit(self, training: TrainingSet) -> Weights:
        encoder, outcomes = training.preprocessor.covariates, training.outcomes
        roles, sources = np.array(encoder.roles, str), pd.factorize(np.array(encoder.sources))[0]
        used = (roles != "shaped") | (self.penalty != 0)
        x = training.inputs.x if used.all() else training.inputs.x[:, used]
        # The levels of a category shrink together, and any other term by itself.
        groups = pd.factorize(np.where(roles == "level", -1 - sources, np.arange(len(roles))))[0]
        kinds = (roles == "level") + 2 * (roles == "gap")

        def ridge(fit: PartialLikelihood, worth: float) -> np.ndarray:
            if self.penalty is None:
                return best_ridge(fit, groups, kinds, worth)
            return self.penalty * x.var(0, ddof=1)

        effects = np.zeros((len(roles), len(outcomes.causes)))
        baseline = np.zeros((len(outcomes.causes), len(self.time_grid_)))
        influences = Influences(outcomes, self.time_grid_, used)
        for k in np.unique(outcomes.event[outcomes.event > 0]) - 1:
            fit = self._regress(x, outcomes, k + 1, partial(ridge, worth=training.worth[k]))
            effects[used, k], jumps = fit.beta, fit.jumps / np.exp(fit.centre @ fit.beta)
            np.add.at(baseline[k], np.searchsorted(self.time_grid_, fit.times), jumps)
            influences.add(k, fit)
        return {"effects": effects, "baseline": baseline} | influences.weights()

    def _matched(self, weights: Weights, training: TrainingSet) -> Weights:
        """Rescale each step's baseline until it expects the events that were seen."""
        outcomes, baseline = training.outcomes, weights["baseline"].copy()
        exposure, events = self.grid_.tally(outcomes)
        relative = np.exp((training.inputs.x @ weights["effects"]).clip(max=_HIGHEST))
        for step, own in enumerate(baseline.T):
            rows = np.flatnonzero(exposure[:, step])
            weight, ratios = outcomes.weights[rows], relative[rows]
            lived, seen = weight * exposure[rows, step], weight @ events[rows, :, step]
            for _ in range(200):
                expected = lived @ self._link(torch.as_tensor(own * ratios)).numpy()
                if (abs(expected - seen) <= 1e-7 * seen).all():
                    break
                own *= seen / np.maximum(expected, 1e-300)
        return weights | {"baseline": baseline}

    def _textbook_grid(self, outcomes: Outcomes) -> TimeGrid:
        """Give a fit without a penalty a step at each event, as textbooks and R have it."""
        grid = TimeGrid.fit(outcomes, self.steps)
        ends = np.union1d(outcomes.time[outcomes.event > 0], grid.ends[-1])
        if self.penalty != 0 or grid.discrete or len(ends) * len(outcomes.causes) > _MOST_JUMPS:
            return grid
        return TimeGrid(ends, True, grid.start)

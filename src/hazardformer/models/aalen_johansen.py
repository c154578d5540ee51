"""The model without covariates, which every other must beat."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from hazardformer.models.base import RiskModel, Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.panel_model import WITH_PANELS, PanelModel
from hazardformer.models.parameters import Horizon, Steps
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import hazard_from_cumulative
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.step_shapes import step_hazards

if TYPE_CHECKING:
    from torch import Tensor


class AalenJohansen(DifferentiableModel, PanelModel):
    """The Aalen-Johansen estimate of each cause's risk, which ignores the covariates.

    With d[e](u) events of cause e among the n(u) people at risk at time u::

        F(e, t) = sum over u <= t of S(just before u) d[e](u) / n(u)

    S is the Kaplan-Meier estimate of being free of every event. The estimate assumes that
    censoring and entry are independent of the events. With delayed entry, a person's risks
    start at their own entry.

    In a panel the events are not all seen. The hazards are then splines of time, fitted by the
    illness-death likelihood.

    Parameters
    ----------
    steps : int, default 30
        The number of steps in which `predict_hazard` gives hazards. Risks do not depend on it.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.

    References
    ----------
    Aalen OO, Johansen S (1978). An empirical transition matrix for non-homogeneous Markov chains
    based on censored observations. Scandinavian Journal of Statistics 5:141-150.

    Examples
    --------
    >>> import pandas as pd
    >>> from hazardformer import AalenJohansen
    >>> people = pd.DataFrame({"time": [1, 2, 3, 4], "event": [1, 2, 0, 1], "x": [0, 1, 0, 1]})
    >>> AalenJohansen().fit(people, people).predict_risk(people.head(1), [2, 4])
    array([[[0.25, 0.75],
            [0.25, 0.25]]])
    """

    name = "aalen_johansen"
    label = "No covariates"
    label_in_sentence = "using no covariates"
    colour = "#888888"
    simplicity = 4
    designs = WITH_PANELS
    uses_covariates = False

    def __init__(self, steps: Steps = 30, horizon: Horizon = None) -> None:
        self.steps = steps
        self.horizon = horizon

    def describe(self) -> str:
        whom = "from each person's own entry" if self.delayed_entry else "the same for everyone"
        if self.is_panel:
            return f"an illness-death model for onsets between visits, with spline hazards, {whom}."
        return f"the Aalen-Johansen estimate, {whom}."

    def hazard_function(self) -> "Callable[..., Tensor]":
        import torch

        hazard = torch.tensor(self.weights_["hazard"])
        # Adding 0 times x gives each person a row, and a gradient of 0.
        return lambda x: hazard + 0 * x.sum(1)[:, None, None]

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return TimeGrid.fit(outcomes, self.steps, smooth=False)

    def _fit(self, training: TrainingSet) -> Weights:
        if training.outcomes.panel is None:
            return {"hazard": step_hazards(training.outcomes, self.time_grid_)}
        from hazardformer.survival.transition_regression import without_covariates  # loads Numba

        rates = without_covariates(training.outcomes, self.grid_.limits).baseline
        when_well, when_ill = np.split(rates * self.grid_.widths, [len(self.causes_)])
        return {"hazard": hazard_from_cumulative(when_well), "hazard_when_ill": when_ill}

    def _hazard_when_ill(self, inputs: Inputs) -> np.ndarray:
        return np.tile(self.weights_["hazard_when_ill"], (len(inputs), 1, 1))

    # These two predict without torch.

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        return np.tile(self.weights_["hazard"], (len(inputs), 1, 1))

    def _risk_in(self, inputs: Inputs, window: Window) -> np.ndarray:
        return np.concatenate(
            [window.risk(self._hazard(inputs[rows]), rows) for rows in inputs.blocks(self._block)]
        )

    def _without_shrinkage(self) -> RiskModel:
        return self

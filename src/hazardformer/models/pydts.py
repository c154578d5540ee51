"""The discrete-time logistic model of the PyDTS package."""

from contextlib import suppress

import numpy as np
import pandas as pd
from torch import Tensor

from hazardformer.common.errors import FitError
from hazardformer.models.linear import LinearModel
from hazardformer.survival.cox import FIT_OPTIONS, must_converge
from hazardformer.survival.outcomes import Outcomes


class PyDTS(LinearModel):
    """PyDTS's two-stage fit with a ridge penalty, chosen as for `CauseSpecificCox`.

    PyDTS refuses a step without an event, so each cause is fitted on steps merged to hold one.
    Its second-stage equation then spreads the baseline back over the model's own steps.
    """

    def __init__(self, penalty: float | None = None, steps: int = 30) -> None:
        self.penalty = penalty
        self.steps = steps

    def describe(self) -> str:
        return (
            f"discrete-time logistic regression with a ridge penalty (strength {self._strength})."
        )

    def _effects(self, x: np.ndarray, outcomes: Outcomes, cause: int, penalty: float) -> np.ndarray:
        from pydts.fitters import TwoStagesFitter

        exposure, events = self.grid_.tally(outcomes)
        with_event = np.flatnonzero(events[:, cause - 1].any(0))
        # PyDTS takes whole steps: a step counts if at least half of it was lived.
        lived = (exposure[:, with_event] >= 0.5).sum(1)
        frame = pd.DataFrame(x).add_prefix("x")
        frame = frame.assign(X=lived, J=(outcomes.event == cause).astype(int), pid=frame.index)
        # The package's own step is the fastest; the careful one converges where it does not.
        for options in ({}, FIT_OPTIONS):
            settings = {
                "model_kwargs": {"penalizer": penalty / lived.sum()},
                "model_fit_kwargs": {"fit_options": dict(options)},
            }
            with suppress(RuntimeError, ValueError):
                with must_converge():
                    fitter = TwoStagesFitter()
                    fitter.fit(frame[lived > 0], fit_beta_kwargs=settings, nb_workers=1)
                return fitter.beta_models[1].params_.to_numpy()
        raise FitError(f"PyDTS did not converge for cause {outcomes.causes[cause - 1]}")

    def _link(self, scaled: Tensor) -> Tensor:
        hazard = scaled / (1 + scaled)
        return hazard / hazard.sum(1, keepdim=True).clamp(min=1)

"""The discrete-time logistic model of the PyDTS package."""

import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from hazardformer.common.errors import FitError
from hazardformer.models.base import Weights
from hazardformer.models.linear import LinearModel, Ridge
from hazardformer.models.parameters import Penalty, Steps
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

# The package's own Newton step is the fastest; a short one converges where it does not.
FIT_OPTIONS: list[dict[str, float]] = [{}, {"step_size": 0.3, "max_steps": 200}]


class PyDTS(LinearModel):
    """PyDTS's two-stage fit with a ridge penalty, chosen as for `CauseSpecificCox`.

    PyDTS refuses a step without an event, so each cause is fitted on steps merged to hold one.
    Its second-stage equation then spreads the baseline back over the model's own steps.
    The package takes neither sampling weights nor delayed entry.
    """

    name = "pydts"

    def __init__(self, penalty: Penalty | None = None, steps: Steps = 30) -> None:
        self.penalty = penalty
        self.steps = steps

    def describe(self) -> str:
        return f"discrete-time logistic regression, {self._terms}."

    def _fit(self, training: TrainingSet) -> Weights:
        weights = self._matched(super()._fit(training), training)
        # The intervals would be those of Cox's likelihood, and not of the package's.
        return {name: weights[name] for name in ("effects", "baseline")}

    def _regress(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, ridge: Ridge
    ) -> PartialLikelihood:
        fit = PartialLikelihood(x, outcomes, cause)
        fit.move_to(self._effects(x, outcomes, cause, ridge(fit)))
        return fit

    def _effects(
        self, x: np.ndarray, outcomes: Outcomes, cause: int, ridge: np.ndarray
    ) -> np.ndarray:
        exposure, events = self.grid_.tally(outcomes)
        with_event = np.flatnonzero(events[:, cause - 1].any(0))
        # PyDTS takes whole steps: a step counts if at least half of it was lived.
        lived = (exposure[:, with_event] >= 0.5).sum(1)
        steps = Outcomes(lived, (outcomes.event == cause).astype(int), [1])[lived > 0]
        varying, effects = np.ptp(x[lived > 0], axis=0) > 0, np.zeros(x.shape[1])
        if not varying.any():
            return effects
        x, ridge = x[np.ix_(lived > 0, varying)], ridge[varying]
        for options in FIT_OPTIONS:
            beta = _first_stage(x, steps, ridge, options)
            if beta is not None and _is_maximum(beta, x, steps, ridge):
                effects[varying] = beta
                return effects
        raise FitError(f"PyDTS did not converge for cause {outcomes.causes[cause - 1]}")

    def _link(self, scaled: Tensor) -> Tensor:
        hazard = scaled / (1 + scaled)
        return hazard / hazard.sum(1, keepdim=True).clamp(min=1)


def _first_stage(
    x: np.ndarray, steps: Outcomes, ridge: np.ndarray, options: dict[str, float]
) -> np.ndarray | None:
    """Return the package's coefficients, or None if it gives up."""
    frame = pd.DataFrame(x).add_prefix("x").assign(X=steps.time, J=steps.event, pid=range(len(x)))
    # The package standardises over all steps lived, and takes the mean log-likelihood.
    squares = steps.time @ (x - np.average(x, 0, steps.time)) ** 2
    settings = {
        "model_kwargs": {"penalizer": ridge / squares},
        "model_fit_kwargs": {"fit_options": dict(options)},
    }
    # Importing the package silences every warning for good, unless the filters are put back.
    with warnings.catch_warnings(action="ignore"):
        from lifelines.exceptions import ConvergenceError

        fitter = _fitter()
        with suppress(ConvergenceError, np.linalg.LinAlgError, RuntimeError):
            fitter.fit(frame, fit_beta_kwargs=settings, nb_workers=1)
            return fitter.beta_models[1].params_.to_numpy()
    return None


def _fitter() -> Any:
    """Return the package's fitter. Its first import makes a folder where it is installed."""
    try:
        with suppress(FileExistsError):  # another worker was first
            import_module("pydts.config")
        return import_module("pydts.fitters").TwoStagesFitter()
    except OSError:
        raise FitError(
            "its package needs to write where it is installed. Run `import pydts.config` once, as "
            "a user who may"
        ) from None


def _is_maximum(beta: np.ndarray, x: np.ndarray, steps: Outcomes, ridge: np.ndarray) -> bool:
    """Check the first stage, a Cox model on whole steps, since a fit that diverges only warns."""
    likelihood = PartialLikelihood(x, steps)
    best = likelihood.maximise(ridge)
    with np.errstate(all="ignore"):
        highest, reached = (likelihood.move_to(b) - ridge @ b**2 / 2 for b in (best, beta))
    return bool(abs(highest - reached) < 0.05)

"""The discrete-time logistic model of the PyDTS package."""

import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError
from hazardformer.models.base import Weights
from hazardformer.models.linear import HIGHEST_LOG_RATIO, TINY, LinearModel, likelihood_power
from hazardformer.models.linear_terms import PenalisedTerms
from hazardformer.models.parameters import Horizon, Penalty, Steps
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.hazards import Array
from hazardformer.survival.outcomes import Outcomes

# The package's own Newton step is the fastest. A short one converges where that does not.
FIT_OPTIONS: list[dict[str, float]] = [{}, {"step_size": 0.3, "max_steps": 200}]
_LIVED = 0.5  # the package takes whole steps: one counts if this share of it was lived
_CONVERGED = 0.05  # how far below its maximum the package's log-likelihood may stop
_SECOND_STAGE_ROUNDS = 200
_SECOND_STAGE_TOLERANCE = 1e-7  # the share by which expected events may differ from those seen


class PyDTS(LinearModel):
    """Discrete-time logistic regression, by the two-stage fit of the PyDTS package.

    It takes neither sampling weights nor delayed entry, and gives no intervals.

    Parameters
    ----------
    penalty : float, optional
        The strength of the ridge penalty, as for `CauseSpecificCox`. 0 gives the plain fit.
    steps : int, default 30
        The number of steps to cut continuous times into.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.

    Notes
    -----
    The hazard of cause k in step t, for the coded covariates x, is::

        h[k, t] = 1 / (1 + exp(-a[k, t] - b[k] x))

    The model assumes that each odds ratio is constant in time, and that censoring is independent
    of the events, given the covariates. The first stage estimates b by a Cox model on whole
    steps. The package refuses a step without an event, so each cause's steps are merged to hold
    one. The second stage sets each a so that the step expects the events that were seen in it.

    References
    ----------
    Meir T, Gorfine M. Discrete-time competing-risks regression with or without penalization.
    Biometrics 2025.

    Examples
    --------
    >>> from hazardformer import PyDTS, simulate
    >>> cohort = simulate(150, "proportional")
    >>> y = cohort.y.assign(time=cohort.y["time"] // 10 + 1)  # four waves
    >>> PyDTS().fit(cohort.X, y).predict_risk(cohort.X[:4], times=[2]).shape
    (4, 2, 1)
    """

    name = "pydts"
    label = "PyDTS"
    colour = "#cc79a7"
    dash = (0, (2, 2))
    simplicity = 1

    def __init__(
        self, penalty: Penalty | None = None, steps: Steps = 30, horizon: Horizon = None
    ) -> None:
        self.penalty = penalty
        self.steps = steps
        self.horizon = horizon

    def describe(self) -> str:
        return f"discrete-time logistic regression, {self._describe_penalty()}."

    def _fit(self, training: TrainingSet) -> Weights:
        outcomes = training.outcomes
        terms = PenalisedTerms(training, self.penalty)
        exposure, events = self.grid_.tally(outcomes)
        effects = np.zeros((len(terms.used), len(outcomes.causes)))
        for cause in np.unique(outcomes.event[outcomes.event > 0]):
            cox = PartialLikelihood(terms.x, outcomes, cause)
            ridge = terms.shrinkage(cox, likelihood_power(training, cox, cause)).precision
            with_event = events[:, cause - 1].any(0)
            lived = (exposure[:, with_event] >= _LIVED).sum(1)
            merged = Outcomes(lived, (outcomes.event == cause).astype(int), [1])
            beta = _first_stage(terms.x[lived > 0], merged[lived > 0], ridge)
            if beta is None:
                raise FitError(f"PyDTS did not converge for cause {outcomes.causes[cause - 1]}")
            effects[terms.used, cause - 1] = beta
        odds_ratios = np.exp((training.inputs.x @ effects).clip(max=HIGHEST_LOG_RATIO))
        return {"effects": effects, "baseline": self._second_stage(odds_ratios, exposure, events)}

    def _second_stage(
        self, odds_ratios: np.ndarray, exposure: np.ndarray, events: np.ndarray
    ) -> np.ndarray:
        """Return the baseline odds (causes, steps) at which each step expects the events seen."""
        seen_by_step = events.sum(0)
        baseline = seen_by_step / np.maximum(odds_ratios.T @ exposure, TINY)
        for odds, seen, lived in zip(baseline.T, seen_by_step.T, exposure.T, strict=True):
            ratios = odds_ratios[lived > 0]
            for _ in range(_SECOND_STAGE_ROUNDS):
                expected = lived[lived > 0] @ self._link(odds * ratios)
                if (abs(expected - seen) <= _SECOND_STAGE_TOLERANCE * seen).all():
                    break
                odds *= seen / np.maximum(expected, TINY)
        return np.asarray(baseline)

    def _link(self, scaled: Array) -> Array:
        hazard = scaled / (1 + scaled)
        return hazard / hazard.sum(1).clip(min=1)[:, None]


def _first_stage(x: np.ndarray, steps: Outcomes, ridge: np.ndarray) -> np.ndarray | None:
    """Return one cause's effects, or None if the package does not converge."""
    effects = np.zeros(x.shape[1])
    varying = np.ptp(x, axis=0) > 0
    if not varying.any():
        return effects
    x = x[:, varying]
    ridge = ridge[varying]
    for options in FIT_OPTIONS:
        beta = _package_effects(x, steps, ridge, options)
        if beta is not None and _is_maximum(beta, x, steps, ridge):
            effects[varying] = beta
            return effects
    return None


def _package_effects(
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
    except ImportError as error:
        raise FitError(f"its package cannot be loaded ({error}). Run `pip install pydts`") from None
    except OSError:
        raise FitError(
            "its package needs to write to the folder where it is installed. Run "
            "`import pydts.config` once, as a user who has that permission"
        ) from None


def _is_maximum(beta: np.ndarray, x: np.ndarray, steps: Outcomes, ridge: np.ndarray) -> bool:
    """Check the first stage, a Cox model on whole steps, since a fit that diverges only warns."""
    likelihood = PartialLikelihood(x, steps)
    best = likelihood.maximise(ridge)
    with np.errstate(all="ignore"):
        highest = likelihood.move_to(best) - ridge @ best**2 / 2
        reached = likelihood.move_to(beta) - ridge @ beta**2 / 2
    return bool(abs(highest - reached) < _CONVERGED)

"""Models in which covariates scale a baseline by the same factor at every step."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Self

import numpy as np

from hazardformer.models.base import Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.linear_intervals import CauseFit, JointCovariance
from hazardformer.models.linear_terms import PenalisedTerms, choose_splines, with_splines
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import Array, risk_from_hazard
from hazardformer.survival.likelihood import Likelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.regression import Regression

if TYPE_CHECKING:
    from torch import Tensor

HIGHEST_LOG_RATIO = 100  # so that nothing overflows
TINY = 1e-100  # keeps a denominator above 0
_MOST_JUMPS = 4000  # event times by causes, beyond which a fit without a penalty takes steps too
_NUDGE = 1e-4  # in standard errors: the step of the delta method's finite differences
_MOST_CELLS = 1 << 20  # of nudged hazards at a time, which bounds the memory
UNSHRUNK = "unshrunk_"  # starts the names of the weights that `standardise` uses
# The precision of that fit's normal prior. It keeps estimates finite where events are few, and
# moves an effect with a standard error of 0.1 by a quarter of a percent.
_WEAK_PRECISION = 0.25
_SPLINE_PRECISION = 1e-4  # a sharp bend takes large coefficients that nearly cancel
_UNSHRUNK_TOLERANCE = 0.1  # Newton's next step would then be a tiny share of a standard error


class LinearModel(DifferentiableModel, IntervalModel):
    """The base of the regression models. A subclass supplies `_fit` and `_link`.

    The weights are `effects` (columns, causes) on a log scale, a `baseline` (causes, steps), and
    perhaps those of `JointCovariance`. Only explanations need torch.
    """

    has_free_baseline = True
    penalty: float | None

    @abstractmethod
    def _link(self, scaled: Array) -> Array:
        """Turn baseline times relative hazard into hazards, with causes on the second axis.

        The array is NumPy's or torch's: see `library_of`.
        """

    @property
    def has_intervals(self) -> bool:
        return "spread" in self.weights_

    def hazard_function(self) -> "Callable[..., Tensor]":
        import torch

        effects = torch.tensor(self.weights_["effects"])
        baseline = torch.tensor(self.weights_["baseline"])
        return lambda x: self._link(scaled_baseline(x, effects, baseline))

    def risk_from(self, scaled: np.ndarray) -> np.ndarray:
        """Return the risks that follow from baseline times relative hazard.

        Parameters
        ----------
        scaled : ndarray
            One person's rise in the cumulative hazard of each cause: (causes, steps).

        Returns
        -------
        ndarray
            Their risk of each cause by the end of each step: (causes, steps).
        """
        return risk_from_hazard(self._link(scaled[None]))[0]

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        weights = self.weights_
        return self._link(
            scaled_baseline(self._terms(inputs), weights["effects"], weights["baseline"])
        )

    def _risk_in(self, inputs: Inputs, window: Window) -> np.ndarray:
        blocks = inputs.blocks(self._block)
        return np.concatenate([window.risk(self._hazard(inputs[rows]), rows) for rows in blocks])

    def _terms(self, inputs: Inputs) -> np.ndarray:
        if "knots" not in self.weights_:
            return inputs.x
        return with_splines(inputs.x, self.weights_["spline_columns"], self.weights_["knots"])

    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Yield the hazards for the delta method, in blocks. Nothing here is random.

        `spread` is a square root D of the estimates' covariance D'D. The first hazards are at the
        estimates. Each later one moves them by a small multiple of one row of D, so that
        `_deviation` gets the standard error from finite differences.
        """
        x = self._terms(inputs)
        effects = self.weights_["effects"]
        baseline = self.weights_["baseline"]
        nudges = _NUDGE * np.pad(self.weights_["spread"].astype(float), ((1, 0), (0, 0), (0, 0)))
        size = max(_MOST_CELLS // max(len(x) * baseline.size, 1), 1)
        for some in np.split(nudges, range(size, len(nudges), size)):
            by_effect, by_period = np.split(some, [len(effects)], axis=2)
            shifted = baseline * (1 + by_period[..., self.weights_["period"]]).clip(min=0)
            scaled = scaled_baseline(x, effects + by_effect.mT, shifted[:, None])
            yield self._link(scaled.reshape(-1, *baseline.shape)).reshape(scaled.shape)

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        return np.linalg.norm(drawn - drawn[0], axis=0) / _NUDGE

    @property
    def _degrees_of_freedom(self) -> float:
        return float(self.weights_.get("degrees_of_freedom", [np.inf])[0])

    def _without_shrinkage(self) -> Self | None:
        if self.penalty == 0:
            return self
        unshrunk = copy(self)
        unshrunk.weights_ = {
            name.removeprefix(UNSHRUNK): array
            for name, array in self.weights_.items()
            if name.startswith(UNSHRUNK)
        }
        return unshrunk if unshrunk.weights_ else None

    def _describe_penalty(self) -> str:
        """Say how the covariates entered, to end a description."""
        if self.penalty == 0:
            return "without a penalty"
        if self.penalty is None:
            words = "with each effect shrunk as far as the data suggested (empirical Bayes)"
        else:
            words = f"with a ridge penalty of strength {self.penalty:g}"
        if "shaped" in self.preprocessor_.covariates.roles:
            words += "; skewed covariates entered both as given and Yeo-Johnson transformed"
        return words


class ProportionalHazards(LinearModel):
    """What Cox's and Fine and Gray's models share. A subclass supplies `_regression` and `_link`.

    Shrinkage improves predictions, but it biases a comparison between values of one covariate.
    So a penalised model also keeps a second fit, without shrinkage, for `standardise`.
    """

    @abstractmethod
    def _regression(self, x: np.ndarray, outcomes: Outcomes) -> Regression:
        """Return the likelihoods of the causes."""

    def _maximise(self, fit: Likelihood, precision: np.ndarray) -> None:
        fit.maximise(precision)

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        """Give a fit without a penalty a step at each event, as textbooks and R have it."""
        grid = TimeGrid.fit(outcomes, self.steps)
        if outcomes.panel is not None:
            return grid
        ends = np.union1d(outcomes.time[outcomes.event > 0], grid.ends[-1])
        if self.penalty != 0 or grid.discrete or len(ends) * len(outcomes.causes) > _MOST_JUMPS:
            return grid
        return TimeGrid(ends, True, grid.start)

    def _effects_alone(self, training: TrainingSet) -> np.ndarray:
        """Return the `effects` that a fit would have, at a fraction of its cost."""
        terms = PenalisedTerms(training, self.penalty)
        outcomes = training.outcomes
        regression = self._regression(terms.x, outcomes)
        effects = np.zeros((len(terms.used), len(outcomes.causes)))
        for cause in np.unique(outcomes.event[outcomes.event > 0]):
            fit = self._fit_penalised(training, terms, regression, cause)
            effects[terms.used, cause - 1] = fit.likelihood.beta
        return effects

    def _fit(self, training: TrainingSet) -> Weights:
        terms = PenalisedTerms(training, self.penalty)
        regression = self._regression(terms.x, training.outcomes)
        penalised = partial(self._fit_penalised, training, terms, regression)
        weights = self._estimates(training.outcomes, penalised, len(terms.used))
        if self.penalty == 0 or training.only_to_validate:
            return weights
        unshrunk = self._fit_unshrunk(training, regression, weights["effects"])
        return weights | {UNSHRUNK + name: array for name, array in unshrunk.items()}

    def _fit_penalised(
        self, training: TrainingSet, terms: PenalisedTerms, regression: Regression, cause: int
    ) -> CauseFit:
        fit = regression.likelihood(terms.x, cause)
        power = likelihood_power(training, fit, cause)
        shrinkage = terms.shrinkage(fit, power)
        self._maximise(fit, shrinkage.precision)
        return CauseFit(fit, terms.used, power, shrinkage.excess_variance)

    def _fit_unshrunk(
        self, training: TrainingSet, regression: Regression, effects: np.ndarray
    ) -> Weights:
        """Fit again from the shrunk `effects`, with splines against nonlinear confounding."""
        columns, knots, used = choose_splines(training)
        x = with_splines(training.inputs.x, columns, knots)
        start = np.pad(effects, ((0, x.shape[1] - len(effects)), (0, 0)))
        precision = unshrunk_precision(x.shape[1], len(effects))

        def unshrunk(cause: int) -> CauseFit:
            own = used[cause - 1]
            fit = regression.likelihood(x[:, own], cause)
            power = likelihood_power(training, fit, cause)
            ridge = precision[own] / power
            fit.maximise(ridge, start=start[own, cause - 1], tolerance=_UNSHRUNK_TOLERANCE)
            return CauseFit(fit, own, power)

        splines = {"spline_columns": columns, "knots": knots} if len(columns) else {}
        return self._estimates(training.outcomes, unshrunk, x.shape[1]) | splines

    def _estimates(
        self, outcomes: Outcomes, fit_cause: Callable[[int], CauseFit], columns: int
    ) -> Weights:
        """Fit one cause at a time, which bounds the memory, and gather the weights."""
        effects = np.zeros((columns, len(outcomes.causes)))
        baseline = np.zeros((len(outcomes.causes), len(self.time_grid_)))
        covariance = JointCovariance(outcomes, self.time_grid_, columns)
        for cause in np.unique(outcomes.event[outcomes.event > 0]):
            fitted = fit_cause(cause)
            fit = fitted.likelihood
            effects[fitted.used, cause - 1] = fit.beta
            jumps = fit.jumps / np.exp(fit.centre @ fit.beta)
            np.add.at(baseline[cause - 1], np.searchsorted(self.time_grid_, fit.times), jumps)
            covariance.add(cause, fitted)
        return {"effects": effects, "baseline": baseline} | covariance.weights()


def unshrunk_precision(terms: int, columns: int) -> np.ndarray:
    """Return the weak prior of the fit for `standardise`, whose splines follow the `columns`."""
    return np.where(np.arange(terms) >= columns, _SPLINE_PRECISION, _WEAK_PRECISION)


def likelihood_power(training: TrainingSet, fit: Likelihood, cause: int) -> float:
    """Return the factor on a fit's log-likelihood that allows for weights and clusters.

    It is the cause's inverse design effect, divided by the factor by which the fit has already
    rescaled its weights.
    """
    return float(training.inverse_design_effect[cause - 1] / fit.rescaled_by)


def library_of(array: Array) -> ModuleType:
    """Return NumPy or torch, whichever the array belongs to. A link uses what both have."""
    return np if isinstance(array, np.ndarray) else import_module("torch")


def scaled_baseline(x: Array, effects: Array, baseline: Array) -> Array:
    """Return the baseline times each person's relative hazard: (..., people, causes, steps)."""
    return library_of(x).exp((x @ effects).clip(max=HIGHEST_LOG_RATIO))[..., None] * baseline

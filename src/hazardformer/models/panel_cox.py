"""The weights of `CauseSpecificCox` on a panel, where all transitions are fitted together."""

import numpy as np

from hazardformer.models.linear import UNSHRUNK, unshrunk_precision
from hazardformer.models.linear_terms import PenalisedTerms, choose_splines, with_splines
from hazardformer.models.model_file import Weights
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.likelihood import PerTerm
from hazardformer.survival.transition_regression import TransitionRegression

_TOLERANCE = 1e-2  # Newton's next step would move no estimate by a tenth of a standard error


def shrunk_fit(
    training: TrainingSet, edges: np.ndarray, penalty: float | None
) -> tuple[TransitionRegression, PerTerm]:
    """Return the fit at its maximum, and the variance that doubt about the prior adds."""
    terms = PenalisedTerms(training, penalty)
    transitions = len(training.outcomes.transitions)
    used = np.tile(terms.used, (transitions, 1))
    fit = TransitionRegression(training.inputs.x, training.outcomes, edges, used)
    shrinkage = terms.shrinkage(fit, _power(training), transitions)
    fit.maximise(shrinkage.precision, **({} if penalty == 0 else {"tolerance": _TOLERANCE}))
    return fit, shrinkage.excess_variance


def panel_weights(training: TrainingSet, edges: np.ndarray, penalty: float | None) -> Weights:
    """Return the weights of a `LinearModel`, and the effects and baseline of death when ill."""
    fit, excess_variance = shrunk_fit(training, edges, penalty)
    weights = _weights(fit, _power(training), excess_variance)
    if penalty == 0 or training.only_to_validate:
        return weights
    return weights | {UNSHRUNK + name: array for name, array in _unshrunk(training, fit).items()}


def _unshrunk(training: TrainingSet, shrunk: TransitionRegression) -> Weights:
    """Fit again for `standardise`. Death after an illness takes the splines of that illness."""
    outcomes = training.outcomes
    columns, knots, used = choose_splines(training)
    used = np.vstack([used, used[np.isin(np.array(outcomes.causes, object), outcomes.illnesses)]])
    x = with_splines(training.inputs.x, columns, knots)
    fit = TransitionRegression(x, outcomes, shrunk.likelihood.edges, used, start=shrunk)
    precision = unshrunk_precision(x.shape[1], training.inputs.x.shape[1])
    fit.maximise(precision[np.nonzero(used)[1]] / _power(training), tolerance=_TOLERANCE)
    splines = {"spline_columns": columns, "knots": knots} if len(columns) else {}
    return _weights(fit, _power(training)) | splines


def _weights(fit: TransitionRegression, power: float, excess_variance: PerTerm = 0.0) -> Weights:
    causes = len(fit.outcomes.causes)
    widths = np.diff(fit.likelihood.edges)
    baseline = fit.baseline * widths / np.exp(fit.effects @ fit.centre)[:, None]

    size = fit.coefficients[:causes].size
    variances, axes = np.linalg.eigh(fit.variances(power, excess_variance)[1][:size, :size])
    root = (axes * np.sqrt(variances.clip(min=0))).T.reshape(size, causes, -1)
    on_shape, on_effects = np.split(root, [fit.basis.shape[1]], axis=2)
    on_baseline = on_shape @ fit.basis.T - (on_effects @ fit.centre)[..., None]
    weights = {
        "effects": fit.effects[:causes].T,
        "baseline": baseline[:causes],
        "effects_when_ill": fit.effects[causes:].T,
        "baseline_when_ill": baseline[causes:],
        "spread": np.concatenate([on_effects, on_baseline], axis=2).astype(np.float32),
        "period": np.arange(len(widths)),
    }
    if np.isfinite(fit.degrees_of_freedom):
        weights["degrees_of_freedom"] = np.array([fit.degrees_of_freedom])
    return weights


def _power(training: TrainingSet) -> float:
    """Return the factor on the log-likelihood that allows for weights and clusters."""
    return float(training.inverse_design_effect.mean())

"""One fit for each landmark, for a model that cannot let stacked rows enter late.

All fits share the time grid, and are kept in one dictionary of weights. Each fit's arrays stand
under a prefix, and those of the fit in use also stand under their plain names.
"""

from collections.abc import Callable

import numpy as np

from hazardformer.models.model_file import Weights
from hazardformer.preprocessing.training_set import TrainingSet

_PREFIX = "(landmark "


def fit_each_landmark(fit: Callable[[TrainingSet], Weights], training: TrainingSet) -> Weights:
    """Fit to the rows of each landmark in turn. The first landmark's fit is left in use."""
    landmarks = training.preprocessor.landmarks
    weights = {
        _prefix(landmark) + name: array
        for landmark in landmarks
        for name, array in fit(training.of_landmark(landmark)).items()
    }
    return weights_for(weights, landmarks[0])


def has_landmark_fits(weights: Weights) -> bool:
    """Tell whether `fit_each_landmark` made these weights."""
    return any(name.startswith(_PREFIX) for name in weights)


def weights_for(weights: Weights, landmark: float) -> Weights:
    """Put in use the fit of one landmark of training."""
    prefix = _prefix(landmark)
    all_fits = {name: array for name, array in weights.items() if name.startswith(_PREFIX)}
    in_use = [name for name in all_fits if name.startswith(prefix)]
    return all_fits | {name.removeprefix(prefix): all_fits[name] for name in in_use}


def _prefix(landmark: float) -> str:
    return f"{_PREFIX}{np.format_float_positional(landmark, trim='-')}) "

"""The terms of the linear models, and the ridge penalty on each."""

import numpy as np
import pandas as pd

from hazardformer.preprocessing.encoder import Encoder
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.shrinkage import Shrinkable, Shrinkage, adaptive_ridge
from hazardformer.survival.splines import (
    FEWEST_KNOTS,
    MOST_KNOTS,
    affordable_knots,
    nonlinear_terms,
    spline_knots,
)

_MOST_RARITY = 25  # reached at 1% of people: an even rarer "yes" gets no more credit
_KNOT_DECIMALS = 1  # of a standard deviation: a saved knot must not give away one person's value


class PenalisedTerms:
    """The coded columns that a fit takes, which `used` marks, and their values `x`.

    A skewed number enters both as given and transformed, unless the `penalty` is 0.
    """

    def __init__(self, training: TrainingSet, penalty: float | None) -> None:
        encoder = training.preprocessor.covariates
        roles = np.array(encoder.roles, str)
        self.used = (roles != "shaped") | (penalty != 0)
        self.x = training.inputs.x if self.used.all() else training.inputs.x[:, self.used]
        self._penalty = penalty
        # The levels of each category are a family, as are all indicators of missing values, and
        # all other terms. So many sparse levels do not shrink another covariate's effect.
        marks_missing = roles == "missing"
        category = pd.factorize(np.array(encoder.sources))[0]
        self._family = pd.factorize(np.where(roles == "level", 2 + category, marks_missing))[0]
        self._marks_missing = marks_missing
        # An indicator of a share p has the coded variance 4 p (1 - p).
        variance = training.inputs.x.var(0).clip(1 / _MOST_RARITY, 1)
        self._rarity = np.where(np.isin(roles, ["binary", "outlier"]), 1 / variance, 1)

    def shrinkage(self, fit: Shrinkable, power: float, hazards: int = 1) -> Shrinkage:
        """Return each term's penalty, for a log-likelihood that counts `power` times.

        A fit of several `hazards` has all terms for each in turn, in families of their own.
        """
        if self._penalty is not None:
            return Shrinkage(np.tile(self._penalty * self.x.var(0, ddof=1), hazards))
        family = (self._family + len(self._family) * np.arange(hazards)[:, None]).ravel()
        marks_missing, rarity = (
            np.tile(self._marks_missing, hazards),
            np.tile(self._rarity, hazards),
        )
        return adaptive_ridge(fit, power, family, marks_missing, rarity)


def choose_splines(training: TrainingSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each continuous covariate a spline for each cause, as far as its events allow.

    Returns
    -------
    columns : ndarray
        The coded column of each spline. Causes with as many knots share their splines.
    knots : ndarray
        The knots (splines, MOST_KNOTS). A spline with fewer repeats its last one.
    used : ndarray
        Which columns of `with_splines` each cause takes: (causes, columns).
    """
    x = training.inputs.x
    outcomes = training.outcomes
    continuous = _continuous_columns(training.preprocessor.covariates)
    events = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)[1:]
    counts = np.array([affordable_knots(own, x.shape[1], len(continuous)) for own in events])
    columns = []
    all_knots = []
    used = [np.ones((len(counts), x.shape[1]), bool)]
    for count in np.unique(counts):
        for column in continuous:
            knots = np.unique(spline_knots(x[:, column], count).round(_KNOT_DECIMALS))
            if len(knots) >= FEWEST_KNOTS:
                columns.append(column)
                all_knots.append(np.pad(knots, (0, MOST_KNOTS - len(knots)), "edge"))
                used.append(np.tile((counts == count)[:, None], len(knots) - 2))
    return np.array(columns, int), np.reshape(all_knots, (-1, MOST_KNOTS)), np.hstack(used)


def with_splines(x: np.ndarray, columns: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Append the nonlinear terms of the splines that `choose_splines` chose."""
    curves = [
        nonlinear_terms(x[:, column], np.unique(own))
        for column, own in zip(columns, knots, strict=True)
    ]
    return np.hstack([x, *curves])


def _continuous_columns(encoder: Encoder) -> list[int]:
    """Return the first coded column of each number that has more than two values."""
    starts = np.cumsum([0, *(column.width for column in encoder.columns)])[:-1]
    roles = encoder.roles
    return [start for start in starts if roles[start] in ("linear", "shaped", "log")]

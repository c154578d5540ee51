"""What every model shares: its interface, and the way from hazards to risks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hazardformer.cohort.preprocessor import Inputs, Landmarks, TrainingSet, prepare
from hazardformer.errors import FitError
from hazardformer.evaluation.brier import mean_integrated_brier
from hazardformer.evaluation.times import Schedule, default_horizons
from hazardformer.models.grid import TimeGrid
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.survival.outcomes import Outcomes, check_horizons

Weights = dict[str, np.ndarray]


class HazardModel(BaseEstimator, ABC):
    """A scikit-learn estimator of discrete-time, cause-specific hazards.

    A model supplies `_fit`, which returns all that it learned as plain arrays, and `_hazard`.

    Attributes
    ----------
    causes_ : list
        The causes, sorted: the second axis of every prediction.
    time_grid_ : ndarray
        The end of each step.
    horizons_ : list of float
        The times that `hazardformer predict` reports unless told otherwise.
    """

    steps: int

    @abstractmethod
    def _fit(self, training: TrainingSet) -> Weights: ...

    @abstractmethod
    def _hazard(self, inputs: Inputs) -> np.ndarray: ...

    def fit(
        self, X: Any, y: Any, visits: pd.DataFrame | None = None, landmark: Landmarks = None
    ) -> Self:
        """Fit to a cohort.

        Parameters
        ----------
        X : DataFrame
            Numbers, text and missing values. Columns `id`, `time` and `event` are no covariates.
        y : DataFrame
            Columns `time` and `event`, where 0 is censored, in the order of `X`.
        visits : DataFrame, optional
            Columns `id`, `visit_time` and measurements. `X` then needs a column or index `id`.
        landmark : float or list of float, optional
            With `visits`: when predictions start. Their times count from there.
        """
        return self.fit_prepared(prepare(X, y, visits, landmark))

    def fit_prepared(self, training: TrainingSet) -> Self:
        """Fit to rows that `prepare` has already imputed and coded."""
        if not training.outcomes.event.any():
            raise FitError("the training rows have no events")
        self.preprocessor_ = training.preprocessor
        self.causes_ = training.outcomes.causes
        self.grid_ = TimeGrid.fit(training.outcomes, self.steps)
        self.horizons_ = default_horizons(training.outcomes).tolist()
        weights = self._fit(training)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FitError("the fit diverged")
        self.weights_ = weights
        return self

    @property
    def time_grid_(self) -> np.ndarray:
        return self.grid_.ends

    def predict_hazard(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """Return the chance of each cause in each step, if event-free: (people, causes, steps)."""
        return np.concatenate([self._hazard(part) for part in self._batches(X, visits, landmark)])

    def predict_risk(
        self, X: Any, times: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """Return the cumulative incidence of each cause by each time: (people, causes, times)."""
        times = self._horizons(times, landmark)
        parts = self._batches(X, visits, landmark)
        return np.concatenate([self._risk(self._hazard(part), times) for part in parts])

    def predict_survival(
        self, X: Any, times: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """Return the chance of no event by each time: (people, times)."""
        return np.maximum(1 - self.predict_risk(X, times, visits, landmark).sum(1), 0)

    def follow_up(self, landmark: float | None = None) -> float:
        """Return the longest horizon that the training data reach, from this landmark."""
        check_is_fitted(self, "weights_")
        start = self.preprocessor_.resolve(landmark)
        used_up = 0 if start is None else start - min(self.preprocessor_.landmarks)
        # The margin absorbs the rounding of times counted from different landmarks.
        return float(self.time_grid_[-1] - used_up * (1 - 1e-12))

    def score(self, X: Any, y: Any) -> float:
        """Return minus the integrated Brier score, averaged over causes, so higher is better."""
        outcomes = Outcomes.from_frame(y, self.causes_)
        times = Schedule.plan(outcomes, [], self.time_grid_[-1]).times
        risk = self.predict_risk(self.preprocessor_.blank_unseen(X)[0], times)
        return -mean_integrated_brier(outcomes, risk, times)

    def save(self, folder: str | Path) -> None:
        """Write the model and its preprocessing to one file in `folder`, without pickle."""
        from hazardformer.models.storage import save

        check_is_fitted(self, "weights_")
        save(self, Path(folder))

    def _risk(self, hazard: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.grid_.read(risk_from_hazard(hazard), times)

    def _horizons(self, times: Any, landmark: float | None) -> np.ndarray:
        return check_horizons(times, self.follow_up(landmark))

    def _batches(
        self, X: Any, visits: pd.DataFrame | None, landmark: float | None
    ) -> Iterator[Inputs]:
        check_is_fitted(self, "weights_")
        inputs = self.preprocessor_.transform(X, visits, landmark)
        return (inputs[start : start + 512] for start in range(0, max(len(inputs), 1), 512))

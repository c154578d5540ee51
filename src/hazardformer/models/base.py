"""What every model shares: fitting, predicting, scoring and saving."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hazardformer.common.errors import (
    FitError,
    InputError,
    listed,
    range_unchecked,
)
from hazardformer.evaluation.metrics.mean_integrated_brier import mean_integrated_brier
from hazardformer.evaluation.times import Schedule, default_horizons
from hazardformer.io.text import name_key
from hazardformer.models.calibration import Calibration
from hazardformer.models.declarations import EVERY_DESIGN, Declared
from hazardformer.models.model_file import Header, Weights, write
from hazardformer.models.provenance import Provenance
from hazardformer.models.query import Query
from hazardformer.models.standardising import sampling, standardised
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import (
    Inputs,
    Landmarks,
    TrainingSet,
    from_landmark,
    prepare,
)
from hazardformer.preprocessing.tables import as_frame, paired
from hazardformer.preprocessing.visits import SpareVisits
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.outcomes import Cause, Outcomes, plain_label

__all__ = ["EVERY_DESIGN", "RiskModel", "Weights"]

_BATCH = 16_384


class RiskModel(Declared, ABC):
    """A scikit-learn estimator of competing risks: the base of every model.

    A model supplies `_fit` and `_risk`. `Declared` says what else its class may set.

    Attributes
    ----------
    causes_ : list
        The causes, sorted: the second axis of every prediction.
    time_grid_ : ndarray
        The end of each step.
    horizons_ : list of float
        The times since entry that `hazardformer predict` reports unless told otherwise.
    provenance_ : Provenance
        The counts that it was trained on, and from a run its validation results and wording.
    calibration_ : Calibration or None
        The update by `recalibrate`, with its `levels` and `slopes`.
    """

    steps: int = 30
    horizon: float | None = None
    calibration_: Calibration | None = None
    _spare: SpareVisits | None = None
    # Under scikit-learn's metadata routing, these are always wanted.
    __metadata_request__fit: ClassVar = {"visits": True, "landmark": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"visits": True, "landmark": False, "sample_weight": True}
    __metadata_request__predict: ClassVar = {"visits": True, "entry": True}

    @abstractmethod
    def _fit(self, training: TrainingSet) -> Weights:
        """Return all that was learned, as plain arrays. They become `weights_`."""

    @abstractmethod
    def _risk(self, inputs: Inputs) -> np.ndarray:
        """Return the risks by each time of `time_grid_`: (people, causes, steps)."""

    def fit(
        self,
        X: Any,
        y: Any,
        visits: pd.DataFrame | None = None,
        landmark: Landmarks = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit to a cohort.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text and missing values. Columns `id`, `time` and `event` are no covariates,
            nor are those that repeat y's.
        y : DataFrame
            Columns `time` and `event`, where 0 is censored, and perhaps `entry`, `weight` and
            `cluster`. Rows are matched to X's by id if both have one, and else in turn.
        visits : DataFrame, optional
            Columns `id`, `visit_time` and measurements. `X` then needs a column or index `id`.
        landmark : float or list of float, optional
            With `visits`: how long after entry predictions start. Their times count from there.
        sample_weight : array, optional
            Sampling weights, in place of y's `weight`.
        """
        X = as_frame(X)
        self.fit_prepared(prepare(X, y, visits, landmark, sample_weight=sample_weight))
        self._spare = None if visits is None else SpareVisits.of(visits, X)
        self.preprocessor_.warn_of_wild(X)
        return self

    def fit_prepared(self, training: TrainingSet) -> Self:
        """Fit to rows that `prepare` has already imputed and coded."""
        outcomes, schema = training.outcomes, self.parameter_schema()
        schema.checked({name: getattr(self, name) for name in schema.model_fields})
        if not outcomes.event.any():
            raise FitError("the training rows have no events")
        if unsupported := self.unsupported(outcomes):
            raise FitError(f"it cannot allow for {' or '.join(unsupported)}")
        self.preprocessor_, self.causes_, self._spare = training.preprocessor, outcomes.causes, None
        self.grid_, followed = self._grid(outcomes), outcomes.since_entry()
        self.since_entry_ = None if outcomes.entry is None else float(followed.time.max())
        self.horizons_ = default_horizons(followed).tolist()
        self.provenance_, self.calibration_ = Provenance.of(outcomes), None
        weights = self._fit(training)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FitError("the fit diverged")
        # In the layout that a saved model has, so that it repeats predictions to the last digit.
        self.weights_ = {name: np.ascontiguousarray(array) for name, array in weights.items()}
        return self

    @property
    def time_grid_(self) -> np.ndarray:
        return self.grid_.ends

    @property
    def delayed_entry(self) -> bool:
        """Whether it was trained with times of entry, so that its own scale is one of ages."""
        return self.since_entry_ is not None

    @property
    def has_intervals(self) -> bool:
        """Whether this fit gives intervals, as only an `IntervalModel` can."""
        return False

    @property
    def feature_names_in_(self) -> np.ndarray:
        fitted = self.preprocessor_
        return np.array(fitted.given or fitted.baseline.names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def predict(
        self,
        X: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Return the risk of each cause by the last of `horizons_`: (people, causes).

        The landmark defaults to the first of training, and `entry` to X's column of that name.
        """
        X, visits, landmark = self._completed(X, visits, landmark)
        time = min(self.horizons_[-1], self.follow_up(landmark))
        return self.predict_risk(X, [time], visits, landmark, entry=self._entry(X, entry))[..., 0]

    def predict_risk(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        given: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Return the cumulative incidence of each cause by each time: (people, causes, times).

        Parameters
        ----------
        times : list of float
            On the scale of the training times, such as age, or else from the landmark.
        given : float or one for each person, optional
            The time up to which they are known to be event-free, counted as `times` are.
        entry : float or one for each person, optional
            Their time of entry on that scale. `times` then count from it, or from their landmark.
        """
        inputs = self._inputs(X, visits, landmark)
        return self._risk_in(inputs, self._window(times, len(inputs), landmark, given, entry))

    def predict_survival(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        given: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Return the chance of no event by each time: (people, times)."""
        risk = self.predict_risk(X, times, visits, landmark, given, entry)
        return np.maximum(1 - risk.sum(1), 0)

    def standardise(
        self,
        X: Any,
        column: str,
        values: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        *,
        given: Any = None,
        entry: Any = None,
        sample_weight: Any = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return the mean risk over X, with everyone's `column` set to each of the `values`.

        The columns are `value`, `cause`, `time`, `risk`, `lower` and `upper`. The limits are NaN
        unless the model `has_intervals`. `sample_weight` and `cluster` describe the rows of X.

        A difference between values is no causal effect unless confounding is controlled.
        """
        X, visits, landmark = self._completed(X, visits, landmark)
        people = sampling(X, sample_weight, cluster, self.provenance_.weighted)
        window = self._window(times, len(X), landmark, given, entry)
        values = list(values) if pd.api.types.is_list_like(values) else [values]
        return standardised(self, X, column, values, visits, landmark, window, people, level)

    def follow_up(self, landmark: float | None = None) -> float:
        """Return the longest horizon that the training data reach, from entry or this landmark."""
        check_is_fitted(self, "weights_")
        start = self.preprocessor_.resolve(landmark)
        used_up = 0 if start is None else start - min(self.preprocessor_.landmarks)
        # The margin absorbs the rounding of times counted from different landmarks.
        return float((self.since_entry_ or self.time_grid_[-1]) - used_up * (1 - 1e-12))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
    ) -> float:
        """Return minus the integrated Brier score, averaged over causes, so higher is better.

        It is over the time since each person's entry, or for those event-free at the landmark.
        """
        X, visits, landmark = self._completed(X, visits, landmark)
        outcomes = Outcomes.from_frame(paired(X, y, sample_weight), self.causes_)
        entry, scored = outcomes.entry, outcomes.since_entry()
        if entry is None and self.delayed_entry:
            entry = self._entry(X, None if self.grid_.start else 0)
        rows = np.arange(len(X)) if landmark is None else np.flatnonzero(scored.time > landmark)
        scored = from_landmark(scored[rows], landmark or 0)
        times = Schedule.plan(scored, [], self.follow_up(landmark)).times
        risk = self.predict_held_out(X, times, visits, landmark, entry)
        return -mean_integrated_brier(scored, risk[rows], times)

    def predict_held_out(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        entry: Any = None,
    ) -> np.ndarray:
        """As `predict_risk`, for people to validate on: a new category counts as a gap."""
        X, visits = self.preprocessor_.blank_unseen(X, visits)
        with range_unchecked():
            return self.predict_risk(X, times, visits, landmark, entry=entry)

    def describe(self) -> str:
        """Say what this fitted model is, in a sentence for the methods of a paper."""
        return f"{self!r}."

    def save(self, folder: str | Path) -> None:
        """Write the model and its preprocessing to `folder`, without pickle."""
        check_is_fitted(self, "weights_")
        header = Header(
            model=self.name,
            origin=self._origin(),
            parameters=self.get_params(deep=False),
            causes=self.causes_,
            time_grid=self.time_grid_.tolist(),
            discrete=self.grid_.discrete,
            start=self.grid_.start,
            since_entry=self.since_entry_,
            horizons=self.horizons_,
            preprocessor=self.preprocessor_,
            provenance=self.provenance_,
            calibration=self.calibration_,
        )
        write(Path(folder), header, self.weights_, self.grid_.shapes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "regressor", True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def risk_for(self, query: Query, times: Any) -> np.ndarray:
        """As `predict_risk`, with the people and their starting point in one object."""
        fit = self.fit_for(query.landmark)
        return fit._risk_in(self._inputs_for(query), self._window_for(query, times))

    def fit_for(self, landmark: float | None) -> Self:
        """Return the model whose `weights_` serve this landmark."""
        return self

    def _inputs_for(self, query: Query) -> Inputs:
        return self._inputs(query.X, query.visits, query.landmark)

    def _window_for(self, query: Query, times: Any) -> Window:
        people = len(self.preprocessor_.frame(query.X))
        return self._window(times, people, query.landmark, query.given, query.entry)

    def _with_defaults(self, query: Query) -> Query:
        X, visits, landmark = self._completed(query.X, query.visits, query.landmark)
        return replace(query, X=X, visits=visits, landmark=landmark)

    def _on_grid(self, outcomes: Outcomes, landmark: float | None) -> Outcomes:
        """Put people who are followed past a landmark on the time scale of `grid_`."""
        return from_landmark(outcomes, landmark or 0)

    def _without_shrinkage(self) -> "RiskModel | None":
        """Return a copy whose effects are not shrunk, for `standardise`, or None if it has none."""
        return None

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return TimeGrid.fit(outcomes, self.steps)

    def _risk_in(self, inputs: Inputs, window: Window) -> np.ndarray:
        return np.concatenate(
            [
                window.risk(hazard_from_risk(self._risk(inputs[rows])), rows)
                for rows in inputs.blocks(_BATCH)
            ]
        )

    def _window(
        self, times: Any, people: int, landmark: float | None, given: Any, entry: Any
    ) -> Window:
        last = self.follow_up(landmark)
        if entry is None:
            last = self.time_grid_[-1] if self.delayed_entry else last
            window = Window.on_own_scale(self.grid_, times, given, people, last)
        else:
            # Without delayed entry, the model's own scale starts at the landmark.
            offset = (self.preprocessor_.resolve(landmark) or 0) if self.delayed_entry else 0
            window = Window.from_entry(self.grid_, times, given, people, last, entry, offset)
        return replace(window, calibration=self.calibration_)

    def _error_of_mean(self, inputs: Inputs, window: Window, weight: np.ndarray) -> np.ndarray:
        """Return the standard error of the log odds of a mean risk, or NaN if it is not known."""
        return np.array(np.nan)

    def _completed(
        self, X: Any, visits: pd.DataFrame | None, landmark: float | None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None, float | None]:
        """Supply what scikit-learn's tools cannot pass: the visits and the landmark."""
        check_is_fitted(self, "weights_")
        X, landmarks = self.preprocessor_.frame(X), self.preprocessor_.landmarks
        if visits is None and self._spare is not None:
            visits = self._spare.of_people(X)
        return X, visits, next(iter(landmarks), None) if landmark is None else landmark

    def _entry(self, X: pd.DataFrame, entry: Any) -> Any:
        """Return the times of entry, where horizons since entry need them."""
        if entry is not None or not self.delayed_entry:
            return entry
        own = {name_key(name): name for name in X.columns}
        names = map(name_key, ["entry", self.preprocessor_.entry_column or "entry"])
        if not (found := [own[name] for name in names if name in own]):
            raise InputError(
                "The model was trained with delayed entry. Give each person's time of entry, "
                "such as their age, as `entry` or in a column 'entry'."
            )
        return X[found[0]]

    def _cause_number(self, cause: Cause) -> int:
        if plain_label(cause) not in self.causes_:
            raise InputError(
                f"There is no cause {cause!r}. Choose from {listed(self.causes_, 20)}."
            )
        return self.causes_.index(plain_label(cause))

    def _inputs(self, X: Any, visits: pd.DataFrame | None, landmark: float | None) -> Inputs:
        check_is_fitted(self, "weights_")
        return self.preprocessor_.transform(X, visits, landmark)

"""What every model shares: fitting, predicting, scoring and saving."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hazardformer.common.errors import FitError, InputError, listed, range_unchecked
from hazardformer.evaluation.times import default_horizons
from hazardformer.io.text import name_key
from hazardformer.models.calibration import Calibration
from hazardformer.models.declarations import EVERY_DESIGN, EstimatorMetadata
from hazardformer.models.labelled_risks import LabelledRisks
from hazardformer.models.landmark_clock import restarted_clock_fits_better
from hazardformer.models.landmark_fits import fit_each_landmark, has_landmark_fits, weights_for
from hazardformer.models.model_file import Header, Weights, write
from hazardformer.models.provenance import Provenance
from hazardformer.models.query import Query
from hazardformer.models.scoring import integrated_brier
from hazardformer.models.standardising import sampling, standardised
from hazardformer.models.window import Window, unknown_risks
from hazardformer.models.zero_events import TrainingCounts
from hazardformer.preprocessing.input_frames import as_frame, paired
from hazardformer.preprocessing.landmarks import landmark_of_each
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.training_set import TrainingSet, prepare
from hazardformer.preprocessing.visits import SpareVisits
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import Cause, Outcomes, check_horizons, plain_label

__all__ = ["EVERY_DESIGN", "RiskModel", "Weights"]

_PEOPLE_IN_A_BLOCK = 16_384  # bounds the memory that a prediction takes


class RiskModel(EstimatorMetadata, ABC):
    """The base of every model: a scikit-learn estimator of competing risks.

    A model estimates each cause's cumulative incidence, which this package calls its risk::

        F(e, t | x) = P(an event happens by time t, and its cause is e | covariates x)

    It assumes that censoring and any delayed entry are independent of the event, given the
    covariates. To write a model, subclass this and supply `_fit` and `_risk`.

    Attributes
    ----------
    causes_ : list
        The causes, sorted. They are the second axis of every prediction.
    time_grid_ : ndarray
        The end of each time step.
    horizons_ : list of float
        The times since entry that ``hazardformer predict`` reports unless told otherwise.
    provenance_ : Provenance
        The counts that it was trained on and, from a run, its validation results and labels.
    calibration_ : Calibration or None
        The update by `recalibrate`, with its `levels` and `slopes`.

    Notes
    -----
    A subclass may set these class attributes.

    name
        Its key in settings and saved files. By default, the name of the class.
    designs
        Which of ``"entry"``, ``"weight"``, ``"cluster"`` and ``"panel"`` its `_fit` allows for.
        By default, only clusters.
    has_free_baseline
        True if each step has a baseline hazard that the other steps do not influence. Such a
        model can be fitted at each landmark apart, if it cannot allow for ``"entry"``.
    effects_vary_with_time
        True if it can learn effects that change from step to step.
    uses_covariates
        False if it predicts the same for any covariates.
    label, label_in_sentence
        What reports call it, alone and inside a sentence. By default, its name.
    colour, dash
        How figures draw it, as Matplotlib takes them. By default, the next free colour.
    simplicity
        Of two models that predict as well, the one with the higher number is recommended.
        The default, 0, claims no simplicity.

    Examples
    --------
    >>> import numpy as np
    >>> from hazardformer import RiskModel, simulate
    >>> from hazardformer.survival.aalen_johansen import AalenJohansenCurve
    >>> class SameForAll(RiskModel):
    ...     def _fit(self, training):
    ...         return {"risk": AalenJohansenCurve(training.outcomes).at(self.time_grid_)}
    ...
    ...     def _risk(self, inputs):
    ...         return np.tile(self.weights_["risk"], (len(inputs), 1, 1))
    >>> cohort = simulate(300)
    >>> SameForAll().fit(cohort.X, cohort.y).predict_risk(cohort.X, [5, 10]).shape
    (300, 3, 2)
    """

    steps: int = 30
    horizon: float | None = None
    calibration_: Calibration | None = None
    counts_: TrainingCounts | None = None  # formats 1 to 3 have none
    # Whether all landmarks share the clock of the earliest, which else restarts at each.
    shared_clock_: bool = False
    _spare_visits: SpareVisits | None = None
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
        landmark: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the model to a cohort.

        Parameters
        ----------
        X : DataFrame or array
            The covariates: numbers, text and missing values, with one row for each person.
            Columns `id`, `time` and `event` are left out, and so are those that repeat y's.
        y : DataFrame
            Columns `time` and `event`, where 0 is censored, and perhaps `entry`, `weight` and
            `cluster`. Rows are matched to X's by id if both have one, and else in order.
            A panel, whose illnesses are seen only at visits, also has `last_well`, `end` (death or
            the last news), `died` and perhaps `last_alive`. Its `time` is then the diagnosis if
            there was one, and its `event` the illness, or else "death" or 0.
        visits : DataFrame, optional
            People's histories. Either records, with columns `id`, `time`, `code` and perhaps
            `value`, or visits, with `id`, `visit_time` and a column for each measurement. Times
            count from each person's entry, and may be negative: `since_entry` converts dates.
            `X` then needs a column or index `id`.
        landmark : float, list of float or Series, optional
            With `visits`: how long after entry predictions start. A prediction uses only the
            records up to its landmark. The model can predict from any time between its lowest
            and highest landmark. By default it chooses up to six, which span the records. A list
            holds landmarks for all people. A Series or array with one for each person gives them
            their own, which must not depend on what happened to them later.
        sample_weight : array, optional
            Sampling weights, in place of y's `weight`.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the tables or the parameters cannot be used.
        FitError
            If this model cannot be fitted to this cohort.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300, "markers")
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y, cohort.visits, landmark=10)
        >>> model.causes_
        ['after a peak', 'with the trend']
        """
        X = as_frame(X)
        training = prepare(X, y, visits, landmark, sample_weight=sample_weight)
        self.fit_prepared(training)
        for caution in training.outcomes.cautions:
            warnings.warn(caution, stacklevel=2)
        self._spare_visits = None if visits is None else SpareVisits.of(visits, X)
        self.preprocessor_.warn_of_outliers(X)
        return self

    def fit_prepared(self, training: TrainingSet) -> Self:
        """Fit the model to rows that are already imputed and coded.

        Parameters
        ----------
        training : TrainingSet
            From `hazardformer.preprocessing.training_set.prepare`.

        Returns
        -------
        self
        """
        schema = self.parameter_schema()
        schema.checked({name: getattr(self, name) for name in schema.model_fields})
        if training.landmarks is not None and self._restarts_clock(training):
            training = training.with_restarted_clock()
        # Landmarking stacks a row for each person and landmark, which enters at its landmark.
        rows_enter_late = training.landmarks is not None
        outcomes = training.outcomes
        followed = outcomes.since_entry()
        self._check_outcomes(followed if rows_enter_late else outcomes)

        self.preprocessor_ = training.preprocessor
        self.causes_ = outcomes.causes
        self.shared_clock_ = rows_enter_late
        has_delayed_entry = outcomes.entry is not None and not rows_enter_late
        # The longest follow-up since entry. It is None unless the data had delayed entry.
        self.since_entry_ = float(followed.time.max()) if has_delayed_entry else None
        self.grid_ = self._grid(outcomes)
        self.horizons_ = default_horizons(followed).tolist()
        self.provenance_ = Provenance.of(outcomes)
        self.calibration_ = None
        self._spare_visits = None

        if rows_enter_late and "entry" not in self.designs:
            self.preprocessor_ = replace(self.preprocessor_, keeps_to_landmarks=True)
            self.grid_ = self.grid_.cut_at(np.unique(np.asarray(outcomes.entry)), outcomes)
            weights = fit_each_landmark(self._fit, training)
        else:
            weights = self._fit(training)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FitError("the fit diverged")
        self.counts_ = TrainingCounts.of(training, self.grid_)
        # In the layout that a saved model has, so that it repeats predictions to the last digit.
        self.weights_ = {name: np.ascontiguousarray(array) for name, array in weights.items()}
        return self

    @property
    def time_grid_(self) -> np.ndarray:
        """The end of each time step."""
        return self.grid_.ends

    @property
    def delayed_entry(self) -> bool:
        """Whether it was trained with times of entry, so that its time scale is one such as age."""
        return self.since_entry_ is not None

    @property
    def is_panel(self) -> bool:
        """Whether it was trained on a panel, so that its risks are of onset, diagnosed or not."""
        return self.provenance_.panel

    @property
    def has_intervals(self) -> bool:
        """Whether this fit gives intervals, as only an `IntervalModel` can."""
        return False

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the training X."""
        return np.array(self.preprocessor_.given or self.preprocessor_.baseline.names, object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of the training X."""
        return len(self.feature_names_in_)

    def predict(
        self,
        X: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Predict each cause's risk by the model's `horizon`, for scikit-learn's tools.

        Without a `horizon` it takes the last of `horizons_`, which depends on the training rows.
        So set `horizon` for `cross_val_predict`, which warns if its folds' horizons differ.

        Parameters
        ----------
        X, visits
            As for `predict_risk`.
        landmark : float, array or Series, optional
            As for `predict_risk`. By default, the first of training.
        entry : float or array, optional
            For a model with `delayed_entry`. By default, X's column `entry`.

        Returns
        -------
        ndarray of shape (people, causes)

        Examples
        --------
        >>> from sklearn.model_selection import cross_val_predict
        >>> from hazardformer import AalenJohansen, simulate
        >>> cohort = simulate(300)
        >>> cross_val_predict(AalenJohansen(horizon=10), cohort.X, cohort.y, cv=2).shape
        (300, 3)
        """
        query = self._with_defaults(Query(X, visits, landmark))
        query = replace(query, entry=self._entry(query.X, entry))
        horizon = self.horizon
        if horizon is None:
            horizon = min(self.horizons_[-1], self._longest_horizon(query.landmark))
        return LabelledRisks.of(self.risk_for(query, [horizon])[..., 0], self.causes_, horizon)

    def predict_risk(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        given: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Predict each cause's risk (cumulative incidence) by each time.

        Parameters
        ----------
        X : DataFrame, array or dict
            The covariates of training, with one row for each person. A dict is one person.
        times : list of float
            The horizons. They count from the landmark, if there is one. For a model with
            `delayed_entry` they are on its own scale, such as age, unless `entry` is given.
            If training was in waves, a time between two waves has the risk by the earlier.
        visits : DataFrame, optional
            For a model that was trained with them: records or visits, as for `fit`. A person may
            have none. Codes that training lacked are ignored.
        landmark : float, array or Series, optional
            The time since entry to predict from, for people who are event-free then. It is needed
            if training had several. One number must lie within their range. Or give one for each
            row of X, which may then repeat a person; a Series is matched by id or index. A risk is
            then NaN, with a `RangeWarning`, if that person's landmark is missing or outside the
            range, or if the horizon from it passes the `follow_up`.
        given : float or array, optional
            The time up to which each person is known to be event-free, counted as `times` are.
        entry : float or array, optional
            Each person's time of entry on the model's scale. `times` then count from it, or from
            the landmark after it.

        Returns
        -------
        ndarray of shape (people, causes, times)
            The causes are in the order of `causes_`.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> model.predict_risk(cohort.X.head(4), [5, 10]).shape
        (4, 3, 2)

        Someone who is known to be event-free at time 5 has no risk by then.

        >>> model.predict_risk(cohort.X.head(1), [5], given=5).ravel()
        array([0., 0., 0.])
        """
        return self.risk_for(Query(X, visits, landmark, given, entry), times)

    def predict_survival(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        given: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Predict the chance of being free of every event at each time.

        Parameters
        ----------
        X, times, visits, landmark, given, entry
            As for `predict_risk`.

        Returns
        -------
        ndarray of shape (people, times)
            One minus the sum of the causes' risks.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> model.predict_survival(cohort.X.head(2), [0])
        array([[1.],
               [1.]])
        """
        risk = self.predict_risk(X, times, visits, landmark, given, entry)
        return np.maximum(1 - risk.sum(1), 0)

    def predict_held_out(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        entry: Any = None,
    ) -> np.ndarray:
        """Predict risks for people to validate on.

        Unlike `predict_risk`, it reads a category that training lacked as a missing value, and
        does not warn of values outside the range of training.

        Parameters
        ----------
        X, times, visits, landmark, entry
            As for `predict_risk`.

        Returns
        -------
        ndarray of shape (people, causes, times)
        """
        X, visits = self.preprocessor_.blank_unseen(X, visits)
        with range_unchecked():
            return self.predict_risk(X, times, visits, landmark, entry=entry)

    def risk_for(self, query: Query, times: Any) -> np.ndarray:
        """Predict risks as `predict_risk` does, with its other arguments in one object.

        Parameters
        ----------
        query : Query
            The people, and the point to predict from.
        times : list of float
            The horizons.

        Returns
        -------
        ndarray of shape (people, causes, times)
        """
        query = self._framed(query)
        inputs = self._inputs_for(query)
        window = self._window_for(query, times)
        risk = self._by_fit(
            query.landmark, lambda fit, rows: fit._risk_in(inputs[rows], window[rows])
        )
        return window.blanked(risk)

    def standardise(
        self,
        X: Any,
        column: str,
        values: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        *,
        given: Any = None,
        entry: Any = None,
        sample_weight: Any = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Average the risk over people, with everyone's `column` set to each value in turn.

        This is regression standardisation (the g-formula)::

            risk(v) = mean over people i of F(t | column = v, the other covariates of i)

        A difference between two values is a causal effect only if the covariates control all
        confounding. Shrinkage would make the difference too small. So `CauseSpecificCox` and
        `FineGray` answer from a second fit, with splines and without shrinkage, and other models
        with covariates refuse.

        Parameters
        ----------
        X : DataFrame
            The people to average over.
        column : str
            The covariate to set.
        values : list
            The values to set it to.
        times, visits, landmark, given, entry
            As for `predict_risk`.
        sample_weight, cluster : array, optional
            The sampling weight and the cluster of each row of X.
        level : float, default 0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            Columns `value`, `cause`, `time`, `risk`, `lower` and `upper`. The limits are NaN
            unless the model `has_intervals`.

        References
        ----------
        Hernán MA, Robins JM (2020). Causal Inference: What If. Chapman & Hall/CRC. Chapter 13.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(500)
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> table = model.standardise(cohort.X, "x1", [0.2, 0.8], [10])
        >>> list(table.columns)
        ['value', 'cause', 'time', 'risk', 'lower', 'upper']
        """
        query = self._with_defaults(Query(X, visits, landmark, given, entry))
        people = sampling(query.X, sample_weight, cluster, self.provenance_.weighted)
        window = self._window_for(query, times)
        values = list(values) if pd.api.types.is_list_like(values) else [values]
        return standardised(self, query, column, values, window, people, level)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
    ) -> float:
        """Score the model on a cohort, for scikit-learn's tools. Higher is better.

        The score is minus the integrated Brier score, averaged over the causes. It runs from each
        person's entry, or from the landmark, up to the model's `horizon`. Without a `horizon`, it
        runs as far as these people's follow-up supports.

        Parameters
        ----------
        X, y, sample_weight, visits
            As for `fit`.
        landmark : float, array or Series, optional
            As for `predict_risk`. Only those event-free then are scored. By default, the first
            that `fit` was given. If `fit` chose the landmarks, their scores are averaged.

        Returns
        -------
        float

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(600)
        >>> model = CauseSpecificCox(horizon=10).fit(cohort.X[:300], cohort.y[:300])
        >>> -0.1 < model.score(cohort.X[300:], cohort.y[300:]) < 0
        True
        """
        query = self._with_defaults(Query(X, visits, landmark))
        outcomes = Outcomes.from_frame(paired(query.X, y, sample_weight), self.causes_)
        at_all_landmarks = landmark is None and self.preprocessor_.chose_landmarks
        landmarks = self.preprocessor_.landmarks if at_all_landmarks else [query.landmark]
        return -integrated_brier(self, query, outcomes, landmarks)

    def follow_up(self, landmark: Any = None) -> Any:
        """Return the longest horizon that the training data reach.

        Parameters
        ----------
        landmark : float or array, optional
            As for `predict_risk`.

        Returns
        -------
        float or ndarray
            The time from entry, or from each landmark. In an array, it is NaN for a landmark
            outside the range of training.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> CauseSpecificCox().fit(cohort.X, cohort.y).follow_up()
        30.0
        """
        check_is_fitted(self, "weights_")
        longest = self.since_entry_ or self.time_grid_[-1]
        fitted = self.preprocessor_
        start = fitted.resolve(landmark)
        if start is None:
            return float(longest)
        if fitted.followed_until is None:
            left = elapsed(elapsed(min(fitted.landmarks), start), longest)
        else:
            left = np.minimum(elapsed(start, fitted.followed_until), longest)
        return np.where(fitted.covers(landmark), left, np.nan) if np.ndim(start) else float(left)

    def fit_for(self, landmark: float | None) -> Self:
        """Return the model whose `weights_` serve a landmark.

        Parameters
        ----------
        landmark : float or None
            By default, the first that `fit` was given.

        Returns
        -------
        RiskModel
            This model, unless it has one fit for each landmark, as `FineGray` and `PyDTS` have.
            Then a copy, with the fit of the last training landmark up to this one in use.
        """
        if not has_landmark_fits(self.weights_):
            return self
        preprocessor = self.preprocessor_
        landmark = preprocessor.resolve(preprocessor.landmarks[0] if landmark is None else landmark)
        fit = copy(self)
        fit.weights_ = weights_for(self.weights_, float(preprocessor.last_landmark(landmark or 0)))
        return fit

    def describe(self) -> str:
        """Say what this fitted model is, for the methods of a paper.

        Returns
        -------
        str
            Text that can follow the model's label and a colon.
        """
        return f"{self!r}."

    def save(self, folder: str | Path) -> None:
        """Write the model and its preprocessing to a folder, without pickle. `load` reads it.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. A model that is already there is replaced.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> from hazardformer import CauseSpecificCox, load, simulate
        >>> cohort = simulate(300)
        >>> with TemporaryDirectory() as folder:
        ...     CauseSpecificCox().fit(cohort.X, cohort.y).save(folder)
        ...     load(folder)
        CauseSpecificCox()
        """
        check_is_fitted(self, "weights_")
        header = Header(
            model=self.name,
            origin=self._origin(),
            parameters=self.get_params(deep=False),
            causes=self.causes_,
            time_grid=self.time_grid_.tolist(),
            discrete=self.grid_.discrete,
            start=self.grid_.start,
            joins_near_ties=self.grid_.joins_near_ties,
            since_entry=self.since_entry_,
            shared_clock=self.shared_clock_,
            horizons=self.horizons_,
            preprocessor=self.preprocessor_,
            provenance=self.provenance_,
            calibration=self.calibration_,
            counts=self.counts_,
        )
        write(Path(folder), header, self.weights_, self.grid_.shapes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    # What a subclass may replace.

    def _grid(self, outcomes: Outcomes) -> TimeGrid:
        return TimeGrid.fit(outcomes, self.steps)

    def _risk_in(self, inputs: Inputs, window: Window) -> np.ndarray:
        """Return the risks by each time of the window: (people, causes, times)."""
        return np.concatenate(
            [
                window.risk(hazard_from_risk(self._risk(inputs[rows])), rows)
                for rows in inputs.blocks(_PEOPLE_IN_A_BLOCK)
            ]
        )

    def _error_of_mean(self, inputs: Inputs, window: Window, weight: np.ndarray) -> np.ndarray:
        """Return the standard error of the log odds of a mean risk, or NaN if it is not known."""
        return np.array(np.nan)

    def _without_shrinkage(self) -> "RiskModel | None":
        """Return a copy whose effects are not shrunk, for `standardise`, or None if it has none."""
        return None

    # From the user's arguments to the model's own scale.

    def _restarts_clock(self, stacked: TrainingSet) -> bool:
        """Tell whether to count time from each row's own landmark, and not from the earliest."""
        if "entry" not in self.designs:
            return not self.has_free_baseline
        return self.effects_vary_with_time and restarted_clock_fits_better(stacked)

    def _check_outcomes(self, outcomes: Outcomes) -> None:
        if not outcomes.event.any():
            raise FitError("the training rows have no events")
        unsupported = self.unsupported(outcomes)
        if unsupported:
            raise FitError(f"it cannot allow for {' or '.join(unsupported)}")

    def _framed(self, query: Query) -> Query:
        """Return the query with X under the names of training, and any landmarks in its order."""
        check_is_fitted(self, "weights_")
        X = self.preprocessor_.frame(query.X)
        landmark = query.landmark
        if landmark is None and self.preprocessor_.landmark_column in X.columns:
            landmark = X[self.preprocessor_.landmark_column]
        return replace(query, X=X, landmark=landmark_of_each(landmark, X))

    def _with_defaults(self, query: Query) -> Query:
        """Supply what scikit-learn's tools cannot pass: the visits and the landmark."""
        query = self._framed(query)
        if query.visits is None and self._spare_visits is not None:
            query = replace(query, visits=self._spare_visits.of_people(query.X))
        fitted = self.preprocessor_
        if query.landmark is None and fitted.landmarks:
            first = fitted.resolve(None) if fitted.has_own_landmarks else fitted.landmarks[0]
            query = replace(query, landmark=first)
        return query

    def _inputs_for(self, query: Query) -> Inputs:
        check_is_fitted(self, "weights_")
        return self.preprocessor_.transform(query.X, query.visits, query.landmark)

    def _fits_for(self, landmark: Any) -> list[tuple[Self, Any]]:
        """Return each fit that serves some of the people with these landmarks, and their rows."""
        if not np.ndim(landmark):
            return [(self.fit_for(landmark), slice(None))]
        if not (has_landmark_fits(self.weights_) and len(landmark)):
            return [(self, slice(None))]
        served_by = self.preprocessor_.last_landmark(self.preprocessor_.resolve(landmark))
        return [(self.fit_for(at), np.flatnonzero(served_by == at)) for at in np.unique(served_by)]

    def _by_fit(self, landmark: Any, compute: Callable[[Self, Any], np.ndarray]) -> np.ndarray:
        """Compute an array (people, ...) from each fit and its rows, and restore their order."""
        fits = self._fits_for(landmark)
        parts = [compute(fit, rows) for fit, rows in fits]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)[np.concatenate([rows for _, rows in fits]).argsort()]

    def _longest_horizon(self, landmark: Any) -> float:
        """Return the `follow_up` of one landmark or, for an array, the longest of any landmark."""
        if np.ndim(landmark):
            landmark = min(self.preprocessor_.landmarks, default=0)
        return self.follow_up(landmark)

    def _window_for(self, query: Query, times: Any) -> Window:
        """Return the window of a query that is `_framed`."""
        people = len(query.X)
        offset = self._clock_at(query.landmark)
        last = self._longest_horizon(query.landmark)
        on_age_scale = self.delayed_entry and query.entry is None
        if on_age_scale:
            last = self.time_grid_[-1]
        unknown = None
        if np.ndim(query.landmark):
            follow_up = self.follow_up(query.landmark)
            if on_age_scale:
                follow_up = np.where(np.isnan(follow_up), np.nan, last)
            unknown = unknown_risks(query.X.index, check_horizons(times, last), follow_up)
        if on_age_scale or (query.entry is None and not np.any(offset)):
            window = Window.on_own_scale(self.grid_, times, query.given, people, last)
        else:
            entry = 0 if query.entry is None else query.entry
            window = Window.from_entry(
                self.grid_, times, query.given, people, last, entry, offset, unknown
            )
        return replace(window, calibration=self.calibration_, unknown=unknown)

    def _on_grid(self, outcomes: Outcomes, landmark: Any) -> Outcomes:
        """Put people who are followed past their landmark on the time scale of `grid_`."""
        start = 0 if landmark is None else landmark
        if self.delayed_entry:
            if np.any(start) and outcomes.entry is None:
                outcomes = replace(outcomes, entry=np.zeros(len(outcomes)))
            outcomes = outcomes.from_landmark(start)
        else:
            outcomes = outcomes.since_entry().from_landmark(start)
            offset = np.full(len(outcomes), self._clock_at(landmark))
            if offset.any():
                outcomes = outcomes.entering_at(offset)
        entry = None if outcomes.entry is None else self.grid_.aligned(outcomes.entry)
        return replace(outcomes, time=self.grid_.aligned(outcomes.time), entry=entry)

    def _clock_at(self, landmark: Any) -> Any:
        """Return how far the grid's clock has run at each landmark, from that person's entry."""
        fitted = self.preprocessor_
        landmark = fitted.resolve(landmark)
        if landmark is None:
            return 0.0
        if self.delayed_entry:
            return landmark
        if self.shared_clock_:
            return elapsed(min(fitted.landmarks), landmark)
        if fitted.keeps_to_landmarks:
            return elapsed(fitted.last_landmark(landmark), landmark)
        return 0.0  # with people's own landmarks, and in formats 1 to 3, it restarts at any

    def _entry(self, X: pd.DataFrame, entry: Any) -> Any:
        """Return the times of entry, where horizons since entry need them."""
        if entry is not None or not self.delayed_entry:
            return entry
        spelling = {name_key(name): name for name in X.columns}
        for name in ("entry", self.preprocessor_.entry_column or "entry"):
            if name_key(name) in spelling:
                return X[spelling[name_key(name)]]
        raise InputError(
            "The model was trained with delayed entry. Give each person's time of entry, "
            "such as their age, as `entry` or in a column 'entry'."
        )

    def _cause_number(self, cause: Cause) -> int:
        if plain_label(cause) not in self.causes_:
            raise InputError(
                f"There is no cause {cause!r}. Choose from {listed(self.causes_, 20)}."
            )
        return self.causes_.index(plain_label(cause))

"""What every model shares: its interface, its declarations, and saving."""

import inspect
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from hazardformer.common.errors import FitError, InputError, listed, range_unchecked, refuse
from hazardformer.common.strict import Strict
from hazardformer.evaluation.metrics.mean_integrated_brier import mean_integrated_brier
from hazardformer.evaluation.times import Schedule, default_horizons
from hazardformer.models.model_file import Header, Weights, write
from hazardformer.models.parameters import SEED, schema_of
from hazardformer.models.provenance import Provenance
from hazardformer.preprocessing.preprocessor import Inputs, Landmarks, TrainingSet, prepare
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import hazard_from_risk, risk_at
from hazardformer.survival.outcomes import Cause, Outcomes, check_horizons, plain_label

Design = Literal["entry", "weight", "cluster"]
EVERY_DESIGN: frozenset[Design] = frozenset({"entry", "weight", "cluster"})
_BATCH = 16_384


class RiskModel(BaseEstimator, ABC):
    """A scikit-learn estimator of competing risks: the base of every model.

    A model supplies `_fit` and `_risk`. Its constructor's annotations are the schema of its
    parameters. Its class may declare:

    name
        Its key in configuration and saved files. By default the class's own, never a parent's.
    designs
        Which of `entry`, `weight` and `cluster` in the training outcomes `_fit` honours.
    uses_covariates
        False if it predicts the same for any covariates.

    Attributes
    ----------
    causes_ : list
        The causes, sorted: the second axis of every prediction.
    time_grid_ : ndarray
        The end of each step.
    horizons_ : list of float
        The times that `hazardformer predict` reports unless told otherwise.
    provenance_ : Provenance
        The counts that it was trained on, and from a run its validation results and wording.
    """

    name: ClassVar[str]
    designs: ClassVar[frozenset[Design]] = frozenset({"cluster"})
    uses_covariates: ClassVar[bool] = True
    steps: int = 30

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        name = vars(cls).get("name", cls.__name__)
        cls.name = ""  # until the name is known to be free
        for origin in RiskModel.classes_named(name):
            if origin.startswith(f"{__package__}.") and origin != cls._origin():
                raise TypeError(f"The name {name!r} belongs to {origin}. Choose another.")
        cls.name = name

    @classmethod
    def classes_named(cls, name: str) -> dict[str, type["RiskModel"]]:
        """Return the imported subclasses of this name, by their paths."""
        named = vars(cls).get("name") == name and not inspect.isabstract(cls)
        found = {cls._origin(): cls} if named else {}
        for child in cls.__subclasses__():
            found |= child.classes_named(name)
        return found

    @classmethod
    def _origin(cls) -> str:
        return f"{cls.__module__}.{cls.__qualname__}"

    @classmethod
    def parameter_schema(cls) -> type[Strict]:
        """Return the schema of the constructor's parameters, but for `random_state`."""
        return schema_of(cls)

    def with_seed(self, seed: int) -> Self:
        """Return an unfitted copy with this `random_state`, if the model has one."""
        return clone(self).set_params(**({SEED: seed} if SEED in self.get_params() else {}))

    @abstractmethod
    def _fit(self, training: TrainingSet) -> Weights:
        """Return all that was learned, as plain arrays. They become `weights_`."""

    @abstractmethod
    def _risk(self, inputs: Inputs) -> np.ndarray:
        """Return the risks by each time of `time_grid_`: (people, causes, steps)."""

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
        self.provenance_ = Provenance.of(training.outcomes)
        weights = self._fit(training)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FitError("the fit diverged")
        # In the layout that a saved model has, so that it repeats predictions to the last digit.
        self.weights_ = {name: np.ascontiguousarray(array) for name, array in weights.items()}
        return self

    @property
    def time_grid_(self) -> np.ndarray:
        return self.grid_.ends

    def predict_risk(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        given: Any = None,
    ) -> np.ndarray:
        """Return the cumulative incidence of each cause by each time: (people, causes, times).

        `given` is a time, or one for each person, up to which they are known to be event-free.
        Both it and `times` count from entry, or from the landmark.
        """
        reach = self.grid_.reach(self._horizons(times, landmark))
        inputs = self._inputs(X, visits, landmark)
        return self._risk_by(inputs, reach, self._since(given, len(inputs), landmark))

    def predict_survival(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        given: Any = None,
    ) -> np.ndarray:
        """Return the chance of no event by each time: (people, times)."""
        return np.maximum(1 - self.predict_risk(X, times, visits, landmark, given).sum(1), 0)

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
        return -mean_integrated_brier(outcomes, self.predict_held_out(X, times), times)

    def predict_held_out(
        self, X: Any, times: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> np.ndarray:
        """As `predict_risk`, for people to validate on: a new category counts as a gap."""
        X, visits = self.preprocessor_.blank_unseen(X, visits)
        with range_unchecked():
            return self.predict_risk(X, times, visits, landmark)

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
            horizons=self.horizons_,
            preprocessor=self.preprocessor_,
            provenance=self.provenance_,
        )
        write(Path(folder), header, self.weights_)

    def _risk_by(self, inputs: Inputs, reach: np.ndarray, since: np.ndarray | None) -> np.ndarray:
        return np.concatenate(
            [
                risk_at(hazard_from_risk(self._risk(inputs[rows])), reach, self._lived(since, rows))
                for rows in inputs.blocks(_BATCH)
            ]
        )

    def _horizons(self, times: Any, landmark: float | None) -> np.ndarray:
        return check_horizons(times, self.follow_up(landmark))

    def _cause_number(self, cause: Cause) -> int:
        if plain_label(cause) not in self.causes_:
            raise InputError(
                f"There is no cause {cause!r}. Choose from {listed(self.causes_, 20)}."
            )
        return self.causes_.index(plain_label(cause))

    def _since(self, given: Any, people: int, landmark: float | None) -> np.ndarray | None:
        """Check until when each person is known to be event-free."""
        if given is None:
            return None
        if np.shape(given) not in ((), (people,)):
            raise InputError(f"`given` must be one time, or one for each of the {people:,} people.")
        last, since = self.follow_up(landmark), pd.Series(given, dtype=float)
        outside, remedy = ~since.between(0, last), f"Give a time from 0 to {last:g}."
        if not np.ndim(given) and outside.any():
            raise InputError(f"`given` (--given) is outside the follow-up. {remedy}")
        refuse(outside.rename(since.name or "given"), "is missing or outside the follow-up", remedy)
        return np.broadcast_to(since.to_numpy(), people)

    def _lived(self, since: np.ndarray | None, rows: slice) -> np.ndarray | None:
        return None if since is None else self.grid_.reach(since[rows]).T

    def _inputs(self, X: Any, visits: pd.DataFrame | None, landmark: float | None) -> Inputs:
        check_is_fitted(self, "weights_")
        return self.preprocessor_.transform(X, visits, landmark)

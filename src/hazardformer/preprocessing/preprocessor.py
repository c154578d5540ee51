"""The one route from a user's tables to the arrays that every model takes."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, RangeWarning, in_rows, listed
from hazardformer.io.columns import blank_codes
from hazardformer.io.text import name_key
from hazardformer.preprocessing.design_effect import worth_of_rows
from hazardformer.preprocessing.encoder import Category, Encoder, Number
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.tables import as_frame, covariates_of, like_training, paired
from hazardformer.preprocessing.visits import Visits, check_landmarks, visit_ids
from hazardformer.survival.outcomes import Cause, Outcomes

Landmarks = float | Sequence[float] | None


@dataclass(frozen=True)
class Inputs:
    """People as a model takes them, with the history of any repeated measurements.

    `x` (rows, coded columns) is standardised and has no NaN. `values` (rows, covariates) has each
    number as given, each category as the number of its level, and NaN at gaps.
    """

    x: np.ndarray
    values: np.ndarray
    history: History | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray | slice) -> "Inputs":
        history = None if self.history is None else self.history[rows]
        return Inputs(self.x[rows], self.values[rows], history)

    def blocks(self, size: int) -> list[slice]:
        """Cut the rows into blocks, of which there is at least one."""
        return [slice(start, start + size) for start in range(0, max(len(self), 1), size)]


@dataclass
class Preprocessor:
    """What was learned from the training rows.

    `given` names all columns of the training X. With visits, `covariates` also codes each
    measurement's last value and slope. A run adds what its file was like: the names of its id,
    entry and origin, its missing-value codes and its `stamp`.
    """

    covariates: Encoder
    measurements: Encoder | None = None
    landmarks: list[float] = field(default_factory=list)
    time_unit: float = 1.0
    given: list[str] = field(default_factory=list)
    id_column: str | None = None
    entry_column: str | None = None
    origin_column: str | None = None
    stamp: str = ""
    missing: list[float | str] | dict[str, list[float | str]] = field(default_factory=list)

    @property
    def channels(self) -> list[str]:
        """The measurement behind each run of a history."""
        return self.measurements.sources if self.measurements else []

    @property
    def origins(self) -> dict[str, str]:
        """The user's column behind each covariate."""
        derived = {f"{name} ({how})": name for name in self.channels for how in ("last", "slope")}
        return {n: derived.get(n, n) for n in self.covariates.names if n != "(landmark)"}

    @property
    def baseline(self) -> Encoder:
        """The covariates that come from the table of people, and not from visits."""
        origins = self.origins
        return Encoder([c for c in self.covariates.columns if origins.get(c.name) == c.name], [])

    @property
    def columns(self) -> list[Number | Category]:
        """The user's columns in use: the covariates, then any measurements."""
        return self.baseline.columns + (self.measurements.columns if self.measurements else [])

    def reference(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the person with the median or most frequent value of all but these columns."""
        person = {column.name: column.fill for column in self.columns}
        own, changes = {name_key(name): name for name in person}, dict(changes)
        if unknown := [repr(name) for name in changes if name_key(name) not in own]:
            raise InputError(f"The reference has {listed(unknown)}, which the model does not use.")
        return person | {own[name_key(name)]: value for name, value in changes.items()}

    def alone(self, person: Mapping[str, Any], landmark: float | None) -> Inputs:
        """Prepare one person, whose measurements are those of one visit at the landmark."""
        row, at = pd.DataFrame([{**person, "id": 1}]), self.resolve(landmark)
        visit = None if at is None else row.assign(visit_time=at)
        return self._prepared(*self._tabulate(row[["id", *self.baseline.names]], visit, at))

    def frame(self, X: Any) -> pd.DataFrame:
        """Return new people, in any form, as a table with the names of training."""
        return like_training(X, self.given)

    def transform(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> Inputs:
        """Prepare new people."""
        return self._prepared(*self.tabulate(X, visits, landmark))

    def tabulate(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> tuple[pd.DataFrame, History | None]:
        """Return one row of covariates for each person, not yet imputed, and their history."""
        return self._tabulate(self.frame(X), visits, landmark)

    def _prepared(self, frame: pd.DataFrame, history: History | None) -> Inputs:
        values, unusual = self.covariates.read(frame)
        for name, problem, rows in unusual:
            if name in self.baseline.names:
                message = f"Column {name!r} has, {in_rows(frame.index[rows])}, {problem}."
                warnings.warn(message, RangeWarning, 5)
        return Inputs(self.covariates.encode(values), values, history)

    def _tabulate(
        self, X: pd.DataFrame, visits: pd.DataFrame | None, landmark: float | None
    ) -> tuple[pd.DataFrame, History | None]:
        frame = blank_codes(X, self.missing) if self.missing else X
        landmark = self.resolve(landmark)
        if (visits is None) != (landmark is None):
            trained, remedy = ("with", "Give") if self.landmarks else ("without", "Leave out")
            raise InputError(
                f"The model was trained {trained} visits. {remedy} the visits (--visits)."
            )
        if visits is None or landmark is None:
            return frame, None
        at = np.full(len(X), landmark)
        seen = Visits.of(visits, visit_ids(X), at, self.missing)
        return self._with_history(frame, seen, at)

    def blank_unseen(
        self, X: Any, visits: pd.DataFrame | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        if visits is not None and self.measurements is not None:
            visits = self.measurements.blank_unseen(as_frame(visits))
        return self.covariates.blank_unseen(self.frame(X)), visits

    def warn_of_wild(self, training: pd.DataFrame) -> None:
        """Name the columns that had wild values in training."""
        wild = self.baseline.wild(training)
        for column in self.columns:
            if column.kind == "number" and column.wild:
                rows = wild.get(column.name)
                where = "in the visits" if rows is None else in_rows(training.index[rows])
                message = f"Column {column.name!r} has, {where}, a value far apart from all others."
                warnings.warn(f"{message} It counts as missing in training.", RangeWarning, 3)

    def resolve(self, landmark: float | None) -> float | None:
        """Return the landmark to predict from, which must lie in the range of training."""
        if landmark is None and len(self.landmarks) <= 1:
            return next(iter(self.landmarks), None)
        if not self.landmarks:
            raise InputError("The model was trained without visits. Leave out the landmark.")
        if landmark is None or not min(self.landmarks) <= landmark <= max(self.landmarks):
            raise InputError(
                f"Give a landmark (--landmark) from {min(self.landmarks):g} to "
                f"{max(self.landmarks):g}, the range that the model was trained on."
            )
        return landmark

    def _with_history(
        self, frame: pd.DataFrame, visits: Visits, landmark: np.ndarray, training: bool = False
    ) -> tuple[pd.DataFrame, History]:
        assert self.measurements is not None
        values = self.measurements.tamed(self.measurements.read(visits.measurements)[0], training)
        measured = self.measurements.table(values, visits.measurements.index)
        age = (landmark[visits.row] - visits.time) / self.time_unit
        coded = self.measurements.encode(values, keep_gaps=True)
        history = History.gather(coded, visits.row, age, len(frame))
        last = measured.groupby(visits.row).last().reindex(range(len(frame)))
        slopes = pd.DataFrame(history.slopes() / self.time_unit, columns=self.measurements.sources)
        numeric = [column.name for column in self.measurements.columns if column.kind == "number"]
        summary = last.add_suffix(" (last)").join(slopes[numeric].add_suffix(" (slope)"))
        if len(self.landmarks) > 1:
            summary["(landmark)"] = landmark
        summary = self.covariates.blank_unseen(summary)  # a level may have been nobody's last
        return pd.concat([frame, summary.set_axis(frame.index)], axis=1), history


@dataclass(frozen=True)
class TrainingSet:
    """Prepared training rows.

    `worth` is each cause's factor on the log-likelihood, with the outcomes' weights, against a
    prior. It allows for unequal weights, for clusters, and for landmarks that repeat people.
    """

    preprocessor: Preprocessor
    inputs: Inputs
    outcomes: Outcomes
    worth: np.ndarray


def prepare(
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: Landmarks = None,
    causes: Sequence[Cause] | None = None,
    sample_weight: Any = None,
    covariates: Collection[str] = (),
) -> TrainingSet:
    """Fit a preprocessor to training rows. With visits, stack those event-free at each landmark."""
    X = as_frame(X)
    y = paired(X, y, sample_weight)
    frame, outcomes, history = covariates_of(X, y, covariates), Outcomes.from_frame(y, causes), None
    landmarks, people = check_landmarks(landmark, visits, outcomes), None
    preprocessor = Preprocessor(Encoder([], []), landmarks=landmarks, given=list(X.columns))
    if visits is not None:
        which, people = np.nonzero(outcomes.since_entry().time > np.array(landmarks)[:, None])
        at = np.array(landmarks)[which]
        seen = Visits.of(visits, visit_ids(X).iloc[people], at)
        if not len(seen.row):
            raise InputError("There are no visits up to the landmark. Leave out the visits.")
        preprocessor.measurements = Encoder.fit(seen.measurements, None, people[seen.row], True)
        preprocessor.time_unit = float(max(landmarks) - seen.time.min()) or 1.0
        frame, history = preprocessor._with_history(frame.iloc[people], seen, at, training=True)
        outcomes = from_landmark(outcomes[people], at)
        if len(landmarks) > 1 and outcomes.cluster is None:
            outcomes = replace(outcomes, cluster=people)
    encoder = preprocessor.covariates = Encoder.fit(frame, outcomes.weight, people)
    values = encoder.read(frame)[0]
    inputs = Inputs(np.ascontiguousarray(encoder.encode(encoder.tamed(values))), values, history)
    return TrainingSet(preprocessor, inputs, outcomes, worth_of_rows(inputs.x, outcomes))


def from_landmark(outcomes: Outcomes, landmark: float | np.ndarray) -> Outcomes:
    """Start follow-up at a landmark. Times count from there, unless they are on a scale of ages."""
    if outcomes.entry is None:
        return replace(outcomes, time=outcomes.time - landmark)
    entry = np.minimum(outcomes.entry + landmark, np.nextafter(outcomes.time, 0))
    return replace(outcomes, entry=entry)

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
from hazardformer.preprocessing.history import History, SlopePrior
from hazardformer.preprocessing.input_frames import as_frame, covariates_of, like_training, paired
from hazardformer.preprocessing.visits import Visits, check_landmarks, visit_ids
from hazardformer.survival.near_ties import elapsed, snap
from hazardformer.survival.outcomes import Cause, Outcomes

Landmarks = float | Sequence[float] | None
LANDMARK_COLUMN = "(landmark)"  # a covariate wherever several landmarks are stacked


@dataclass(frozen=True)
class Inputs:
    """People as a model takes them, with the history of any repeated measurements.

    `x` (rows, coded columns) is standardised and has no NaN. `values` (rows, covariates) has each
    number in its own unit, each category as the number of its level, and NaN where one is missing.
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
    """What was learned from the training rows. Its fields are saved with a model.

    Attributes
    ----------
    covariates : Encoder
        The coding of the covariates. With visits, also of each measurement's last value and slope.
    measurements : Encoder or None
        The coding of the visits' columns.
    slope_priors : list of SlopePrior
        How far to shrink the slope of each coded measurement.
    landmarks : list of float
        The landmarks of training, in the order given.
    keeps_to_landmarks : bool
        Whether a prediction from between two of these landmarks continues from the earlier. That
        is so where the clock restarts at each, or where each has its own fit.
    time_unit : float
        The span of the training visits, which scales the ages in a `History`.
    given : list of str
        All columns of the training X.
    id_column, entry_column, origin_column, missing, stamp
        From a run: its file's names for these columns, its missing-value codes, and the word that
        marks made-up data.
    """

    covariates: Encoder
    measurements: Encoder | None = None
    slope_priors: list[SlopePrior] = field(default_factory=list)
    landmarks: list[float] = field(default_factory=list)
    keeps_to_landmarks: bool = False
    time_unit: float = 1.0
    given: list[str] = field(default_factory=list)
    id_column: str | None = None
    entry_column: str | None = None
    origin_column: str | None = None
    stamp: str = ""
    missing: list[float | str] | dict[str, list[float | str]] = field(default_factory=list)

    @property
    def channels(self) -> list[str]:
        """The measurement behind each series of a history."""
        return self.measurements.sources if self.measurements else []

    @property
    def origins(self) -> dict[str, str]:
        """The user's column behind each covariate."""
        derived = {f"{name} ({how})": name for name in self.channels for how in ("last", "slope")}
        names = [name for name in self.covariates.names if name != LANDMARK_COLUMN]
        return {name: derived.get(name, name) for name in names}

    @property
    def baseline(self) -> Encoder:
        """The covariates that come from the table of people, and not from visits."""
        own = {name for name, origin in self.origins.items() if name == origin}
        return Encoder([column for column in self.covariates.columns if column.name in own], [])

    @property
    def columns(self) -> list[Number | Category]:
        """The user's columns in use: the covariates, then any measurements."""
        return self.baseline.columns + (self.measurements.columns if self.measurements else [])

    def reference(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the person with the median or most frequent value of all but these columns."""
        changes = dict(changes)
        person = {column.name: column.fill for column in self.columns}
        spelling = {name_key(name): name for name in person}
        unknown = [repr(name) for name in changes if name_key(name) not in spelling]
        if unknown:
            raise InputError(f"The reference has {listed(unknown)}, which the model does not use.")
        return person | {spelling[name_key(name)]: value for name, value in changes.items()}

    def alone(self, person: Mapping[str, Any], landmark: float | None) -> Inputs:
        """Prepare one person, whose measurements are those of one visit at the landmark."""
        landmark = self.resolve(landmark)
        row = pd.DataFrame([{**person, "id": 1}])
        visit = None if landmark is None else row.assign(visit_time=landmark)
        return self._coded(*self._tabulate(row[["id", *self.baseline.names]], visit, landmark))

    def frame(self, X: Any) -> pd.DataFrame:
        """Return new people, in any form, as a table with the names of training."""
        return like_training(X, self.given)

    def transform(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> Inputs:
        """Prepare new people."""
        return self._coded(*self.tabulate(X, visits, landmark))

    def tabulate(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
    ) -> tuple[pd.DataFrame, History | None]:
        """Return one row of covariates for each person, not yet imputed, and their history."""
        return self._tabulate(self.frame(X), visits, landmark)

    def blank_unseen(
        self, X: Any, visits: pd.DataFrame | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        if visits is not None and self.measurements is not None:
            visits = self.measurements.blank_unseen(as_frame(visits))
        return self.covariates.blank_unseen(self.frame(X)), visits

    def warn_of_outliers(self, training: pd.DataFrame) -> None:
        """Name the columns that had outliers in training."""
        outliers = self.baseline.find_outliers(training)
        for column in self.columns:
            if column.kind == "number" and column.outliers:
                rows = outliers.get(column.name)
                where = "in the visits" if rows is None else in_rows(training.index[rows])
                warnings.warn(
                    f"Column {column.name!r} has, {where}, an outlier: a value far from all "
                    "others. It is kept, and its influence is limited (winsorised). Correct any "
                    "typing error, and replace a code for 'unknown' by NaN.",
                    RangeWarning,
                    stacklevel=3,
                )

    def resolve(self, landmark: float | None) -> float | None:
        """Return the landmark to predict from, which must lie in the range of training."""
        if landmark is None and len(self.landmarks) <= 1:
            return next(iter(self.landmarks), None)
        if not self.landmarks:
            raise InputError("The model was trained without visits. Leave out the landmark.")
        if landmark is not None:
            landmark = float(snap(landmark, self.landmarks))
        if landmark is None or not min(self.landmarks) <= landmark <= max(self.landmarks):
            raise InputError(
                f"Give a landmark (--landmark) from {min(self.landmarks):g} to "
                f"{max(self.landmarks):g}, the range that the model was trained on."
            )
        return landmark

    def last_landmark(self, times: float | np.ndarray) -> np.ndarray:
        """Return the last landmark of training up to each time."""
        landmarks = np.sort(self.landmarks)
        return landmarks[np.searchsorted(landmarks, times, side="right") - 1]

    def _coded(self, frame: pd.DataFrame, history: History | None) -> Inputs:
        values, unusual = self.covariates.read(frame)
        for name, problem, rows in unusual:
            if name in self.baseline.names:
                message = f"Column {name!r} has, {in_rows(frame.index[rows])}, {problem}."
                warnings.warn(message, RangeWarning, stacklevel=6)
        return Inputs(self.covariates.encode(values), values, history)

    def _tabulate(
        self, X: pd.DataFrame, visits: pd.DataFrame | None, landmark: float | None
    ) -> tuple[pd.DataFrame, History | None]:
        frame = blank_codes(X, self.missing) if self.missing else X
        landmark = self.resolve(landmark)
        if landmark is None:
            if visits is not None:
                raise InputError(
                    "The model was trained without visits. Leave out the visits (--visits)."
                )
            return frame, None
        if visits is None:
            raise InputError("The model was trained with visits. Give the visits (--visits).")
        landmarks = np.full(len(X), landmark)
        seen = Visits.of(visits, visit_ids(X), landmarks, self.missing)
        return self._with_history(frame, seen, landmarks)

    def _with_history(
        self, frame: pd.DataFrame, visits: Visits, landmarks: np.ndarray, training: bool = False
    ) -> tuple[pd.DataFrame, History]:
        """Add to each row the last value and the slope of each measurement, up to its landmark."""
        encoder = self.measurements
        assert encoder is not None
        values, _ = encoder.read(visits.measurements)
        coded = encoder.encode(
            encoder.winsorised(values) if training else values, keep_missing=True
        )
        age = (landmarks[visits.row] - visits.time) / self.time_unit
        history = History.gather(coded, visits.row, age, len(frame))
        if training:
            self.slope_priors = history.fit_slope_priors()

        measured = encoder.table(values, visits.measurements.index)
        last = measured.groupby(visits.row).last().reindex(range(len(frame)))
        slopes = history.slopes(self.slope_priors) / self.time_unit
        numbers = [column.name for column in encoder.columns if column.kind == "number"]
        slope_table = pd.DataFrame(slopes, columns=encoder.sources)[numbers]
        summary = last.add_suffix(" (last)").join(slope_table.add_suffix(" (slope)"))
        if len(self.landmarks) > 1:
            restarts = self.last_landmark(landmarks) if self.keeps_to_landmarks else landmarks
            summary[LANDMARK_COLUMN] = restarts
        summary = self.covariates.blank_unseen(summary)  # a level may have been nobody's last
        return pd.concat([frame, summary.set_axis(frame.index)], axis=1), history


@dataclass(frozen=True)
class TrainingSet:
    """Prepared training rows.

    `worth` is each cause's inverse design effect: the factor on its weighted log-likelihood,
    against a prior. It allows for unequal weights, clusters, and landmarks that repeat people.

    `table` has the covariates as given, before outliers are winsorised.

    `landmarks` has each row's landmark if the rows' times count from the earliest landmark, and
    each row enters at its own. That is so for several landmarks without delayed entry.

    A fit that is `only_to_validate` predicts for one fold and is then discarded. So a model may
    skip what only `standardise` needs.
    """

    preprocessor: Preprocessor
    inputs: Inputs
    outcomes: Outcomes
    worth: np.ndarray
    table: pd.DataFrame
    landmarks: np.ndarray | None = None
    only_to_validate: bool = False

    def of_landmark(self, landmark: float) -> "TrainingSet":
        """Return one landmark's rows. They share a time of entry, so none is needed."""
        rows = np.flatnonzero(self.landmarks == landmark)
        outcomes = replace(self.outcomes[rows], entry=None)
        if outcomes.cluster is not None:
            clusters, codes = np.unique(outcomes.cluster, return_inverse=True)
            outcomes = replace(outcomes, cluster=codes if len(clusters) < len(rows) else None)
        inputs = self.inputs[rows]
        worth = worth_of_rows(inputs.x, outcomes)
        table = self.table.iloc[rows]
        return replace(
            self, inputs=inputs, outcomes=outcomes, worth=worth, table=table, landmarks=None
        )

    def with_restarted_clock(self) -> "TrainingSet":
        """Return the rows with each one's time counted from its own landmark."""
        preprocessor = replace(self.preprocessor, keeps_to_landmarks=True)
        outcomes = self.outcomes.since_entry()
        return replace(self, preprocessor=preprocessor, outcomes=outcomes, landmarks=None)


def prepare(
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: Landmarks = None,
    causes: Sequence[Cause] | None = None,
    sample_weight: Any = None,
    covariates: Collection[str] = (),
) -> TrainingSet:
    """Fit a preprocessor to training rows. With visits, stack those event-free at each landmark.

    Columns of X that are called `time` or `event` are left out, unless `covariates` names them.
    """
    X = as_frame(X)
    y = paired(X, y, sample_weight)
    frame = covariates_of(X, y, covariates)
    outcomes = Outcomes.from_frame(y, causes)
    landmarks = check_landmarks(landmark, visits, outcomes)
    preprocessor = Preprocessor(Encoder([], []), landmarks=landmarks, given=list(X.columns))
    people = history = stacked_landmarks = None
    if visits is not None:
        which, people = np.nonzero([outcomes.followed_past(time) for time in landmarks])
        row_landmarks = np.array(landmarks)[which]
        seen = Visits.of(visits, visit_ids(X).iloc[people], row_landmarks)
        if not len(seen.row):
            raise InputError("There are no visits up to the landmark. Leave out the visits.")
        preprocessor.measurements = Encoder.fit(seen.measurements, None, people[seen.row], True)
        preprocessor.time_unit = float(max(landmarks) - seen.time.min()) or 1.0
        frame, history = preprocessor._with_history(
            frame.iloc[people], seen, row_landmarks, training=True
        )
        if len(landmarks) > 1 and outcomes.entry is None:
            stacked_landmarks = row_landmarks
        outcomes = _stacked(outcomes, people, row_landmarks)
    encoder = preprocessor.covariates = Encoder.fit(frame, outcomes.weight, people)
    values = encoder.winsorised(encoder.read(frame)[0])
    inputs = Inputs(np.ascontiguousarray(encoder.encode(values)), values, history)
    worth = worth_of_rows(inputs.x, outcomes)
    return TrainingSet(preprocessor, inputs, outcomes, worth, frame, stacked_landmarks)


def _stacked(outcomes: Outcomes, people: np.ndarray, landmarks: np.ndarray) -> Outcomes:
    """Return a row for each of the `people`, at risk from that row's landmark.

    Rows of all landmarks share one clock, as in van Houwelingen's landmark supermodel. A clock
    that restarted at each landmark would force the same baseline hazard on early and late times.
    """
    rows = outcomes[people]
    if not np.ptp(landmarks):
        return rows.from_landmark(landmarks)
    if rows.cluster is None:
        rows = replace(rows, cluster=people)
    if rows.entry is not None:
        return rows.from_landmark(landmarks)
    rows = rows.from_landmark(landmarks.min())
    return replace(rows, entry=snap(elapsed(landmarks.min(), landmarks), rows.time))

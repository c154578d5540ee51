"""The one route from a user's tables to the arrays that every model takes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, RangeWarning, in_rows, listed
from hazardformer.io.columns import blank_codes
from hazardformer.io.text import find_columns, name_key
from hazardformer.preprocessing.codes import learn_codes, read_codes
from hazardformer.preprocessing.encoder import Category, Encoder, Number
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.input_frames import as_frame, like_training
from hazardformer.preprocessing.landmarks import (
    landmark_of_each,
)
from hazardformer.preprocessing.records import (
    CodeRecords,
    RecordColumns,
    check_unused_columns,
    records_by_code,
)
from hazardformer.preprocessing.screening import (
    last_values_and_slopes,
)
from hazardformer.preprocessing.slopes import SlopePrior
from hazardformer.preprocessing.summaries import ANY_CODE, Summariser, Summary, typical_age
from hazardformer.preprocessing.visits import visit_ids
from hazardformer.survival.near_ties import snap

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
        The coding of the covariates. With visits, also of the `summaries` of the history.
    measurements : Encoder or None
        The coding of the codes that have values. None without visits.
    event_codes : list of str
        The codes without values, such as diagnoses.
    summaries : list of Summary
        The summaries of the history that were chosen as covariates.
    slope_priors : dict
        How far to shrink the slope of each measurement.
    typical_age : float
        The scale of a record's recency, in `time_unit`.
    landmarks : list of float
        The landmarks of training, in the order given. If each person had their own, the lowest
        and the highest.
    chose_landmarks : bool
        Whether training chose them. The first is then no more important than the others.
    followed_until : float or None
        If each person had their own landmark, the longest follow-up since entry.
    landmark_column : str or None
        The column of X that held those landmarks.
    keeps_to_landmarks : bool
        Whether a prediction from between two of these landmarks continues from the earlier. That
        is so where the clock restarts at each, or where each has its own fit.
    time_unit : float
        The span of the training visits, which scales the ages in a `History`.
    given : list of str
        All columns of the training X.
    id_column, entry_column, origin_column, entry_date_column, calendar_unit, missing, stamp
        From a run: its file's names for these columns, the unit in which dates become times, its
        missing-value codes, and the word that marks made-up data.
    """

    covariates: Encoder
    measurements: Encoder | None = None
    event_codes: list[str] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    slope_priors: dict[str, SlopePrior] = field(default_factory=dict)
    typical_age: float = 1.0
    landmarks: list[float] = field(default_factory=list)
    chose_landmarks: bool = False
    followed_until: float | None = None
    landmark_column: str | None = None
    keeps_to_landmarks: bool = False
    time_unit: float = 1.0
    given: list[str] = field(default_factory=list)
    id_column: str | None = None
    entry_column: str | None = None
    origin_column: str | None = None
    entry_date_column: str | None = None
    calendar_unit: str | None = None
    stamp: str = ""
    missing: list[float | str] | dict[str, list[float | str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.measurements is not None and not self.summaries:  # formats 1 to 3 list none
            self.summaries = last_values_and_slopes(self.measurements)

    @property
    def has_own_landmarks(self) -> bool:
        """Whether each person in training had their own landmark."""
        return self.followed_until is not None

    @property
    def channels(self) -> list[str]:
        """The measurement behind each series of a history."""
        return self.measurements.sources if self.measurements else []

    @property
    def origins(self) -> dict[str, str]:
        """The user's column or code behind each covariate."""
        derived = {summary.name: summary.code for summary in self.summaries}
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
        """Return the person with the median or most frequent value of all but these columns.

        That person has had no event code, which is written as 0.
        """
        changes = dict(changes)
        person = {column.name: column.fill for column in self.columns}
        person |= {code: 0 for code in self.event_codes if code not in person}
        if ANY_CODE in self.origins.values():
            person[ANY_CODE] = 0
        spelling = {name_key(name): name for name in person}
        unknown = [repr(name) for name in changes if name_key(name) not in spelling]
        if unknown:
            raise InputError(f"The reference has {listed(unknown)}, which the model does not use.")
        return person | {spelling[name_key(name)]: value for name, value in changes.items()}

    def alone(self, person: Mapping[str, Any], landmark: Any) -> Inputs:
        """Prepare one person, whose measurements are those of one visit at the landmark.

        An array of landmarks gives a row for each.
        """
        landmark = self.resolve(landmark)
        if landmark is None:
            return self._coded(*self._tabulate(pd.DataFrame([person]), None, None))
        distinct, rows = np.unique(landmark, return_inverse=True)
        copies = np.arange(len(distinct))
        # Most event codes are absent, and to read each would be slow.
        codes = [*self.channels, *(code for code in self.event_codes if person.get(code))]
        records = {name_key(c): CodeRecords.repeated(c, person[c], distinct) for c in set(codes)}
        history = self._history(records, pd.Series(copies), distinct)
        frame = pd.DataFrame({name: person[name] for name in self.baseline.names}, copies)
        frame = self.with_summaries(frame, history)
        return self._coded(frame, history)[rows.ravel()]

    def frame(self, X: Any) -> pd.DataFrame:
        """Return new people, in any form, as a table with the names of training."""
        return like_training(X, self.given)

    def transform(self, X: Any, visits: pd.DataFrame | None = None, landmark: Any = None) -> Inputs:
        """Prepare new people."""
        return self._coded(*self.tabulate(X, visits, landmark))

    def tabulate(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: Any = None
    ) -> tuple[pd.DataFrame, History | None]:
        """Return one row of covariates for each person, not yet imputed, and their history."""
        return self._tabulate(self.frame(X), visits, landmark)

    def blank_unseen(
        self, X: Any, visits: pd.DataFrame | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Make categories missing that training lacked, as rare ones will in a validation fold."""
        if visits is not None and self.measurements is not None:
            visits = as_frame(visits)
            if self._is_wide(visits):  # in a log, an unknown category is a missing value anyway
                visits = self.measurements.blank_unseen(visits)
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

    def covers(self, landmark: Any) -> np.ndarray:
        """Tell which landmarks lie in the range of training. A missing one does not."""
        landmark = snap(landmark, self.landmarks)
        return (min(self.landmarks) <= landmark) & (landmark <= max(self.landmarks))

    def resolve(self, landmark: Any) -> Any:
        """Return the landmark to predict from, which must lie in the range of training.

        In an array, a landmark that the range does not cover is moved into it, so that the
        others can be predicted. The caller must discard what follows from it.
        """
        if landmark is None and len(self.landmarks) <= 1:
            return next(iter(self.landmarks), None)
        if not self.landmarks:
            raise InputError("The model was trained without visits. Leave out the landmark.")
        if np.ndim(landmark):
            own = np.nan_to_num(snap(landmark, self.landmarks))
            return own.clip(min(self.landmarks), max(self.landmarks))
        if landmark is None or not self.covers(landmark):
            raise InputError(
                f"Give a landmark (--landmark) from {min(self.landmarks):g} to "
                f"{max(self.landmarks):g}, the range that the model was trained on."
            )
        return float(snap(landmark, self.landmarks))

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
        self, X: pd.DataFrame, visits: pd.DataFrame | None, landmark: Any
    ) -> tuple[pd.DataFrame, History | None]:
        frame = blank_codes(X, self.missing) if self.missing else X
        landmark = self.resolve(landmark_of_each(landmark, X))
        if landmark is None:
            if visits is not None:
                raise InputError(
                    "The model was trained without visits. Leave out the visits (--visits)."
                )
            return frame, None
        if visits is None:
            raise InputError("The model was trained with visits. Give the visits (--visits).")
        visits = as_frame(visits)
        assert self.measurements is not None
        wide = self._is_wide(visits)
        if wide:
            find_columns(
                visits, [*self.measurements.names, *self.event_codes], "The model needs it."
            )
        ids = visit_ids(X)
        landmarks = np.full(len(X), landmark)
        numeric = {name_key(c.name) for c in self.measurements.columns if isinstance(c, Number)}
        records = records_by_code(visits, ids, landmarks, self.missing, wide, numeric)
        history = self._history(records, ids, landmarks)
        if records and not wide and records.keys().isdisjoint(map(name_key, history.codes)):
            warnings.warn(
                "The model knows none of the codes in these records, so it predicts as for people "
                "without records. Check that the codes are written as in training.",
                RangeWarning,
                stacklevel=7,
            )
        return self.with_summaries(frame, history), history

    def _is_wide(self, visits: pd.DataFrame) -> bool:
        """Tell visits from records. Formats 1 to 3 may have a measurement that is called `code`."""
        measures_code = "code" in map(name_key, self.channels)
        return measures_code or RecordColumns.of(visits).code is None

    def _history(
        self, records: Mapping[str, CodeRecords], ids: pd.Series, landmarks: np.ndarray
    ) -> History:
        assert self.measurements is not None
        return History.of(
            codes=[*self.measurements.names, *self.event_codes],
            measurements=self.measurements,
            records=read_codes(records, self.measurements, self.event_codes),
            row_person=pd.factorize(ids)[0],
            landmark=landmarks,
            time_unit=self.time_unit,
        )

    def learn_history(self, visits: Any, ids: pd.Series, landmarks: np.ndarray) -> History:
        """Learn the codes and their scales from the training rows."""
        check_unused_columns(as_frame(visits))
        records = records_by_code(visits, ids, landmarks)
        times = [own.time.min() for own in records.values() if len(own.time)]
        if not times:
            raise InputError("There are no visits up to the landmark. Leave out the visits.")
        self.measurements, self.event_codes = learn_codes(records)
        self.time_unit = float(landmarks.max() - min(times)) or 1.0
        history = self._history(records, ids, landmarks)
        self.typical_age = typical_age(history)
        self.slope_priors = {
            column.name: SlopePrior.fit(history.coded_series(code)[0])
            for code, column in enumerate(self.measurements.columns)
            if isinstance(column, Number)
        }
        return history

    def summariser(self, history: History) -> Summariser:
        """Return what computes any summary of these rows."""
        return Summariser(history, self.slope_priors, self.typical_age)

    def with_summaries(self, frame: pd.DataFrame, history: History) -> pd.DataFrame:
        """Add to each row the summaries of its history, and its landmark."""
        table = self.summariser(history).table(self.summaries)
        table = self.covariates.blank_unseen(table)  # a level may have been nobody's last
        parts = [frame, table.set_axis(frame.index)]
        if len(self.landmarks) > 1:
            own = history.landmark
            landmark = self.last_landmark(own) if self.keeps_to_landmarks else own
            parts.append(pd.DataFrame({LANDMARK_COLUMN: landmark}, frame.index))
        return pd.concat(parts, axis=1)

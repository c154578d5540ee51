"""People whom a model was not trained on, with the columns that it needs.

A file to predict for, and a second cohort to validate on, are both checked here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariate_columns import typed_columns, with_decimal
from hazardformer.cohort.columns.ids import (
    has_ids,
    numbered,
    read_ids,
    refuse_missing_ids,
    refuse_repeated_ids,
)
from hazardformer.cohort.columns.time_scales import read_entry
from hazardformer.cohort.histories.log import (
    Log,
    has_code,
    with_one_kind_of_value,
    without_missing_codes,
)
from hazardformer.cohort.histories.moments import Calendar, Moments, own_landmarks
from hazardformer.cohort.histories.visits_file import (
    NO_MATCH,
    VisitsFile,
    of_people,
    read_visits_file,
    refuse_numbered_people,
    times_in,
    up_to,
)
from hazardformer.cohort.layout import NO_CLUSTERS, Layout
from hazardformer.cohort.panels.wave_columns import is_wave_of
from hazardformer.cohort.panels.waves import with_first_waves
from hazardformer.cohort.rows.long_format import first_rows, visit_times
from hazardformer.cohort.rows.row_selection import passing, selected_rows
from hazardformer.cohort.rows.start_stop import as_visits, since_first
from hazardformer.cohort.steps.step1_table import VISITS, key_columns, place_of
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.columns import blank_codes
from hazardformer.io.file_table import FileTable, read_parts
from hazardformer.io.sources import Source
from hazardformer.io.text import find_columns, has_column, name_key, name_keys
from hazardformer.preprocessing.encoder import Encoder, Number
from hazardformer.preprocessing.preprocessor import Preprocessor

_REPEATS_TO_FIND = 100  # enough for a message, and few enough to hold in memory


@dataclass(frozen=True)
class NewPeople:
    """People with the covariates and visits that a model needs.

    Attributes
    ----------
    table : FileTable
        The file's row for each person.
    X : DataFrame
        The covariates, by id.
    unusual : DataFrame
        The cells that are unlike any in training: file, row, id, column and problem.
    entry : Series or None
        Each person's time of entry by id, for a model with delayed entry.
    landmark : float, ndarray or None
        The time since entry from which everyone is predicted, or each person's own.
    notes : list of str
        What reading has skipped or converted.
    """

    table: FileTable
    layout: Layout
    X: pd.DataFrame
    visits: pd.DataFrame | None
    unusual: pd.DataFrame
    entry: pd.Series | None = None
    landmark: float | np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PeopleFile:
    """A file or frame of people, and perhaps one of their visits up to a landmark.

    A category that `fitted` lacks is an error if `strict`, and otherwise a missing value. The
    columns in `also` are read besides the model's. Each person has their own landmark if there is
    a date `as_of`, or if the layout names a column of landmarks.
    """

    source: Source
    visits: Source | None
    layout: Layout
    fitted: Preprocessor
    landmark: float | None
    strict: bool = False
    also: tuple[str, ...] = ()
    as_of: Moments | None = None

    @property
    def path(self) -> Path:
        """The file, or the words that stand for a frame in messages."""
        return place_of(self.source)

    @property
    def name(self) -> str:
        """The name of the file, without its folder."""
        return self.path.name

    def read(self) -> NewPeople:
        """Return everyone at once."""
        return next(self._parts(whole=True))

    @property
    def has_own_landmarks(self) -> bool:
        """Whether people differ in the time since entry from which they are predicted."""
        return self.as_of is not None or bool(self.layout.landmark_column)

    def parts(self) -> Iterator[NewPeople]:
        """Yield some people at a time, or everyone at once if a person may have several rows."""
        layout = self._layout
        has_visits = self.fitted.measurements and not isinstance(self._visits_file, Log)
        several_rows = bool(has_visits or layout.entry or layout.cluster or layout.where)
        hashes = []
        visits = 0
        for people in self._parts(whole=several_rows):
            hashes.append(_hashed_ids(people))
            visits += 0 if people.visits is None else len(people.visits)
            yield people
        if self.visits is not None and not visits:
            raise InputError(f"{self._visits_path}: {NO_MATCH}")
        self._refuse_repeats_across_parts(np.concatenate(hashes))

    def checked(
        self, table: FileTable, ids: pd.Series, layout: Layout, own_visits: FileTable | None
    ) -> NewPeople:
        """Check a table with one row for each id. Without a file of visits, `own_visits` serve."""
        with in_file(self.path):
            X, unusual = self._values(table, layout, self.fitted.baseline, ids, self.path)
        X.index = pd.Index(ids, name="id")
        notes = list(table.notes)
        visits = None
        with in_file(self.path):
            calendar = self._calendar(table, layout)
            landmark = self._landmarks(table, layout, calendar)
        if self.visits is not None or (own_visits and self.fitted.measurements):
            if isinstance(self._visits_file, Log):
                with in_file(self.path):
                    refuse_numbered_people(not has_ids(table.frame, layout.id))
            visits, unusual_in_visits, visit_notes = self._visits(
                X.index, own_visits, calendar, landmark
            )
            unusual += unusual_in_visits
            notes += visit_notes
        cells = pd.concat(unusual) if unusual else pd.DataFrame()
        return NewPeople(
            table, layout, X, visits, cells, None, landmark, list(dict.fromkeys(notes))
        )

    @cached_property
    def _visits_file(self) -> VisitsFile | None:
        if self.visits is None:
            return None
        measures_code = "code" in map(name_key, self.fitted.channels)
        return read_visits_file(self.visits, self._layout, measures_code)

    @property
    def _visits_path(self) -> Path:
        return self.path if self.visits is None else place_of(self.visits, VISITS)

    def _calendar(self, table: FileTable, layout: Layout) -> Calendar | None:
        """Read the dates of entry. A file need have none if all times count from entry."""
        file = self._visits_file
        has_dates = file is not None and times_in(file, layout).look_like_dates
        if has_dates or self.as_of is not None or has_column(table.frame, layout.entry_date):
            return Calendar.of(table, layout)
        return None

    def _landmarks(
        self, table: FileTable, layout: Layout, calendar: Calendar | None
    ) -> float | np.ndarray | None:
        if self.as_of is not None:
            if calendar is None:
                raise InputError(
                    "The model was trained without dates. For --as-of, name the column with each "
                    "person's date of entry (--entry-date), and the unit of time (--time-unit)."
                )
            return calendar.since_entry(self.as_of)
        if layout.landmark_column:
            return own_landmarks(table, layout, calendar).to_numpy()
        return self.landmark

    @property
    def _layout(self) -> Layout:
        return with_training_settings(self.layout, self.fitted)

    def _tables(self, whole: bool) -> Iterator[FileTable]:
        layout = self._layout
        covariates = self.fitted.baseline.names
        only = None
        if covariates:  # otherwise no column might be left by which to count the rows
            measured = [column.name for column in self.fitted.columns] + self.fitted.event_codes
            only = [*key_columns(layout), *measured, layout.visit_time, *self.also]
            only += layout.history_columns
        expected = [layout.id_column, *covariates]
        limit = "people" if whole else "rows"
        by_wave = partial(is_wave_of, stems=name_keys(covariates))
        tables = read_parts(
            self.source, expected, only, layout.sheet, limit, whole, layout.encoding, by_wave
        )
        return (with_first_waves(table, covariates) for table in tables)

    def _parts(self, whole: bool) -> Iterator[NewPeople]:
        layout = self._layout
        tables = self._tables(whole)
        people_so_far = 0
        while True:
            with in_file(self.path):
                table = next(tables, None)
                if table is None:
                    return
                layout = with_decimal(layout, table)
                ids = read_ids(table.frame, layout.id, first=people_so_far + 1)
                ids = ids[passing(selected_rows(table, layout), len(ids))]
                table, ids, own_visits = _one_row_each(table.rows(ids.index), ids, layout)
                entry = read_entry(table, layout) if self.fitted.entry_column else None
            people = self.checked(table, ids, layout, own_visits)
            yield replace(people, entry=None if entry is None else entry.set_axis(people.X.index))
            people_so_far += len(ids)

    def _refuse_repeats_across_parts(self, hashes: np.ndarray) -> None:
        """If any ids have the same hash, read the file again to name their rows."""
        hashes.sort()
        repeated = hashes[1:][hashes[1:] == hashes[:-1]][:_REPEATS_TO_FIND]
        if not len(repeated):
            return
        suspects = []
        for people in self._parts(whole=False):
            ids = pd.Series(people.X.index, people.table.frame.index)
            suspects.append(ids[np.isin(_hashed_ids(people), repeated)])
        with in_file(self.path):
            refuse_repeated_ids(pd.concat(suspects).rename(self._layout.id_column))

    def _visits(
        self,
        ids: pd.Index,
        own_visits: FileTable | None,
        calendar: Calendar | None,
        landmark: float | np.ndarray | None,
    ) -> tuple[pd.DataFrame, list[pd.DataFrame], list[str]]:
        """Return the visits or records up to the landmark, their unusual cells, and notes."""
        layout = self._layout
        encoder = self.fitted.measurements
        path = self._visits_path
        if encoder is None or landmark is None:
            raise InputError(f"{path}: The model was trained without visits. Leave out --visits.")
        file = self._visits_file or own_visits
        assert file is not None
        with in_file(path):
            rows = of_people(file, layout, ids, None if self.visits is None else calendar)
            rows = up_to(rows, ids, landmark)
            if isinstance(file, Log):
                return *self._records(rows, encoder), [*file.notes, *self._notes_on_codes]
            cells = replace(file, frame=rows)
            layout = with_decimal(layout, cells)
            values, unusual = self._values(cells, layout, encoder, rows["id"], path)
            events = find_columns(rows, self.fitted.event_codes, "The model needs it.")
        events_table = blank_codes(rows[events], layout.missing)
        return rows[["id", "visit_time"]].join([values, events_table]), unusual, file.notes

    def _records(
        self, records: pd.DataFrame, encoder: Encoder
    ) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """Return records with values of the kinds that the model knows, and the unusual ones."""
        layout = self._layout
        numeric = [column.name for column in encoder.columns if isinstance(column, Number)]
        records = without_missing_codes(records, layout)
        records, _ = with_one_kind_of_value(records, layout.decimal, numeric)
        columns = {name_key(column.name): column for column in encoder.columns}
        unusual = []
        for code, own in records[has_code(records, columns)].groupby("code", observed=True):
            column = columns[name_key(code)]
            cells = own["value"]
            if "text_value" in own and not isinstance(column, Number):
                cells = cells.astype(object).where(cells.notna(), own["text_value"].astype(object))
            rows = own[column.read(cells.rename(code))[1]]
            if len(rows):
                where = {"file": self._visits_path.name, "row": rows.index}
                table = pd.DataFrame({**where, "id": rows["id"].astype(str).array})
                unusual.append(table.assign(column=column.name, problem=column.problem))
        return records, unusual

    @cached_property
    def _notes_on_codes(self) -> list[str]:
        """Say how many records the model cannot use, and refuse a log with none that it can."""
        log = self._visits_file
        assert isinstance(log, Log)
        assert self.fitted.measurements is not None
        codes = [*self.fitted.measurements.names, *self.fitted.event_codes]
        unknown = 1 - has_code(log.frame, codes).mean()
        if unknown == 1 and len(log.codes) > len(codes) / 2 > 0:
            raise InputError("The model knows none of these codes. Write them as in training.")
        if not unknown:
            return []
        share = f"{unknown:.0%}" if round(unknown, 2) else "Under 1%"
        return [f"{share} of the records have a code that the model does not use."]

    def _values(
        self, table: FileTable, layout: Layout, encoder: Encoder, ids: pd.Series, path: Path
    ) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """Return the encoder's columns, and a table for each column with unusual cells."""
        typed = _typed_as_in_training(table, layout, encoder)
        values, found = encoder.read(typed, self.strict)
        unusual = []
        for column, problem, rows in found:
            cells = {"file": path.name, "row": typed.index[rows], "id": ids[rows].array}
            unusual.append(pd.DataFrame(cells).assign(column=column, problem=problem))
        return encoder.table(values, typed.index), unusual


def remember_file(fitted: Preprocessor, people: Cohort) -> None:
    """Note in a preprocessor what its people's file was like, so that later files need not say."""
    layout = people.layout
    fitted.id_column = layout.id
    fitted.missing = layout.missing
    fitted.stamp = people.stamp
    if "entry" in people.y:
        fitted.entry_column = layout.entry or (layout.visit_time if layout.ill else None)
        fitted.origin_column = layout.origin
    if people.visits is not None:
        fitted.entry_date_column = layout.entry_date
        fitted.calendar_unit = layout.time_unit
        fitted.landmark_column = layout.landmark_column


def with_training_settings(layout: Layout, fitted: Preprocessor) -> Layout:
    """Fill in what a model remembers of the file that it was trained on."""
    entry_date = layout.entry_date
    if fitted.entry_date_column:
        entry_date = entry_date or layout.entry or fitted.entry_date_column
    return layout.having(
        entry_date=entry_date,
        time_unit=fitted.calendar_unit or layout.time_unit,
        id=layout.id or fitted.id_column,
        missing=layout.missing or fitted.missing,
        entry=layout.entry or fitted.entry_column,
        origin=layout.origin or fitted.origin_column,
    )


def _typed_as_in_training(table: FileTable, layout: Layout, encoder: Encoder) -> pd.DataFrame:
    """Read each column as the kind that it was in training, and under its name there."""
    names = find_columns(table.frame, encoder.names, "The model needs it.")
    frame = blank_codes(table.frame[names], layout.missing)
    categories = []
    for name, column in zip(names, encoder.columns, strict=True):
        if column.kind == "category":
            categories.append(name)
            # Training took the value labels, or else the codes if one of them had no label.
            labels = pd.Series(list(table.labels.get(name, {}).values()), dtype=object)
            if len(labels) and column.known(labels).notna().any():
                frame[name] = table.labelled(frame[name], each=True)
    layout = layout.having(categorical=categories, missing=[])
    typed = typed_columns(FileTable(frame, notes=table.notes), layout, names)
    return typed.set_axis(encoder.names, axis=1)


def _hashed_ids(people: NewPeople) -> np.ndarray:
    return pd.util.hash_array(people.X.index.to_numpy(object), categorize=False)


def _one_row_each(
    table: FileTable, ids: pd.Series, layout: Layout
) -> tuple[FileTable, pd.Series, FileTable | None]:
    """Return each person's first row in time, its id, and all rows as visits if they have times.

    Rows without times may repeat an id only in a cluster, and are then numbered.
    """
    refuse_missing_ids(ids)
    when = None
    if has_column(table.frame, layout.entry):
        when = since_first(read_entry(table, layout), ids)
    if has_column(table.frame, layout.visit_time) and not ids.is_unique:
        when = visit_times(table, ids, layout)
    if when is not None and not pd.DataFrame({"id": ids, "when": when}).duplicated().any():
        first = first_rows(when, ids)
        return table.rows(first), ids.loc[first], as_visits(table, ids, when, layout)
    if layout.cluster in (None, NO_CLUSTERS):
        refuse_repeated_ids(ids)
    return table, ids if ids.is_unique else numbered(ids), None

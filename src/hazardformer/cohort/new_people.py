"""People whom a model was not trained on, with the columns that it needs.

A file to predict for, and a second cohort to validate on, are both checked here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.covariate_columns import typed_columns, with_decimal
from hazardformer.cohort.columns.ids import (
    numbered,
    read_ids,
    refuse_missing_ids,
    refuse_repeated_ids,
)
from hazardformer.cohort.columns.time_scales import read_entry
from hazardformer.cohort.layout import NO_CLUSTERS, Layout
from hazardformer.cohort.rows.long_format import early_visits, first_rows, visit_times
from hazardformer.cohort.rows.row_selection import passing, selected_rows
from hazardformer.cohort.rows.start_stop import as_visits, since_first
from hazardformer.cohort.steps.step1_table import VISITS, key_columns, place_of, read_visits_table
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.columns import blank_codes
from hazardformer.io.file_table import FileTable, read_parts
from hazardformer.io.sources import Source
from hazardformer.io.text import find_columns, has_column
from hazardformer.preprocessing.encoder import Encoder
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
    notes : list of str
        What reading has skipped or converted.
    """

    table: FileTable
    layout: Layout
    X: pd.DataFrame
    visits: pd.DataFrame | None
    unusual: pd.DataFrame
    entry: pd.Series | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PeopleFile:
    """A file or frame of people, and perhaps one of their visits up to a landmark.

    A category that `fitted` lacks is an error if `strict`, and otherwise a missing value. The
    columns in `also` are read besides the model's.
    """

    source: Source
    visits: Source | None
    layout: Layout
    fitted: Preprocessor
    landmark: float | None
    strict: bool = False
    also: tuple[str, ...] = ()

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

    def parts(self) -> Iterator[NewPeople]:
        """Yield some people at a time, or everyone at once if a person may have several rows."""
        layout = self._layout
        has_visits = self.visits is not None or self.fitted.measurements
        several_rows = bool(has_visits or layout.entry or layout.cluster or layout.where)
        hashes = []
        for people in self._parts(whole=several_rows):
            hashes.append(_hashed_ids(people))
            yield people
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
        if self.visits is not None or (own_visits and self.fitted.measurements):
            visits, unusual_in_visits, visit_notes = self._visits(X.index, own_visits)
            unusual += unusual_in_visits
            notes += visit_notes
        cells = pd.concat(unusual) if unusual else pd.DataFrame()
        return NewPeople(table, layout, X, visits, cells, notes=list(dict.fromkeys(notes)))

    @property
    def _layout(self) -> Layout:
        return with_training_settings(self.layout, self.fitted)

    def _tables(self, whole: bool) -> Iterator[FileTable]:
        layout = self._layout
        covariates = self.fitted.baseline.names
        only = None
        if covariates:  # otherwise no column might be left by which to count the rows
            measured = [column.name for column in self.fitted.columns]
            only = [*key_columns(layout), *measured, layout.visit_time, *self.also]
        expected = [layout.id_column, *covariates]
        limit = "people" if whole else "rows"
        return read_parts(self.source, expected, only, layout.sheet, limit, whole, layout.encoding)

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
        self, ids: pd.Index, own_visits: FileTable | None
    ) -> tuple[pd.DataFrame, list[pd.DataFrame], list[str]]:
        """Return the visits up to the landmark, their unusual cells, and notes."""
        layout = self._layout
        encoder = self.fitted.measurements
        path = self.path if self.visits is None else place_of(self.visits, VISITS)
        if encoder is None or self.landmark is None:
            raise InputError(f"{path}: The model was trained without visits. Leave out --visits.")
        table = own_visits
        if self.visits is not None:
            table = read_visits_table(self.visits, layout, encoder.names)
        assert table is not None
        with in_file(path):
            keys, cells = early_visits(table, layout, self.landmark, ids)
            layout = with_decimal(layout, cells)
            values, unusual = self._values(cells, layout, encoder, keys["id"], path)
        return keys.join(values), unusual, table.notes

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


def with_training_settings(layout: Layout, fitted: Preprocessor) -> Layout:
    """Fill in what a model remembers of the file that it was trained on."""
    return layout.having(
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

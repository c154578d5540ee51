"""People whom a model was not trained on, with the columns that it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.covariates import typed_columns, with_decimal
from hazardformer.cohort.columns.ids import numbered, read_ids, refuse_missing, refuse_repeats
from hazardformer.cohort.columns.times import read_entry
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rows.long_format import has_visit_times, visit_times
from hazardformer.cohort.rows.outcomes import NO_CLUSTERS
from hazardformer.cohort.rows.selection import check_chosen, chosen_rows
from hazardformer.cohort.rows.start_stop import as_visits, since_first
from hazardformer.cohort.rows.visits import early_visits
from hazardformer.cohort.sources import VISITS, key_columns, place_of, visits_table
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.columns import blank_codes
from hazardformer.io.frames import Source
from hazardformer.io.tables import Table, read_parts
from hazardformer.io.text import find_columns, name_key
from hazardformer.preprocessing.encoder import Encoder
from hazardformer.preprocessing.preprocessor import Preprocessor


@dataclass(frozen=True)
class People:
    """A file's row for each person, with the covariates (by id) and visits that a model needs.

    `unusual` lists the cells unlike any in training: file, row, id, column and problem. `entry`
    is each person's time of entry, by id, for a model of delayed entry. `notes` tell what reading
    has skipped or retyped.
    """

    table: Table
    layout: Layout
    X: pd.DataFrame
    visits: pd.DataFrame | None
    unusual: pd.DataFrame
    entry: pd.Series | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PeopleFile:
    """A file or frame of people, and perhaps one of their visits up to a landmark.

    A category that `fitted` lacks is an error if `strict`, and else counts as a gap.
    """

    source: Source
    visits: Source | None
    layout: Layout
    fitted: Preprocessor
    landmark: float | None
    strict: bool = False
    also: tuple[str, ...] = ()  # other columns to read

    @property
    def path(self) -> Path:
        """The file, or the words that stand for a frame in messages."""
        return place_of(self.source)

    @property
    def name(self) -> str:
        return self.path.name

    def read(self) -> People:
        """Return everyone at once."""
        return next(self._parts(whole=True))

    def parts(self) -> Iterator[People]:
        """Yield some people at a time, or everyone if a person may have rows anywhere."""
        layout, hashes = self._layout, []
        visited = self.visits is not None or self.fitted.measurements
        scattered = bool(visited or layout.entry or layout.cluster or layout.where)
        for people in self._parts(whole=scattered):
            hashes.append(_hashes(people))
            yield people
        every = np.concatenate(hashes)
        every.sort()
        if len(twice := every[1:][every[1:] == every[:-1]][:100]):
            ids = [
                pd.Series(people.X.index, people.table.frame.index)[np.isin(_hashes(people), twice)]
                for people in self._parts(whole=False)
            ]
            with in_file(self.path):
                refuse_repeats(pd.concat(ids).rename(layout.id or "id"))

    def of(self, table: Table, ids: pd.Series, layout: Layout, intervals: Table | None) -> People:
        """Check rows that are read already, one for each id. `intervals` may stand for visits."""
        with in_file(self.path):
            typed = self._typed(table, layout, self.fitted.baseline)
            X, unusual = self._checked(typed, self.fitted.baseline, ids, self.path)
        X.index, visits, notes = pd.Index(ids, name="id"), None, list(table.notes)
        if self.visits is not None or (intervals and self.fitted.measurements):
            visits, in_visits, read = self._visits(X.index, intervals)
            unusual, notes = unusual + in_visits, notes + read
        found = pd.concat(unusual or [pd.DataFrame()])
        return People(table, layout, X, visits, found, notes=list(dict.fromkeys(notes)))

    @property
    def _layout(self) -> Layout:
        return like_training(self.layout, self.fitted)

    def _parts(self, whole: bool) -> Iterator[People]:
        layout, baseline, counted = self._layout, self.fitted.baseline, 0
        names = [layout.id or "id", *baseline.names]
        others = [*(column.name for column in self.fitted.columns), layout.visit_time, *self.also]
        only = [*key_columns(layout), *others] if baseline.names else None
        limit = "people" if whole else "rows"
        tables = read_parts(self.source, names, only, layout.sheet, limit, whole, layout.encoding)
        while True:
            with in_file(self.path):
                if (table := next(tables, None)) is None:
                    return
                layout = with_decimal(layout, table)
                ids = read_ids(table.frame, layout.id, first=counted + 1)
                if chosen := chosen_rows(table, layout):
                    check_chosen(chosen)
                    rows = np.logical_and.reduce(list(chosen.values()))
                    table, ids = replace(table, frame=table.frame[rows]), ids[rows]
                table, ids, intervals = _one_row_each(table, ids, layout)
                entry = read_entry(table, layout) if self.fitted.entry_column else None
            people = self.of(table, ids, layout, intervals)
            yield replace(people, entry=None if entry is None else entry.set_axis(people.X.index))
            counted += len(ids)

    def _visits(
        self, ids: pd.Index, intervals: Table | None
    ) -> tuple[pd.DataFrame, list[pd.DataFrame], list[str]]:
        layout, measured = self._layout, self.fitted.measurements
        path = self.path if self.visits is None else place_of(self.visits, VISITS)
        if measured is None or self.landmark is None:
            raise InputError(f"{path}: The model was trained without visits. Leave out --visits.")
        table = (
            intervals if self.visits is None else visits_table(self.visits, layout, measured.names)
        )
        assert table is not None
        with in_file(path):
            keys, rest = early_visits(table, layout, self.landmark, ids)
            typed = self._typed(rest, with_decimal(layout, rest), measured)
            values, unusual = self._checked(typed, measured, keys["id"], path)
        return keys.join(values), unusual, table.notes

    def _typed(self, table: Table, layout: Layout, encoder: Encoder) -> pd.DataFrame:
        """Read each column as the kind that it was in training."""
        names = find_columns(table.frame, encoder.names, "The model needs it.")
        columns = dict(zip(names, encoder.columns, strict=True))
        categories = [name for name in names if columns[name].kind == "category"]
        frame = blank_codes(table.frame[names], layout.missing)
        for name, column in columns.items():
            # Training took the labels, or else the codes if one of them had no label.
            labels = pd.Series(list(table.labels.get(name, {}).values()), dtype=object)
            if column.kind == "category" and len(labels) and column.known(labels).notna().any():
                frame[name] = table.labelled(frame[name], each=True)
        layout = layout.having(categorical=categories, missing=[])
        return typed_columns(Table(frame, notes=table.notes), layout, names).set_axis(
            encoder.names, axis=1
        )

    def _checked(
        self, typed: pd.DataFrame, encoder: Encoder, ids: pd.Series, path: Path
    ) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        values, found = encoder.read(typed, self.strict)
        unusual = [
            pd.DataFrame(
                {"file": path.name, "row": typed.index[rows], "id": ids[rows].array}
            ).assign(column=column, problem=problem)
            for column, problem, rows in found
        ]
        return encoder.table(values, typed.index), unusual


def like_training(layout: Layout, fitted: Preprocessor) -> Layout:
    """Fill in what a model remembers of the file that it was trained on."""
    return layout.having(
        id=layout.id or fitted.id_column,
        missing=layout.missing or fitted.missing,
        entry=layout.entry or fitted.entry_column,
        origin=layout.origin or fitted.origin_column,
    )


def _hashes(people: People) -> np.ndarray:
    return pd.util.hash_array(people.X.index.to_numpy(object), categorize=False)


def _one_row_each(
    table: Table, ids: pd.Series, layout: Layout
) -> tuple[Table, pd.Series, Table | None]:
    """Take each person's first row in time, and all as their visits. Number other repeats."""
    refuse_missing(ids)
    when = None
    if name_key(layout.entry or "") in map(name_key, table.frame.columns):
        when = since_first(read_entry(table, layout), ids)
    if has_visit_times(table, layout) and not ids.is_unique:
        when = visit_times(table, ids, layout)
    if when is not None and not pd.DataFrame({"id": ids, "when": when}).duplicated().any():
        first = np.sort(when.groupby(ids).idxmin())
        rows = replace(table, frame=table.frame.loc[first])
        return rows, ids[first], as_visits(table, ids, when, layout)
    if layout.cluster in (None, NO_CLUSTERS):
        refuse_repeats(ids)
    return table, ids if ids.is_unique else numbered(ids), None

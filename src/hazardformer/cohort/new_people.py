"""Files about other people than a model was trained on: to validate it, or to predict for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.events import read_ids, read_outcomes, refuse_repeats
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.risks import match_causes
from hazardformer.cohort.selection import typed_columns, with_decimal
from hazardformer.cohort.visit_files import early_visits
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.io.columns import blank_codes
from hazardformer.io.tables import Table, read_parts, read_table
from hazardformer.io.text import find_columns
from hazardformer.preprocessing.encoder import Encoder
from hazardformer.preprocessing.preprocessor import Preprocessor, prepare


@dataclass(frozen=True)
class People:
    """Rows of a file, with the covariates (by id) and the visits that a fitted model needs.

    `unusual` lists the cells unlike any in training: file, row, id, column and problem.
    """

    table: Table
    layout: Layout
    X: pd.DataFrame
    visits: pd.DataFrame | None
    unusual: pd.DataFrame


@dataclass(frozen=True)
class PeopleFile:
    """A file of people, and perhaps one of their visits up to a landmark.

    A category that `fitted` lacks is an error if `strict`, and else counts as a gap.
    """

    path: Path
    visits: Path | None
    layout: Layout
    fitted: Preprocessor
    landmark: float | None
    strict: bool = False
    also: tuple[str, ...] = ()  # other columns to read

    def read(self) -> People:
        """Return everyone at once."""
        return next(self._parts(whole=True))

    def parts(self) -> Iterator[People]:
        """Yield some people at a time. With visits, which come in any order, that is everyone."""
        hashes = []
        for people in self._parts(whole=self.visits is not None):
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
                refuse_repeats(pd.concat(ids).rename(self._layout.id or "id"))

    @property
    def _layout(self) -> Layout:
        layout, fitted = self.layout, self.fitted
        remembered = {
            "id": layout.id or fitted.id_column,
            "missing": layout.missing or fitted.missing,
        }
        return layout.model_copy(update=remembered)

    def _parts(self, whole: bool) -> Iterator[People]:
        layout, baseline, counted = self._layout, self.fitted.baseline, 0
        names = [layout.id or "id", *baseline.names]
        only = [*names, *self.also, *layout.outcome_columns] if baseline.names else None
        tables = read_parts(
            self.path, names, only, layout.sheet, "people" if whole else "rows", whole
        )
        while True:
            with in_file(self.path):
                if (table := next(tables, None)) is None:
                    return
                layout = with_decimal(layout, table)
                typed = self._typed(table, layout, baseline)
                ids = read_ids(table.frame, layout.id, first=counted + 1)
                X, unusual = self._checked(typed, baseline, ids, self.path)
            X.index, visits = pd.Index(ids, name="id"), None
            if self.visits is not None:
                visits, in_visits = self._visits(self.visits, X.index)
                unusual += in_visits
            yield People(table, layout, X, visits, pd.concat(unusual or [pd.DataFrame()]))
            counted += len(X)

    def _visits(self, path: Path, ids: pd.Index) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        layout, measured = self._layout, self.fitted.measurements
        with in_file(path):
            if measured is None or self.landmark is None:
                raise InputError("The model was trained without visits. Leave out --visits.")
            names = [layout.id or "id", layout.visit_time, *measured.names]
            table = read_table(path, names, names, limit="rows")
            keys, rest = early_visits(table, layout, self.landmark, ids)
            typed = self._typed(rest, with_decimal(layout, rest), measured)
            values, unusual = self._checked(typed, measured, keys["id"], path)
        return keys.join(values), unusual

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
        layout = layout.model_copy(update={"categorical": categories, "missing": []})
        return typed_columns(Table(frame), layout, names).set_axis(encoder.names, axis=1)

    def _checked(
        self, typed: pd.DataFrame, encoder: Encoder, ids: pd.Series, path: Path
    ) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        checked = encoder.check(typed if self.strict else encoder.blank_unseen(typed))
        unusual = [
            pd.DataFrame(
                {"file": path.name, "row": typed.index[rows], "id": ids[rows].array}
            ).assign(column=column.name, problem=column.problem)
            for column in encoder.columns
            if (rows := column.unusual(checked[column.name], typed[column.name])).any()
        ]
        return checked, unusual


def _hashes(people: People) -> np.ndarray:
    return pd.util.hash_array(people.X.index.to_numpy(object), categorize=False)


def read_second(path: Path, visits: Path | None, first: Cohort) -> Cohort:
    """Read a cohort that is laid out like the first."""
    if (visits is None) != (first.visits is None):
        raise InputError(
            "Give visits for both cohorts (--visits, --validation-visits), or neither."
        )
    fitted = prepare(first.X, first.y, first.visits, first.layout.landmark).preprocessor
    people = PeopleFile(path, visits, first.layout, fitted, first.landmark, strict=True).read()
    with in_file(path):
        y, notes = read_outcomes(people.table, people.layout)
        y = match_causes(y, first.causes)
        foreign = ~y["event"].isin([0, *first.causes]).rename(first.layout.event)
        refuse(foreign, "has a cause that the first cohort lacks", f"Use {listed(first.causes)}.")
    if len(people.unusual):
        notes.append(
            f"In {path.name}, {listed(people.unusual['column'].unique())} has values far outside "
            "the training range, which count as its nearest end. Check the units."
        )
    X, sources = people.X, checksums(path, visits)
    return Cohort(
        X, y.set_axis(X.index), path.name, people.visits, first.layout, notes, sources=sources
    )

"""Predicting for a file of any length with a saved model, one part at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from hazardformer.cohort.histories.moments import read_day
from hazardformer.cohort.histories.visits_file import person_of
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.new_people import NewPeople, PeopleFile
from hazardformer.common.errors import (
    MOST_LISTED,
    InputError,
    in_file,
    in_rows,
    listed,
    range_unchecked,
)
from hazardformer.common.strict import Strict
from hazardformer.evaluation.risks import long_table
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.csv_output import stamped
from hazardformer.io.sources import Source
from hazardformer.io.text import find_columns
from hazardformer.models import DifferentiableModel, IntervalModel, RiskModel
from hazardformer.preprocessing.encoder import Category
from hazardformer.production.explanations import MOST_CODES, explanations
from hazardformer.production.prediction_setup import (
    horizons_for,
    unusual_entries,
    unusual_landmarks,
    with_entry_column,
)

_OUTPUT_ROWS_AT_A_TIME = 600_000  # bounds the memory, whatever the length of the file
_EXPLAINED_AT_A_TIME = 1_000  # people with histories, who may have thousands of codes between them
# New categories in this share of a column's rows, and this many, mean that it is coded differently.
_RECODED_SHARE = 0.5
_FEWEST_RECODED = 10


class PredictionOptions(Strict):
    """The settings of `predict`. `conf/base/parameters.yml` explains each."""

    file: str = "risks.csv"
    intervals: bool = False
    explain: bool = False
    given: float | str | None = Field(default=None, union_mode="left_to_right")
    as_of: str | None = None

    @field_validator("as_of", mode="before")
    @classmethod
    def _as_text(cls, day: Any) -> Any:
        return str(day) if isinstance(day, date | int | float | np.datetime64) else day


class _UnusualValues(NamedTuple):
    """What the cells of one warning have in common."""

    file: str
    column: str
    problem: str


@dataclass
class BatchPrediction:
    """A job that `tables` does part by part. After that, `notes` says what was unusual."""

    model: RiskModel
    file: PeopleFile
    times: np.ndarray
    options: PredictionOptions
    _reading_notes: list[str] = field(default_factory=list)
    _without_records: int = 0
    _has_empty_risks: bool = False
    _counts: Counter[_UnusualValues] = field(default_factory=Counter)
    _first_rows: dict[_UnusualValues, list[int]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def plan(
        cls,
        model: RiskModel,
        people: Source,
        visits: Source | None,
        layout: Layout,
        horizons: list[float],
        options: PredictionOptions,
    ) -> Self:
        """Check the request against the model, before any row is read."""
        if len(layout.landmark) > 1:
            raise InputError("Predict from one landmark at a time.")
        if options.intervals and not model.has_intervals:
            raise InputError(
                "This model gives no intervals. Leave out --intervals, or use another model from "
                "the run's folder `models`."
            )
        if options.explain and not isinstance(model, DifferentiableModel):
            raise InputError("This kind of model cannot explain its risks. Leave out --explain.")
        fitted = with_entry_column(model)
        if options.as_of and (layout.landmark or layout.landmark_column):
            raise InputError("Give either a landmark (--landmark) or a date (--as-of).")
        if not (options.as_of or layout.landmark or layout.landmark_column):
            layout = layout.having(landmark_column=fitted.landmark_column)
        if options.as_of or layout.landmark_column:
            if not fitted.landmarks:
                raise InputError(
                    "The model was trained without visits, so it predicts from entry. Leave out "
                    "--landmark and --as-of. For people who are still event-free, use --given."
                )
            landmark = None
            times = horizons_for(model, horizons, min(fitted.landmarks))
        else:
            landmark = fitted.resolve(layout.landmark[0] if layout.landmark else None)
            times = horizons_for(model, horizons, landmark)
        given = options.given
        if isinstance(given, float):
            # Every horizon that the user names must be later. Of the model's own, one is enough.
            if given >= (times.min() if horizons else times.max()):
                raise InputError(
                    "Horizons count from entry or the landmark, so they must come after the time "
                    f"given, {given:g}. Name later ones (--horizons)."
                )
            times = times[times > given]
        other_columns = (given,) if isinstance(given, str) else ()
        as_of = read_day(options.as_of, layout) if options.as_of else None
        layout = layout.having(time_unit=layout.time_unit or model.provenance_.labels.time_unit)
        file = PeopleFile(people, visits, layout, fitted, landmark, also=other_columns, as_of=as_of)
        return cls(model, file, times, options)

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield parts of the tables `risks`, `explanations` and `warnings`, each with its name."""
        everyone = 0
        has_a_risk = False
        for people in self.file.parts():
            everyone += len(people.X)
            self._reading_notes += [n for n in people.notes if n not in self._reading_notes]
            if people.visits is not None:
                self._without_records += len(people.X) - people.visits["id"].nunique()
            for unusual in [people.unusual, *self._unusual_times(people)]:
                if len(unusual):
                    self._count(unusual)
                    yield "warnings", unusual
            given = self._given(people)
            for rows, visits in _blocks(people, self._people_at_a_time):
                with in_file(self.file.path), range_unchecked():
                    tables = self._predict(people, given, rows, visits)
                is_empty = tables["risks"]["risk"].isna()
                has_a_risk |= not is_empty.all()
                self._has_empty_risks |= is_empty.any()
                for name, table in tables.items():
                    yield name, stamped(table, self.model.preprocessor_.stamp)
        self._refuse_recoded_columns(everyone)
        if everyone and self.file.has_own_landmarks and not has_a_risk:
            raise InputError(
                f"{self.file.path}: Nobody can be given a risk. {self._range_of_landmarks}"
            )

    @property
    def notes(self) -> list[str]:
        """One sentence for each column with unusual values, and what else a reader must know."""
        notes = []
        for unusual, count in self._counts.items():
            rows = in_rows(self._first_rows[unusual], count)
            file, column, problem = unusual
            notes.append(f"Warning: {file}: Column {column!r} has, {rows}, {problem}.")
        notes += [f"Note: {note}" for note in self._reading_notes]
        if self._without_records:
            notes.append(
                f"Note: {self._without_records:,} people have no visit or record by their landmark."
            )
        if self.file.has_own_landmarks:
            notes.append(
                "Times count from each person's landmark. The risks hold for people who are "
                "event-free then."
            )
            if self._has_empty_risks:
                notes.append(self._range_of_landmarks)
        elif self.model.delayed_entry:
            notes.append("Times count from each person's entry.")
        if self.model.is_panel:
            notes.append(
                "The risks are of onset, diagnosed or not, for people who are well at the start. "
                "The cause 'death' is death without illness."
            )
        if self.options.explain:
            notes.append(
                "Explanations start from a person with the median or most frequent training value "
                "of each covariate. The column `reference` has these values."
            )
        return notes

    @property
    def _range_of_landmarks(self) -> str:
        """Say from when and until when the model predicts, and what to do about other people."""
        fitted = self.model.preprocessor_
        first = min(fitted.landmarks)
        unit = fitted.calendar_unit or self.model.provenance_.labels.time_unit or "units of time"
        return (
            f"The model predicts from {first:g} to {max(fitted.landmarks):g} {unit} after a "
            "person's entry, and for horizons that end by "
            f"{first + self.model.follow_up(first):g}. For other people, choose another date "
            "(--as-of) or shorter horizons (--horizons). Or train again, with landmarks "
            "(--landmark) and follow-up that cover these people's times."
        )

    @property
    def _people_at_a_time(self) -> int:
        rows_of_a_person = len(self.times) * len(self.model.causes_)
        if not self.options.explain:
            return max(_OUTPUT_ROWS_AT_A_TIME // rows_of_a_person, 1)
        fitted = self.model.preprocessor_
        codes = MOST_CODES if fitted.landmarks else 0
        rows_of_a_person *= max(len(fitted.baseline.columns) + codes, 1)
        people = max(_OUTPUT_ROWS_AT_A_TIME // rows_of_a_person, 1)
        return min(people, _EXPLAINED_AT_A_TIME) if codes else people

    def _predict(
        self,
        people: NewPeople,
        given: pd.Series | float | None,
        rows: slice,
        visits: pd.DataFrame | None,
    ) -> dict[str, pd.DataFrame]:
        """Return the risks of some of the people, and any explanations."""
        model = self.model
        X = people.X.iloc[rows]
        landmark = people.landmark
        if isinstance(landmark, np.ndarray):
            landmark = landmark[rows]
        arguments: dict[str, Any] = {
            "visits": visits,
            "landmark": landmark,
            "given": given.iloc[rows] if isinstance(given, pd.Series) else given,
            "entry": None if people.entry is None else people.entry.iloc[rows],
        }
        columns = {"risk": model.predict_risk(X, self.times, **arguments)}
        if self.options.intervals and isinstance(model, IntervalModel):
            limits = model.predict_risk_interval(X, self.times, **arguments)
            columns["lower"], columns["upper"] = limits
        tables = {"risks": long_table(X.index, model.causes_, self.times, **columns)}
        if self.options.explain and isinstance(model, DifferentiableModel):
            tables["explanations"] = explanations(model, X, self.times, arguments)
        if isinstance(landmark, np.ndarray):
            for table in tables.values():
                table.insert(1, "landmark", landmark[X.index.get_indexer(table["id"])])
        return tables

    def _given(self, people: NewPeople) -> pd.Series | float | None:
        """Return the time until which people are known to be event-free: one, or one each."""
        given = self.options.given
        if not isinstance(given, str):
            return given
        with in_file(self.file.path):
            names = find_columns(people.table.frame, [given], "Check --given.")
            times = type_columns(people.table.frame[names], people.layout.decimal).iloc[:, 0]
            if times.dtype.kind == "M":
                raise InputError(f"Column {given!r} holds dates. Give the time since entry.")
            return as_numbers(times, "Give the time since entry.")

    def _unusual_times(self, people: NewPeople) -> list[pd.DataFrame]:
        """Return the people whose entry or landmark leads outside the training data."""
        found = []
        if people.entry is not None:
            entry = people.entry.to_numpy()
            for problem, rows in unusual_entries(
                self.model, entry, self.times[-1], people.landmark
            ):
                found.append((people.layout.entry, problem, rows))
        if isinstance(people.landmark, np.ndarray):
            column = people.layout.landmark_column or people.layout.entry_date
            for problem, rows in unusual_landmarks(self.model, people.landmark, self.times[-1]):
                found.append((column, problem, rows))
        if not found:
            return []
        cells = pd.DataFrame(
            {"file": self.file.name, "row": people.table.frame.index, "id": people.X.index}
        )
        return [cells[rows].assign(column=name, problem=problem) for name, problem, rows in found]

    def _count(self, cells: pd.DataFrame) -> None:
        for key, rows in cells.groupby(list(_UnusualValues._fields), sort=False)["row"]:
            unusual = _UnusualValues(*key)
            self._counts[unusual] += len(rows)
            first_rows = [*self._first_rows[unusual], *rows[:MOST_LISTED]]
            self._first_rows[unusual] = first_rows[:MOST_LISTED]

    def _refuse_recoded_columns(self, everyone: int) -> None:
        """Treating most of a column's values as missing would mislead, so that is an error."""
        too_many = max(_RECODED_SHARE * everyone, _FEWEST_RECODED)
        for column in self.model.preprocessor_.baseline.columns:
            unusual = _UnusualValues(self.file.name, column.name, column.problem)
            if isinstance(column, Category) and self._counts[unusual] >= too_many:
                raise InputError(
                    f"{self.file.path}: Column {column.name!r} has a category that the model was "
                    f"not trained on in rows {listed(self._first_rows[unusual])} and most others. "
                    f"Use one of {listed(column.levels, 10)}, or leave it empty."
                )


def _blocks(people: NewPeople, size: int) -> Iterator[tuple[slice, pd.DataFrame | None]]:
    """Yield the positions of some people at a time, with their visits."""
    starts = np.arange(0, len(people.X), size)
    if people.visits is None:
        yield from ((slice(start, start + size), None) for start in starts)
        return
    block = person_of(people.visits, people.X.index) // size
    order = np.argsort(block, kind="stable")
    ends = np.bincount(block, minlength=len(starts)).cumsum()
    for start, rows in zip(starts, np.split(order, ends[:-1]), strict=False):
        yield slice(start, start + size), people.visits.iloc[rows]

"""Predicting for a file of any length with a saved model, one part at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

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
from hazardformer.production.prediction_setup import (
    horizons_for,
    unusual_entries,
    with_entry_column,
)

_OUTPUT_ROWS_AT_A_TIME = 600_000  # bounds the memory, whatever the length of the file
# New categories in this share of a column's rows, and this many, mean that it is coded differently.
_RECODED_SHARE = 0.5
_FEWEST_RECODED = 10


class PredictionOptions(Strict):
    """The settings of `predict`. `conf/base/parameters.yml` explains each."""

    file: str = "risks.csv"
    intervals: bool = False
    explain: bool = False
    given: float | str | None = Field(None, union_mode="left_to_right")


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
        file = PeopleFile(people, visits, layout, fitted, landmark, also=other_columns)
        return cls(model, file, times, options)

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield parts of the tables `risks`, `explanations` and `warnings`, each with its name."""
        everyone = 0
        for people in self.file.parts():
            everyone += len(people.X)
            self._reading_notes += [n for n in people.notes if n not in self._reading_notes]
            for unusual in [people.unusual, *self._unusual_entries(people)]:
                if len(unusual):
                    self._count(unusual)
                    yield "warnings", unusual
            given = self._given(people)
            for start in range(0, len(people.X), self._people_at_a_time):
                rows = slice(start, start + self._people_at_a_time)
                with in_file(self.file.path), range_unchecked():
                    tables = self._predict(people, given, rows)
                for name, table in tables.items():
                    yield name, stamped(table, self.model.preprocessor_.stamp)
        self._refuse_recoded_columns(everyone)

    @property
    def notes(self) -> list[str]:
        """One sentence for each column with unusual values, and what else a reader must know."""
        notes = []
        for unusual, count in self._counts.items():
            rows = in_rows(self._first_rows[unusual], count)
            file, column, problem = unusual
            notes.append(f"Warning: {file}: Column {column!r} has, {rows}, {problem}.")
        notes += [f"Note: {note}" for note in self._reading_notes]
        if self.model.delayed_entry:
            notes.append("Times count from each person's entry.")
        if self.options.explain:
            notes.append(
                "Explanations start from a person with the median or most frequent training value "
                "of each covariate. The column `reference` has these values."
            )
        return notes

    @property
    def _people_at_a_time(self) -> int:
        rows_of_a_person = len(self.times) * len(self.model.causes_)
        if self.options.explain:
            rows_of_a_person *= max(len(self.model.preprocessor_.columns), 1)
        return max(_OUTPUT_ROWS_AT_A_TIME // rows_of_a_person, 1)

    def _predict(
        self, people: NewPeople, given: pd.Series | float | None, rows: slice
    ) -> dict[str, pd.DataFrame]:
        """Return the risks of some of the people, and any explanations."""
        model = self.model
        X = people.X.iloc[rows]
        visits = people.visits
        arguments: dict[str, Any] = {
            "visits": None if visits is None else visits[visits["id"].isin(X.index)],
            "landmark": self.file.landmark,
            "given": given.iloc[rows] if isinstance(given, pd.Series) else given,
            "entry": None if people.entry is None else people.entry.iloc[rows],
        }
        columns = {"risk": model.predict_risk(X, self.times, **arguments)}
        if self.options.intervals and isinstance(model, IntervalModel):
            limits = model.predict_risk_interval(X, self.times, **arguments)
            columns["lower"], columns["upper"] = limits
        tables = {"risks": long_table(X.index, model.causes_, self.times, **columns)}
        if self.options.explain and isinstance(model, DifferentiableModel):
            tables["explanations"] = _explanations(model, X, self.times, arguments)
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

    def _unusual_entries(self, people: NewPeople) -> list[pd.DataFrame]:
        if people.entry is None:
            return []
        cells = pd.DataFrame(
            {"file": self.file.name, "row": people.table.frame.index, "id": people.X.index}
        )
        entry = people.entry.to_numpy()
        found = unusual_entries(self.model, entry, self.times[-1], self.file.landmark)
        return [
            cells[rows].assign(column=people.layout.entry, problem=problem)
            for problem, rows in found
        ]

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


def _explanations(
    model: DifferentiableModel, X: pd.DataFrame, times: np.ndarray, arguments: dict[str, Any]
) -> pd.DataFrame:
    """Return a row for each person, cause, time and covariate."""
    explained = [
        model.explain(X, cause, time, **arguments) for cause in model.causes_ for time in times
    ]
    reference = model.preprocessor_.reference({})
    reference_risks = [np.broadcast_to(t.attrs["reference_risk"], len(X)) for t in explained]
    risks = long_table(X.index, model.causes_, times, reference_risk=np.stack(reference_risks, 1))
    values = pd.DataFrame({"covariate": list(reference), "reference": list(reference.values())})
    table = risks.merge(values, how="cross")
    table["attribution"] = np.stack([t.to_numpy() for t in explained], axis=1).ravel()
    return table[["id", "cause", "time", "covariate", "reference", "attribution", "reference_risk"]]

"""Scoring a file of any length with a saved model."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.new_people import People, PeopleFile
from hazardformer.common.errors import InputError, in_file, in_rows, listed, range_unchecked
from hazardformer.common.strict import Strict
from hazardformer.evaluation.risks import long_table
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.csv_output import stamped
from hazardformer.io.frames import Source
from hazardformer.io.text import find_columns
from hazardformer.models import DifferentiableModel, IntervalModel, RiskModel
from hazardformer.preprocessing.encoder import Category
from hazardformer.production.request import horizons_for, unusual_entries, with_entry_column

_ROWS_AT_A_TIME = 600_000  # of output
_RECODED_FROM = 10  # rows


class Prediction(Strict):
    """`conf/base/parameters.yml` explains each setting."""

    file: str = "risks.csv"
    intervals: bool = False
    explain: bool = False
    given: float | str | None = Field(None, union_mode="left_to_right")


@dataclass
class Scoring:
    """A job that `tables` does part by part. After that, `notes` says what was unusual."""

    model: Any
    file: PeopleFile
    times: np.ndarray
    options: Prediction
    _read: dict[str, None] = field(default_factory=dict)
    _counts: Counter = field(default_factory=Counter)
    _first_rows: dict[tuple, list[int]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def plan(
        cls,
        model: RiskModel,
        people: Source,
        visits: Source | None,
        layout: Layout,
        horizons: list[float],
        options: Prediction,
    ) -> "Scoring":
        """Check the request against the model, before any row is read."""
        if len(layout.landmark) > 1:
            raise InputError("Predict from one landmark at a time.")
        if options.intervals and not isinstance(model, IntervalModel):
            raise InputError(
                "This model gives no intervals. Use Cox or the Transformer, in DIR/models."
            )
        if options.explain and not isinstance(model, DifferentiableModel):
            raise InputError("This model has no gradients to explain it by. Leave out --explain.")
        fitted, given = with_entry_column(model), options.given
        landmark = fitted.resolve(next(iter(layout.landmark), None))
        times = horizons_for(model, horizons, landmark)
        if isinstance(given, float):
            if given >= (times.min() if horizons else times.max()):
                raise InputError(
                    f"Horizons count from entry or the landmark, so they must come after the time "
                    f"given, {given:g}. Name later ones (--horizons)."
                )
            times = times[times > given]
        also = (given,) if isinstance(given, str) else ()
        file = PeopleFile(people, visits, layout, fitted, landmark, also=also)
        return cls(model, file, times, options)

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield parts of the tables `risks`, `explanations` and `warnings`, by name."""
        stamp, everyone = self.model.preprocessor_.stamp, 0
        width = len(self.model.preprocessor_.columns) if self.options.explain else 1
        size = max(
            _ROWS_AT_A_TIME // (len(self.times) * len(self.model.causes_) * max(width, 1)), 1
        )
        for people in self.file.parts():
            everyone += len(people.X)
            for unusual in filter(len, [people.unusual, *self._unusual_entries(people)]):
                self._count(unusual)
                yield "warnings", unusual
            self._read.update(dict.fromkeys(people.notes))
            known = {"given": self._given(people), "entry": people.entry}
            for rows in (slice(start, start + size) for start in range(0, len(people.X), size)):
                with in_file(self.file.path), range_unchecked():
                    own = {
                        k: t.iloc[rows] if isinstance(t, pd.Series) else t for k, t in known.items()
                    }
                    found = self._score(people.X.iloc[rows], people.visits, own)
                yield from ((name, stamped(table, stamp)) for name, table in found.items())
        self._refuse_recoded(everyone)

    @property
    def notes(self) -> list[str]:
        """One sentence for each column with unusual values, and one on any reference person."""
        notes = [f"Warning: {self._where(key)}." for key in self._counts]
        notes += [f"Note: {note}" for note in self._read]
        if self.model.delayed_entry:
            notes.append("Times count from each person's entry.")
        if self.options.explain:
            notes.append(
                "Explanations start from a person with the median or most frequent training value "
                "of each covariate, which the column `reference` gives."
            )
        return notes

    def _score(self, X: pd.DataFrame, visits: pd.DataFrame | None, times: dict) -> dict:
        model, at = self.model, {"landmark": self.file.landmark, **times}
        at["visits"] = None if visits is None else visits[visits["id"].isin(X.index)]
        columns = {"risk": model.predict_risk(X, self.times, **at)}
        if self.options.intervals:
            columns["lower"], columns["upper"] = model.predict_risk_interval(X, self.times, **at)
        tables = {"risks": long_table(X.index, model.causes_, self.times, **columns)}
        if self.options.explain:
            found = [model.explain(X, c, t, **at) for c in model.causes_ for t in self.times]
            person = found[0].attrs["reference"]
            bases = [np.broadcast_to(table.attrs["reference_risk"], len(X)) for table in found]
            keys = long_table(X.index, model.causes_, self.times, reference_risk=np.stack(bases, 1))
            values = pd.DataFrame({"covariate": list(person), "reference": list(person.values())})
            shares = np.stack([table.to_numpy() for table in found], axis=1).ravel()
            table = keys.merge(values, how="cross").assign(attribution=shares)
            tables["explanations"] = table[
                [*keys.columns[:3], *table.columns[4:], "reference_risk"]
            ]
        return tables

    def _given(self, people: People) -> pd.Series | float | None:
        if not isinstance(given := self.options.given, str):
            return given
        with in_file(self.file.path):
            names = find_columns(people.table.frame, [given], "Check --given.")
            times = type_columns(people.table.frame[names], people.layout.decimal).iloc[:, 0]
            if times.dtype.kind == "M":
                raise InputError(f"Column {given!r} holds dates. Give the time since entry.")
            return as_numbers(times, "Give the time since entry.")

    def _unusual_entries(self, people: People) -> list[pd.DataFrame]:
        if people.entry is None:
            return []
        at = people.entry.to_numpy(), self.times[-1], self.file.landmark
        cells = {"file": self.file.name, "row": people.table.frame.index, "id": people.X.index}
        return [
            pd.DataFrame(cells)[rows].assign(column=people.layout.entry, problem=problem)
            for problem, rows in unusual_entries(self.model, *at)
        ]

    def _count(self, unusual: pd.DataFrame) -> None:
        for key, rows in unusual.groupby(["file", "column", "problem"], sort=False)["row"]:
            self._counts[key] += len(rows)
            self._first_rows[key] = [*self._first_rows[key], *rows[:5]][:5]

    def _where(self, key: tuple) -> str:
        file, column, problem = key
        rows = in_rows(self._first_rows[key], self._counts[key])
        return f"{file}: Column {column!r} has, {rows}, {problem}"

    def _refuse_recoded(self, everyone: int) -> None:
        """A column of mostly new categories is coded differently, and imputing it would mislead."""
        for column in self.model.preprocessor_.baseline.columns:
            key = (self.file.name, column.name, column.problem)
            if isinstance(column, Category) and self._counts[key] >= max(
                everyone / 2, _RECODED_FROM
            ):
                raise InputError(
                    f"{self.file.path}: Column {column.name!r} has a category that the model was "
                    f"not trained on in rows {listed(self._first_rows[key])} and most others. "
                    f"Use one of {listed(column.levels, 10)}, or leave it empty."
                )

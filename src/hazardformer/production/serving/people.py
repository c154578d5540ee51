"""The people of a request, checked field by field."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import read_entry
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed, range_unchecked
from hazardformer.io.columns import blank_codes
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import MISSING, name_key
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import Category, Encoder, Number
from hazardformer.production.prediction_setup import (
    horizons_for,
    unusual_entries,
    with_entry_column,
)

Record = Mapping[str, Any]
# Where a value stands in a request: the person, and the visit unless it is a covariate.
Position = tuple[int, int | None]

VISITS = "visits"
VISIT_TIME = "visit_time"
_LARGEST_NUMBER = 1e15  # no measurement is this large
_MOST_RISKS = 100_000  # in one answer, as the server answers nobody else meanwhile
_GIVE_A_NUMBER = "Give a number, with a point for any decimals"


class Remark(NamedTuple):
    """What is wrong or unusual in a field. People and their visits count from 0."""

    field: str
    message: str
    person: int | None = None
    visit: int | None = None


class BadFields(InputError):
    """A request that cannot be answered, with a remark on each wrong field."""

    def __init__(self, remarks: Sequence[Remark]) -> None:
        super().__init__(f"Correct {listed(dict.fromkeys(remark.field for remark in remarks))}.")
        self.remarks = list(dict.fromkeys(remarks))


@dataclass
class CheckedPeople:
    """People in the form that `model` takes. `X` is indexed from 0, and `ids` are the user's."""

    model: RiskModel
    ids: list
    horizons: np.ndarray
    landmark: float | None
    X: pd.DataFrame = field(default_factory=pd.DataFrame)
    visits: pd.DataFrame | None = None
    entry: np.ndarray | None = None
    warnings: list[Remark] = field(default_factory=list)
    _errors: list[Remark] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        model: RiskModel,
        people: Sequence[Record],
        horizons: list[float],
        landmark: float | None,
    ) -> Self:
        """Check everyone's values, the horizons and the landmark, and name every fault at once."""
        fitted = with_entry_column(model)
        try:
            landmark = fitted.resolve(landmark)
        except InputError as error:
            message = str(error).replace(" (--landmark)", "")
            raise BadFields([Remark("landmark", message)]) from None

        records = [_by_key(person) for person in people]
        id_key = name_key(fitted.id_column or "id")
        ids = [record.get(id_key, number) for number, record in enumerate(records, 1)]
        self = cls(model, ids, np.zeros(1), landmark)
        try:
            self.horizons = horizons_for(model, horizons, landmark)
        except InputError:
            message = f"Give a time above 0 and up to {model.follow_up(landmark):g}."
            self._errors.append(Remark("horizons", message))
        if len(people) * len(self.horizons) * len(model.causes_) > _MOST_RISKS:
            raise BadFields([Remark("people", f"Ask for up to {_MOST_RISKS:,} risks at a time.")])

        self._check_names(people, records)
        self.X = self._table(fitted.baseline, records, self._everyone).rename_axis("id")
        if fitted.measurements:
            self._read_visits(fitted.measurements, records)
        if fitted.entry_column:
            layout = Layout(entry=fitted.entry_column, origin=fitted.origin_column)
            self._read_entry(layout, records)
        if self._errors:
            raise BadFields(self._errors)
        return self

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that all of a model's predictions take."""
        return {"visits": self.visits, "landmark": self.landmark, "entry": self.entry}

    def risks(self, times: np.ndarray) -> np.ndarray:
        """Return the risks (people, causes, times)."""
        with range_unchecked():
            return self.model.predict_risk(self.X, times, **self.arguments)

    @property
    def _everyone(self) -> list[Position]:
        return [(person, None) for person in range(len(self.ids))]

    def _check_names(self, people: Sequence[Record], records: list[Record]) -> None:
        """A field that is left out counts as missing, unless another may be its misspelling."""
        fitted = with_entry_column(self.model)
        design = [fitted.id_column, fitted.entry_column, fitted.origin_column]
        accepted = [*fitted.given, *fitted.channels, *design, "id", "time", "event", VISITS]
        known = {name_key(name) for name in accepted}
        for person, (given, record) in enumerate(zip(people, records, strict=True)):
            if len(record) < len(given):
                self._errors.append(Remark("people", "Two fields have the same name.", person))
            if not _is_id(self.ids[person]):
                self._errors.append(Remark("id", "Give text or a number.", person))
            unknown = [name for name in given if name_key(name) not in known]
            absent = [name for name in fitted.baseline.names if name_key(name) not in record]
            for name in absent:
                if unknown:
                    message = (
                        "Give this field, or null if its value is missing. The model does not "
                        f"know {listed(unknown)}, which may be a misspelling."
                    )
                    self._errors.append(Remark(name, message, person))
                else:
                    message = "This field is not given, so it counts as a missing value."
                    self.warnings.append(Remark(name, message, person))

    def _table(
        self, encoder: Encoder, records: list[Record], positions: list[Position]
    ) -> pd.DataFrame:
        """Read the model's columns from the records, which stand at these positions."""
        missing_codes = self.model.preprocessor_.missing
        table = {}
        for column in encoder.columns:
            cells = [record.get(name_key(column.name)) for record in records]
            if missing_codes:
                frame = pd.DataFrame({column.name: cells}, dtype=object)
                blanked = blank_codes(frame, missing_codes)[column.name]
                cells = blanked.where(blanked.notna(), None).tolist()
            table[column.name] = self._column(column, cells, positions)
        return pd.DataFrame(table, pd.RangeIndex(len(records)))

    def _column(
        self, column: Number | Category, cells: list, positions: list[Position]
    ) -> pd.Series:
        """Read one column, and note which cells are wrong or unusual."""
        if isinstance(column, Number):
            numbers = [_number(cell) for cell in cells]
            wrong = np.array([n is not None and math.isnan(n) for n in numbers], bool)
            series = pd.Series(numbers, dtype=float)
            values, unusual = column.read(series)
            remedy = f"{_GIVE_A_NUMBER}, or leave it empty."
            if column.binary:
                wrong |= ~np.isnan(values) & ~np.isin(values, [column.low, column.high])
                remedy = f"Give {column.low:g} or {column.high:g}, or leave it empty."
        else:
            wrong = np.array([isinstance(cell, list | dict) for cell in cells], bool)
            series = pd.Series([None if c is None else str(c) for c in cells], dtype=object)
            _, unusual = column.read(series)
            if not column.pooled:
                wrong |= unusual
            remedy = f"Use one of {listed(column.levels, 10)}, or leave it empty."
        warning = f"Check this: it is {column.problem}."
        self._errors += _remarks(column.name, remedy, positions, wrong)
        self.warnings += _remarks(column.name, warning, positions, unusual)
        return series

    def _read_visits(self, measurements: Encoder, records: list[Record]) -> None:
        """Read each person's visits. A measurement among the covariates is one at the landmark."""
        keys = {name_key(name) for name in measurements.names}
        time_key = name_key(VISIT_TIME)
        visits: list[Record] = []
        positions: list[Position] = []
        for person, record in enumerate(records):
            given = record.get(VISITS) or []
            if not (isinstance(given, list) and all(isinstance(visit, dict) for visit in given)):
                self._errors.append(Remark(VISITS, "Give a list of objects.", person))
                continue
            for number, visit in enumerate(map(_by_key, given)):
                visits.append(visit)
                positions.append((person, number))
                if keys.isdisjoint(visit):
                    message = f"Give a measurement: {listed(measurements.names)}."
                    self._errors.append(Remark(VISITS, message, person, number))
            if not keys.isdisjoint(record):
                visits.append({**record, time_key: self.landmark})
                positions.append((person, None))
            elif not given:
                self.warnings.append(Remark(VISITS, "No visit is given.", person))

        times = np.array([_number(visit.get(time_key)) for visit in visits], float)
        in_time = times <= (self.landmark or 0)
        message = f"Give a time up to {self.landmark:g}, from which the risks count."
        self._errors += _remarks(VISIT_TIME, message, positions, ~in_time)
        ids = np.array([person for person, _ in positions], int)
        self.visits = self._table(measurements, visits, positions).assign(id=ids, visit_time=times)

    def _read_entry(self, layout: Layout, records: list[Record]) -> None:
        """Read each person's time of entry, for a model with delayed entry."""
        name = str(layout.entry)
        if layout.origin:
            entry = np.array([_time_since_origin(record, layout) for record in records])
            message = f"Give this and {layout.origin} as in training. Write dates as 2020-01-31."
        else:
            entry = np.array([_number(record.get(name_key(name))) for record in records], float)
            message = f"{_GIVE_A_NUMBER}. The risks count from it."
        self._errors += _remarks(name, message, self._everyone, np.isnan(entry))

        last = self.model.time_grid_[-1]
        message = f"It must lie from 0 to {last:g}, the last time in training."
        self._errors += _remarks(name, message, self._everyone, (entry < 0) | (entry > last))
        for problem, rows in unusual_entries(self.model, entry, self.horizons[-1], self.landmark):
            self.warnings += _remarks(name, f"This is {problem}.", self._everyone, rows)
        self.entry = entry


def _time_since_origin(record: Record, layout: Layout) -> float:
    """Return the time from a person's origin to their entry, or NaN if it cannot be read."""
    cells = {name: [str(record.get(name_key(name)))] for name in layout.design_columns}
    try:
        return read_entry(FileTable(pd.DataFrame(cells)), layout).iloc[0]
    except InputError:
        return math.nan


def _is_id(cell: Any) -> bool:
    return isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell))


def _by_key(record: Record) -> Record:
    return {name_key(name): value for name, value in record.items()}


def _number(cell: Any) -> float | None:
    """Return None for an empty cell, and NaN for one that holds no plausible number."""
    if cell is None or str(cell).strip().lower() in MISSING:
        return None
    try:
        number = float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < _LARGEST_NUMBER else math.nan


def _remarks(name: str, message: str, positions: list[Position], rows: np.ndarray) -> list[Remark]:
    """Return the same remark for each row that is marked."""
    return [Remark(name, message, *positions[row]) for row in np.flatnonzero(rows)]

"""People as a request gives them, checked field by field."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.times import read_entry
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed, range_unchecked
from hazardformer.io.columns import blank_codes
from hazardformer.io.tables import Table
from hazardformer.io.text import MISSING, name_key
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import Category, Encoder, Number
from hazardformer.production.request import horizons_for, unusual_entries, with_entry_column

Record = Mapping[str, Any]
VISITS, VISIT_TIME = "visits", "visit_time"
_LARGEST = 1e15
_MOST_RISKS = 100_000
_NUMBER = "Give a number, with a point for any decimals"


class Remark(NamedTuple):
    """What is wrong or unusual in a field. People and their visits count from 0."""

    field: str
    message: str
    person: int | None = None
    visit: int | None = None


class BadFields(InputError):
    """A request that cannot be answered, with a remark on each field at fault."""

    def __init__(self, remarks: Sequence[Remark]) -> None:
        super().__init__(f"Correct {listed(dict.fromkeys(r.field for r in remarks))}.")
        self.remarks = list(dict.fromkeys(remarks))


@dataclass
class People:
    """What `model` takes. `X` is indexed by place, and `ids` are those to answer with."""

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
        cls, model: RiskModel, people: Sequence[Record], horizons: list[float], at: float | None
    ) -> Self:
        """Check everyone's values, the horizons and the landmark, and name every fault at once."""
        fitted, records = with_entry_column(model), list(map(_by_key, people))
        ids = [r.get(name_key(fitted.id_column or "id"), n) for n, r in enumerate(records, 1)]
        try:
            self = cls(model, ids, np.zeros(1), fitted.resolve(at))
        except InputError as error:
            words = str(error).replace(" (--landmark)", "")
            raise BadFields([Remark("landmark", words)]) from None
        try:
            self.horizons = horizons_for(model, horizons, self.landmark)
        except InputError:
            words = f"Give a time above 0 and up to {model.follow_up(self.landmark):g}."
            self._errors.append(Remark("horizons", words))
        if len(people) * len(self.horizons) * len(model.causes_) > _MOST_RISKS:
            raise BadFields([Remark("people", f"Ask for up to {_MOST_RISKS:,} risks at a time.")])
        places = [(person, None) for person in range(len(records))]
        self._check_keys(people, records)
        self.X = self._table(fitted.baseline, records, places).rename_axis("id")
        if fitted.measurements:
            self._read_visits(fitted.measurements, records)
        if fitted.entry_column:
            self._read_entry(
                Layout(entry=fitted.entry_column, origin=fitted.origin_column), records
            )
        if self._errors:
            raise BadFields(self._errors)
        return self

    @property
    def at(self) -> dict[str, Any]:
        """The arguments that all of a model's predictions take."""
        return {"visits": self.visits, "landmark": self.landmark, "entry": self.entry}

    def risks(self, times: np.ndarray) -> np.ndarray:
        """Return the risks (people, causes, times)."""
        with range_unchecked():
            return self.model.predict_risk(self.X, times, **self.at)

    def _check_keys(self, people: Sequence[Record], records: list[Record]) -> None:
        """A field that is left out counts as empty, unless a misspelt one may stand for it."""
        fitted = with_entry_column(self.model)
        others = [
            fitted.id_column,
            fitted.entry_column,
            fitted.origin_column,
            "id",
            "time",
            "event",
        ]
        known = {*map(name_key, [*fitted.given, *fitted.channels, *others, VISITS])}
        needed = {name_key(name): name for name in fitted.baseline.names}
        for person, (given, record) in enumerate(zip(people, records, strict=True)):
            if len(record) < len(given):
                self._errors.append(Remark("people", "Two fields have the same name.", person))
            if not (isinstance(id_ := self.ids[person], str | int) or _is_finite(id_)):
                self._errors.append(Remark("id", "Give text or a number.", person))
            unknown = [name for name in given if name_key(name) not in known]
            for name in (name for key, name in needed.items() if key not in record):
                if unknown:
                    words = f"Give it, or null for none. The model has no {listed(unknown)}."
                    self._errors.append(Remark(name, words, person))
                else:
                    self.warnings.append(Remark(name, "Not given, so it counts as empty.", person))

    def _table(self, encoder: Encoder, records: list[Record], places: list) -> pd.DataFrame:
        """Read the model's columns. `places` has the person and visit of each record."""
        table = {}
        for column in encoder.columns:
            cells = [record.get(name_key(column.name)) for record in records]
            if codes := self.model.preprocessor_.missing:
                frame = blank_codes(pd.DataFrame({column.name: cells}, dtype=object), codes)
                cells = frame[column.name].where(frame[column.name].notna(), None).tolist()
            table[column.name] = self._column(column, cells, places)
        return pd.DataFrame(table, pd.RangeIndex(len(records)))

    def _column(self, column: Number | Category, cells: list, places: list) -> pd.Series:
        if isinstance(column, Number):
            numbers = list(map(_number, cells))
            wrong = np.array([n is not None and math.isnan(n) for n in numbers], bool)
            read = pd.Series(numbers, dtype=float)
            values, unusual = column.read(read)
            remedy = f"{_NUMBER}, or leave it empty."
            if column.binary:
                wrong |= ~np.isnan(values) & ~np.isin(values, [column.low, column.high])
                remedy = f"Give {column.low:g} or {column.high:g}, or leave it empty."
        else:
            wrong = np.array([isinstance(cell, list | dict) for cell in cells], bool)
            read = pd.Series([None if c is None else str(c) for c in cells], dtype=object)
            unusual = column.read(read)[1]
            wrong |= unusual & (not column.pooled)
            remedy = f"Use one of {listed(column.levels, 10)}, or leave it empty."
        self._errors += _remarks(column.name, remedy, places, wrong)
        self.warnings += _remarks(
            column.name, f"Check this: it is {column.problem}.", places, unusual
        )
        return read

    def _read_visits(self, measured: Encoder, records: list[Record]) -> None:
        """Take each person's visits. Measurements beside the covariates are of the landmark."""
        visits: list[Record] = []
        places: list[tuple[int, int | None]] = []
        keys, time_key = {*map(name_key, measured.names)}, name_key(VISIT_TIME)
        for person, record in enumerate(records):
            own = record.get(VISITS) or []
            if not (isinstance(own, list) and all(isinstance(visit, dict) for visit in own)):
                self._errors.append(Remark(VISITS, "Give a list of objects.", person))
                continue
            latest = [{**record, time_key: self.landmark}] if keys & record.keys() else []
            visits += [*map(_by_key, own), *latest]
            places += [(person, n) for n in range(len(own))] + [(person, None)] * len(latest)
            if not (own or latest):
                self.warnings.append(Remark(VISITS, "None are given.", person))
            for n, visit in enumerate(map(_by_key, own)):
                if not keys & visit.keys():
                    words = f"Give a measurement: {listed(measured.names)}."
                    self._errors.append(Remark(VISITS, words, person, n))
        times = np.array([_number(visit.get(time_key)) for visit in visits], float)
        words = f"Give a time up to {self.landmark:g}, from which the risks count."
        self._errors += _remarks(VISIT_TIME, words, places, ~(times <= (self.landmark or 0)))
        people = np.array([person for person, _ in places], int)
        self.visits = self._table(measured, visits, places).assign(id=people, visit_time=times)

    def _read_entry(self, layout: Layout, records: list[Record]) -> None:
        name, places = str(layout.entry), [(person, None) for person in range(len(records))]
        self.entry = np.array([_number(record.get(name_key(name))) for record in records], float)
        words = f"{_NUMBER}. The risks count from it."
        if layout.origin:
            self.entry = np.array([_since_origin(record, layout) for record in records])
            words = f"Give it and {layout.origin} as in training, with any dates as 2020-01-31."
        last = self.model.time_grid_[-1]
        self._errors += _remarks(name, words, places, np.isnan(self.entry))
        words = f"It must lie from 0 to {last:g}, the last time in training."
        self._errors += _remarks(name, words, places, (self.entry < 0) | (self.entry > last))
        found = unusual_entries(self.model, self.entry, self.horizons[-1], self.landmark)
        for problem, rows in found:
            self.warnings += _remarks(name, f"This is {problem}.", places, rows)


def _since_origin(record: Record, layout: Layout) -> float:
    cells = {name: [str(record.get(name_key(name)))] for name in layout.design_columns}
    try:
        return read_entry(Table(pd.DataFrame(cells)), layout).iloc[0]
    except InputError:
        return math.nan


def _is_finite(cell: Any) -> bool:
    return isinstance(cell, float) and math.isfinite(cell)


def _by_key(record: Record) -> Record:
    return {name_key(name): value for name, value in record.items()}


def is_empty(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in MISSING


def _number(cell: Any) -> float | None:
    """Return None for an empty cell, and NaN for one that holds no plausible number."""
    if is_empty(cell):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(cell)) < _LARGEST:
            return number
    return math.nan


def _remarks(name: str, words: str, places: list, rows: np.ndarray) -> list[Remark]:
    return [Remark(name, words, *places[row]) for row in np.flatnonzero(rows)]

"""The histories of a request: visits and records, as one log, and each person's landmark."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.histories.log import code_text
from hazardformer.cohort.histories.moments import Calendar, Moments
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import listed
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import name_key, name_keys
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.production.calculator.form_fields import takes_records
from hazardformer.production.serving.fields import (
    Fields,
    Position,
    Record,
    Remark,
    by_key,
    read_number,
)
from hazardformer.survival.near_ties import TOLERANCE

VISITS = "visits"
VISIT_TIME = "visit_time"
RECORDS = "records"
LANDMARK = "landmark"
AS_OF = "as_of"
_LOG_COLUMNS = ["id", "visit_time", "code", "value"]


@dataclass
class Histories:
    """Reads the histories of the `people`. What is wrong or unusual is noted in `fields`."""

    fitted: Preprocessor
    people: list[Record]
    fields: Fields
    _without_entry: set[int] = field(default_factory=set)

    def landmarks(self, shared: Any) -> np.ndarray | None:
        """Return each person's own landmark or else the `shared` one, which may be a date.

        Return None if all people share one number.
        """
        names = [LANDMARK, AS_OF, self.fitted.landmark_column or LANDMARK]
        keys = [name_key(name) for name in names if name not in self.fitted.baseline.names]
        own = [
            next((person[key] for key in keys if person.get(key) is not None), None)
            for person in self.people
        ]
        if all(cell is None for cell in own) and not isinstance(shared, str):
            return None
        everyone: list[Position] = [(person, None) for person in range(len(own))]
        landmarks = self._times([shared if cell is None else cell for cell in own], everyone)
        known = self.fitted.landmarks
        message = (
            f"Give a time from {min(known):g} to {max(known):g} since entry, the range that the "
            f"model was trained on{self._or_a_date}."
        )
        self._refuse_times(LANDMARK, message, everyone, ~self.fitted.covers(landmarks))
        return landmarks

    def log(self, landmarks: np.ndarray) -> pd.DataFrame:
        """Return everyone's visits and records up to their landmarks. `id` is their position."""
        for person, given in enumerate(self.people):
            if not (given.get(VISITS) or given.get(RECORDS) or self._has_a_code(given)):
                kind = RECORDS if takes_records(self.fitted) else VISITS
                message = f"No {kind.removesuffix('s')} is given."
                self.fields.warnings.append(Remark(kind, message, person))
        rows = [*self._of_visits(landmarks), *self._of_records(landmarks)]
        log = pd.DataFrame(rows, columns=_LOG_COLUMNS, dtype=object)
        return log.astype({"id": int, "visit_time": float})

    @property
    def codes(self) -> list[str]:
        """The measurements, and then the events."""
        assert self.fitted.measurements is not None
        return [*self.fitted.measurements.names, *self.fitted.event_codes]

    @property
    def _or_a_date(self) -> str:
        return ", or a date such as 2020-01-31" if self.fitted.entry_date_column else ""

    def _has_a_code(self, given: Record) -> bool:
        return not self._code_keys.isdisjoint(given)

    @cached_property
    def _code_keys(self) -> set[str]:
        return name_keys(self.codes) - name_keys(self.fitted.baseline.names)

    def _listed(self, name: str) -> tuple[list[Record], list[Position]]:
        """Return the objects in everyone's list of this name, and their positions."""
        objects: list[Record] = []
        positions: list[Position] = []
        for person, own in enumerate(self.people):
            given = own.get(name) or []
            if isinstance(given, list) and all(isinstance(each, Mapping) for each in given):
                objects += map(by_key, given)
                positions += [(person, number) for number in range(len(given))]
            else:
                self.fields.errors.append(Remark(name, "Give a list of objects.", person))
        return objects, positions

    def _of_visits(self, landmarks: np.ndarray) -> list[tuple]:
        """Read the visits. A measurement among the covariates is one at the landmark."""
        assert self.fitted.measurements is not None
        visits, positions = self._listed(VISITS)
        keys = name_keys(self.codes)
        empty = np.array([keys.isdisjoint(visit) for visit in visits], bool)
        self.fields.refuse(VISITS, f"Give a measurement: {listed(self.codes)}.", positions, empty)
        time_key = name_key(VISIT_TIME)
        for person, given in enumerate(self.people):
            if self._has_a_code(given):
                visits.append({**given, time_key: landmarks[person]})
                positions.append((person, None))

        people = [person for person, _ in positions]
        times = self._times([visit.get(time_key) for visit in visits], positions)
        late = ~(times <= landmarks[people] * (1 + TOLERANCE)) & ~np.isnan(landmarks[people])
        for row in np.flatnonzero(late):
            message = f"Give a time up to {landmarks[people[row]]:g}, from which the risks count."
            self._refuse_times(VISIT_TIME, message, [positions[row]], late[[row]])

        table = self.fields.table(self.fitted.measurements, visits, positions)
        rows = [
            (people[row], times[row], code, value)
            for code, values in table.items()
            for row, value in values.dropna().items()
        ]
        events = {name_key(code): code for code in self.fitted.event_codes}
        for person, time, visit in zip(people, times, visits, strict=True):
            for key in events.keys() & visit.keys():
                if read_number(visit[key]) is not None:
                    rows.append((person, time, events[key], str(visit[key])))
        return rows

    def _of_records(self, landmarks: np.ndarray) -> list[tuple]:
        """Read the records. As in a file, later ones and those of unknown codes are not used."""
        assert self.fitted.measurements is not None
        records, positions = self._listed(RECORDS)
        people = [person for person, _ in positions]
        cells = [record.get("time", record.get(name_key(VISIT_TIME))) for record in records]
        times = self._times(cells, positions)
        message = f"Give each record its time since entry{self._or_a_date}."
        self._refuse_times(RECORDS, message, positions, np.isnan(times))
        written = code_text(pd.Series([record.get("code") for record in records], dtype=object))
        self.fields.refuse(RECORDS, "Give each record its code.", positions, written.isna())

        keys = np.array([name_key(code) for code in written.fillna("")], object)
        spelling = {name_key(code): code for code in self.codes}
        known = np.array([key in spelling for key in keys], bool)
        in_time = times <= landmarks[people] * (1 + TOLERANCE)
        message = "The model does not use this record's code."
        self.fields.warn(RECORDS, message, positions, ~known & in_time)
        values = [record.get("value", record.get(name_key("numeric_value"))) for record in records]
        values = [None if read_number(value) is None else str(value) for value in values]
        for column in self.fitted.measurements.columns:
            own = np.flatnonzero((keys == name_key(column.name)) & in_time)
            if len(own):
                cells = [values[row] for row in own]
                read = self.fields.column(column, cells, [positions[row] for row in own])
                for row, value in zip(own, read, strict=True):
                    values[row] = value
        used = np.flatnonzero(known & in_time)
        return [(people[row], times[row], spelling[keys[row]], values[row]) for row in used]

    def _times(self, cells: list, positions: list[Position]) -> np.ndarray:
        """Return the times since entry of numbers and dates, and NaN for any other cell."""
        times = np.array([read_number(cell) for cell in cells], float)
        name = self.fitted.entry_date_column
        dates = _as_dates(cells).dropna()
        if name is None or dates.empty:
            return times
        people = np.array([positions[row][0] for row in dates.index])
        entries = _as_dates([person.get(name_key(name)) for person in self.people])[people]
        has_entry = entries.notna().to_numpy()
        for person in set(people[~has_entry].tolist()) - self._without_entry:
            message = "Give the date of entry, such as 2020-01-31. Other dates count from it."
            self.fields.errors.append(Remark(name, message, person))
            self._without_entry.add(person)
        layout = Layout(entry_date=name, time_unit=self.fitted.calendar_unit)
        calendar = Calendar.of(FileTable(entries[has_entry].to_frame(name)), layout)
        assert calendar is not None
        dates = dates[has_entry]
        times[dates.index] = calendar.since_entry(Moments.of(dates, layout, []))
        return times

    def _refuse_times(
        self, name: str, message: str, positions: list[Position], wrong: np.ndarray
    ) -> None:
        """Someone whose date of entry is missing needs no remark on each of their other dates."""
        has_entry = np.array([person not in self._without_entry for person, _ in positions], bool)
        self.fields.refuse(name, message, positions, wrong & has_entry)


def _as_dates(cells: list) -> pd.Series:
    """Return the cells that are dates in ISO 8601 with dashes, on their own clock."""

    def as_date(cell: Any) -> datetime | None:
        try:
            return datetime.fromisoformat(cell.strip()).replace(tzinfo=None)
        except ValueError:
            return None

    dates = [as_date(cell) if isinstance(cell, str) and "-" in cell else None for cell in cells]
    return pd.to_datetime(pd.Series(dates, dtype=object), errors="coerce")

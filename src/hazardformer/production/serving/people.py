"""The people of a request, checked field by field."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import read_entry
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed, range_unchecked
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.production.prediction_setup import (
    horizons_for,
    unusual_entries,
    unusual_landmarks,
    with_entry_column,
)
from hazardformer.production.serving.fields import (
    GIVE_A_NUMBER,
    BadFields,
    Fields,
    Position,
    Record,
    Remark,
    by_key,
    read_number,
)
from hazardformer.production.serving.histories import AS_OF, LANDMARK, RECORDS, VISITS, Histories

_MOST_RISKS = 100_000  # in one answer, as the server answers nobody else meanwhile


@dataclass
class CheckedPeople:
    """People in the form that `model` takes. `X` is indexed from 0, and `ids` are the user's.

    `visits` is a log of records. `landmark` is an array if people have their own.
    """

    model: RiskModel
    ids: list
    horizons: np.ndarray
    landmark: float | np.ndarray | None
    fields: Fields
    X: pd.DataFrame = field(default_factory=pd.DataFrame)
    visits: pd.DataFrame | None = None
    entry: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        model: RiskModel,
        people: Sequence[Record],
        horizons: list[float],
        landmark: float | str | None,
    ) -> Self:
        """Check everyone's values, the horizons and the landmark, and name every fault at once."""
        fitted = with_entry_column(model)
        records = [by_key(person) for person in people]
        fields = Fields(fitted.missing)
        histories = Histories(fitted, records, fields)
        own = histories.landmarks(landmark) if fitted.landmarks else None
        if own is not None and fields.errors:
            raise BadFields(fields.errors)
        earliest = _shared_landmark(fitted, landmark) if own is None else float(own.min())

        id_key = name_key(fitted.id_column or "id")
        ids = [record.get(id_key, number) for number, record in enumerate(records, 1)]
        self = cls(model, ids, np.zeros(1), earliest if own is None else own, fields)
        try:
            self.horizons = horizons_for(model, horizons, earliest)
        except InputError:
            message = f"Give a time above 0 and up to {model.follow_up(earliest):g}."
            fields.errors.append(Remark("horizons", message))
        if own is not None:
            for problem, rows in unusual_landmarks(model, own, self.horizons[-1]):
                fields.warn(LANDMARK, f"This is {problem}.", self._everyone, rows)
        if len(people) * len(self.horizons) * len(model.causes_) > _MOST_RISKS:
            raise BadFields([Remark("people", f"Ask for up to {_MOST_RISKS:,} risks at a time.")])

        self._check_names(people, records)
        self.X = fields.table(fitted.baseline, records, self._everyone).rename_axis("id")
        if fitted.measurements:
            self.visits = histories.log(np.full(len(ids), self.landmark))
        if fitted.entry_column:
            layout = Layout(entry=fitted.entry_column, origin=fitted.origin_column)
            self._read_entry(layout, records)
        if self.fields.errors:
            raise BadFields(self.fields.errors)
        return self

    @property
    def warnings(self) -> list[Remark]:
        """What is unusual, but did not stop the prediction."""
        return self.fields.warnings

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
        if fitted.landmarks:
            accepted += [RECORDS, LANDMARK, AS_OF, fitted.entry_date_column, fitted.landmark_column]
            accepted += fitted.event_codes
        known = {name_key(name) for name in accepted}
        for person, (given, record) in enumerate(zip(people, records, strict=True)):
            if len(record) < len(given):
                self.fields.errors.append(
                    Remark("people", "Two fields have the same name.", person)
                )
            if not _is_id(self.ids[person]):
                self.fields.errors.append(Remark("id", "Give text or a number.", person))
            unknown = [name for name in given if name_key(name) not in known]
            absent = [name for name in fitted.baseline.names if name_key(name) not in record]
            for name in absent:
                if unknown:
                    message = (
                        "Give this field, or null if its value is missing. The model does not "
                        f"know {listed(unknown)}, which may be a misspelling."
                    )
                    self.fields.errors.append(Remark(name, message, person))
                else:
                    message = "This field is not given, so it counts as a missing value."
                    self.warnings.append(Remark(name, message, person))

    def _read_entry(self, layout: Layout, records: list[Record]) -> None:
        """Read each person's time of entry, for a model with delayed entry."""
        name = str(layout.entry)
        if layout.origin:
            entry = np.array([_time_since_origin(record, layout) for record in records])
            message = f"Give this and {layout.origin} as in training. Write dates as 2020-01-31."
        else:
            entry = np.array([read_number(record.get(name_key(name))) for record in records], float)
            message = f"{GIVE_A_NUMBER}. The risks count from it."
        self.fields.refuse(name, message, self._everyone, np.isnan(entry))

        last = self.model.time_grid_[-1]
        message = f"It must lie from 0 to {last:g}, the last time in training."
        self.fields.refuse(name, message, self._everyone, (entry < 0) | (entry > last))
        for problem, rows in unusual_entries(self.model, entry, self.horizons[-1], self.landmark):
            self.fields.warn(name, f"This is {problem}.", self._everyone, rows)
        self.entry = entry


def _shared_landmark(fitted: Preprocessor, landmark: float | str | None) -> float | None:
    try:
        # Only a model without visits gets here with a date, and it refuses any landmark.
        return fitted.resolve(0 if isinstance(landmark, str) else landmark)
    except InputError as error:
        message = str(error).replace(" (--landmark)", "")
        raise BadFields([Remark(LANDMARK, message)]) from None


def _time_since_origin(record: Record, layout: Layout) -> float:
    """Return the time from a person's origin to their entry, or NaN if it cannot be read."""
    cells = {name: [str(record.get(name_key(name)))] for name in layout.design_columns}
    try:
        return read_entry(FileTable(pd.DataFrame(cells)), layout).iloc[0]
    except InputError:
        return math.nan


def _is_id(cell: Any) -> bool:
    return isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell))

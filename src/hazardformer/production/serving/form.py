"""The calculator's form, which comes from a model's columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from hazardformer.common.cells import value
from hazardformer.common.labels import IN_A_YEAR, Wording
from hazardformer.common.levels import natural
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.production.request import horizons_for, with_entry_column
from hazardformer.production.serving.people import (
    VISIT_TIME,
    VISITS,
    BadFields,
    People,
    Remark,
    is_empty,
)

_SPARE_VISITS = 2


@dataclass(frozen=True)
class Field:
    """An input. `key` tells it from the same `name` in other visits, and from the settings."""

    key: str
    name: str
    label: str
    hint: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    keypad: bool = True  # a phone's lacks a minus, and the dashes of a date
    visit: int | None = None


@dataclass
class Form:
    """The fields of a model, with what was `typed` into them, and the remarks on that."""

    model: RiskModel
    typed: Mapping[str, str]
    errors: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)

    @cached_property
    def covariates(self) -> list[Field]:
        fitted = with_entry_column(self.model)
        starts = list(filter(None, [fitted.entry_column, fitted.origin_column]))
        dated = len(starts) > 1
        span = _span(self.model.grid_.start, self.model.time_grid_[-1])
        hint = f"Required. {'Write a date as 2020-01-31' if dated else span}"
        required = [Field(f"x:{name}", name, name, hint, keypad=not dated) for name in starts]
        return required + [_field(c, "x") for c in fitted.baseline.columns if c.name not in starts]

    @property
    def visits(self) -> list[list[Field]]:
        """The visits up to the last that was filled in, and some empty ones."""
        if not self.model.preprocessor_.measurements:
            return []
        sent = list(takewhile(lambda row: row[0].key in self.typed, map(self._visit, count())))
        filled = max((n + 1 for n, row in enumerate(sent) if self._record(row, False)), default=0)
        return [self._visit(n) for n in range(max(filled + 1, _SPARE_VISITS))]

    @property
    def settings(self) -> list[Field]:
        landmarks, unit = self.model.preprocessor_.landmarks, self._unit
        usual = horizons_for(self.model, [], next(iter(landmarks), None))
        hint = f"Up to {value(self._longest)}. If empty: {', '.join(f'{t:g}' for t in usual)}"
        fields = [Field("horizons", "horizons", f"Risk within{unit}", hint)]
        if self._longest >= self._year:
            hint = f"Up to {math.floor(10 * self._longest / self._year) / 10:g}"
            fields.append(Field("years", "years", "Or in years", hint))
        if len(landmarks) > 1:
            hint = f"Required. From {min(landmarks):g} to {max(landmarks):g}"
            fields.insert(0, Field("landmark", "landmark", f"Time event-free so far{unit}", hint))
        return fields

    def person(self) -> People | None:
        """Read what was typed, or note why it cannot be read."""
        rows = [row for row in self.visits if self._record(row, False)]
        record = self._record(self.covariates) | (
            {VISITS: [*map(self._record, rows)]} if rows else {}
        )
        self.errors = [
            Remark(each.name, "The model in use has changed, and now also takes this.")
            for each in self.covariates
            if each.key not in self.typed
        ]
        horizon, years, landmark = map(self._time, ("horizons", "years", "landmark"))
        horizons = [t for t in (horizon, years and years * self._year) if t is not None]
        try:
            person = People.read(self.model, [record], horizons, landmark)
            self.warnings = _in_rows(person.warnings, rows)
        except BadFields as error:
            self.errors += _in_rows(error.remarks, rows)
        if years is not None and any(error.field == "horizons" for error in self.errors):
            self.errors = [error for error in self.errors if horizon or error.field != "horizons"]
            self.errors.append(Remark("years", "Give a number above 0, within the follow-up."))
        return None if self.errors else person

    def said_of(self, each: Field, remarks: list[Remark]) -> str:
        own = (r.message for r in remarks if (r.field, r.visit) == (each.name, each.visit))
        return next(own, "")

    def shown(self, name: str) -> str:
        """Return a covariate's value as the form shows it, or nothing for a measurement."""
        for each in (each for each in self.covariates if each.name == name):
            text = self.typed[each.key].strip()
            return each.choices.get(text, text) or "unknown"
        return ""

    @property
    def unknown(self) -> list[str]:
        """The covariates that were left empty."""
        return [name for name, text in self._record(self.covariates).items() if is_empty(text)]

    @property
    def _unit(self) -> str:
        return f" ({unit})" if (unit := self.model.provenance_.wording.time_unit) else ""

    @property
    def _year(self) -> float:
        return a_year(self.model.provenance_.wording)

    @property
    def _longest(self) -> float:
        longest = self.model.follow_up(next(iter(self.model.preprocessor_.landmarks), None))
        return _to_digits(longest, longest / 10, math.floor)

    def _visit(self, number: int) -> list[Field]:
        fitted = self.model.preprocessor_
        assert fitted.measurements is not None
        time = Field(f"{number}:", VISIT_TIME, f"Time since entry{self._unit}", keypad=False)
        fields = [time, *(_field(column, str(number)) for column in fitted.measurements.columns)]
        return [replace(each, visit=number) for each in fields]

    def _record(self, fields: list[Field], keep_empty: bool = True) -> dict[str, Any]:
        texts = {each.name: self.typed.get(each.key, "").strip() for each in fields}
        return {name: text for name, text in texts.items() if text or keep_empty}

    def _time(self, key: str) -> float | None:
        try:
            return float(text) if (text := self.typed.get(key, "").strip()) else None
        except ValueError:
            return math.nan


def a_year(wording: Wording) -> float:
    """Return a year in the model's unit of time, or infinity if that unit does not tell."""
    return IN_A_YEAR.get((wording.time_unit or "").casefold(), math.inf)


def _field(column: Number | Category, group: str) -> Field:
    hint, choices = "", {}
    if isinstance(column, Category):
        choices = {level: level for level in sorted(column.levels, key=natural)}
    elif column.binary and (column.low, column.high) == (0, 1):
        choices = {"0": "no (0)", "1": "yes (1)"}
    elif column.binary:
        choices = {repr(end): f"{end:g}" for end in (column.low, column.high)}
    else:
        hint = f"{_span(column.low, column.high)}, typically {value(column.fill)}"
    keypad = isinstance(column, Number) and column.low >= 0
    return Field(f"{group}:{column.name}", column.name, column.name, hint, choices, keypad)


def _span(low: float, high: float) -> str:
    """Round a range outwards, as its ends are single people's values."""
    ends = (_to_digits(low, high - low, math.floor), _to_digits(high, high - low, math.ceil))
    return "About {} to {}".format(*map(value, ends))


def _to_digits(number: float, size: float, rounding: Any) -> float:
    step = 10.0 ** math.floor(math.log10(size / 2))
    return round(rounding(number / step) * step, 12)


def _in_rows(remarks: list[Remark], rows: list[list[Field]]) -> list[Remark]:
    """Number the visits as the form does, where empty ones count too."""
    return [r if r.visit is None else r._replace(visit=rows[r.visit][0].visit) for r in remarks]

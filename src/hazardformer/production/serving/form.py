"""The calculator's form, which has a field for each of a model's columns."""

import csv
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from hazardformer.common.cells import value
from hazardformer.common.errors import listed
from hazardformer.common.labels import StudyLabels, natural_order
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.production.prediction_setup import horizons_for, with_entry_column
from hazardformer.production.serving.fields import BadFields, Fields, Remark, by_key
from hazardformer.production.serving.histories import (
    LANDMARK,
    RECORDS,
    VISIT_TIME,
    VISITS,
    Histories,
    takes_records,
)
from hazardformer.production.serving.people import CheckedPeople

_FEWEST_VISITS_SHOWN = 2


@dataclass(frozen=True)
class FormField:
    """One input. `key` is unique on the page, whereas `name` repeats from visit to visit."""

    key: str
    name: str
    label: str
    hint: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    keypad: bool = True  # a phone's keypad has no minus sign, and so no dashes for a date
    visit: int | None = None


@dataclass
class Form:
    """The fields of a model, what was `typed` into them, and the remarks on that."""

    model: RiskModel
    typed: Mapping[str, str]
    errors: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)

    @cached_property
    def covariates(self) -> list[FormField]:
        """The time of entry, if the model needs it, and then the covariates."""
        fitted = with_entry_column(self.model)
        required = [name for name in (fitted.entry_column, fitted.origin_column) if name]
        are_dates = len(required) > 1
        if are_dates:
            hint = "Required. Write a date as 2020-01-31"
        else:
            hint = f"Required. {_range_hint(self.model.grid_.start, self.model.time_grid_[-1])}"
        fields = [FormField(f"x:{n}", n, n, hint, keypad=not are_dates) for n in required]
        others = [column for column in fitted.baseline.columns if column.name not in required]
        name = fitted.entry_date_column
        if name and name not in (*required, *fitted.baseline.names):
            hint = "The date of entry, such as 2020-01-31. It is needed if other times are dates"
            fields.append(FormField(f"x:{name}", name, name, hint, keypad=False))
        return fields + [_field_for(column, "x", self._labels) for column in others]

    @cached_property
    def records(self) -> FormField | None:
        """The one box for all records, if the model has too many codes for a field each."""
        fitted = self.model.preprocessor_
        if not takes_records(fitted):
            return None
        dates = ", or is a date such as 2020-01-31" if fitted.entry_date_column else ""
        hint = (
            "One record on each line: time, code, and any value. You can paste them from a "
            f"spreadsheet. The time{self._unit} counts from entry{dates}. Give the whole history."
        )
        return FormField(RECORDS, RECORDS, "Records", hint)

    @property
    def codes(self) -> dict[str, str]:
        """Each code that the model uses, with the values that it takes."""
        fitted = self.model.preprocessor_
        assert fitted.measurements is not None
        fields = [_field_for(column, "", self._labels) for column in fitted.measurements.columns]
        measurements = {each.name: each.hint or listed(each.choices, 10) for each in fields}
        return measurements | dict.fromkeys(fitted.event_codes, "")

    @property
    def visits(self) -> list[list[FormField]]:
        """The visits up to the last that was filled in, and at least one empty visit."""
        if self.records or not self.model.preprocessor_.measurements:
            return []
        shown = _FEWEST_VISITS_SHOWN
        number = 0
        while self._visit(number)[0].key in self.typed:
            if self._is_filled(self._visit(number)):
                shown = max(shown, number + 2)
            number += 1
        return [self._visit(number) for number in range(shown)]

    @property
    def period(self) -> list[FormField]:
        """The landmark, if there is a choice, and the horizon."""
        landmarks = self.model.preprocessor_.landmarks
        first_landmark = landmarks[0] if landmarks else None
        fields = []
        if len(landmarks) > 1:
            label = f"Time event-free so far{self._unit}"
            hint = f"Required. From {min(landmarks):g} to {max(landmarks):g}"
            takes_a_date = bool(self.model.preprocessor_.entry_date_column)
            if takes_a_date:
                hint += ", or the date from which to predict"
            fields.append(FormField(LANDMARK, LANDMARK, label, hint, keypad=not takes_a_date))

        follow_up = self.model.follow_up(first_landmark)
        longest = _rounded(follow_up, follow_up / 10, math.floor)
        usual = ", ".join(f"{time:g}" for time in horizons_for(self.model, [], first_landmark))
        hint = f"Up to {value(longest)}. If empty: {usual}"
        fields.append(FormField("horizons", "horizons", f"Risk within{self._unit}", hint))
        if longest >= self._year:
            hint = f"Up to {math.floor(10 * longest / self._year) / 10:g}"
            fields.append(FormField("years", "years", "Or in years", hint))
        return fields

    def person(self) -> CheckedPeople | None:
        """Read what was typed. If that fails, return None and note why in `errors`."""
        visits = [visit for visit in self.visits if self._is_filled(visit)]
        record: dict = self._texts(self.covariates)
        if visits:
            record[VISITS] = [self._texts(visit) for visit in visits]
        lines = self._typed_records()
        if lines:
            record[RECORDS] = list(lines.values())
        self.errors = [
            Remark(covariate.name, "The model in use has changed, and now also takes this.")
            for covariate in self.covariates
            if covariate.key not in self.typed
        ]
        horizon = self._typed_time("horizons")
        years = self._typed_time("years")
        horizons = [] if horizon is None else [horizon]
        if years is not None:
            horizons.append(years * self._year)

        try:
            person = CheckedPeople.read(self.model, [record], horizons, self._landmark(record))
            self.warnings = _at_form_fields(person.warnings, visits, list(lines))
        except BadFields as error:
            self.errors += _at_form_fields(error.remarks, visits, list(lines))
        if years is not None and any(error.field == "horizons" for error in self.errors):
            if not horizon:
                self.errors = [error for error in self.errors if error.field != "horizons"]
            self.errors.append(Remark("years", "Give a number above 0, within the follow-up."))
        return None if self.errors else person

    def remark_on(self, wanted: FormField, remarks: list[Remark]) -> str:
        """Return the first of these remarks that is about a field, if there is one."""
        for remark in remarks:
            if remark.field == wanted.name and remark.visit == wanted.visit:
                return remark.message
        return ""

    def shown_value(self, name: str) -> str:
        """Return a covariate's value as the form shows it, or nothing for any other name."""
        for covariate in self.covariates:
            if covariate.name == name:
                text = self.typed[covariate.key].strip()
                return covariate.choices.get(text, text)
        return ""

    @property
    def _labels(self) -> StudyLabels:
        return self.model.provenance_.labels

    @property
    def _unit(self) -> str:
        unit = self._labels.time_unit
        return f" ({unit})" if unit else ""

    @property
    def _year(self) -> float:
        return self._labels.year

    def _visit(self, number: int) -> list[FormField]:
        """Return the fields of one visit: its time, and then each measurement."""
        measurements = self.model.preprocessor_.measurements
        assert measurements is not None
        time = FormField(f"{number}:", VISIT_TIME, f"Time since entry{self._unit}", keypad=False)
        fields = [
            time,
            *(_field_for(column, str(number), self._labels) for column in measurements.columns),
        ]
        return [replace(each, visit=number) for each in fields]

    def _typed_records(self) -> dict[int, dict[str, str]]:
        """Return the records by the number of their line. A header is skipped."""
        records = {}
        text = self.typed.get(RECORDS, "") if self.records else ""
        for number, line in enumerate(text.splitlines(), 1):
            separator = next((mark for mark in "\t;" if mark in line), ",")
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:  # a cell of over 100,000 characters
                cells = [line]
            time, code, *values = [*cells, "", ""]
            if any(map(str.strip, cells)) and code.strip().lower() != "code":
                value = separator.join(filter(None, values))
                records[number] = {"time": time, "code": code, "value": value}
        return records

    def _landmark(self, record: dict) -> float | None:
        """Return the typed landmark as a time since entry, also if it is a date."""
        landmark = self._typed_time(LANDMARK)
        if landmark is None or not math.isnan(landmark) or not self.model.preprocessor_.landmarks:
            return landmark
        fields = Fields(())
        histories = Histories(self.model.preprocessor_, [by_key(record)], fields)
        own = histories.landmarks(self.typed[LANDMARK])
        if own is None or fields.errors:
            raise BadFields(fields.errors)
        return float(own[0])

    def _texts(self, fields: list[FormField]) -> dict[str, str]:
        return {each.name: self.typed.get(each.key, "").strip() for each in fields}

    def _is_filled(self, fields: list[FormField]) -> bool:
        return any(self._texts(fields).values())

    def _typed_time(self, key: str) -> float | None:
        """Return None for an empty field, and NaN for one that holds no number."""
        text = self.typed.get(key, "").strip()
        try:
            return float(text) if text else None
        except ValueError:
            return math.nan


def _field_for(column: Number | Category, group: str, labels: StudyLabels) -> FormField:
    """Return a column's field, in the words of the study."""
    plain = _plain_field(column, group)
    choices = {code: labels.level(column.name, code) or own for code, own in plain.choices.items()}
    named = labels.of_column(column.name).levels
    codes = "" if choices else ", ".join(f"{code} = {name}" for code, name in named.items())
    hint = ". ".join(filter(None, [plain.hint, codes]))
    return replace(plain, label=labels.column(column.name), choices=choices, hint=hint)


def _plain_field(column: Number | Category, group: str) -> FormField:
    """Return a list of choices for a category or a yes/no, and a box for any other number."""
    plain = FormField(f"{group}:{column.name}", column.name, column.name)
    if isinstance(column, Category):
        levels = sorted(column.levels, key=natural_order)
        return replace(plain, choices={level: level for level in levels})
    if column.binary and (column.low, column.high) == (0, 1):
        return replace(plain, choices={"0": "no (0)", "1": "yes (1)"})
    if column.binary:
        return replace(plain, choices={repr(end): f"{end:g}" for end in (column.low, column.high)})
    hint = f"{_range_hint(column.low, column.high)}, typically {value(column.fill)}"
    return replace(plain, hint=hint, keypad=column.low >= 0)


def _range_hint(low: float, high: float) -> str:
    """Round a range outwards, as its ends are the values of single people."""
    width = high - low
    start = _rounded(low, width, math.floor)
    end = _rounded(high, width, math.ceil)
    return f"About {value(start)} to {value(end)}"


def _rounded(number: float, size: float, rounding: Callable[[float], int]) -> float:
    """Round down or up to a multiple of the largest power of ten that fits twice into `size`."""
    step = 10.0 ** math.floor(math.log10(size / 2))
    return round(rounding(number / step) * step, 12)


def _at_form_fields(
    remarks: list[Remark], visits: list[list[FormField]], lines: list[int]
) -> list[Remark]:
    """Number the remarks' visits as the form does, or name the `lines` of their records."""

    def placed(remark: Remark) -> Remark:
        if remark.visit is None:
            return remark
        if not lines:
            return remark._replace(visit=visits[remark.visit][0].visit)
        return Remark(RECORDS, f"Line {lines[remark.visit]}: {remark.message}")

    return list(map(placed, remarks))

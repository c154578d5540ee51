"""The calculator's field for each of a model's columns, and the values that it accepts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hazardformer.common.cells import MINUS
from hazardformer.common.labels import StudyLabels, natural_order
from hazardformer.explanation.contrasts import round_step
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.preprocessing.encoder import OTHER, Category, Number
from hazardformer.preprocessing.preprocessor import Preprocessor

# The lowest and the highest value. None leaves a side open.
Bounds = tuple[float | None, float | None]

_MOST_FIELDS_OF_A_VISIT = 30  # more measurements are easier to paste as records
_FAR_OUT = 3  # Tukey's outer fence, in interquartile ranges
_TOO_FAR = 0.5  # of the studied range: beyond this, a model no longer tells values apart
_TYPICAL_STEPS = 20  # a typical value is shown to about this part of the interquartile range


@dataclass(frozen=True)
class FormField:
    """One input: a list of `choices` as (value, words), or else a number.

    A number gets no risk outside `possible`, a caution outside `studied`, and a reminder of its
    unit outside `usual`. The `missing_codes` of the study's file count as an empty field.
    """

    name: str
    label: str
    unit: str = ""
    typical: str = ""
    hint: str = ""
    choices: list[tuple[Any, str]] = field(default_factory=list)
    possible: Bounds = (None, None)
    studied: Bounds = (None, None)
    usual: Bounds = (None, None)
    missing_codes: list[float | str] = field(default_factory=list)

    @classmethod
    def named(cls, name: str, labels: StudyLabels) -> Self:
        """Return a field that has only its words."""
        own = labels.of_column(name)
        return cls(name, own.label or name, own.unit or "")


def takes_records(fitted: Preprocessor) -> bool:
    """Tell whether a model's form takes records, and not a field for each measurement.

    Records are then the whole history: a test that is not among them was not made.
    """
    measurements = fitted.measurements.names if fitted.measurements else []
    return bool(fitted.event_codes) or len(measurements) > _MOST_FIELDS_OF_A_VISIT


def fields_for(columns: list[Number | Category], model: RiskModel) -> list[FormField]:
    """Return the fields in the order of their labels, if all have one, or else of the file."""
    labels = model.provenance_.labels
    order = [name_key(name) for name in labels.columns]
    if not all(name_key(column.name) in order for column in columns):
        order = [name_key(name) for name in model.preprocessor_.given]
    place = {key: number for number, key in enumerate(order)}
    columns = sorted(columns, key=lambda column: place.get(name_key(column.name), len(place)))
    return [_field_for(column, model) for column in columns]


def typed(number: float) -> str:
    """Write a number as it can be typed back: in full, and without commas."""
    text = np.format_float_positional(float(f"{number + 0.0:.10g}"), trim="-")
    return text.replace("-", MINUS)


def rounded_outwards(low: float, high: float, steps: int) -> tuple[float, float]:
    """Widen a range to round ends, which lie at least this many round steps apart."""
    step = round_step((high - low) / steps)
    start, end = np.round([low / step, high / step], 9)
    return round(math.floor(start) * step, 12), round(math.ceil(end) * step, 12)


def _field_for(column: Number | Category, model: RiskModel) -> FormField:
    labels = model.provenance_.labels
    plain = FormField.named(column.name, labels)
    if isinstance(column, Number) and not column.binary:
        return _number_field(plain, column, model)
    words: dict[Any, str]
    if isinstance(column, Category):
        words = {level: level for level in sorted(column.levels, key=natural_order)}
        if column.pooled:
            del words[OTHER]
            words[OTHER] = "another value"
    elif (column.low, column.high) == (0, 1):
        words = {0.0: "no (0)", 1.0: "yes (1)"}
    else:
        words = {end: typed(end) for end in (column.low, column.high)}
    words = {code: labels.level(column.name, code) or own for code, own in words.items()}
    return replace(plain, choices=list(words.items()), typical=words[column.fill])


def _number_field(plain: FormField, column: Number, model: RiskModel) -> FormField:
    studied = column.low, column.high
    if model.counts_ is None:  # in formats 1 to 3, the ends may be the values of single people
        studied = rounded_outwards(*studied, steps=5)
    first, _, third = column.quartiles or [0, 0, 0]
    spread = third - first
    usual: Bounds = (None, None)
    if spread:
        usual = rounded_outwards(first - _FAR_OUT * spread, third + _FAR_OUT * spread, steps=10)
    step = 10.0 ** math.floor(math.log10((spread or column.high - column.low) / _TYPICAL_STEPS))
    typical = typed(round(column.fill / step) * step)
    named = model.provenance_.labels.of_column(column.name).levels
    codes = ", ".join(f"{code} = {name}" for code, name in named.items())
    return replace(
        plain,
        typical=typical,
        hint=codes,
        possible=_possible(column),
        studied=studied,
        usual=usual,
        missing_codes=_missing_codes(column.name, model.preprocessor_),
    )


def _possible(column: Number) -> Bounds:
    """A side with outliers in the study stays open, as the model does not keep their size."""
    margin = _TOO_FAR * (column.high - column.low)
    winsorised_below, winsorised_above = column.winsorised_sides
    lowest = highest = None
    if not winsorised_below and column.outlier_below is None:
        lowest = column.low - margin
    if not winsorised_above and column.outlier_above is None:
        highest = column.high + margin
    has_negative_group = column.outlier_below is not None and column.outlier_below <= 0
    if column.low >= 0 and not has_negative_group:
        lowest = max(lowest or 0, 0)
    return lowest, highest


def _missing_codes(name: str, fitted: Preprocessor) -> list[float | str]:
    codes = fitted.missing
    if isinstance(codes, Mapping):
        return next((own for key, own in codes.items() if name_key(key) == name_key(name)), [])
    return codes

"""What reports and figures call the study, its columns, times and causes; the order of levels."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ConfigDict, Field, PositiveInt, field_validator

from hazardformer.common.errors import InputError, listed
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.common.strict import Strict

Label = TypeVar("Label")

IN_A_YEAR = {"days": 365.25, "weeks": 365.25 / 7, "months": 12.0}
_SAME_TIME = 1e-5  # relative: a time that was typed with six digits is still whole years
_FIRST_NUMBER = re.compile(r"(\D*?)([<≤>≥]?)=? ?((?:^-)?\d+(?:\.\d+)?)(.*)", re.DOTALL)
_SIDE = {"<": -1, "≤": -1, "": 0, ">": 1, "≥": 1}
_AS_READ = {"true": "1", "yes": "1", "false": "0", "no": "0"}  # such columns are read as numbers
_UNITS = {"hour", "day", "week", "month", "year"}  # other words may be translations of these


class ColumnLabels(Strict):
    """A column's name in words, its unit, and a name for each of its codes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str | None = None
    unit: str | None = None
    levels: dict[str, str] = {}

    @field_validator("levels", mode="before")
    @classmethod
    def _as_text(cls, levels: Any) -> Any:
        if not isinstance(levels, Mapping):
            return levels or {}
        return {
            _as_typed(code).removesuffix(".0"): _as_typed(name)
            for code, name in levels.items()
            if name is not None
        }

    def under(self, chosen: "ColumnLabels") -> "ColumnLabels":
        """Return these labels, which came with the data, overridden by those that a user chose."""
        # Reading has replaced a file's codes by its own names, so these are renamed too.
        renamed = {self.levels[c]: name for c, name in chosen.levels.items() if c in self.levels}
        return ColumnLabels(
            label=chosen.label or self.label,
            unit=chosen.unit or self.unit,
            levels=self.levels | {a: b for a, b in renamed.items() if a != b} | chosen.levels,
        )


class StudyLabels(Strict):
    """The words for a study, its cause of interest, and the fewest people to show.

    No label changes a model: labels are only for display, and data files keep the names and codes.
    """

    model_config = ConfigDict(serialize_by_alias=True, coerce_numbers_to_str=True)

    time_unit: str | None = None
    cause_names: dict[int | str, str] = {}
    smallest_cell: PositiveInt = SMALLEST_CELL
    study_title: str | None = Field(default=None, alias="title")
    population: str | None = None
    cause_of_interest: str | None = None
    columns: dict[str, ColumnLabels] = {}

    def under(self, chosen: "StudyLabels") -> "StudyLabels":
        """Return these labels, which came with the data, overridden by those that a user chose."""
        units = {str(own.time_unit).casefold().removesuffix("s") for own in (self, chosen)}
        if len(units & _UNITS) > 1:
            raise InputError(
                f"Times in {self.time_unit} cannot be taken for {chosen.time_unit}, and nothing "
                "converts them. Dates are counted in days, and a column's name may state its unit. "
                "Leave out --time-unit, or give the times as numbers in the unit that you want. A "
                "saved model needs the unit that it was trained in."
            )
        names = {str(code): name for code, name in self.cause_names.items()}
        names |= {str(code): name for code, name in chosen.cause_names.items()}
        columns = {_key(name): (name, own) for name, own in self.columns.items()}
        for name, own in chosen.columns.items():
            columns[_key(name)] = name, self.of_column(name).under(own)
        inherited = {
            name: getattr(chosen, name) or getattr(self, name)
            for name in ("time_unit", "study_title", "population", "cause_of_interest")
        }
        merged = {"cause_names": names, "columns": dict(columns.values())}
        return chosen.model_copy(update=inherited | merged)

    def check(self, causes: list) -> None:
        """Refuse names that do not fit the causes, as that is probably a typing error."""
        known = {str(cause).casefold() for cause in causes}
        unknown = [
            code
            for code, name in self.cause_names.items()
            if known.isdisjoint([str(code).casefold(), name.casefold()])  # a composite has its name
        ]
        if unknown:
            raise InputError(
                f"There is no cause {listed(unknown)} to name (--cause-name). The causes are "
                f"{listed(causes, 20)}."
            )
        for name in self.cause_names.values():
            alike = [cause for cause in causes if self.cause(cause).casefold() == name.casefold()]
            if len(alike) > 1:
                raise InputError(
                    f"Causes {listed(alike)} are separate here, so they cannot share the name "
                    f"{name!r} (--cause-name). Composite causes are formed when a file is read for "
                    "training."
                )

    def leading(self, causes: Sequence[Label]) -> Label | None:
        """Return the cause of interest, which may be given by its name or by its code."""
        if self.cause_of_interest is None:
            return None
        wanted = self.cause_of_interest.casefold()
        found = [cause for cause in causes if self.cause(cause).casefold() == wanted]
        found += [cause for cause in causes if str(cause).casefold() == wanted]
        if not found:
            raise InputError(
                f"There is no cause {self.cause_of_interest!r} (--cause). The causes are "
                f"{listed(map(self.cause, causes), 20)}."
            )
        return found[0]

    def of_column(self, name: str) -> ColumnLabels:
        """Return a column's labels, however its name is spelled. They may be empty."""
        found = (own for key, own in self.columns.items() if _key(key) == _key(name))
        return self.columns.get(name) or next(found, ColumnLabels())

    def column(self, name: str) -> str:
        """Return a column's label with its unit, such as "Age (years)", or else its name."""
        own = self.of_column(name)
        code, bracket, kind = name.rpartition(" (")
        if own == ColumnLabels() and bracket:  # a summary of a history, such as "bili (slope)"
            return f"{self.of_column(code).label or code} ({kind}"
        label = own.label or name
        return f"{label} ({own.unit})" if own.unit else label

    def plain_column(self, name: str) -> str:
        """Return a column's label without its unit, for a sentence or a formula."""
        own = self.of_column(name)
        return (own.label or name) if own.unit else self.column(name)

    def level(self, column: str, value: object) -> str | None:
        """Return the name of a column's code, if it has one."""
        names = {_code(code): name for code, name in self.of_column(column).levels.items()}
        return names.get(_code(value))

    def cause(self, label: object) -> str:
        """Return the name of a cause."""
        names = {str(key).casefold(): name for key, name in self.cause_names.items()}
        default = label if isinstance(label, str) else f"cause {label}"
        return names.get(str(label).casefold(), default)

    def title(self, label: object) -> str:
        """Return the name of a cause for a heading. The user's own spelling stays."""
        name = self.cause(label)
        return name.capitalize() if name == f"cause {label}" else name

    def time(self, value: float) -> str:
        """Return a time with its unit, such as "90 days". Whole years are said as such."""
        if not self.time_unit:
            return f"time {_readable(value)}"
        unit = self.time_unit
        years = value / self.year
        if round(years) and math.isclose(years, round(years), rel_tol=_SAME_TIME):
            value = round(years)
            unit = "years"
        if value == 1:
            unit = unit.removesuffix("s")
        return f"{_readable(value)} {unit}"

    @property
    def year(self) -> float:
        """A year in the unit of time, or infinity if the unit is not days, weeks or months."""
        return IN_A_YEAR.get((self.time_unit or "").casefold(), math.inf)

    @property
    def time_axis(self) -> str:
        """The label of an axis of time."""
        return f"Time ({self.time_unit})" if self.time_unit else "Time"


def _readable(time: float) -> str:
    """Write a time in full if it has few digits, as one that a user chose. Else round it."""
    if not math.isclose(time, float(f"{time:.5g}")):
        time = round(time) if abs(time) >= 100 else float(f"{time:.3g}")
    return f"{time:,.10g}"


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _code(value: object) -> str:
    text = str(value).strip().casefold().removesuffix(".0")
    return _AS_READ.get(text, text)


def _as_typed(value: object) -> str:
    """YAML reads the words yes and no as truth values."""
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def natural_order(level: str) -> tuple[str, float, int, str]:
    """A key that sorts `<20`, `20-40`, `>40` and `stage 2`, `stage 10` by their numbers."""
    found = _FIRST_NUMBER.fullmatch(level)
    if not found:
        return level, 0.0, 0, ""
    words, sign, number, rest = found.groups()
    return words, float(number), _SIDE[sign], rest

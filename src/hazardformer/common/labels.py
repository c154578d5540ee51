"""What reports and figures call the times and the causes, and how they order levels."""

import math
import re

from pydantic import PositiveInt

from hazardformer.common.errors import InputError, listed
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.common.strict import Strict

IN_A_YEAR = {"days": 365.25, "weeks": 365.25 / 7, "months": 12.0}
_SAME_TIME = 1e-5  # relative: times are shown with six digits
_FIRST_NUMBER = re.compile(r"(\D*?)([<≤>≥]?)=? ?((?:^-)?\d+(?:\.\d+)?)(.*)", re.DOTALL)
_SIDE = {"<": -1, "≤": -1, "": 0, ">": 1, "≥": 1}


class StudyLabels(Strict):
    """The unit of time, names for causes that are codes, and the fewest people to show."""

    time_unit: str | None = None
    cause_names: dict[int | str, str] = {}
    smallest_cell: PositiveInt = SMALLEST_CELL

    def under(self, chosen: "StudyLabels") -> "StudyLabels":
        """Return these labels, which came with the data, overridden by those that a user chose."""
        names = {str(code): name for code, name in self.cause_names.items()}
        names |= {str(code): name for code, name in chosen.cause_names.items()}
        return chosen.model_copy(
            update={"time_unit": chosen.time_unit or self.time_unit, "cause_names": names}
        )

    def check(self, causes: list) -> None:
        """Refuse a name for a cause that does not exist, which is probably a typing error."""
        known = {str(cause).casefold() for cause in causes}
        unknown = [code for code in self.cause_names if str(code).casefold() not in known]
        if unknown:
            raise InputError(
                f"There is no cause {listed(unknown)} to name (--cause-name). The causes are "
                f"{listed(causes, 20)}."
            )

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
            return f"time {value:,.6g}"
        unit = self.time_unit
        years = value / self.year
        if round(years) and math.isclose(years, round(years), rel_tol=_SAME_TIME):
            value = round(years)
            unit = "years"
        if value == 1:
            unit = unit.removesuffix("s")
        return f"{value:,.6g} {unit}"

    @property
    def year(self) -> float:
        """A year in the unit of time, or infinity if the unit is not days, weeks or months."""
        return IN_A_YEAR.get((self.time_unit or "").casefold(), math.inf)

    @property
    def time_axis(self) -> str:
        """The label of an axis of time."""
        return f"Time ({self.time_unit})" if self.time_unit else "Time"


def natural_order(level: str) -> tuple[str, float, int, str]:
    """A key that sorts `<20`, `20-40`, `>40` and `stage 2`, `stage 10` by their numbers."""
    found = _FIRST_NUMBER.fullmatch(level)
    if not found:
        return level, 0.0, 0, ""
    words, sign, number, rest = found.groups()
    return words, float(number), _SIDE[sign], rest

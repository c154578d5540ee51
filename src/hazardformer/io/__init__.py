"""Files and their cells: formats, numbers, dates and text, and writing tables."""

from typing import Literal

Decimal = Literal[".", ","]  # the decimal mark
DateOrder = Literal["dmy", "mdy"]  # whether 01/02/2020 starts with the day or with the month

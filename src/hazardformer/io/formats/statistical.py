"""The files of Stata, SPSS and SAS, in which only its display format makes a number a date."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO, Any

import numpy as np
import pandas as pd
import pyreadstat

from hazardformer.common.frames import as_typed
from hazardformer.io.dates import DAY, after
from hazardformer.io.formats.read_request import Part, ReadRequest

Conversion = Callable[[pd.Series], pd.Series]

_PARTS_AT_ONCE = 5  # each read costs a pass over a compressed file, so it takes more rows
_FULL_WIDTH = 8  # bytes of a number
_SIGN_AND_EXPONENT = 12  # bits of a number that do not hold its digits
_MOST_DECIMALS = 9  # that anyone types


@dataclass(frozen=True)
class StatisticalProgram:
    """A program's reader, and what each pattern of its display formats means."""

    reader: Callable
    formats: dict[str, Conversion]
    declares_missing: bool = False  # a column may have its own codes for missing values
    shortens: bool = False  # numbers may be stored in fewer than eight bytes

    def read(self, source: IO[bytes], request: ReadRequest) -> Iterator[Part]:
        """Yield the wanted columns, with dates converted, and their value labels."""

        def load(**options: Any) -> tuple[pd.DataFrame, Any]:
            source.seek(0)
            return self.reader(
                source, encoding=request.encoding, disable_datetime_conversion=True, **options
            )

        # This option lists the declared codes. Without it, as below, they are read as missing.
        options = {"user_missing": True} if self.declares_missing else {}
        _, metadata = load(metadataonly=True, **options)
        request.check_size(metadata.number_rows or 0)
        names = [metadata.column_names[i] for i in request.wanted(metadata.column_names)]
        request.note_declared_missing([name for name in names if name in metadata.missing_ranges])
        request.titles = {n: text for n, text in metadata.column_names_to_labels.items() if text}
        size = 0 if request.whole else request.rows_in_a_part(len(names), _PARTS_AT_ONCE)
        for start in count(0, size):
            frame, metadata = load(usecols=names, row_offset=start, row_limit=size)
            frame = pd.DataFrame({name: self._typed(frame[name], metadata) for name in frame})
            yield frame.set_axis(frame.index + start + 1), metadata.variable_value_labels
            if request.whole or len(frame) < size:
                return

    def _typed(self, column: pd.Series, metadata: Any) -> pd.Series:
        if metadata.readstat_variable_types[column.name] == "string":
            return column
        column = pd.to_numeric(column)
        for pattern, convert in self.formats.items():
            if re.fullmatch(pattern, metadata.original_variable_types[column.name] or ""):
                return convert(column.astype(float))
        width = metadata.variable_storage_width[column.name] if self.shortens else _FULL_WIDTH
        if 0 < width < _FULL_WIDTH:
            return _before_shortening(column.astype(float), bits=8 * width - _SIGN_AND_EXPONENT)
        return as_typed(column)


def _before_shortening(column: pd.Series, bits: int) -> pd.Series:
    """Return the shortest decimals that begin with the `bits` of mantissa that SAS has kept."""
    values = column.copy()
    size = column.abs()
    for decimals in range(_MOST_DECIMALS, 0, -1):
        rounded = column.round(decimals)
        values = values.mask((rounded.abs() - size).between(0, size * 2.0**-bits), rounded)
    return values


def _since(origin: str, seconds: float) -> Conversion:
    """Units of so many seconds since an origin."""
    return lambda column: after(origin, column * seconds)


def _stata_periods(months: int) -> Conversion:
    """Months, quarters or half-years since 1960, as their first day."""
    return lambda column: pd.Series(
        (np.datetime64("1960-01") + (column * months).to_numpy().astype("m8[M]")).astype("M8[s]")
    )


def _stata_weeks(column: pd.Series) -> pd.Series:
    """Stata's years have 52 weeks each."""
    return _stata_periods(12)(column // 52) + _duration(column % 52 * 7 * DAY)


def _duration(seconds: pd.Series) -> pd.Series:
    return pd.to_timedelta(seconds, "s")


_WIDTH = r"\d*\.?\d*"
_SAS_FORMATS = {
    rf"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]|NLDATM[A-Z]*"
    rf"|EURDFDT){_WIDTH}": _since("1960", 1),
    rf"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|JULDAY|DAY|DOWNAME"
    rf"|MONNAME|MONTH|QTRR?|YEAR|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]|(B|E|IS)8601DA|NLDATE[A-Z]*"
    rf"|EURDF[A-Z]+|MINGUO|NENGO){_WIDTH}": _since("1960", DAY),
    rf"(TIME|HHMM|HOUR|MMSS){_WIDTH}": _duration,
}
SAS = StatisticalProgram(pyreadstat.read_sas7bdat, _SAS_FORMATS, shortens=True)
XPORT = StatisticalProgram(pyreadstat.read_xport, _SAS_FORMATS, shortens=True)
SPSS = StatisticalProgram(
    pyreadstat.read_sav,
    {
        rf"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": _since("1582-10-14", 1),
        rf"[DM]?TIME{_WIDTH}": _duration,
    },
    declares_missing=True,
)
STATA = StatisticalProgram(
    pyreadstat.read_dta,
    {
        r"%-?t?d.*": _since("1960", DAY),
        r"%-?t[cC].*": _since("1960", 0.001),
        r"%-?tw.*": _stata_weeks,
        r"%-?tm.*": _stata_periods(1),
        r"%-?tq.*": _stata_periods(3),
        r"%-?th.*": _stata_periods(6),
    },
)

"""The files of Stata, SPSS and SAS, in which only its display format makes a number a date."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO, Any

import numpy as np
import pandas as pd
import pyreadstat

from hazardformer.io.dates import DAY, after
from hazardformer.io.formats.request import Part, Request
from hazardformer.io.numbers import as_typed

Conversion = Callable[[pd.Series], pd.Series]


@dataclass(frozen=True)
class Program:
    """A program's reader, and what each pattern of its display formats means."""

    reader: Callable
    formats: dict[str, Conversion]
    declares_missing: bool = False
    shortens: bool = False  # numbers may be stored in fewer than eight bytes

    def read(self, source: IO[bytes], request: Request) -> Iterator[Part]:
        def load(**options: Any) -> tuple[pd.DataFrame, Any]:
            source.seek(0)
            return self.reader(
                source, encoding=request.encoding, disable_datetime_conversion=True, **options
            )

        _, about = load(
            metadataonly=True, **{"user_missing": True} if self.declares_missing else {}
        )
        request.check_size(about.number_rows or 0)
        names = [about.column_names[i] for i in request.wanted(about.column_names)]
        request.note_declared_missing([name for name in names if name in about.missing_ranges])
        # Each part costs a pass over a compressed file, so these parts are larger.
        size = 0 if request.whole else 5 * request.CELLS_IN_A_PART // max(len(names), 10)
        for start in count(0, size):
            frame, about = load(usecols=names, row_offset=start, row_limit=size)
            frame = pd.DataFrame({name: self._typed(frame[name], about) for name in frame})
            yield frame.set_axis(frame.index + start + 1), about.variable_value_labels
            if request.whole or len(frame) < size:
                return

    def _typed(self, column: pd.Series, about: Any) -> pd.Series:
        if about.readstat_variable_types[column.name] == "string":
            return column
        column = pd.to_numeric(column)
        for pattern, convert in self.formats.items():
            if re.fullmatch(pattern, about.original_variable_types[column.name] or ""):
                return convert(column.astype(float))
        if self.shortens and 0 < (width := about.variable_storage_width[column.name]) < 8:
            return _before_shortening(column.astype(float), bits=8 * width - 12)
        return as_typed(column)


def _before_shortening(column: pd.Series, bits: int) -> pd.Series:
    """Return the shortest decimals that begin with the `bits` of mantissa that SAS has kept."""
    values, size = column.copy(), column.abs()
    for decimals in range(9, 0, -1):
        rounded = column.round(decimals)
        values = values.mask((rounded.abs() - size).between(0, size * 2.0**-bits), rounded)
    return values


def _since(origin: str, seconds: float) -> Conversion:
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
SAS = Program(pyreadstat.read_sas7bdat, _SAS_FORMATS, shortens=True)
XPORT = Program(pyreadstat.read_xport, _SAS_FORMATS, shortens=True)
SPSS = Program(
    pyreadstat.read_sav,
    {
        rf"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": _since("1582-10-14", 1),
        rf"[DM]?TIME{_WIDTH}": _duration,
    },
    declares_missing=True,
)
STATA = Program(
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

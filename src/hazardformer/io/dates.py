"""Dates, as text and as numbers."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hazardformer.common.errors import refuse
from hazardformer.io import DateOrder
from hazardformer.io.text import TEXT, is_missing_marker

DAY = 86_400  # seconds
_YEAR = 365.25  # days
UNITS_IN_A_DAY = {
    "seconds": DAY,
    "minutes": 24 * 60,
    "hours": 24,
    "days": 1,
    "weeks": 1 / 7,
    "months": 12 / _YEAR,
    "years": 1 / _YEAR,
}
_LARGEST_SECONDS = 1e12  # about 30,000 years: anything larger is a code, and would overflow

_CLOCK = r"([ T]\d{1,2}:\d{2}.*)?"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})" + _CLOCK
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _CLOCK
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = (
    rf"([a-z]+,? )?(\d{{1,2}}[-. ]*{_MONTH}|{_MONTH} \d{{1,2}}),?[- ]?(\d{{4}}|\d{{2}}){_CLOCK}"
)
_YEARS_FOR_NO_DATE = (9999, 8888, 2999)
_NO_DATE = (
    rf"(\d\d?[-/.]\d\d?[-/.])?({'|'.join(map(str, _YEARS_FOR_NO_DATE))})([-/.]\d\d?[-/.]\d\d?)?"
    + _CLOCK
)

# Excel counts days from its own origin, and shows the count in a cell without a date format.
# Stata, SAS and R count from 1960 or 1970, so their counts stay below Excel's for 1970.
_EXCEL_ORIGIN = "1899-12-30"
_EXCEL_1970 = 25_569
_EXCEL_2100 = 73_050
_SMALLEST_DAY_COUNT = 10_000  # where all dates are counts, only their differences matter
_LARGEST_YEAR = 2_200  # a column of smaller numbers holds years


def after(origin: str, seconds: pd.Series) -> pd.Series:
    """Return the moments so many seconds after an origin, in any year."""
    whole = np.floor(seconds.where(seconds.abs() < _LARGEST_SECONDS)).to_numpy().astype("m8[s]")
    return pd.Series(np.datetime64(origin, "s") + whole, seconds.index, name=seconds.name)


def days_since_1970(dates: pd.Series) -> pd.Series:
    """Return dates as whole days, on their own clock."""
    return (dates.dt.tz_localize(None) - pd.Timestamp(0)).dt.days


def calendar_years(days: pd.Series) -> pd.Series:
    """Turn days since 1970 into years such as 1998.25."""
    return 1970 + days / _YEAR


def in_unit(days: np.ndarray, unit: str) -> np.ndarray:
    """Convert numbers of days to one of the `UNITS_IN_A_DAY`."""
    return days * UNITS_IN_A_DAY[unit]


def split_clock(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return text without its time of day, and that time as a fraction of the day, or else 0."""
    text = column.astype(TEXT)
    timed = text.str.contains(r"[ T]\d{1,2}:\d{2}").fillna(False).to_numpy(bool)
    fraction = np.zeros(len(text))
    if not timed.any():
        return text, fraction
    clock = r"^.*?[ T](\d{1,2}:\d{2}(?::\d{2})?)(?:[.,]\d+)?( ?[AaPp][Mm])?.*$"
    places, distinct = pd.factorize(text[timed].str.replace(clock, r"\1\2", regex=True))
    parts = pd.Series(distinct).str.lower().str.extract(r"(\d+):(\d+):?(\d+)? ?([ap])?")
    hour, minute, second = parts[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
    half = parts[3].fillna("").to_numpy(str)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    seconds = np.minimum(3600 * hour + 60 * minute + second, DAY - 1)
    fraction[timed] = seconds[places] / DAY
    return text.str.replace(r"[ T]\d{1,2}:\d{2}.*$", "", regex=True), fraction


def without_no_date_codes(dates: pd.Series, notes: list[str]) -> pd.Series:
    """Make codes such as 9999-12-31 missing, in a column of dates or of tidy text."""
    if dates.dtype.kind == "M":
        coded = dates.dt.year.isin(_YEARS_FOR_NO_DATE)
    else:
        coded = (dates.str.fullmatch(_NO_DATE) & is_date(dates)) | is_missing_marker(dates)
        coded = (coded | dates.isin(["99991231", "99991231.0"])).fillna(False)
    if coded.any():
        notes.append(
            f"Column {dates.name!r} has {coded.sum():,} codes for no date, such as 9999-12-31: "
            "they are missing values."
        )
    return dates.mask(coded)


def is_date(text: pd.Series) -> pd.Series:
    """Tell which cells of tidy text have the shape of a date."""
    shapes = f"(?:{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH_NAMED})"
    return text.str.fullmatch(shapes, case=False).fillna(False).astype(bool)


def parse_dates(
    columns: dict[str, pd.Series], order: DateOrder | None, notes: list[str] | None = None
) -> dict[str, pd.Series]:
    """Convert columns of tidy text to dates. Day and month have one order in all of them."""
    notes = [] if notes is None else notes
    columns = {n: without_no_date_codes(text.rename(n), notes) for n, text in columns.items()}
    columns = _spell_day_counts(columns, notes)
    parts = {name: text.str.extract(f"^{_YEAR_LAST}$") for name, text in columns.items()}
    order = order or _order_shown(parts.values())
    parsed = {}
    for name, text in columns.items():
        first, second, year = (parts[name][place] for place in range(3))
        if order is None:
            refuse(
                (first != second).fillna(False).rename(name),
                "has a date that may start with the day or the month",
                "Set `date_order` (--date-order) to dmy or mdy, or write dates as 2020-01-31.",
            )
        day, month = (second, first) if order == "mdy" else (first, second)
        # As in POSIX, a year of two digits lies from 1969 to 2068.
        year = year.str.replace(r"^(69|[7-9]\d)$", r"19\1", regex=True)
        year = year.str.replace(r"^(\d\d)$", r"20\1", regex=True)
        year_first = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
        dates = _parse_unambiguous(year_first.fillna(text)).rename(name)
        refuse(
            (dates.isna() & text.notna()).rename(name), "is not a date", "Write it as 2020-01-31."
        )
        parsed[name] = dates
    return parsed


def _order_shown(parts: Collection[pd.DataFrame]) -> DateOrder | None:
    """Return the order of day and month, if numbers above 12 show one order only."""
    day_first = any((part[0].astype(float) > 12).any() for part in parts)
    month_first = any((part[1].astype(float) > 12).any() for part in parts)
    if day_first == month_first:
        return None
    return "dmy" if day_first else "mdy"


def _parse_unambiguous(text: pd.Series) -> pd.Series:
    """Parse dates that start with the year or name the month. A time of day is dropped."""
    text = text.str.replace(r"[ T]\d{1,2}:\d{2}.*$", "", regex=True)
    text = text.str.replace(r"^([12]\d{3})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", regex=True)
    year_first = text.str.fullmatch(_YEAR_FIRST).fillna(False)
    iso = text.where(year_first).str.replace("[/.]", "-", regex=True)
    month_named = text.where(~year_first & is_date(text)).astype(object)
    dates = pd.to_datetime(iso, format="%Y-%m-%d", errors="coerce")
    return dates.fillna(pd.to_datetime(month_named, format="mixed", errors="coerce"))


def _spell_day_counts(columns: dict[str, pd.Series], notes: list[str]) -> dict[str, pd.Series]:
    """Replace Excel's counts of days by the dates that they stand for, as text."""
    counts = {
        name: text.where(text.str.fullmatch(r"-?\d{1,5}(\.\d+)?")).astype(float)
        for name, text in columns.items()
    }
    only_counts = all(counts[name].count() == text.count() for name, text in columns.items())
    smallest = _SMALLEST_DAY_COUNT if only_counts else _EXCEL_1970
    latest = max((days.max() for days in counts.values() if days.count()), default=0)
    if not smallest <= latest <= _EXCEL_2100:
        return columns
    spelled = dict(columns)
    for name, days in counts.items():
        if days.abs().max() > _LARGEST_YEAR:
            notes.append(f"Numbers in column {name!r} are read as Excel's dates.")
            spelled[name] = after(_EXCEL_ORIGIN, days * DAY).astype(TEXT).fillna(columns[name])
    return spelled

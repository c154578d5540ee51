"""Dates written as text."""

import numpy as np
import pandas as pd

from hazardformer.common.errors import refuse
from hazardformer.io import DateOrder
from hazardformer.io.text import TEXT, is_gap_marker

DAY = 86_400  # seconds

_CLOCK = r"([ T]\d{1,2}:\d{2}.*)?"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})" + _CLOCK
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _CLOCK
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = (
    rf"([a-z]+,? )?(\d{{1,2}}[-. ]*{_MONTH}|{_MONTH} \d{{1,2}}),?[- ]?(\d{{4}}|\d{{2}}){_CLOCK}"
)
_NEVER = r"(\d\d?[-/.]\d\d?[-/.])?(9999|8888|2999)([-/.]\d\d?[-/.]\d\d?)?" + _CLOCK


def after(origin: str, seconds: pd.Series) -> pd.Series:
    """Return the moments so many seconds after an origin, in any year."""
    elapsed = np.floor(seconds.where(seconds.abs() < 1e12)).to_numpy().astype("m8[s]")
    return pd.Series(np.datetime64(origin, "s") + elapsed, seconds.index, name=seconds.name)


def without_never(dates: pd.Series, notes: list[str]) -> pd.Series:
    """Make gaps of the codes for 'no date', such as 9999-12-31, in dates or in tidy text."""
    if dates.dtype.kind == "M":
        never = dates.dt.year.isin([9999, 8888, 2999])
    else:
        never = (dates.str.fullmatch(_NEVER) & is_date(dates)) | is_gap_marker(dates)
        never = (never | dates.isin(["99991231", "99991231.0"])).fillna(False)
    if never.any():
        notes.append(
            f"Column {dates.name!r} has {never.sum():,} codes for no date, such as 9999-12-31: "
            "they count as gaps."
        )
    return dates.mask(never)


def is_date(text: pd.Series) -> pd.Series:
    """Tell which cells of tidy text have the shape of a date."""
    shapes = f"(?:{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH_NAMED})"
    return text.str.fullmatch(shapes, case=False).fillna(False).astype(bool)


def parse_dates(
    columns: dict[str, pd.Series], order: DateOrder | None, notes: list[str] | None = None
) -> dict[str, pd.Series]:
    """Convert columns of tidy text to days. Day and month have one order in all of them."""
    notes = [] if notes is None else notes
    columns = {name: without_never(text.rename(name), notes) for name, text in columns.items()}
    columns = _with_serials(columns, notes)
    parts = {name: text.str.extract(f"^{_YEAR_LAST}$") for name, text in columns.items()}
    day_first = any((part[0].astype(float) > 12).any() for part in parts.values())
    month_first = any((part[1].astype(float) > 12).any() for part in parts.values())
    parsed = {}
    for name, text in columns.items():
        day, month, year = parts[name][0], parts[name][1], parts[name][2]
        if order is None and day_first == month_first:
            refuse(
                (day != month).fillna(False).rename(name),
                "has a date that may start with the day or the month",
                "Set `date_order` (--date-order) to dmy or mdy, or write dates as 2020-01-31.",
            )
        if order == "mdy" or (order is None and month_first):
            day, month = month, day
        year = year.str.replace(r"^(69|[7-9]\d)$", r"19\1", regex=True)
        year = year.str.replace(r"^(\d\d)$", r"20\1", regex=True)
        spelled = (year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)).fillna(text)
        spelled = spelled.str.replace(r"[ T]\d{1,2}:\d{2}.*$", "", regex=True)
        spelled = spelled.str.replace(r"^([12]\d{3})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", regex=True)
        iso = spelled.str.fullmatch(_YEAR_FIRST).fillna(False)
        named = spelled.where(~iso & is_date(spelled)).astype(object)
        dates = pd.to_datetime(
            spelled.where(iso).str.replace("[/.]", "-", regex=True),
            format="%Y-%m-%d",
            errors="coerce",
        ).fillna(pd.to_datetime(named, format="mixed", errors="coerce"))
        refuse(
            (dates.isna() & text.notna()).rename(name), "is not a date", "Write it as 2020-01-31."
        )
        parsed[name] = dates.rename(name)
    return parsed


def _with_serials(columns: dict[str, pd.Series], notes: list[str]) -> dict[str, pd.Series]:
    """Spell as dates the counts of days since 1899-12-30 that Excel shows in unformatted cells.

    Stata, SAS and R count from 1960 or 1970, and so stay below Excel's 25,569 for 1970. Among
    counts alone the origin does not matter, as only differences are used.
    """
    counts = {
        name: text.where(text.str.fullmatch(r"-?\d{1,5}(\.\d+)?")).astype(float)
        for name, text in columns.items()
    }
    alone = all(counts[name].count() == text.count() for name, text in columns.items())
    latest = max((days.max() for days in counts.values() if days.count()), default=0)
    if not (10_000 if alone else 25_569) <= latest <= 73_050:
        return columns
    serials = {name: days for name, days in counts.items() if days.abs().max() > 2_200}  # no years
    notes += [f"Numbers in column {name!r} are read as Excel's dates." for name in serials]
    return columns | {
        name: after("1899-12-30", days * DAY).astype(TEXT).fillna(columns[name])
        for name, days in serials.items()
    }

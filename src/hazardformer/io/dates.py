"""Dates written as text."""

from typing import Literal

import pandas as pd

from hazardformer.common.errors import refuse

DateOrder = Literal["dmy", "mdy"]

_CLOCK = r"([ T]\d{1,2}:\d{2}.*)?"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})" + _CLOCK
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _CLOCK
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = (
    rf"([a-z]+,? )?(\d{{1,2}}[-. ]*{_MONTH}|{_MONTH} \d{{1,2}}),?[- ]?(\d{{4}}|\d{{2}}){_CLOCK}"
)


def is_date(text: pd.Series) -> pd.Series:
    """Tell which cells of tidy text have the shape of a date."""
    shapes = f"(?:{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH_NAMED})"
    return text.str.fullmatch(shapes, case=False).fillna(False).astype(bool)


def parse_dates(columns: dict[str, pd.Series], order: DateOrder | None) -> dict[str, pd.Series]:
    """Convert columns of tidy text to days. Day and month have one order in all of them."""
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

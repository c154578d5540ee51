"""Turning dates into the times since each person's entry, which the estimators take."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.io.dates import UNITS_IN_A_DAY, in_unit
from hazardformer.io.text import identifier
from hazardformer.preprocessing.input_frames import as_frame
from hazardformer.preprocessing.records import NO_MATCH, RecordColumns, record_ids


def since_entry(dates: Any, entry_dates: pd.Series, unit: str = "days") -> Any:
    """Convert dates to times since each person's entry.

    Parameters
    ----------
    dates : DataFrame, Series or one date
        Records or visits whose `time` or `visit_time` holds dates, or a date for each person, or
        one date for all. Dates are datetimes, or text such as "2024-01-31".
    entry_dates : Series
        Each person's date of entry, indexed by their id.
    unit : str, default "days"
        The unit of the outcomes' times: "seconds", "minutes", "hours", "days", "weeks", "months"
        or "years". The time of day counts only in the first three.

    Returns
    -------
    DataFrame or Series
        For a table, the rows of these people with times in place of dates, to give as `visits`.
        Otherwise a time for each person, to give as `landmark` or as the outcomes' `time`.

    Examples
    --------
    >>> import pandas as pd
    >>> from hazardformer import since_entry
    >>> entered = pd.Series({"a": "2024-01-01", "b": "2024-03-01"})
    >>> log = pd.DataFrame({"id": ["a", "b"], "time": "2024-02-01", "code": "diabetes"})
    >>> since_entry(log, entered)["time"].tolist()
    [31.0, -29.0]
    >>> since_entry("2024-04-01", entered).to_dict()
    {'a': 91.0, 'b': 31.0}
    """
    if unit not in UNITS_IN_A_DAY:
        raise InputError(f"There is no unit {unit!r}. Choose from {listed(UNITS_IN_A_DAY, 10)}.")
    if not (isinstance(entry_dates, pd.Series) and entry_dates.index.is_unique):
        raise InputError(
            "`entry_dates` must be a Series with one date for each person, indexed by id, such as "
            "people.set_index('id')['entered']."
        )
    entry = _moments(entry_dates, unit)
    refuse(entry.isna(), "is missing", "Give each person a date of entry.")
    if not np.ndim(dates):
        dates = pd.Series([dates] * len(entry), entry.index)
    if isinstance(dates, pd.Series):
        if not entry.index.isin(dates.index).all():
            raise InputError("A Series of dates needs the same index of ids as `entry_dates`.")
        return _between(entry, _moments(dates.reindex(entry.index), unit), unit)

    table = as_frame(dates)
    columns = RecordColumns.of(table)
    if entry.index.name is None and isinstance(entry.index, pd.RangeIndex):
        raise InputError("`entry_dates` is indexed by row. Index it by id: people.set_index('id').")
    ids = record_ids(table[columns.id])
    person = pd.Index(identifier(entry.index.to_series())).get_indexer(ids.categories)[ids.codes]
    if len(table) and len(entry) > 1 and (person < 0).all():
        raise InputError(NO_MATCH)
    table = table[person >= 0]
    own_entry = entry.iloc[person[person >= 0]].set_axis(table.index)
    times = _between(own_entry, _moments(table[columns.time], unit), unit)
    return table.assign(**{columns.time: times})


def _moments(column: pd.Series, unit: str) -> pd.Series:
    """Return dates on their own clock, and without the time of day unless the unit needs it."""
    column = column.rename(column.name or "date")
    remedy = "Give datetimes, as pandas.to_datetime returns them, or text such as 2024-01-31."
    if pd.api.types.is_numeric_dtype(column):
        raise InputError(f"Column {column.name!r} holds numbers, not dates. {remedy}")
    try:
        moments = pd.to_datetime(column, format="ISO8601", errors="coerce").dt.tz_localize(None)
    except ValueError:
        raise InputError(f"Column {column.name!r} mixes time zones. {remedy}") from None
    refuse(moments.isna() & column.notna(), "is not a date", remedy)
    return moments if UNITS_IN_A_DAY[unit] > 1 else moments.dt.normalize()


def _between(start: pd.Series, end: pd.Series, unit: str) -> pd.Series:
    return pd.Series(in_unit((end - start) / pd.Timedelta(days=1), unit)).rename(None)

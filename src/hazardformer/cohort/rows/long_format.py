"""A row for each visit or period, with the person's outcome on all of them or on the last."""

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import is_age, read_scale
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rows.spread_rows import has_one_follow_up
from hazardformer.cohort.rows.start_stop import since_first
from hazardformer.cohort.rules import RowRules
from hazardformer.common.errors import refuse
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns


def repeats_outcomes(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether many ids have several rows, which repeat the final time and have one event."""
    if (ids.notna() & ids.duplicated()).sum() < RowRules.FEWEST_REPEATS:
        return False
    return has_one_follow_up(y, ids)


def are_one_follow_up(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether the rows of an id are steps of one follow-up, and not members of a cluster."""
    if repeats_outcomes(y, ids) or are_periods(y, ids) or _are_recurrences(y, ids):
        return True
    starts = (y["time"] == 0).groupby(ids).sum() == 1  # as visits do, with one row at time 0
    return bool(
        starts.sum() >= RowRules.FEWEST_REPEATS and starts.mean() > RowRules.SAME_START_SHARE
    )


def _are_recurrences(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether each id's rows run forward in time, through its events to its censoring."""
    steps = y["time"].groupby(ids).diff()
    censored = y["event"] == 0
    event_after_censoring = ~censored & (censored.groupby(ids).cumsum() > 0)
    in_order = not ((steps < 0) | event_after_censoring).any()
    is_sorted_file = y["time"].is_monotonic_increasing
    return bool(
        in_order and not is_sorted_file and (steps > 0).sum() >= RowRules.FEWEST_PERIOD_EVENTS
    )


def are_periods(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether rows are periods without a start: many events, each on a person's last row."""
    if "entry" in y or ids.is_unique or y[["time"]].assign(id=ids).duplicated().any():
        return False
    last = y["time"] == y["time"].groupby(ids).transform("max")
    event = y["event"] != 0
    enough = (event & ids.duplicated(keep=False)).sum() >= RowRules.FEWEST_PERIOD_EVENTS
    return bool(enough and not (event & ~last).any())


def join_periods(y: pd.DataFrame, ids: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Return each person's last outcome on their first row, and from when each row is known."""
    times = y["time"].groupby(ids)
    first = times.idxmin().to_numpy()
    last = times.idxmax().to_numpy()
    joined = y.loc[first].assign(time=y["time"][last].array, event=y["event"][last].array)
    return joined.sort_index(), y["time"].mask(y.index.isin(first), 0)


def first_rows(when: pd.Series, ids: pd.Series) -> np.ndarray:
    """Return the number of each person's earliest row, in the order of the file."""
    return np.sort(when.groupby(ids).idxmin())


def visit_times(table: FileTable, ids: pd.Series, layout: Layout) -> pd.Series:
    """Return each row's time since entry. Dates and ages count from the person's first row."""
    (name,) = find_columns(table.frame, [layout.visit_time], "Check --visit-time.")
    scale = read_scale(table, [name], layout)
    when = scale.values[name]
    refuse(when.isna(), "is missing or not a time", "Give each visit its time.")
    return since_first(when, ids) if scale.calendar_unit or is_age(name) else when

"""The file of `--visits`: a log of records, or a table with a column for each measurement."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.covariate_columns import with_decimal
from hazardformer.cohort.histories.log import MEDS_ID, Log
from hazardformer.cohort.histories.moments import Calendar, Moments, times_since_entry
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.steps.step1_table import VISITS, place_of
from hazardformer.common.errors import InputError, in_file, refuse
from hazardformer.io.file_table import FileTable, read_parts
from hazardformer.io.sources import Source
from hazardformer.io.text import find_columns, has_column, identifier, name_key, name_keys
from hazardformer.preprocessing.records import RecordColumns
from hazardformer.survival.near_ties import TOLERANCE

VisitsFile = Log | FileTable
NO_MATCH = "No visit or record up to the landmark has the id of a person. Check the ids and times."
_REMEDY = "Name it (--id, --visit-time)."


def read_visits_file(source: Source, layout: Layout, may_measure_code: bool = True) -> VisitsFile:
    """Read a log if the file has a column `code`, and else a table of visits.

    Visits `may_measure_code`: have a column of that name among others, and none of values.
    """
    expected = [layout.id_column, layout.visit_time, MEDS_ID, "time", "code"]
    with in_file(place_of(source, VISITS)):
        parts = read_parts(source, expected, None, None, "rows", False, layout.encoding)
        first = next(parts)
        columns = _columns_of_a_log(first.frame, layout, may_measure_code)
        if columns is not None:
            return Log.of(chain([first], parts), columns, layout)
        tables = [first, *parts]
        return replace(tables[-1], frame=pd.concat([table.frame for table in tables]))


def _columns_of_a_log(
    frame: pd.DataFrame, layout: Layout, may_measure_code: bool
) -> RecordColumns | None:
    if not has_column(frame, "code"):
        return None
    keys = []
    for names in ([layout.id_column, "id", MEDS_ID], [layout.visit_time, "time"]):
        present = [name for name in names if has_column(frame, name)]
        keys += find_columns(frame, (present or names)[:1], _REMEDY)
    left_out = name_keys([*keys, *layout.exclude]) - {"code"}
    others = [name for name in frame if name_key(name) not in left_out]
    columns = RecordColumns.of(pd.DataFrame(columns=[*others, "id", "visit_time"]))
    if columns.code is None and may_measure_code and has_column(frame, layout.visit_time):
        return None
    (code,) = find_columns(frame, ["code"], _REMEDY)
    return replace(columns, id=keys[0], time=keys[1], code=code)


def names_in(visits: VisitsFile) -> list[str]:
    """Return what a setting such as `exclude` may name: the codes and the columns."""
    if isinstance(visits, Log):
        return [*visits.codes, *visits.unused]
    return list(visits.frame)


def times_in(visits: VisitsFile, layout: Layout) -> Moments:
    """Return the times as the file has them."""
    if isinstance(visits, Log):
        return visits.times
    (name,) = find_columns(visits.frame, [layout.visit_time], _REMEDY)
    moments = Moments.of(visits.frame[name], with_decimal(layout, visits), visits.notes)
    refuse(moments.values.isna(), "is missing", "Give each visit its time since entry.")
    return moments


def of_people(
    visits: VisitsFile, layout: Layout, ids: pd.Index, calendar: Calendar | None
) -> pd.DataFrame:
    """Return these people's rows. They start with the `id` and the `visit_time` since entry."""
    if isinstance(visits, Log):
        return visits.of_people(ids, calendar)
    names = find_columns(visits.frame, [layout.id_column, layout.visit_time], _REMEDY)
    own_ids = identifier(visits.frame[names[0]])
    refuse(own_ids.isna(), "is missing", "Give each visit the id of its person.")
    person = ids.get_indexer(own_ids)
    time = times_since_entry(times_in(visits, layout), calendar, person)
    keys = pd.DataFrame({"id": own_ids, "visit_time": time})
    others = visits.frame.drop(columns=[*names, *keys], errors="ignore")
    return keys.join(others)[person >= 0]


def up_to(rows: pd.DataFrame, ids: pd.Index, until: float | np.ndarray) -> pd.DataFrame:
    """Keep the rows up to a time since entry, or up to each person's own. NaN keeps none."""
    limit = np.broadcast_to(until, len(ids))
    limit = np.append(limit + TOLERANCE * abs(limit), np.nan)
    known = rows["visit_time"].to_numpy() <= limit[person_of(rows, ids)]
    return rows if known.all() else rows[known]


def person_of(rows: pd.DataFrame, ids: pd.Index) -> np.ndarray:
    """Return the position of each row's person among the ids, or -1."""
    own = rows["id"].astype("category").cat
    return ids.get_indexer(own.categories).astype(np.int32)[own.codes]


def refuse_numbered_people(counted: bool) -> None:
    """Refuse to match records with the numbers of rows, which would give people wrong histories."""
    if counted:
        raise InputError("The people have no column of ids to match the records. Name it (--id).")

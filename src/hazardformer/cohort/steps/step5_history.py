"""Step 5: a cohort's visits or records, and its landmarks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.leaks import check_leaks
from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariate_columns import (
    chosen_columns,
    read_covariates,
    with_decimal,
)
from hazardformer.cohort.columns.time_scales import date_columns
from hazardformer.cohort.findings import Finding, counted_notes
from hazardformer.cohort.histories.by_person import (
    commonest_codes,
    is_log,
    one_record_each,
    values_by_code,
)
from hazardformer.cohort.histories.log import (
    Log,
    has_code,
    with_one_kind_of_value,
    without_missing_codes,
)
from hazardformer.cohort.histories.moments import Calendar, own_landmarks
from hazardformer.cohort.histories.visits_file import (
    NO_MATCH,
    VisitsFile,
    of_people,
    person_of,
    refuse_numbered_people,
    times_in,
    up_to,
)
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import LeakRules
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import RESERVED, name_key, name_keys
from hazardformer.preprocessing.landmarks import check_landmarks, choose_landmarks


def with_calendar(cohort: Cohort, records: Records) -> tuple[Cohort, Calendar | None]:
    """Settle from which column dates count, in which unit, and each person's own landmark."""
    layout = cohort.layout
    if records.entry_date is not None:  # the outcome's own dates leave no choice
        layout = layout.having(entry_date=layout.entry or layout.origin, time_unit=records.unit)
    elif layout.entry_date:
        layout = layout.having(time_unit=layout.time_unit or records.unit)
        if not layout.time_unit:
            raise InputError(f"To count dates, name the unit of {layout.time!r} (--time-unit).")
    reading = with_decimal(layout, records.table)
    calendar = Calendar.of(records.table, reading)
    cohort = replace(cohort, layout=layout)
    if calendar is not None:
        cohort = replace(
            cohort, labels=cohort.labels.model_copy(update={"time_unit": calendar.unit})
        )
    if layout.landmark_column:
        own = own_landmarks(records.table, reading, calendar)
        refuse(~(own >= 0), "is missing or before entry", "Give each person a landmark.")
        cohort = replace(cohort, own_landmark=own.set_axis(cohort.X.index))
    return cohort, calendar


def check_date_of_entry(records: Records, visits: VisitsFile, layout: Layout) -> Finding | None:
    """Ask for the date of entry, if the records have dates and the people's outcomes have none."""
    if layout.entry_date or records.entry_date is not None:
        return None
    if not times_in(visits, layout).are_dates:
        return None
    unit = {} if layout.time_unit or records.unit else {"time_unit": "days"}
    answers = [{"entry_date": name, **unit} for name in date_columns(records.table)] or [{}]
    return Finding(
        f"The records have dates, but {layout.time!r} is a time since entry. Name the column with "
        "each person's date of entry (--entry-date), and the unit of time (--time-unit).",
        answers[0],
        answers[1:],
    )


def add_visits(cohort: Cohort, visits: VisitsFile, calendar: Calendar | None) -> Cohort | Finding:
    """Add the history up to the last landmark, and keep those who are event-free at the first."""
    layout = cohort.layout
    ids = cohort.X.index
    outcomes = cohort.outcomes.since_entry()
    rows = of_people(visits, layout, ids, calendar)
    unused = {"belong to people who are not in the cohort": len(visits.frame) - len(rows)}
    if isinstance(visits, Log):
        refuse_numbered_people(cohort.counted)
        chosen = _of_chosen_codes(rows, layout)
        unused["have a code that is left out"] = len(rows) - len(chosen)
        rows = _in_follow_up(chosen, ids, outcomes.time)
        unused["are from the end of follow-up or later"] = len(chosen) - len(rows)
        del chosen  # a log can take gigabytes
    if rows.empty:
        raise InputError(NO_MATCH)

    first: float | np.ndarray
    last: float | np.ndarray
    if cohort.own_landmark is not None:
        first = last = cohort.own_landmark.to_numpy()
    else:
        landmarks = layout.landmark or _middle_first(
            choose_landmarks(outcomes, ids.to_series(), rows)
        )
        landmarks = check_landmarks(landmarks, rows, outcomes)
        cohort = replace(cohort, layout=layout.having(landmark=layout.landmark or landmarks))
        first = min(landmarks)
        last = max(landmarks)
    at_any_time = len(rows)
    rows = up_to(rows, ids, last)
    unused["are after the last landmark"] = at_any_time - len(rows)
    if rows.empty:
        raise InputError(NO_MATCH)
    typed = (
        _typed_records(rows, layout) if isinstance(visits, Log) else _typed(rows, visits, layout)
    )
    if isinstance(typed, Finding):
        return typed
    rows, notes = typed

    left = cohort.reaching(first)
    if not left.outcomes.event.any():
        raise InputError("Nobody has an event after their landmark. Check --landmark.")
    by_then = up_to(rows, ids, first)
    if finding := check_leaks(_latest_values(by_then, left), left.y, layout):
        return finding

    ended = len(cohort) - len(left)
    unvisited = (~left.y.index.isin(by_then["id"].unique())).sum()
    which = "earliest landmark" if len(cohort.layout.landmark) > 1 else "landmark"
    counts = {f"people are left out, as their follow-up ended by the {which}": ended}
    kind = "records" if isinstance(visits, Log) else "visits"
    counts |= {f"{kind} {reason}, and are not used": count for reason, count in unused.items()}
    if isinstance(visits, Log):
        counts["people have no record by the earliest landmark"] = unvisited
    else:
        counts["people have no visit by the landmark, and get imputed measurements"] = unvisited
    notes = [*cohort.notes, *visits.notes, *notes, *counted_notes(counts)]
    rows = rows.set_axis(pd.RangeIndex(len(rows)), copy=False)
    return replace(left, visits=rows, notes=list(dict.fromkeys(notes)))


def _middle_first(landmarks: list[float]) -> list[float]:
    """The first landmark gets a report's detailed figures, and the middle one is most typical."""
    middle = len(landmarks) // 2
    return [landmarks[middle], *landmarks[:middle], *landmarks[middle + 1 :]]


def _of_chosen_codes(records: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Apply `exclude`, and `covariates` if it names any code."""
    if layout.covariates and (chosen := has_code(records, layout.covariates)).any():
        records = records[chosen]
    return records[~has_code(records, layout.exclude)] if layout.exclude else records


def _in_follow_up(records: pd.DataFrame, ids: pd.Index, end: np.ndarray) -> pd.DataFrame:
    """Drop the records from the end of follow-up on, such as the outcome's own code."""
    earlier = records["visit_time"].to_numpy() < end[person_of(records, ids)]
    return records if earlier.all() else records[earlier]


def _typed_records(records: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    records, stray = with_one_kind_of_value(without_missing_codes(records, layout), layout.decimal)
    words = "records have text among a code's numbers: <5 counts as 5, and other text as missing"
    return records, counted_notes({words: stray})


def _typed(
    rows: pd.DataFrame, visits: FileTable, layout: Layout
) -> tuple[pd.DataFrame, list[str]] | Finding:
    """Read the measurements of visits as covariates are read."""
    keys = rows[["id", "visit_time"]]
    cells = replace(visits, frame=rows.drop(columns=list(keys)))
    reserved = name_keys([*layout.outcome_columns, *layout.design_columns, *RESERVED, "visit_time"])
    names = chosen_columns(cells.frame, layout, [])
    reason = "among visits, its name is reserved for the id, the outcome or the design"
    unused = {name: reason for name in names if name_key(name) in reserved}
    read = read_covariates(cells, with_decimal(layout, cells), names, unused, are_visits=True)
    return read if isinstance(read, Finding) else (keys.join(read.values), read.notes)


def _latest_values(rows: pd.DataFrame, people: Cohort) -> pd.DataFrame:
    """Return what may reveal the outcome: the last values, with 0 for an event that is absent."""
    ids = people.y.index
    if not is_log(rows):
        in_order = rows.sort_values("visit_time", kind="stable").drop(columns="visit_time")
        latest = in_order.groupby("id").last().reindex(ids)
        ticked = [name for name, own in latest.items() if set(own.dropna().unique()) == {1}]
        return latest.fillna(dict.fromkeys(ticked, 0.0)) if ticked else latest
    codes = commonest_codes(rows, ids[people.outcomes.event > 0], LeakRules.CODES)
    latest = values_by_code(one_record_each(rows, ids, codes, "last"), ids)
    # Who was tested can be a real predictor, so a code's absence is a value like any other.
    absent = {name: own.min() - 1 if own.dtype.kind == "f" else "" for name, own in latest.items()}
    return latest.fillna(absent)

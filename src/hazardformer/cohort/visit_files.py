"""Checking a file of visits against its cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.leaks import check_leaks
from hazardformer.cohort.selection import chosen_columns, sift, typed_columns, with_decimal
from hazardformer.common.errors import InputError
from hazardformer.io.tables import Table
from hazardformer.io.text import RESERVED, find_columns
from hazardformer.preprocessing.visits import NO_MATCH, check_landmarks, visit_keys
from hazardformer.survival.outcomes import Outcomes


def with_visits(cohort: Cohort, table: Table | None) -> Cohort:
    """Add the visits up to the last landmark, and keep those event-free at the earliest."""
    layout, outcomes = cohort.layout, Outcomes.from_frame(cohort.y)
    landmarks = check_landmarks(layout.landmark, table and table.frame, outcomes)
    if table is None:
        return cohort
    keys, rest = early_visits(table, layout, max(landmarks), cohort.X.index)
    reserved = [*layout.outcome_columns, *RESERVED, "visit_time"]
    names = chosen_columns(rest.frame, layout, reserved)
    measured, notes = sift(typed_columns(rest, with_decimal(layout, rest), names), layout)
    visits, left = keys.join(measured), cohort[np.flatnonzero(outcomes.time > min(landmarks))]
    first = visits[visits["visit_time"] <= min(landmarks)].sort_values("visit_time", kind="stable")
    latest = first.drop(columns="visit_time").groupby("id").last()
    check_leaks(latest.reindex(left.y.index), left.y, layout.keep)
    unused, unvisited = len(table.frame) - len(visits), (~left.y.index.isin(latest.index)).sum()
    counts = {
        "people are left out, as their follow-up ended by the landmark": len(cohort) - len(left),
        "visits come after the last landmark or are of other people, and are not used": unused,
        "people have no visit by the landmark, and get imputed measurements": unvisited,
    }
    notes += [f"{count:,} {what}." for what, count in counts.items() if count]
    step = {"step": "Event-free and followed at the earliest landmark", "people": len(left)}
    flow = pd.concat([cohort.flow, pd.DataFrame([step | {"excluded": len(cohort) - len(left)}])])
    return replace(
        left,
        visits=visits.reset_index(drop=True),
        notes=cohort.notes + notes,
        flow=flow.reset_index(drop=True),
    )


def early_visits(
    table: Table, layout: Layout, until: float, ids: pd.Index
) -> tuple[pd.DataFrame, Table]:
    """Return `id` and `visit_time` of these people's visits up to a time, and the other columns."""
    wanted = [layout.id or "id", layout.visit_time]
    names = find_columns(table.frame, wanted, "Name it (--id, --visit-time).")
    keys = visit_keys(table.frame, names, with_decimal(layout, table).decimal)
    used = (keys["time"] <= until) & keys["id"].isin(ids)
    if not used.any():
        raise InputError(NO_MATCH)
    rest = Table(table.frame[used].drop(columns=names), table.labels)
    return keys[used].rename(columns={"time": "visit_time"}), rest

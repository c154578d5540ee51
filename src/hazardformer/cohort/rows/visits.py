"""Checking a file of visits against its cohort."""

from dataclasses import replace

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariates import (
    ask_about_leaks,
    chosen_columns,
    read_covariates,
    with_decimal,
)
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.notes import counted_notes
from hazardformer.common.errors import InputError
from hazardformer.io.tables import Table
from hazardformer.io.text import RESERVED, find_columns, name_key
from hazardformer.preprocessing.visits import NO_MATCH, check_landmarks, visit_keys
from hazardformer.survival.near_ties import snap


def with_visits(cohort: Cohort, table: Table | None, layout: Layout) -> Cohort:
    """Add the visits up to the last landmark, and keep those event-free at the earliest."""
    outcomes = cohort.outcomes.since_entry()
    landmarks = check_landmarks(layout.landmark, table and table.frame, outcomes)
    if table is None:
        return cohort
    keys, rest = early_visits(table, layout, max(landmarks), cohort.X.index)
    reserved = [*layout.outcome_columns, *layout.design_columns]
    taken = set(map(name_key, [*reserved, *RESERVED, "visit_time"]))
    names = chosen_columns(rest.frame, layout, [])
    why = "among visits, its name is kept for the id, the outcome or the design"
    aside = {name: why for name in names if name_key(name) in taken}
    measured, _, notes = read_covariates(rest, with_decimal(layout, rest), names, aside)
    visits, left = keys.join(measured), cohort.reaching(min(landmarks))
    first = visits[visits["visit_time"] <= min(landmarks)].sort_values("visit_time", kind="stable")
    latest = first.drop(columns="visit_time").groupby("id").last()
    ask_about_leaks(latest.reindex(left.y.index), left.y, layout)
    unused, unvisited = len(table.frame) - len(visits), (~left.y.index.isin(latest.index)).sum()
    counts = {
        "people are left out, as their follow-up ended by the landmark": len(cohort) - len(left),
        "visits come after the last landmark or are of other people, and are not used": unused,
        "people have no visit by the landmark, and get imputed measurements": unvisited,
    }
    notes += counted_notes(counts)
    return replace(
        left,
        visits=visits.reset_index(drop=True),
        notes=list(dict.fromkeys([*cohort.notes, *table.notes, *notes])),
    )


def early_visits(
    table: Table, layout: Layout, until: float, ids: pd.Index
) -> tuple[pd.DataFrame, Table]:
    """Return `id` and `visit_time` of these people's visits up to a time, and the other columns."""
    wanted = [layout.id or "id", layout.visit_time]
    names = find_columns(table.frame, wanted, "Name it (--id, --visit-time).")
    keys = visit_keys(table.frame, names, with_decimal(layout, table).decimal)
    used = (snap(keys["time"], until) <= until) & keys["id"].isin(ids)
    if not used.any():
        raise InputError(NO_MATCH)
    rest = replace(table, frame=table.frame[used].drop(columns=names))
    return keys[used].rename(columns={"time": "visit_time"}), rest

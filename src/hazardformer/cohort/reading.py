"""From a user's files to a checked cohort."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.events import has_ids, read_ids, read_outcomes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.leaks import check_leaks
from hazardformer.cohort.selection import (
    as_covariates,
    check_names,
    chosen_columns,
    sift,
    typed_columns,
    with_decimal,
)
from hazardformer.cohort.visit_files import with_visits
from hazardformer.common.errors import InputError, in_file, refuse
from hazardformer.common.labels import Wording
from hazardformer.io.tables import Table, read_table
from hazardformer.io.text import RESERVED, find_columns, name_key, one_spelling


def read_cohort(path: str | Path, visits: str | Path | None = None, **settings: Any) -> Cohort:
    """Read and check a cohort file, and any file of visits.

    The `settings` are those under `cohort` in `conf/base/parameters.yml`, such as `time`,
    `event`, `censored`, `exclude`, `missing` and `landmark`.
    """
    return read_files(Path(path), Path(visits) if visits else None, Layout.checked(settings))


def read_files(path: Path, visits: Path | None, layout: Layout, group: str | None = None) -> Cohort:
    """Read a cohort. The column `group` is kept apart from the covariates, to validate by."""
    expected = [layout.id or "id", *layout.outcome_columns]
    only = None if layout.covariates is None else [*expected, *layout.covariates, group or ""]
    with in_file(path):
        table = read_table(path, expected, only, layout.sheet)
    if visits is None:
        return from_tables((path, table), None, layout, group)
    with in_file(visits):
        measured = read_table(visits, [layout.id or "id", layout.visit_time], limit="rows")
    return from_tables((path, table), (visits, measured), layout, group)


def from_tables(
    people: tuple[Path, Table], visits: tuple[Path, Table] | None, layout: Layout, group: str | None
) -> Cohort:
    """Check the tables of people and of visits, each with the file that it came from."""
    visits_path, measured = visits or (people[0], None)
    with in_file(people[0]):
        check_names(layout, [table for table in (people[1], measured) if table])
        cohort = replace(
            _people(people[1], layout, group),
            name=people[0].name,
            sources=checksums(people[0], visits and visits[0]),
        )
    with in_file(visits_path):
        return with_visits(cohort, measured)


def _people(table: Table, layout: Layout, group: str | None) -> Cohort:
    """Check a table of one row a person."""
    spelled = with_decimal(layout, table)
    y, notes = read_outcomes(table, spelled)
    if (y["event"] == 0).all():
        raise InputError("Everyone is censored. Check the outcome's columns (--event, --censored).")
    ids = read_ids(table.frame, layout.id)
    reserved = [str(ids.name), *layout.outcome_columns[bool(layout.entry) :], *RESERVED]
    X = typed_columns(table, spelled, chosen_columns(table.frame, layout, reserved))
    dates = X.select_dtypes(["datetime", "datetimetz"])
    X, set_aside = sift(X, layout, group)
    check_leaks(X.assign(**as_covariates(dates)), y, [*layout.keep, group or ""])
    notes += set_aside
    index = pd.Index(ids, name="id")
    groups = None if group is None else _groups(table, spelled, group).set_axis(index)
    return Cohort(
        X.set_axis(index),
        y.set_axis(index),
        layout=layout,
        notes=notes,
        group=groups,
        flow=pd.DataFrame({"step": ["In the file"], "excluded": 0, "people": len(y)}),
        wording=Wording(time_unit=time_unit(layout)),
        counted=not has_ids(table.frame, layout.id),
    )


def time_unit(layout: Layout) -> str | None:
    """Return the unit that dates give, or that the name of the time's column states."""
    named = re.search(r"\b(hour|day|week|month|year)s?\b", name_key(layout.time))
    return "days" if layout.entry else named and f"{named[1]}s"


def _groups(table: Table, layout: Layout, name: str) -> pd.Series:
    names = find_columns(table.frame, [name], "Validation splits by it.")
    column = typed_columns(table, layout, names).iloc[:, 0]
    refuse(column.isna(), "is missing", "Validation splits by it: fill it in, or remove the row.")
    return column if column.dtype.kind in "fM" else one_spelling(column)

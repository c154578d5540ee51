"""From a user's files to a checked cohort."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns import as_covariate, blank_codes, type_columns
from hazardformer.cohort.events import read_ids, read_outcomes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.leaks import check_leaks
from hazardformer.cohort.numbers import decimal_shown
from hazardformer.cohort.tables import Table, read_table
from hazardformer.cohort.text import find_columns, name_key, one_spelling, tidy
from hazardformer.cohort.visits import check_landmarks, visit_keys
from hazardformer.errors import InputError, in_file, listed, refuse
from hazardformer.limits import check_limit
from hazardformer.survival.outcomes import Outcomes

RARE_CAUSE = 20
_ID_NAME = re.compile(
    r"(.*[\W_]|[ep]|pat(ient)?|subj(ect)?|person)?(id|no|nr|number)|column \d+|unnamed: \d+"
)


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
        _check_names(layout, [table for table in (people[1], measured) if table])
        cohort = replace(_people(people[1], layout, group), name=people[0].name)
    with in_file(visits_path):
        return _with_visits(cohort, measured)


def _people(table: Table, layout: Layout, group: str | None) -> Cohort:
    """Check a table of one row a person."""
    spelled = with_decimal(layout, table)
    y, notes = read_outcomes(table, spelled)
    if (y["event"] == 0).all():
        raise InputError("Everyone is censored. Check the outcome's columns (--event, --censored).")
    ids = read_ids(table.frame, layout.id)
    reserved = [str(ids.name), *layout.outcome_columns[bool(layout.entry) :], "id", "time", "event"]
    X = typed_columns(table, spelled, _chosen(table.frame, layout, reserved))
    dates = X.select_dtypes(["datetime", "datetimetz"])
    X, set_aside = _covariates(X, layout, group)
    check_leaks(X.assign(**as_covariates(dates)), y, [*layout.keep, group or ""])
    notes += set_aside
    counts = y["event"][y["event"] != 0].value_counts()
    notes += [
        f"Cause {c} has only {n} event{'s' * (n > 1)}: expect wide intervals."
        for c, n in counts.items()
        if n < RARE_CAUSE
    ]
    index = pd.Index(ids, name="id")
    groups = None if group is None else _groups(table, spelled, group).set_axis(index)
    return Cohort(X.set_axis(index), y.set_axis(index), layout=layout, notes=notes, group=groups)


def _with_visits(cohort: Cohort, table: Table | None) -> Cohort:
    """Add the visits up to the last landmark, and keep those event-free at the earliest."""
    layout = cohort.layout
    landmarks = check_landmarks(
        layout.landmark, table and table.frame, Outcomes.from_frame(cohort.y)
    )
    if table is None:
        return cohort
    keys, rest = early_visits(table, layout, max(landmarks))
    known = keys["id"].isin(cohort.X.index)
    if not known.any():
        raise InputError("No visit up to the landmark has the id of a person. Check the ids.")
    names = _chosen(
        rest.frame, layout, [*layout.outcome_columns, "id", "visit_time", "time", "event"]
    )
    measured = typed_columns(
        Table(rest.frame[known], rest.labels), with_decimal(layout, rest), names
    )
    measured, notes = _covariates(measured, layout)
    visits = keys[known].join(measured)
    left = replace(
        cohort[(cohort.y["time"] > min(landmarks)).to_numpy().nonzero()[0]], visits=visits
    )
    early = visits[visits["visit_time"] <= min(landmarks)].sort_values("visit_time", kind="stable")
    check_leaks(
        early.drop(columns="visit_time").groupby("id").last().reindex(left.y.index),
        left.y,
        layout.keep,
    )
    counts = {
        f"people had an event or were censored by the landmark {min(landmarks):g}, and are left out": len(
            cohort
        )
        - len(left),
        "visits come after the last landmark, and are not used": len(table.frame) - len(known),
        "visits have an id that is not in the cohort, and are not used": (~known).sum(),
        "people have no visit by the landmark, and get imputed measurements": (
            ~left.y.index.isin(early["id"])
        ).sum(),
    }
    return replace(
        left, notes=cohort.notes + notes + [f"{n:,} {what}." for what, n in counts.items() if n]
    )


def early_visits(table: Table, layout: Layout, until: float) -> tuple[pd.DataFrame, Table]:
    """Return `id` and `visit_time` of the visits up to a time, and the rest of their rows."""
    names = find_columns(
        table.frame, [layout.id or "id", layout.visit_time], "Name it (--id, --visit-time)."
    )
    keys = visit_keys(table.frame, names, with_decimal(layout, table).decimal)
    early = keys["time"] <= until
    return keys[early].rename(columns={"time": "visit_time"}), Table(
        table.frame[early].drop(columns=names), table.labels
    )


def with_decimal(layout: Layout, table: Table) -> Layout:
    """Fill in the decimal mark from the table, unless it is set."""
    return layout.model_copy(update={"decimal": layout.decimal or decimal_shown(table.frame)})


def typed_columns(
    table: Table, layout: Layout, names: list[str], coded: Collection[str] = ()
) -> pd.DataFrame:
    """Return columns as numbers, dates or text. Those `coded` keep codes that have labels."""
    frame, as_codes = blank_codes(table.frame[names], layout.missing), set(map(name_key, coded))
    for name in names:
        if name_key(name) not in as_codes:
            frame[name] = table.labelled(frame[name])
        if name_key(name) in map(name_key, layout.categorical):
            frame[name] = tidy(frame[name]).astype("category")
    return type_columns(frame, layout.decimal, layout.date_order)


def as_covariates(frame: pd.DataFrame) -> pd.DataFrame:
    """Return typed columns as floats and categories."""
    return pd.DataFrame({name: as_covariate(column) for name, column in frame.items()}, frame.index)


def _chosen(frame: pd.DataFrame, layout: Layout, reserved: list[str]) -> list[str]:
    left_out = set(map(name_key, [*reserved, *layout.exclude]))
    asked = frame.columns if layout.covariates is None else layout.covariates
    wanted = set(map(name_key, asked)) - left_out
    names = [name for name in frame.columns if name_key(name) in wanted]
    check_limit("covariates", len(names), "Choose fewer (--covariates, --exclude).")
    return names


def _covariates(
    typed: pd.DataFrame, layout: Layout, group: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the covariates among typed columns, and a note on each other one."""
    purposeful = set(map(name_key, [*layout.keep, *(layout.covariates or ())]))
    aside = {
        n: why
        for n in typed
        if name_key(n) not in purposeful and (why := _no_covariate(typed[n], layout, group))
    }
    notes = [f"Column {name!r} is set aside: {why}." for name, why in aside.items()]
    return as_covariates(typed.drop(columns=list(aside))), notes


def _no_covariate(column: pd.Series, layout: Layout, group: str | None) -> str | None:
    """Say why a column is no covariate unless it is asked for."""
    if group and name_key(column.name) == name_key(group):
        return "validation splits by it"
    if column.dtype.kind == "M" or name_key(column.name) == name_key(layout.entry or ""):
        return "it holds dates (--keep uses them as years)"
    if column.is_unique and len(column) > 10 and column.notna().all():
        counting = column.dtype.kind == "f" and (column.diff().iloc[1:] == 1).all()
        if counting or _ID_NAME.fullmatch(name_key(column.name)):
            return "it looks like an id (--keep uses it)"
    return None


def _groups(table: Table, layout: Layout, name: str) -> pd.Series:
    names = find_columns(table.frame, [name], "Validation splits by it.")
    column = typed_columns(table, layout, names).iloc[:, 0]
    refuse(column.isna(), "is missing", "Validation splits by it: fill it in, or remove the row.")
    return column if column.dtype.kind in "fM" else one_spelling(column)


def _check_names(layout: Layout, tables: list[Table]) -> None:
    """Refuse a setting that names no column, which is most likely a slip."""
    present = {name_key(name) for table in tables for name in table.frame.columns}
    named = {"covariates": layout.covariates or []}
    if layout.covariates is None:
        by_column = list(layout.missing) if isinstance(layout.missing, dict) else []
        named = {
            "exclude": layout.exclude,
            "keep": layout.keep,
            "categorical": layout.categorical,
            "missing": by_column,
        }
    for setting, names in named.items():
        if absent := [repr(name) for name in names if name_key(name) not in present]:
            raise InputError(
                f"There is no column {listed(absent)}, which `{setting}` names. Correct it."
            )

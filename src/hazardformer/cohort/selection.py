"""Choosing a table's covariates, and reading them as the user's settings say."""

import re

import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import as_covariate, blank_codes, type_columns
from hazardformer.io.numbers import decimal_shown
from hazardformer.io.tables import Table
from hazardformer.io.text import name_key, tidy

_ID_NAME = re.compile(
    r"(.*[\W_]|[ep]|pat(ient)?|subj(ect)?|person)?(id|no|nr|number)|column \d+|unnamed: \d+"
)


def with_decimal(layout: Layout, table: Table) -> Layout:
    """Fill in the decimal mark from the table, unless it is set."""
    return layout.model_copy(update={"decimal": layout.decimal or decimal_shown(table.frame)})


def typed_columns(table: Table, layout: Layout, names: list[str]) -> pd.DataFrame:
    """Return columns as numbers, dates or text."""
    frame = blank_codes(table.frame[names], layout.missing)
    for name in names:
        if name in table.labels:
            frame[name] = table.labelled(frame[name])
        if name_key(name) in map(name_key, layout.categorical):
            frame[name] = tidy(frame[name]).astype("category")
    return type_columns(frame, layout.decimal, layout.date_order)


def as_covariates(frame: pd.DataFrame) -> pd.DataFrame:
    """Return typed columns as floats and categories."""
    return pd.DataFrame({name: as_covariate(column) for name, column in frame.items()}, frame.index)


def chosen_columns(frame: pd.DataFrame, layout: Layout, reserved: list[str]) -> list[str]:
    """Return the columns that the user asked for, less those `reserved` for other roles."""
    left_out = set(map(name_key, [*reserved, *layout.exclude]))
    asked = frame.columns if layout.covariates is None else layout.covariates
    wanted = set(map(name_key, asked)) - left_out
    names = [name for name in frame.columns if name_key(name) in wanted]
    check_limit("covariates", len(names), "Choose fewer (--covariates, --exclude).")
    return names


def sift(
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
    if len(column) > 10 and column.notna().all():
        counting = column.dtype.kind == "f" and (column.diff().iloc[1:] == 1).all()
        if counting or (_ID_NAME.fullmatch(name_key(column.name)) and column.is_unique):
            return "it looks like an id (--keep uses it)"
    return None


def check_names(layout: Layout, tables: list[Table]) -> None:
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

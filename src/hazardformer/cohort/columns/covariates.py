"""Choosing a table's covariates, and reading them as the user's settings say."""

import pandas as pd

from hazardformer.cohort.columns.ids import labels_rows
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.leaks import find_leaks, leak_question
from hazardformer.cohort.questions import Answer, Question
from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import (
    as_covariate,
    as_numbers,
    blank_codes,
    is_free_text,
    type_columns,
)
from hazardformer.io.numbers import decimal_shown
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, name_key, tidy
from hazardformer.preprocessing.outliers import find_outliers


def with_decimal(layout: Layout, table: Table) -> Layout:
    """Fill in the decimal mark from the table, unless it is set."""
    return layout.having(decimal=layout.decimal or decimal_shown(table.frame))


def typed_columns(table: Table, layout: Layout, names: list[str]) -> pd.DataFrame:
    """Return columns as numbers, dates or text."""
    frame = blank_codes(table.frame[names], layout.missing)
    for name in names:
        if name in table.labels:
            frame[name] = table.labelled(frame[name])
        if name_key(name) in map(name_key, layout.categorical):
            frame[name] = tidy(frame[name]).astype("category")
    return type_columns(frame, layout.decimal, layout.date_order, table.notes)


def chosen_columns(frame: pd.DataFrame, layout: Layout, reserved: list[str]) -> list[str]:
    """Return the columns that the user asked for, less those `reserved` for other roles."""
    left_out = set(map(name_key, [*reserved, *layout.exclude]))
    asked = frame.columns if layout.covariates is None else layout.covariates
    wanted = set(map(name_key, asked)) - left_out
    names = [name for name in frame.columns if name_key(name) in wanted]
    check_limit("covariates", len(names), "Choose fewer (--covariates, --exclude).")
    return names


def read_covariates(
    table: Table, layout: Layout, names: list[str], aside: dict[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the covariates among these columns, the dates set aside, and a note on each other.

    Those `aside` are no covariates, for the reason given.
    """
    reasons = {name_key(name): why for name, why in aside.items()}
    purposeful = set(map(name_key, [*layout.keep, *(layout.covariates or ())]))
    notes = [
        f"Column {name!r} is set aside: {reasons[name_key(name)]}."
        for name in table.frame
        if name_key(name) in reasons
    ]
    typed = _typed(table, layout, [name for name in names if name_key(name) not in reasons])
    covariates, dates, faults = {}, {}, {}
    for name, column in typed.items():
        first = name == table.frame.columns[0]
        if name_key(name) not in purposeful and (why := _no_covariate(column, layout, first)):
            notes.append(f"Column {name!r} is set aside: {why}.")
            if column.dtype.kind == "M":
                dates[name] = as_covariate(column)
            continue
        try:
            covariates[name] = as_covariate(column, notes)
        except InputError as error:
            faults[name] = str(error)
    if faults:
        prose = all(is_free_text(typed[name]) for name in faults)
        raise Question(" ".join(faults.values()), likely=prose, exclude=[*layout.exclude, *faults])
    wild = [
        n for n, c in covariates.items() if c.dtype == float and find_outliers(c.to_numpy()).any()
    ]
    notes += [
        f"Column {name!r} has outliers: values far from all others. They are kept, and their "
        "influence is limited (winsorised). Correct any typing error, and declare a code for "
        "'unknown' with --missing."
        for name in wild
    ]
    return pd.DataFrame(covariates, typed.index), pd.DataFrame(dates, typed.index), notes


def read_reported(table: Table, layout: Layout, index: pd.Index) -> pd.DataFrame:
    """Return the columns of subgroups and of existing scores, named as in the settings."""
    columns = {}
    for given in layout.reported_columns:
        scored = given in layout.score.values()
        names = find_columns(table.frame, [given], f"Check --{'score' if scored else 'by'}.")
        column = _typed(table, layout, names).iloc[:, 0]
        if scored:
            columns[given] = as_numbers(column, "Give each person's score as a number.")
        elif is_free_text(column):
            raise InputError(f"Column {given!r} has too many values for subgroups. Check --by.")
        else:
            columns[given] = as_covariate(column)
    return pd.DataFrame(columns).set_axis(index) if columns else pd.DataFrame()


def _typed(table: Table, layout: Layout, names: list[str]) -> pd.DataFrame:
    try:
        return typed_columns(table, layout, names)
    except InputError as error:
        # Most such errors ask for one of these two, and either answer lets the checks go on.
        either = Answer(decimal=layout.decimal or ".", date_order=layout.date_order or "dmy")
        raise Question(str(error), likely=False, **either) from None


def _no_covariate(column: pd.Series, layout: Layout, first: bool) -> str | None:
    """Say why a column is no covariate unless it is asked for."""
    if column.dtype.kind == "M" or name_key(column.name) == name_key(layout.entry or ""):
        return "it holds dates (--keep uses them as years)"
    if labels_rows(column, first):
        return "it looks like an id (--id makes it the id, and --keep a covariate)"
    return None


def ask_about_leaks(X: pd.DataFrame, y: pd.DataFrame, layout: Layout) -> None:
    """Stop at the columns that give the outcome away."""
    if leaks := find_leaks(X, y, layout.keep):
        raise Question(leak_question(leaks, layout.exclude), exclude=[*layout.exclude, *leaks])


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

"""Reading covariates, subgroups and existing scores as the user's settings say."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from hazardformer.cohort.columns.ids import looks_like_ids
from hazardformer.cohort.columns.stset import stset_columns
from hazardformer.cohort.findings import Answer, Finding, about_columns
from hazardformer.cohort.layout import Layout
from hazardformer.common.cells import joined
from hazardformer.common.errors import MOST_LISTED, InputError, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import (
    as_covariate,
    as_numbers,
    blank_codes,
    is_free_text,
    is_ticked,
    type_columns,
)
from hazardformer.io.file_table import FileTable
from hazardformer.io.number_text import decimal_mark_of
from hazardformer.io.text import find_columns, name_key, name_keys, one_spelling, tidy
from hazardformer.preprocessing.outliers import find_outliers

_PROBLEMS_SHOWN = 2  # of columns; the others are only named


@dataclass(frozen=True)
class CovariateColumns:
    """The `values` of the covariates, the `dates` that are not used (as years), and `notes`."""

    values: pd.DataFrame
    dates: pd.DataFrame
    notes: list[str]


def with_decimal(layout: Layout, table: FileTable) -> Layout:
    """Fill in the decimal mark from the table, unless it is set."""
    return layout.having(decimal=layout.decimal or decimal_mark_of(table.frame))


def typed_columns(table: FileTable, layout: Layout, names: list[str]) -> pd.DataFrame:
    """Return columns as numbers, dates or text."""
    frame = blank_codes(table.frame[names], layout.missing)
    categorical = name_keys(layout.categorical)
    for name in names:
        if name in table.labels:
            frame[name] = table.labelled(frame[name])
        if name_key(name) in categorical:
            frame[name] = tidy(frame[name]).astype("category")
    return type_columns(frame, layout.decimal, layout.date_order, table.notes)


def chosen_columns(frame: pd.DataFrame, layout: Layout, reserved: list[str]) -> list[str]:
    """Return the columns that the user asked for, without those `reserved` for other roles."""
    asked_for = frame.columns if layout.covariates is None else layout.covariates
    wanted = name_keys(asked_for) - name_keys([*reserved, *layout.exclude])
    names = [name for name in frame.columns if name_key(name) in wanted]
    check_limit("covariates", len(names), "Choose fewer (--covariates, --exclude).")
    return names


def read_covariates(
    table: FileTable,
    layout: Layout,
    names: list[str],
    unused: dict[str, str],
    are_visits: bool = False,
) -> CovariateColumns | Finding:
    """Read these columns as covariates. Each `unused` one gets a note with its reason instead.

    If the rows `are_visits`, a tick is an event on its day. The empty cells after it stay empty,
    as they do not say that a diagnosis has gone.
    """
    reasons = {name_key(name): reason for name, reason in unused.items()}
    left_out = {name: reasons[name_key(name)] for name in table.frame if name_key(name) in reasons}
    notes: list[str] = []
    try:
        typed = typed_columns(table, layout, [n for n in names if name_key(n) not in reasons])
    except InputError as error:
        # Most such errors ask for one of these two, and either answer lets the checks go on.
        answer: Answer = {
            "decimal": layout.decimal or ".",
            "date_order": layout.date_order or "dmy",
        }
        return Finding(str(error), answer, likely=False)

    asked_for = name_keys([*layout.keep, *(layout.covariates or ())])
    values = {}
    dates = {}
    problems = {}
    for name, column in typed.items():
        reason = (
            None if name_key(name) in asked_for else _why_not_a_covariate(column, table, layout)
        )
        if reason:
            left_out[name] = reason
            if column.dtype.kind == "M":
                dates[name] = as_covariate(column)
            continue
        if are_visits and is_ticked(column):
            values[name] = pd.Series(1.0, column.index).where(column.notna())
            continue
        try:
            values[name] = as_covariate(column, notes)
        except InputError as error:
            problems[name] = str(error)
    if problems:
        all_free_text = all(is_free_text(typed[name]) for name in problems)
        excluded = [*layout.exclude, *problems]
        texts = list(problems.values())[:_PROBLEMS_SHOWN]
        if len(problems) > _PROBLEMS_SHOWN:
            others = joined(map(repr, list(problems)[_PROBLEMS_SHOWN:]), MOST_LISTED)
            texts.append(f"There are such problems in {others} too.")
        answer = {"exclude": excluded}
        return Finding(" ".join(texts), answer, likely=all_free_text, columns=list(problems))

    notes += about_columns(left_out, "is not used as a covariate", "are not used as covariates")
    outlying = [
        name
        for name, column in values.items()
        if column.dtype == float and find_outliers(column.to_numpy()).any()
    ]
    notes += [
        f"{sentence} They are kept, and their influence is limited (winsorised). Correct any "
        "typing error, and declare a code for 'unknown' with --missing."
        for sentence in about_columns(
            dict.fromkeys(outlying, "some values are far from all others"),
            "has outliers",
            "have outliers",
        )
    ]
    index = typed.index
    return CovariateColumns(pd.DataFrame(values, index), pd.DataFrame(dates, index), notes)


def read_unchosen(table: FileTable, layout: Layout) -> CovariateColumns:
    """Read the columns that `covariates` passes over, as far as they can be read.

    They are not used, but one of them may hold a competing cause.
    """
    values: dict[str, pd.Series] = {}
    dates: dict[str, pd.Series] = {}
    if layout.covariates is not None:
        named = [layout.id_column, *layout.outcome_columns, *layout.design_columns]
        named += [*layout.covariates, *layout.exclude, *layout.keep, *stset_columns(table.frame)]
        without_notes = replace(table, notes=[])
        for name in table.frame:
            if name_key(name) not in name_keys(named):
                with suppress(InputError):
                    column = typed_columns(without_notes, layout, [name])[name]
                    (dates if column.dtype.kind == "M" else values)[name] = as_covariate(column)
    index = table.frame.index
    return CovariateColumns(pd.DataFrame(values, index), pd.DataFrame(dates, index), [])


def _why_not_a_covariate(column: pd.Series, table: FileTable, layout: Layout) -> str | None:
    if column.dtype.kind == "M" or name_key(column.name) == name_key(layout.entry or ""):
        return "it holds dates (--keep makes it a covariate, in years)"
    if looks_like_ids(column, is_first_column=column.name == table.frame.columns[0]):
        return "it looks like an id (--id makes it the id, and --keep a covariate)"
    return None


def read_reported(table: FileTable, layout: Layout, index: pd.Index) -> pd.DataFrame:
    """Return the columns of subgroups and of existing scores, named as in the settings."""
    columns = {}
    for name in layout.reported_columns:
        is_score = name in layout.score.values()
        column = _typed_column(table, layout, name, "Check --score." if is_score else "Check --by.")
        if is_score:
            columns[name] = as_numbers(column, "Give each person's score as a number.")
        elif is_free_text(column):
            raise InputError(f"Column {name!r} has too many values for subgroups. Check --by.")
        else:
            columns[name] = as_covariate(column)
    return pd.DataFrame(columns).set_axis(index) if columns else pd.DataFrame()


def read_group(table: FileTable, layout: Layout, name: str) -> pd.Series:
    """Return the column by which validation splits: centres, or times of entry."""
    column = _typed_column(table, layout, name, "Validation splits by it.")
    refuse(column.isna(), "is missing", "Validation splits by it: fill it in, or remove the row.")
    return column if column.dtype.kind in "fM" else one_spelling(column)


def _typed_column(table: FileTable, layout: Layout, name: str, remedy: str) -> pd.Series:
    return typed_columns(table, layout, find_columns(table.frame, [name], remedy)).iloc[:, 0]

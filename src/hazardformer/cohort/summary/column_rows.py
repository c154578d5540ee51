"""Each column's role and type, with any doubt about it. No person's value is shown."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariate_columns import typed_columns
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import INVERSE, Layout, possible_columns
from hazardformer.common.cells import percent
from hazardformer.common.errors import InputError
from hazardformer.io.columns import is_free_text, stray_text
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import name_key, name_keys

COVARIATE = "covariate"
FEW_CODES = 9  # up to so many whole numbers may be the codes of categories
_CODES = range(-9, 100)
_ROWS = 20_000  # enough to see what a column holds
_PLAIN_ROLES = {"exclude": "excluded", "cause_dates": "date of a cause", "endpoints": "endpoint"}


class ColumnRow(NamedTuple):
    """One row of the table of columns."""

    column: str
    role: str
    type: str
    doubt: str


def typed_cells(table: FileTable, layout: Layout) -> pd.DataFrame:
    """Return the first rows as numbers, dates or text. What can be read two ways is read one."""
    head = table.rows(table.frame.index[:_ROWS])
    layout = layout.having(decimal=layout.decimal or ".", date_order=layout.date_order or "dmy")
    columns = dict(head.frame.items())
    for name in columns:
        with suppress(InputError):
            columns[name] = typed_columns(head, layout, [name])[name]
    return pd.DataFrame(columns)


def column_rows(
    layout: Layout,
    cohort: Cohort | None,
    cells: pd.DataFrame | None = None,
    findings: Sequence[Finding] = (),
) -> Iterator[ColumnRow]:
    """Describe the file's `cells` in their order, or without them the cohort's own columns."""
    roles = _roles(layout)
    covariates = {} if cohort is None else dict(cohort.X.items())
    columns = {} if cells is None else dict(cells.items())
    if cells is None:
        assert cohort is not None
        unnamed = {"id"} if cohort.counted else set()
        unnamed |= {"time", "event"} - set(layout.panel_columns) if layout.dead else set()
        unnamed |= {layout.visit_time} if layout.wave_times else set()
        columns = dict.fromkeys(name for name in roles if name not in unnamed)
    by_key = {name_key(name): role for name, role in roles.items()}
    for name, column in (columns | covariates).items():
        role = by_key.get(name_key(name), "?" if cohort is None else "not used")
        doubts = [f"question {n}" for n, own in enumerate(findings, 1) if own.is_about(name)]
        if cohort is not None:
            doubts += [f"note {n}" for n, note in enumerate(cohort.notes, 1) if repr(name) in note]
        if name in covariates:
            role = COVARIATE
            doubts += _doubts(covariates[name], name_key(name) in name_keys(layout.keep))
        yield ColumnRow(name, role, "" if column is None else type_of(column), ", ".join(doubts))


def type_of(column: pd.Series) -> str:
    """Say what a typed column holds, and how much of it is missing."""
    values = column.nunique()
    if not values:
        return "empty"
    if values == 1:
        kind = "one value"
    elif column.dtype.kind == "M":
        kind = "date"
    elif column.dtype.kind in "iuf":
        kind = "number" if values > FEW_CODES else f"number, {values} values"
    elif stray_text(column).any():
        kind = "numbers and text"
    else:
        kind = "free text" if is_free_text(column) else f"category, {values:,} levels"
    return f"{kind}, {percent(column.isna().mean())} missing" if column.hasnans else kind


def is_unusable(column: pd.Series) -> bool:
    """Tell whether a typed column would be refused as a covariate."""
    return is_free_text(column) or bool(stray_text(column).any())


def may_be_codes(column: pd.Series) -> bool:
    """Tell whether a column has only a few small whole numbers."""
    values = column.dropna().drop_duplicates()
    return column.dtype.kind == "f" and 1 < len(values) <= FEW_CODES and values.isin(_CODES).all()


def _doubts(covariate: pd.Series, is_kept: bool) -> Iterator[str]:
    if covariate.nunique(dropna=False) < 2:
        yield "the same for everyone"
    elif may_be_codes(covariate) and covariate.nunique() > 2 and not is_kept:
        yield "codes of categories?"


def _roles(layout: Layout) -> dict[str, str]:
    """Return the columns that the settings name, each with the first setting that does."""
    named = [layout.id_column, *layout.outcome_columns, *layout.design_columns]
    named += [*layout.history_columns, *layout.score.values(), *layout.exclude]
    roles: dict[str, str] = {}
    for setting, value in layout.having(id=layout.id_column):
        for name in _names(value):
            if name in named and setting not in ("covariates", "keep", "cause_names"):
                roles.setdefault(name, _PLAIN_ROLES.get(setting, setting.replace("_", " ")))
    return roles


def _names(value: object) -> list[str]:
    if isinstance(value, str):
        return possible_columns(value.removeprefix(INVERSE))[1:] or [value.removeprefix(INVERSE)]
    if isinstance(value, Mapping):
        return _names([*value.values(), *value])
    if isinstance(value, list):
        return [
            name for item in value for name in ([item] if isinstance(item, str) else _names(item))
        ]
    return []

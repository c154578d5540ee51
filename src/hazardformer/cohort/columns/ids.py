"""The ids of people, and columns that only number the rows."""

import pandas as pd

from hazardformer.cohort.rules import IdRules
from hazardformer.common.errors import refuse
from hazardformer.io.columns import is_free_text
from hazardformer.io.text import TEXT, find_columns, has_column, identifier, name_key

ONE_ROW_EACH = "Keep one row for each person, and put repeated measurements in --visits."


def has_ids(frame: pd.DataFrame, name: str | None) -> bool:
    """Tell whether ids come from a column, and not from counting the rows."""
    return name_key(name or "id") != "id" or has_column(frame, "id")


def read_ids(frame: pd.DataFrame, name: str | None, first: int = 1) -> pd.Series:
    """Return the ids as text. If no column is named or called `id`, count from `first`."""
    if not has_ids(frame, name):
        return pd.Series(range(first, first + len(frame)), frame.index, name="id").astype(TEXT)
    (column,) = find_columns(frame, [name or "id"], "Name the id column (--id).")
    return identifier(frame[column])


def refuse_missing_ids(ids: pd.Series) -> None:
    """Refuse a row without an id."""
    refuse(ids.isna(), "is missing", "Give each person an id.")


def refuse_repeated_ids(ids: pd.Series) -> None:
    """Refuse an id that is in more than one row."""
    refuse(ids.duplicated(keep=False), "repeats an id", ONE_ROW_EACH)


def numbered(ids: pd.Series) -> pd.Series:
    """Tell apart the rows of one id: 7, 7 (2), 7 (3)."""
    number = ids.groupby(ids, sort=False).cumcount() + 1
    return ids.mask(number > 1, ids + " (" + number.astype(TEXT) + ")")


def is_named_like_an_id(name: object) -> bool:
    """Tell whether a column has a name such as `patient_no`."""
    return bool(IdRules.NAME.fullmatch(name_key(name)))


def looks_like_ids(column: pd.Series, is_first_column: bool) -> bool:
    """Tell whether a typed column holds ids or row names."""
    values = column.dropna()
    if len(values) <= IdRules.TOO_FEW_VALUES:
        return False
    if values.dtype.kind == "f":
        if (values % 1).any():
            return False
        if not column.hasnans and (values.diff().iloc[1:] == 1).all():
            return True
    if column.dtype == TEXT and values.is_unique and values.str.fullmatch(r"\S*\d\S*").all():
        return is_free_text(column)  # single words with a digit, such as TCGA-01
    row_names = is_first_column and IdRules.ROW_NAMES.fullmatch(name_key(column.name))
    named = is_named_like_an_id(column.name) or bool(row_names)
    return named and values.nunique() >= IdRules.DISTINCT_SHARE * len(values)

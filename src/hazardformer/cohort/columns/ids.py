"""The ids of people, and columns that only number the rows."""

import re

import pandas as pd

from hazardformer.common.errors import refuse
from hazardformer.io.columns import is_free_text
from hazardformer.io.text import TEXT, find_columns, identifier, name_key

ID_NAME = re.compile(
    r"(.*[\W_]|[ep]|pat(ient)?|subj(ect)?|person|seq|case|study|serial|record)?(id|no|nr|number)|.*id|id\W?\w+|seqn"
    r"|pat(ient)?|subj(ect)?|person|participant|case"
)
_ROW_NAMES = re.compile(r"row\W?(names?|label)?|rn|index|obs|column \d+|unnamed: \d+|\W*x?\W*1?|v1")
REPEATS = "Keep one row a person; repeated measurements go in --visits."


def has_ids(frame: pd.DataFrame, name: str | None) -> bool:
    """Tell whether ids come from a column, and not from counting the rows."""
    return name_key(name or "id") != "id" or "id" in map(name_key, frame.columns)


def read_ids(frame: pd.DataFrame, name: str | None, first: int = 1) -> pd.Series:
    """Return the ids as text. Without a column named or called `id`, count from `first`."""
    if not has_ids(frame, name):
        return pd.Series(range(first, first + len(frame)), frame.index, name="id").astype(TEXT)
    return identifier(frame[find_columns(frame, [name or "id"], "Name the id column (--id).")[0]])


def refuse_missing(ids: pd.Series) -> None:
    refuse(ids.isna(), "is missing", "Give each person an id.")


def refuse_repeats(ids: pd.Series) -> None:
    """Refuse an id that stands in more than one row."""
    refuse(ids.duplicated(keep=False), "repeats an id", REPEATS)


def numbered(ids: pd.Series) -> pd.Series:
    """Tell apart the rows of one id: 7, 7 (2), 7 (3)."""
    turn = ids.groupby(ids, sort=False).cumcount() + 1
    return ids.mask(turn > 1, ids + " (" + turn.astype(TEXT) + ")")


def labels_rows(column: pd.Series, first: bool) -> bool:
    """Tell whether a typed column holds ids or row names. `first` is whether it leads the file."""
    key, values = name_key(column.name), column.dropna()
    numeric = values.dtype.kind == "f"
    if len(values) <= 10 or (numeric and (values % 1).any()):
        return False
    if numeric and len(values) == len(column) and (values.diff().iloc[1:] == 1).all():
        return True
    if column.dtype == TEXT and values.is_unique and values.str.fullmatch(r"\S*\d\S*").all():
        return is_free_text(column)
    named = ID_NAME.fullmatch(key) or (first and _ROW_NAMES.fullmatch(key))
    return bool(named) and values.nunique() >= 0.98 * len(values)

"""A person's values spread over several rows, such as a baseline row and an outcome row."""

from dataclasses import replace

import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.io.columns import blank_codes
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import label_key, name_key, name_keys, tidy

_DIFFERS = "it differs between a person's rows (--keep takes the value of their first row)"
_WITH_OUTCOME = "it is filled only in the row of the outcome (--keep makes it a covariate)"


def with_outcome_on_every_row(
    table: FileTable, ids: pd.Series, outcome: list[str], design: list[str]
) -> tuple[FileTable, dict[str, str]]:
    """Fill the `outcome` and `design` columns from a person's other rows, if they have one outcome.

    Also return the columns that may not be known before the outcome, each with the reason in words.
    """
    if ids.is_unique or ids.hasnans:
        return table, {}
    frame = table.frame
    has_outcome = pd.concat([tidy(frame[name]).notna() for name in outcome], axis=1).any(axis=1)
    if has_outcome.all() or any(_differs(frame[name], ids) for name in outcome):
        return table, {}
    alike = [name for name in design if not _differs(frame[name], ids)]
    filled = {name: _first_filled(frame[name], ids) for name in (*outcome, *alike)}
    later = []
    several_rows = ids.duplicated(keep=False)
    if not (has_outcome & several_rows & ~ids.duplicated()).any():  # it is nobody's first row
        earlier = frame[~has_outcome]
        later = [name for name in frame if name not in filled and tidy(earlier[name]).isna().all()]
    return replace(table, frame=frame.assign(**filled)), dict.fromkeys(later, _WITH_OUTCOME)


def has_one_follow_up(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether the rows of each id all have one time, and no two different events."""
    again = ids.notna() & ids.duplicated()
    if y["time"][again].nunique() <= 1:
        return False
    if _differs(y["time"], ids) or ("entry" in y and _differs(y["entry"], ids)):
        return False
    cases = y["event"] != 0
    return not _differs(y["event"][cases], ids[cases])


def with_event_on_every_row(y: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Copy each person's event to their other rows."""
    event = y["event"].astype(object)
    anywhere = event.mask(event == 0).groupby(ids).transform("first")
    return y.assign(event=anywhere.where(anywhere.notna(), 0).astype(y["event"].dtype))


def merged_rows(
    table: FileTable, ids: pd.Series, layout: Layout
) -> tuple[FileTable, dict[str, str]]:
    """Return a row for each person, with the value that any of their rows has.

    Also return the columns in which a person has several values, each with the reason not to use
    it: without times, nothing says which value came first.
    """
    cells = blank_codes(table.frame, layout.missing)
    differing = [name for name in cells if _differs(cells[name], ids)]
    # Subgroups and the like are read later, with their codes, from the table's own cells.
    filled = {
        name: table.frame[name].mask(found.notna(), found)
        for name in cells
        if name not in differing
        for found in [_first_filled(cells[name], ids)]
    }
    merged = table.frame.assign(**filled)[~ids.duplicated()]
    return replace(table, frame=merged), dict.fromkeys(differing, _DIFFERS)


def undecided(reasons: dict[str, str], layout: Layout) -> dict[str, str]:
    """Keep the columns that have no role, and that the user has not kept or excluded."""
    named = [layout.id_column, *layout.outcome_columns, *layout.design_columns]
    decided = name_keys([*named, *layout.keep, *layout.exclude])
    return {name: why for name, why in reasons.items() if name_key(name) not in decided}


def _differs(cells: pd.Series, ids: pd.Series) -> bool:
    values = cells if cells.dtype.kind in "fiub" else label_key(cells)
    return bool((values.groupby(ids).nunique() > 1).any())


def _first_filled(cells: pd.Series, ids: pd.Series) -> pd.Series:
    return cells.mask(tidy(cells).isna()).groupby(ids).transform("first")

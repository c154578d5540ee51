"""The columns that Stata's `stset` adds: _st (in the analysis), _t0, _t, _d and _origin."""

import pandas as pd

from hazardformer.cohort.columns.time_scales import numbers_or_missing
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import StsetRules
from hazardformer.io.text import has_column

STSET = ("_st", "_t0", "_t", "_d", "_origin")


def _is_stset(frame: pd.DataFrame) -> bool:
    return {"_t", "_d"} <= set(frame.columns)


def with_stset(layout: Layout, frame: pd.DataFrame) -> Layout:
    """Take Stata's outcome, if the user names none and the file lacks `time` or `event`."""
    defaults = ["time", "event"]
    has_defaults = all(has_column(frame, name) for name in defaults)
    if _is_stset(frame) and layout.outcome_columns == defaults and not has_defaults:
        return layout.having(time="_t", event="_d")
    return layout


def rows_outside_stset(frame: pd.DataFrame, layout: Layout) -> pd.Series:
    """Mark the rows that `stset` left without an outcome."""
    if layout.time == "_t" and "_st" in frame:
        return numbers_or_missing(frame["_st"]) == 0
    return pd.Series(False, frame.index)


def stset_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Return Stata's own columns and those that they copy, each with the reason not to use it."""
    if not _is_stset(frame):
        return {}
    head = frame.head(StsetRules.ROWS).apply(numbers_or_missing)
    made = [name for name in STSET if name in frame]
    reasons = {}
    for copy in made:
        if head[copy].nunique() > 1:
            tolerance = StsetRules.TOLERANCE * head[copy].abs()
            for name, column in head.items():
                if ((column - head[copy]).abs() <= tolerance).all():
                    reasons[str(name)] = f"Stata's stset made {copy!r} from it"
    return reasons | dict.fromkeys(made, "Stata's stset made it")

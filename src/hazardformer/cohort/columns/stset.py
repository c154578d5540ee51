"""The columns that Stata's `stset` adds: _st (in the analysis), _t0, _t, _d and _origin."""

import pandas as pd

from hazardformer.cohort.columns.times import rough_numbers
from hazardformer.cohort.layout import Layout
from hazardformer.io.text import name_key

STSET = ("_st", "_t0", "_t", "_d", "_origin")


def is_stset(frame: pd.DataFrame) -> bool:
    return {"_t", "_d"} <= set(frame.columns)


def with_stset(layout: Layout, frame: pd.DataFrame) -> Layout:
    """Take Stata's outcome, where the user names none and the file lacks `time` or `event`."""
    defaults = ["time", "event"]
    lacking = not set(defaults) <= set(map(name_key, frame.columns))
    if is_stset(frame) and layout.outcome_columns == defaults and lacking:
        return layout.having(time="_t", event="_d")
    return layout


def unused_rows(frame: pd.DataFrame, layout: Layout) -> pd.Series:
    """Find the rows that `stset` left without an outcome."""
    if layout.time == "_t" and "_st" in frame:
        return rough_numbers(frame["_st"]) == 0
    return pd.Series(False, frame.index)


def stset_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Return Stata's own columns and those that they copy, each with the reason in words."""
    if not is_stset(frame):
        return {}
    own = [name for name in STSET if name in frame]
    head = frame.head(2000).apply(rough_numbers)
    copied = {
        str(name): f"Stata's stset made {made!r} from it"
        for made in own
        if head[made].nunique() > 1
        for name, column in head.items()
        if (column - head[made]).abs().le(1e-6 * head[made].abs()).all()
    }
    return copied | dict.fromkeys(own, "Stata's stset made it")

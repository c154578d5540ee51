"""Signs of delayed entry (left truncation), and of start-stop rows."""

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.suspects import Suspects, squashed
from hazardformer.cohort.columns.ids import is_named_like_an_id
from hazardformer.cohort.columns.time_scales import is_age
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rows.long_format import repeats_outcomes
from hazardformer.cohort.rows.start_stop import Intervals, people_by_links
from hazardformer.cohort.rules import EntryRules


def is_named_like_entry(name: str) -> bool:
    """Tell whether these checks need a column, by its name."""
    return _is_named_like_a_start(name) or is_named_like_an_id(name) or is_age(name)


def check_entry(suspects: Suspects) -> Finding | None:
    """Ask about a column that says when rows start. If it is named, ask whose rows they are."""
    layout = suspects.layout
    if layout.entry:
        return _check_ids_of_intervals(suspects)
    if "_t0" in suspects.numbers and "_t" in suspects.frame:
        return Finding(
            "Stata's column '_t0' is above 0 for some people: they came under observation late, or "
            "they have several rows. Name it as the entry (--entry _t0), with '_t' as the time. If "
            "everyone should count from time 0, name it in --keep.",
            {"entry": "_t0"} if layout.time == "_t" else {"entry": "_t0", "time": "_t"},
        )
    if layout.cause_dates:
        return None
    starts = _possible_starts(suspects)
    return _check_intervals(suspects, starts) or _check_left_truncation(suspects, starts)


def _is_named_like_a_start(name: object) -> bool:
    return bool(EntryRules.START_NAME.fullmatch(squashed(name)))


def _possible_starts(suspects: Suspects) -> dict[str, pd.Series]:
    """Return the columns that lie between 0 and the time."""
    time = suspects.sampled_y["time"]
    numbers = suspects.numbers
    if repeats_outcomes(suspects.y, suspects.ids):  # what changes between visits is not the entry
        numbers = numbers.loc[:, numbers.groupby(suspects.ids[time.index]).nunique().max() <= 1]
    starts = {}
    for name, column in numbers.items():
        start = column.dropna()
        stop = time[start.index]
        if (
            len(start) >= max(EntryRules.FEWEST_KNOWN, EntryRules.KNOWN_SHARE * len(time))
            and ((start >= 0) & (start <= stop)).mean() >= EntryRules.IN_RANGE_SHARE
            and (start < stop).mean() >= EntryRules.EARLIER_SHARE
        ):
            starts[str(name)] = column
    return starts


def _check_intervals(suspects: Suspects, starts: dict[str, pd.Series]) -> Finding | None:
    time = suspects.sampled_y["time"]
    for name, start in starts.items():
        id_column = _ids_of_intervals(suspects, start, time)
        if id_column or people_by_links(start, time) is not None:
            answer = {"entry": name}
            if id_column and id_column != suspects.ids.name:
                answer["id"] = id_column
            return Finding(
                f"The rows look like intervals of follow-up, from {name!r} to "
                f"{suspects.layout.main_time!r}, with several for one person. Name their start "
                f"({option('entry', name)}), and each person's rows become one outcome. If each "
                f"row is a different person, followed from time 0, give {option('keep', name)}.",
                answer,
            )
    return None


def _check_left_truncation(suspects: Suspects, starts: dict[str, pd.Series]) -> Finding | None:
    time = suspects.sampled_y["time"]
    time_name = suspects.layout.main_time
    entries = [name for name, start in starts.items() if _is_entry(start, time, time_name)]
    if not entries:
        return None
    # Of several ages, such as at diagnosis and at enrolment, observation starts at the last.
    name = max(entries, key=lambda own: (_is_named_like_a_start(own), starts[own].mean()))
    return Finding(
        f"Column {name!r} looks like the time at which each person came under observation, on the "
        f"same scale as {time_name!r} (delayed entry, or left truncation). Name it as the entry "
        f"({option('entry', name)}). Otherwise people count as at risk before they were observed, "
        "and the risks are too low. If everyone was followed from time 0, give "
        f"{option('keep', entries)}.",
        {"entry": name},
    )


def _is_entry(start: pd.Series, time: pd.Series, time_name: str) -> bool:
    """Tell whether a column that lies below the time does so because it is the entry."""
    time = time[start.notna()]
    start = start.dropna()
    # How many would lie above the time, if the two had nothing to do with each other.
    by_chance = np.searchsorted(np.sort(time), start).mean()
    if (start > time).sum() > EntryRules.LATER_THAN_CHANCE * by_chance:
        return False
    beyond_chance = by_chance >= EntryRules.TELLING_CHANCE_COUNT
    correlation = start.corr(time, method="spearman")
    same_scale = start.median() >= EntryRules.SAME_SCALE_RATIO * time.median()

    if is_age(start.name):
        both_ages = is_age(time_name) or correlation > EntryRules.AGE_CORRELATION
        return beyond_chance or (same_scale and both_ages)
    if _is_named_like_a_start(start.name):
        reaches = start.max() >= EntryRules.NAMED_REACH * time.median()
        return start.nunique() > 2 and (beyond_chance or reaches)  # two values make a flag
    # Under any other name, it must always stay below the time, and not be a copy of it.
    return bool(
        beyond_chance
        and by_chance >= EntryRules.UNNAMED_CHANCE_SHARE * len(time)
        and correlation < EntryRules.UNNAMED_CORRELATION
        and start.nunique() > EntryRules.UNNAMED_VALUES
        and (start < time).all()
        and start.max() >= EntryRules.UNNAMED_REACH * time.median()
    )


def _ids_of_intervals(suspects: Suspects, start: pd.Series, stop: pd.Series) -> str | None:
    """Return the column of ids by which these intervals follow one another, if there is one."""
    others = [cells for name, cells in suspects.cells.items() if is_named_like_an_id(name)]
    # In a sample of the rows, the neighbours of many rows are absent.
    joined_share = EntryRules.JOINED_SHARE * len(start) / len(suspects.ids)
    for ids in (suspects.ids, *others):
        intervals = Intervals.of(ids.loc[start.index], start, stop)
        later_rows = (~intervals.first).sum()
        if (
            later_rows
            and intervals.joined_share >= joined_share
            and len(intervals.overlapping) <= EntryRules.OVERLAPPING_SHARE * later_rows
        ):
            return str(ids.name)
    return None


def _check_ids_of_intervals(suspects: Suspects) -> Finding | None:
    """Ask for the ids of rows that look like intervals although no id repeats."""
    y = suspects.y
    name = str(suspects.layout.entry)
    delayed = "entry" in y and y["entry"].any()
    if not delayed or not suspects.ids.is_unique or name in suspects.layout.keep:
        return None
    sampled = suspects.sampled_y
    id_column = _ids_of_intervals(suspects, sampled["entry"], sampled["time"])
    if id_column:
        return Finding(
            f"The rows look like intervals of follow-up, with several for each {id_column!r}. Name "
            f"that column as the id ({option('id', id_column)}).",
            {"id": id_column},
        )
    return None

"""Signs of delayed entry, and of start-stop rows."""

import re

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.ids import ID_NAME
from hazardformer.cohort.columns.times import is_age
from hazardformer.cohort.designs.suspects import Suspects, squashed
from hazardformer.cohort.questions import Answer, Question, option
from hazardformer.cohort.rows.long_format import repeats_outcomes
from hazardformer.cohort.rows.start_stop import Intervals, chains
from hazardformer.common.errors import InputError
from hazardformer.io.text import name_key

_WHEN = r"(age|at|of|to|t|time|study|fu|obs|risk|cohort|interval|period|day|week|month|year|yr|s)*"
_START = re.compile(
    rf"{_WHEN}(entry|enter|start|begin|beg|from|in|0|left|(left)?trunc[a-z]*|l"
    rf"|enrol[a-z]*|recruit[a-z]*|baseline){_WHEN}|(t|time)1|a0"
)


def is_named(name: str) -> bool:
    return bool(_START.fullmatch(squashed(name)) or ID_NAME.fullmatch(name_key(name))) or is_age(
        name
    )


def check(suspects: Suspects) -> None:
    """Ask about a column that says when rows start, or about whose rows they are."""
    layout, frame = suspects.layout, suspects.table.frame
    if layout.entry:
        if "entry" in suspects.y and suspects.y["entry"].any() and suspects.ids.is_unique:
            _check_people(suspects)
        return
    if "_t0" in suspects.numbers and "_t" in frame:
        scale: Answer = {} if layout.time == "_t" else {"time": "_t"}
        raise Question(
            "Stata's column '_t0' is above 0 for some: they came under observation late, or have "
            "several rows. Name it as the entry (--entry _t0), on the scale of '_t'. To count "
            "everyone from 0 all the same, name it in --keep.",
            entry="_t0",
            **scale,
        )
    if layout.cause_dates:
        return
    time = suspects.outcomes["time"]
    numbers, ids = suspects.numbers, suspects.ids[time.index]
    if repeats_outcomes(suspects.y, suspects.ids):  # what changes between visits is no entry
        numbers = numbers.loc[:, numbers.groupby(ids).nunique().max() <= 1]
    before = {
        str(name): start
        for name, start in numbers.items()
        if len(known := start.dropna()) >= max(10, 0.8 * len(time))
        and ((known >= 0) & (known <= time[known.index])).mean() >= 0.98
        and (known < time[known.index]).mean() >= 0.8
    }
    for name, start in before.items():
        if (people := _whose(suspects, start, time)) or chains(start, time) is not None:
            named: Answer = {"id": people} if people and people != suspects.ids.name else {}
            raise Question(
                f"The rows look like intervals of follow-up, from {name!r} to {layout.time!r}, "
                f"several to a person. Name their start ({option('entry', name)}), and each "
                "person's rows become one outcome. If each row is a person followed from time 0, "
                f"give {option('keep', name)}.",
                entry=name,
                **named,
            )
    entries = [name for name, start in before.items() if _is_entry(start, time, layout.time)]
    if entries:
        # Of several ages, such as at diagnosis and at enrolment, observation starts at the last.
        name = max(entries, key=lambda n: (bool(_START.fullmatch(squashed(n))), before[n].mean()))
        raise Question(
            f"Column {name!r} looks like the time at which each person came under observation, on "
            f"the scale of {layout.time!r}. Name it as the entry ({option('entry', name)}), or "
            "people count as at risk before they could be seen, and risks come out too low. If "
            f"everyone was followed from time 0, give {option('keep', entries)}.",
            entry=name,
        )


def _is_entry(start: pd.Series, time: pd.Series, time_name: str) -> bool:
    """Tell whether a column that lies below the time does so because it is the entry."""
    start, time = start.dropna(), time[start.notna()]
    # How many would lie above the time, if the two had nothing to do with each other.
    by_chance = np.searchsorted(np.sort(time), start).mean()
    if (start > time).sum() > by_chance / 4:
        return False
    bound, alike = by_chance >= 5, start.corr(time, method="spearman")
    one_scale = start.median() >= 0.3 * time.median()
    if is_age(start.name):
        return bound or (one_scale and (is_age(time_name) or alike > 0.3))
    if _START.fullmatch(squashed(start.name)):
        return start.nunique() > 2 and (bound or start.max() >= time.median() / 4)
    # Under any other name, it must stay below the time without fail, and be no copy of it.
    if (
        by_chance >= max(5, 0.05 * len(time))
        and alike < 0.85
        and start.nunique() > 10
        and (start < time).all()
    ):
        return bool(start.max() >= time.median() / 2)
    ages = is_age(time_name) or (time.min() >= 15 and time.max() <= 120)
    # A short follow-up leaves the two ages alike, but less so than a rounded copy would be.
    own = alike < 0.97 or (alike < 0.997 and start.nunique() > 20 and (time - start).median() > 1)
    return ages and bound and one_scale and own and (start < time).mean() > 0.95


def _whose(suspects: Suspects, start: pd.Series, stop: pd.Series) -> str | None:
    """Return the column of ids by which these intervals follow one another, if there is one."""
    columns = [suspects.ids]
    columns += [cells for n, cells in suspects.cells.items() if ID_NAME.fullmatch(name_key(n))]
    for ids in columns:
        intervals = Intervals.of(ids.loc[start.index], start, stop)
        later = (~intervals.first).sum()
        # In a sample of rows, the neighbour of many a row is absent.
        joined = 0.3 * len(start) / len(suspects.ids)
        if later and intervals.joined >= joined and len(intervals.overlapping) <= 0.05 * later:
            return str(ids.name)
    return None


def _check_people(suspects: Suspects) -> None:
    """Ask for the ids of rows that are intervals, since no id repeats."""
    if (name := str(suspects.layout.entry)) in suspects.layout.keep:
        return
    some, y = suspects.outcomes, suspects.y
    if people := _whose(suspects, some["entry"], some["time"]):
        raise Question(
            f"The rows look like intervals of follow-up, several to each {people!r}. Name that "
            f"column as the id ({option('id', people)}).",
            id=people,
        )
    later = y["entry"][y["entry"] > y["entry"].min()].value_counts()
    stops = y["time"][y["event"] == 0].value_counts().reindex(later.index, fill_value=0)
    if len(later) >= 20 and (later <= stops).all() and chains(y["entry"], y["time"]) is None:
        raise InputError(
            f"Each later start in column {name!r} is where another row stops, so the rows look "
            "like intervals of follow-up. Name the column that says whose they are (--id). If each "
            f"row is a different person, give {option('keep', name)} too."
        )

"""Checking that the columns of the outcome are named, hold times, and are complete."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import pandas as pd

from hazardformer.cohort.columns.time_scales import (
    holds_dates,
    holds_years,
    read_numbers,
    read_scale,
)
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import list_text, option, split_list
from hazardformer.cohort.rules import OutcomeRules, TimeRules
from hazardformer.common.errors import MOST_LISTED, InputError, in_rows, listed
from hazardformer.io.dates import is_date
from hazardformer.io.file_table import FileTable
from hazardformer.io.number_text import is_number
from hazardformer.io.text import find_columns, has_column, identifier, name_key, name_keys

_IF_CLOSED = (
    "If all of them were followed until one closing date, give it as --last-contact 2020-12-31."
)


@dataclass(frozen=True)
class UnusableRows:
    """Rows without a usable outcome.

    `rows` marks them, and is named after the column that has the `problem`. `step` is the line of
    the flow of people that counts them.
    """

    rows: pd.Series
    problem: str
    step: str = "Outcome known"

    @property
    def sentence(self) -> str:
        """The column, the problem and the rows, in words."""
        where = in_rows(self.rows.index[self.rows.to_numpy(bool)])
        return f"Column {self.rows.name!r} {self.problem} {where}."


def check_outcome_names(frame: pd.DataFrame, layout: Layout, problem: str) -> Finding | None:
    """Offer columns named like a time or an event, where the file lacks `time` or `event`."""
    present = name_keys(frame.columns)
    unnamed = [role for role in OutcomeRules.NAMES if getattr(layout, role) == role]
    free = [name for name in frame.columns if name not in layout.outcome_columns]
    candidates = {
        role: [n for n in free if OutcomeRules.NAMES[role].fullmatch(name_key(n).replace(".", " "))]
        for role in unnamed
        if role not in present
    }
    if not candidates or not all(candidates.values()):
        return None
    answers = [dict(zip(candidates, names, strict=True)) for names in product(*candidates.values())]
    hints = " ".join(
        f"By its name, the {role} may be in {listed(map(repr, names))}."
        for role, names in candidates.items()
    )
    return Finding(f"{problem} {hints}", answers[0], answers[1:])


def dates_without_entry(table: FileTable, layout: Layout, end: pd.Series) -> Finding:
    """Ask for the date of entry, and offer the latest column of dates that precede the `end`."""
    head = FileTable(table.frame.head(TimeRules.ROWS_FOR_DATES))
    medians = {}
    of_visits = name_keys(layout.panel_columns)
    for name in (own for own in head.frame.columns if name_key(own) not in of_visits):
        with suppress(InputError):
            values = read_numbers(head, [name], layout).values[name]
            if holds_dates(values) and holds_years(values) == holds_years(end):
                dates = read_scale(head, [name], layout).values[name]
                if (dates < end.head(len(dates))).mean() > OutcomeRules.BEFORE_EXIT_SHARE:
                    medians[name] = dates.median()
    return Finding(
        f"Column {end.name!r} holds dates or timestamps, not times of follow-up. Name the column "
        "with the date of entry (--entry), and times are counted from that date. If these numbers "
        "really are times of follow-up, name the column in --keep.",
        {"entry": max(medians, key=medians.__getitem__)} if medians else {},
    )


def check_time_for_both_outcomes(
    table: FileTable, layout: Layout, end: pd.Series, event: pd.Series
) -> Finding | None:
    """Ask for a second column of times, if the first is filled only for cases or the censored."""
    missing = end.isna() & event.notna()
    if not missing.any():
        return None
    censored = event == 0
    for group, who in ((censored, "without"), (event.notna() & ~censored, "with")):
        if (
            group.sum() >= OutcomeRules.SMALLEST_GROUP
            and missing[group].mean() > OutcomeRules.MISSING_IN_GROUP
            and missing[~group].mean() < OutcomeRules.MISSING_IN_OTHERS
        ):
            second = _second_time_column(table.frame, layout, missing, group)
            names = [*split_list(layout.time), second or "COLUMN"]
            if second and who == "with":
                names.reverse()  # the time of the event comes first
            return Finding(
                f"Column {end.name!r} is missing for most people {who} an event. Leaving them out "
                "would bias every risk. Also name the column that has their time "
                f"({option('time', names)}): the first one that is filled counts. {_IF_CLOSED}",
                {"time": list_text(names)} if second else {},
            )
    return None


def check_end_of_the_censored(end: pd.Series, event: pd.Series) -> Finding | None:
    """Ask when follow-up ended for those without an event, if the file lacks that for most."""
    missing = end[event == 0].isna()
    if (
        missing.sum() < OutcomeRules.SMALLEST_GROUP
        or missing.mean() <= OutcomeRules.MISSING_IN_GROUP
    ):
        return None
    return Finding(
        f"Column {end.name!r} is missing for most people without an event. Leaving them out would "
        f"bias every risk. Name the column that has their last contact. {_IF_CLOSED}"
    )


def _second_time_column(
    frame: pd.DataFrame, layout: Layout, missing: pd.Series, group: pd.Series
) -> str | None:
    """Find a column that has a group's missing times, and seldom another time for the others."""
    first = next(name for name in layout.time_columns if has_column(frame, name))
    own = identifier(frame[find_columns(frame, [first], "Check --time.")[0]][~group])
    conflicts = {}
    for name, cells in frame.items():
        text = identifier(cells)
        is_time = is_number(text) | is_date(text)
        if is_time[missing].mean() > OutcomeRules.SECOND_TIME_FILLS:
            differs = is_time[~group] & (text[~group] != own).fillna(True)
            conflicts[str(name)] = differs.mean()
    best = min(conflicts, key=conflicts.__getitem__, default=None)
    return best if best and conflicts[best] < OutcomeRules.MISSING_IN_GROUP else None


def check_complete(unusable: Sequence[UnusableRows], layout: Layout) -> Finding | None:
    """Ask before leaving out any rows."""
    if not unusable or layout.drop_incomplete:
        return None
    rows = pd.concat([each.rows for each in unusable], axis=1).any(axis=1)
    sentences = [each.sentence for each in unusable[:MOST_LISTED]]
    if len(unusable) > MOST_LISTED:
        sentences.append(f"There are {len(unusable) - MOST_LISTED} more such problems.")
    if layout.missing:
        sentences.append(
            "The codes in --missing also apply to the outcome, unless `missing` lists them for "
            "each column."
        )
    sentences.append(
        f"Correct that, or leave out these {rows.sum():,} of {len(rows):,} rows "
        "(--drop-incomplete). The report then counts them as excluded."
    )
    return Finding(" ".join(sentences), {"drop_incomplete": True})

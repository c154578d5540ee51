"""Checking why a person has several rows: causes, visits, intervals, or a cluster."""

from contextlib import suppress

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.other_endpoints import ends_follow_up
from hazardformer.cohort.checks.outcome_columns import UnusableRows
from hazardformer.cohort.columns.ids import ONE_ROW_EACH, is_named_like_an_id
from hazardformer.cohort.columns.time_scales import is_age
from hazardformer.cohort.findings import Answer, Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rows.long_format import are_one_follow_up, visit_times
from hazardformer.cohort.rows.spread_rows import has_one_follow_up
from hazardformer.cohort.rows.start_stop import Intervals
from hazardformer.cohort.rules import OutcomeRules, RowRules
from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import LIMITS
from hazardformer.common.privacy import is_small
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import identifier, name_key, name_keys


def is_named_like_endpoints(name: str) -> bool:
    """Tell whether a column's name suggests that it says which endpoint a row is about."""
    return bool(OutcomeRules.ENDPOINT_NAME.fullmatch(name_key(name)))


def check_row_for_each_cause(
    table: FileTable, y: pd.DataFrame, ids: pd.Series, layout: Layout
) -> Finding | None:
    """Ask about a column that says which endpoint a row is about, as in CDISC's ADTTE."""
    if layout.cause_column or layout.endpoints or layout.cause_dates:
        return None
    frame = table.frame
    decided = name_keys([*layout.outcome_columns, layout.visit_time, *layout.keep])
    names = [name for name in frame if name_key(name) not in decided]
    named = sorted(filter(is_named_like_endpoints, names), key=len, reverse=True)  # PARAMCD first
    known = y.dropna(subset=["time", "event"])
    others = [identifier(frame[name]) for name in frame if named and is_named_like_an_id(name)]
    for people in (ids, *others):
        if people.duplicated().mean() <= OutcomeRules.ENDPOINT_REPEATED_SHARE:
            continue
        own = people.loc[known.index]
        # Under any other name, only a shared time tells causes from the members of a cluster.
        shared_time = not layout.cluster and _share_a_time(known, own)
        for name in dict.fromkeys([*named, *(names if shared_time else ())]):
            causes = identifier(table.labelled(frame[name])).loc[known.index]
            if _one_row_for_each(own, causes) and (name in named or _may_be_causes(known, causes)):
                unnamed_id = {} if people is ids else {"id": people.name}
                return _which_causes(known, own, causes, layout, unnamed_id)
    return None


def _share_a_time(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether a person's rows have one time, and differ in their event."""
    differing = y["event"].ne(0).groupby(ids).nunique() > 1
    return bool(differing.any()) and has_one_follow_up(y.assign(event=0), ids)


def _one_row_for_each(ids: pd.Series, causes: pd.Series) -> bool:
    counts = causes.value_counts()
    if not 1 < (~is_small(counts)).sum() <= LIMITS["causes"]:
        return False
    return not pd.DataFrame({"id": ids, "cause": causes}).duplicated().any()


def _may_be_causes(y: pd.DataFrame, levels: pd.Series) -> bool:
    """Tell causes from periods: all are on as many rows, and their events overlap in time."""
    spans = y["time"][y["event"] != 0].groupby(levels).agg(["min", "max"]).sort_values("min")
    overlap = (spans["min"] < spans["max"].shift()).any()
    return bool(overlap) and levels.value_counts().nunique() == 1


def _which_causes(
    y: pd.DataFrame, ids: pd.Series, causes: pd.Series, layout: Layout, unnamed_id: Answer
) -> Finding:
    """Offer all endpoints as competing causes, and each one alone unless another ends it."""
    name = str(causes.name)
    counts = causes.value_counts().sort_index()
    shown = list(counts.index[~is_small(counts)])
    rows = {cause: y[causes.isin([cause])].set_axis(ids[causes.isin([cause])]) for cause in shown}

    def stands_alone(cause: str) -> bool:
        others = (rows[other].reindex(rows[cause].index) for other in shown if other != cause)
        return not any(
            ends_follow_up(
                rows[cause], other["time"], other["event"].notna() & other["event"].ne(0)
            )
            for other in others
        )

    answers: list[Answer] = [
        {"where": layout.where | {name: each}} for each in shown if stands_alone(each)
    ]
    # If no endpoint ends another, they were probably meant to be analysed one at a time.
    answers.insert(int(len(answers) == len(shown)), {**unnamed_id, "cause_column": name})
    return Finding(
        f"People have a row for each endpoint in column {name!r}: {listed(shown, 20)}. Make them "
        f"competing causes, of which the first counts ({option('cause_column', name)}). Or choose "
        "one (--where), unless another one ends its follow-up, as death does. If each row is a "
        f"separate observation, give {option('keep', [name])}.",
        answers[0],
        answers[1:],
    )


def check_visit_times(table: FileTable, ids: pd.Series, layout: Layout) -> Finding | None:
    """Offer the column that tells a person's rows apart in time, if there is one."""
    head = FileTable(table.frame.head(RowRules.ROWS_FOR_VISITS))
    ids = ids.head(RowRules.ROWS_FOR_VISITS)
    merits = {}
    for name in head.frame.columns:
        with suppress(InputError):
            when = visit_times(head, ids, layout.having(visit_time=name))
            steps = when.groupby(ids).diff().dropna()
            first = when.groupby(ids).min()
            if (
                len(steps)
                and (steps != 0).mean() > RowRules.CHANGING_SHARE
                and (first == first.min()).mean() > RowRules.SAME_START_SHARE
            ):
                merits[name] = (first.min() == 0, not is_age(name), when.nunique())
    if not merits:
        return None
    name = max(merits, key=merits.__getitem__)
    return Finding(
        f"Column {ids.name!r} repeats an id with the same outcome, so the rows look like visits. "
        f"Name the column of their times ({option('visit_time', name)}). Each person then counts "
        "once, with the values of their first row.",
        {"visit_time": name},
    )


def unexplained_repeats(
    y: pd.DataFrame, ids: pd.Series, intervals: Intervals | None, layout: Layout
) -> Finding:
    """Ask about ids that repeat in rows which have no starts, or whose `intervals` overlap."""
    if intervals:
        early = np.isin(range(len(ids)), intervals.overlapping)
        problem = "is before the end of the same person's previous row"
        rows = UnusableRows(pd.Series(early, ids.index, name=layout.entry), problem)
        remedy = "Start-stop rows may not overlap: correct them."
    else:
        rows = UnusableRows(ids.duplicated(keep=False), "repeats an id")
        remedy = f"{ONE_ROW_EACH} For start-stop rows, name the column of starts (--entry)."
    remedy += " If each row is about one cause, name the column of causes (--cause-column)."
    like_intervals = intervals and intervals.joined_share > RowRules.JOINED_IN_CLUSTERS
    if layout.cluster or like_intervals or are_one_follow_up(y, ids):
        remedy += " If the rows are numbered recurrences, choose the first (--where)."
        return Finding(f"{rows.sentence} {remedy}")
    return Finding(
        f"{rows.sentence} {remedy} If each row is a separate observation, such as each of a "
        f"person's two eyes, make each person a cluster with {option('cluster', ids.name)}.",
        {"cluster": ids.name},
    )

"""Checking why a person has several rows: endpoints, visits, intervals, or a cluster."""

from contextlib import suppress

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.outcome_columns import UnusableRows
from hazardformer.cohort.columns.ids import ONE_ROW_EACH, is_named_like_an_id
from hazardformer.cohort.columns.time_scales import is_age
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rows.long_format import visit_times
from hazardformer.cohort.rows.start_stop import Intervals
from hazardformer.cohort.rules import OutcomeRules, RowRules
from hazardformer.common.errors import InputError, listed
from hazardformer.common.privacy import is_small
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import identifier, name_key, name_keys


def is_named_like_endpoints(name: str) -> bool:
    """Tell whether a column's name suggests that it says which endpoint a row is about."""
    return bool(OutcomeRules.ENDPOINT_NAME.fullmatch(name_key(name)))


def check_one_endpoint(table: FileTable, ids: pd.Series, layout: Layout) -> Finding | None:
    """Ask which endpoint is meant, if a person has a row for each, as in CDISC's ADTTE."""
    frame = table.frame
    decided = name_keys([*layout.outcome_columns, *layout.keep])
    names = [n for n in frame if is_named_like_endpoints(n) and name_key(n) not in decided]
    for name in sorted(names, key=len, reverse=True):  # PARAMCD before PARAM
        endpoints = identifier(table.labelled(frame[name]))
        counts = endpoints.value_counts().sort_index()
        shown = list(counts.index[~is_small(counts)])
        possible_ids = [ids, *(frame[other] for other in frame if is_named_like_an_id(other))]
        if len(shown) > 1 and any(_one_row_for_each(own, endpoints) for own in possible_ids):
            answers = [{"where": layout.where | {name: endpoint}} for endpoint in shown]
            return Finding(
                f"People have a row for each endpoint in column {name!r}: {listed(shown, 20)}. "
                f"Choose one (--where {name}=...). To analyse all these rows as one outcome, give "
                f"{option('keep', name)}.",
                answers[0],
                answers[1:],
            )
    return None


def _one_row_for_each(ids: pd.Series, endpoints: pd.Series) -> bool:
    repeated = ids.duplicated().mean() > OutcomeRules.ENDPOINT_REPEATED_SHARE
    return repeated and not pd.DataFrame({"id": ids, "endpoint": endpoints}).duplicated().any()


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
        "once, with the values of their first row. If each row is a separate observation, give "
        f"{option('cluster', ids.name)}.",
        {"visit_time": name},
    )


def unexplained_repeats(ids: pd.Series, intervals: Intervals | None, layout: Layout) -> Finding:
    """Ask about ids that repeat in rows which have no starts, or whose `intervals` overlap."""
    if intervals:
        early = np.isin(range(len(ids)), intervals.overlapping)
        problem = "is before the end of the same person's previous row"
        rows = UnusableRows(pd.Series(early, ids.index, name=layout.entry), problem)
        remedy = "Start-stop rows may not overlap: correct them."
    else:
        rows = UnusableRows(ids.duplicated(keep=False), "repeats an id")
        remedy = f"{ONE_ROW_EACH} For start-stop rows, name the column of starts (--entry)."
    like_intervals = intervals and intervals.joined_share > RowRules.JOINED_IN_CLUSTERS
    return Finding(
        f"{rows.sentence} {remedy} If each row is a separate observation, such as each of a "
        f"person's two eyes, make each person a cluster with {option('cluster', ids.name)}.",
        {"cluster": layout.cluster or ids.name},
        likely=not (layout.cluster or like_intervals),
    )

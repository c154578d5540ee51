"""Step 3: from the table's rows to one record for each person: who is in, with which outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.outcome_columns import UnusableRows, check_complete
from hazardformer.cohort.checks.repeated_ids import (
    check_row_for_each_cause,
    check_visit_times,
    unexplained_repeats,
)
from hazardformer.cohort.checks.study_design import check_design
from hazardformer.cohort.columns.event_codes import cause_label, with_composites
from hazardformer.cohort.columns.ids import numbered, read_ids, refuse_missing_ids
from hazardformer.cohort.columns.stset import rows_outside_stset
from hazardformer.cohort.columns.time_scales import is_age
from hazardformer.cohort.findings import Finding, shown_count
from hazardformer.cohort.layout import NO_CLUSTERS, Layout
from hazardformer.cohort.rows.counts import read_counts
from hazardformer.cohort.rows.first_event import of_cause_rows
from hazardformer.cohort.rows.long_format import (
    are_periods,
    first_rows,
    join_periods,
    repeats_outcomes,
    visit_times,
)
from hazardformer.cohort.rows.row_outcomes import read_row_outcomes
from hazardformer.cohort.rows.row_selection import Steps, flow_of_people, passing, selected_rows
from hazardformer.cohort.rows.spread_rows import (
    merged_rows,
    undecided,
    with_event_on_every_row,
    with_outcome_on_every_row,
)
from hazardformer.cohort.rows.start_stop import (
    Intervals,
    as_visits,
    join_intervals,
    people_by_links,
    since_first,
)
from hazardformer.cohort.rules import RowRules
from hazardformer.cohort.steps.step2_roles import Roles
from hazardformer.common.errors import InputError, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, has_column, identifier, name_key
from hazardformer.survival.outcomes import Cause, sort_causes


@dataclass(frozen=True)
class Records:
    """The people of a table. Each is indexed by the number of their first row.

    Attributes
    ----------
    table, y, ids
        Each person's cells, outcome and id. A row that stands for several has a `count` in `y`.
    layout : Layout
        The settings, with what the table itself settles.
    unit : str or None
        The unit of time, if the table shows it.
    entry_date : Series or None
        The date of entry in calendar years, if the times came from dates.
    flow : DataFrame
        The people left after each exclusion.
    left_out : Series
        The ids of the rows that are not among these people.
    own_visits : FileTable or None
        If people have several rows in time, all of those rows as visits.
    design_columns : dict
        Columns that describe the design and so are not covariates, each with the reason.
    codes : list
        The causes as the file has them, before any became one composite cause.
    """

    table: FileTable
    y: pd.DataFrame
    ids: pd.Series
    layout: Layout
    unit: str | None
    entry_date: pd.Series | None
    flow: pd.DataFrame
    notes: list[str]
    left_out: pd.Series
    own_visits: FileTable | None
    design_columns: dict[str, str]
    codes: Sequence[Cause] = ()

    @property
    def index(self) -> pd.Index:
        """The ids, as the index of a cohort."""
        return pd.Index(self.ids, name="id")

    def with_composite_causes(self) -> "Records":
        """Make one cause of those that the settings give the same name."""
        codes = [label for label in self.y["event"].unique() if label != 0]
        return replace(self, y=with_composites(self.y, self.layout.cause_names), codes=codes)


@dataclass(frozen=True)
class _JoinedRows:
    """Each person's outcome on their first row, every row's id, and any rows as visits.

    Rows that have no order in time are `merged`, without the columns that are `unused`.
    """

    y: pd.DataFrame
    ids: pd.Series
    notes: list[str]
    visits: FileTable | None = None
    merged: FileTable | None = None
    unused: dict[str, str] = field(default_factory=dict)


def read_records(
    table: FileTable, roles: Roles, group: str | None = None, ask_about_design: bool = True
) -> Records | Finding:
    """Read the outcomes, leave out the rows without one, and join each person's rows.

    The column `group`, by which validation splits, is not taken for a design.
    """
    layout = roles.layout
    all_ids = read_ids(table.frame, layout.id)
    counts = read_counts(table, layout)

    # The rows that the user selects. `steps` maps each line of the participant flow diagram to
    # the rows that pass it.
    steps = selected_rows(table, layout)
    outside_stset = rows_outside_stset(table.frame, layout)
    if outside_stset.any():
        steps["In Stata's analysis (_st)"] = ~outside_stset
    if counts is not None and not counts.all():
        steps["In a row with a count above 0"] = counts > 0
    ids = all_ids[passing(steps, len(all_ids))]
    table = table.rows(ids.index)
    table = replace(table, notes=list(table.notes))  # the same table may be read again
    later_columns: dict[str, str] = {}
    if name_key(layout.cluster) != name_key(ids.name) and not layout.cause_column:
        design = [*roles.starts, *filter(None, [roles.weight]), *roles.clusters]
        outcome = [*roles.ends, *roles.events]
        table, later_columns = with_outcome_on_every_row(table, ids, outcome, design)

    # Their outcomes.
    rows = read_row_outcomes(table, roles, ids)
    if isinstance(rows, Finding):
        return rows
    finding = check_row_for_each_cause(table, rows.y, ids, layout)
    if finding:
        return finding
    unusable = _with_new_rows(rows.unusable)
    finding = check_complete(unusable, layout)
    if finding:
        return finding
    complete, incomplete_notes = _complete_rows(unusable)
    if layout.cause_column:  # without one cause's row, a person's first event is unknown
        complete = {
            step: own.groupby(ids, dropna=False).transform("all") for step, own in complete.items()
        }
    y = rows.y[passing(complete, len(rows.y))]
    if y.empty:
        raise InputError("No row has an outcome. Check the outcome's columns (--time, --event).")
    y = y.assign(event=y["event"].infer_objects())
    table = table.rows(y.index)
    ids = ids.loc[y.index]
    refuse_missing_ids(ids)

    # The study's design.
    design_columns = check_design(table.frame, y, ids, layout, group) if ask_about_design else {}
    if isinstance(design_columns, Finding):
        return design_columns

    # One record for each person.
    joined = _join_rows(table, y, ids, layout)
    if isinstance(joined, Finding):
        return joined
    unused = undecided(later_columns | joined.unused, layout)
    design_columns = rows.later_dates | unused | design_columns
    if joined.visits is not None and not is_age(layout.visit_time):
        design_columns[layout.visit_time] = "it is the time of a visit"
    y = joined.y
    if "entry" in y and not y["entry"].any():
        y = y.drop(columns="entry")
    contributing, contribution_notes = _contributing_people(y)
    y = y[passing(contributing, len(y))]
    if y.empty:
        raise InputError("Nobody has both a weight and time at risk. Check --weight and --entry.")
    if counts is not None:
        y = y.assign(count=counts)

    people = _person_of_each_row(all_ids, ids, joined, layout)
    return Records(
        table=(joined.merged or table).rows(y.index),
        y=y,
        ids=joined.ids.loc[y.index],
        layout=layout,
        unit=rows.unit,
        entry_date=None if rows.entry_date is None else rows.entry_date.loc[y.index],
        flow=flow_of_people(people, steps | complete | contributing, counts),
        notes=_where_notes(layout)
        + rows.notes
        + incomplete_notes
        + joined.notes
        + contribution_notes,
        left_out=all_ids.drop(y.index),
        own_visits=joined.visits,
        design_columns=design_columns,
    )


def _where_notes(layout: Layout) -> list[str]:
    conditions = " and ".join(f"{name!r} is {value}" for name, value in layout.where.items())
    return [f"Only the rows in which {conditions} are read."] if conditions else []


def _with_new_rows(unusable: list[UnusableRows]) -> list[UnusableRows]:
    """Keep the problems that some row has without having an earlier one."""
    kept = []
    known = np.zeros(len(unusable[0].rows), bool)
    for problem in unusable:
        rows = problem.rows.to_numpy(bool)
        if (rows & ~known).any():
            kept.append(problem)
            known |= rows
    return kept


def _complete_rows(unusable: list[UnusableRows]) -> tuple[Steps, list[str]]:
    """Return the steps of the flow that leave out unusable rows, and a note that says why."""
    if not unusable:
        return {}, []
    steps: Steps = {}
    for problem in unusable:
        steps[problem.step] = steps.get(problem.step, True) & ~problem.rows
    count = shown_count((~passing(steps, len(unusable[0].rows))).sum())
    reasons = " or ".join(f"{each.rows.name!r} {each.problem}" for each in unusable)
    return steps, [f"{count} rows are left out as incomplete: {reasons}."]


def _join_rows(
    table: FileTable, y: pd.DataFrame, ids: pd.Series, layout: Layout
) -> _JoinedRows | Finding:
    """Say what a person's several rows are: causes, visits, periods, intervals, or a cluster."""
    if layout.count:
        refuse(ids.duplicated(keep=False), "repeats an id", "With --count, give each row its own.")
        return _JoinedRows(y, ids, [])
    if layout.cause_column:
        return _from_cause_rows(table, y, ids, layout)
    if repeats_outcomes(y, ids):
        one_outcome = with_event_on_every_row(y, ids)
        if has_column(table.frame, layout.visit_time):
            when = visit_times(table, ids, layout)
            first = first_rows(when, ids)
            note = f"The {len(y):,} rows are the visits of {len(first):,} people."
            visits = as_visits(table, ids, when, layout)
            return _JoinedRows(one_outcome.loc[first], ids, [note], visits)
        if name_key(layout.cluster) != name_key(ids.name):
            finding = check_visit_times(table, ids, layout)
            return finding or _merged(table, one_outcome[~ids.duplicated()], ids, layout, [])
    if are_periods(y, ids):
        last, when = join_periods(y, ids)
        note = f"The {len(y):,} rows are periods of {len(last):,} people, whose last row counts."
        return _JoinedRows(last, ids, [note], as_visits(table, ids, when, layout))

    has_starts = "entry" in y and y["entry"].any()
    if ids.is_unique:
        may_be_linked = has_starts and layout.entry not in layout.keep
        person = people_by_links(y["entry"], y["time"]) if may_be_linked else None
        if person is None:
            return _JoinedRows(y, ids, [])
        ids = ids.groupby(person).transform("first")
        joined = _from_intervals(table, y, ids, Intervals.of(ids, y["entry"], y["time"]), layout)
        note = "A row that starts where the one above it stops is taken as the same person's row."
        return replace(joined, notes=[note, *joined.notes])

    intervals = Intervals.of(ids, y["entry"], y["time"]) if has_starts else None
    if intervals and not len(intervals.overlapping):
        return _from_intervals(table, y, ids, intervals, layout)
    like_intervals = intervals is not None and intervals.joined_share > RowRules.JOINED_IN_INTERVALS
    if layout.cluster in (None, NO_CLUSTERS) or like_intervals:
        return unexplained_repeats(y, ids, intervals, layout)
    repeats = shown_count(ids.duplicated().sum())
    note = f"{repeats} rows repeat an id, and each counts as a separate observation."
    return _JoinedRows(y, numbered(ids), [note])


def _from_cause_rows(
    table: FileTable, y: pd.DataFrame, ids: pd.Series, layout: Layout
) -> _JoinedRows:
    (name,) = find_columns(table.frame, [str(layout.cause_column)], "Check --cause-column.")
    labels = identifier(table.labelled(table.frame[name]))
    refuse(labels.isna(), "is missing", "Give each row the cause that it is about.")
    check_limit("causes", labels.nunique(), "Check --cause-column.")
    causes = labels.astype(object).map({own: cause_label(own) for own in labels.unique()})
    in_order = pd.CategoricalDtype(sort_causes(set(causes)))
    joined, notes = of_cause_rows(y, ids, causes.astype(in_order))
    return _merged(table, joined, ids, layout, notes)


def _merged(
    table: FileTable, y: pd.DataFrame, ids: pd.Series, layout: Layout, notes: list[str]
) -> _JoinedRows:
    merged, differing = merged_rows(table, ids, layout)
    note = f"The {len(ids):,} rows hold the values of {len(y):,} people."
    return _JoinedRows(y, ids, [note, *notes], merged=merged, unused=differing)


def _from_intervals(
    table: FileTable, y: pd.DataFrame, ids: pd.Series, intervals: Intervals, layout: Layout
) -> _JoinedRows:
    joined, used, notes = join_intervals(y, intervals)
    when = since_first(y["entry"], ids)
    visits = as_visits(table.rows(y.index[used]), ids.iloc[used], when.iloc[used], layout)
    return _JoinedRows(joined.sort_index(), ids, notes, visits)


def _contributing_people(y: pd.DataFrame) -> tuple[Steps, list[str]]:
    """Return the steps of the flow that leave out people who add nothing to any estimate."""
    steps = {}
    notes = []
    if "weight" in y and (y["weight"] == 0).any():
        no_weight = y["weight"] == 0
        steps["Sampling weight above 0"] = ~no_weight
        notes.append(f"{shown_count(no_weight.sum())} people are left out, as their weight is 0.")
    if "entry" in y and (y["time"] <= y["entry"]).any():
        never_at_risk = y["time"] <= y["entry"]
        cases = (never_at_risk & (y["event"] != 0)).sum()
        steps["At risk for some time after entry"] = ~never_at_risk
        notes.append(
            f"{shown_count(never_at_risk.sum())} people are left out, as their follow-up ends when "
            f"they enter; {shown_count(cases)} of them had an event."
        )
    return steps, notes


def _person_of_each_row(
    all_ids: pd.Series, usable_ids: pd.Series, joined: _JoinedRows, layout: Layout
) -> pd.Series:
    """Label every row of the file by its person, so that the flow counts people and not rows."""
    if joined.visits is not None or joined.merged is not None:
        return joined.ids.reindex(all_ids.index).fillna(all_ids)
    if layout.where and usable_ids.is_unique:  # the other endpoints' rows are the same people's
        return all_ids
    return pd.Series(range(len(all_ids)), all_ids.index)

"""A panel with a row for each visit, turned into a row for each person and a history.

The first diagnosis stands: a later "no" does not undo it. The illness-death model has no
recovery, and only those who live and come back could take a diagnosis back.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.ids import has_ids
from hazardformer.cohort.columns.time_scales import read_scale
from hazardformer.cohort.findings import Finding, counted_notes, option
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.diagnoses import ILL_AT_FIRST, WELL_AT_FIRST
from hazardformer.cohort.panels.states import read_states
from hazardformer.cohort.panels.waves import VisitRows, as_written
from hazardformer.cohort.rows.row_selection import flow_of_people, passing, selected_rows
from hazardformer.cohort.rows.start_stop import as_visits, changing_columns
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, has_column, name_key, name_keys, tidy
from hazardformer.survival.near_ties import elapsed

# The columns of the table of people. Messages about them show these names.
_ENTRY = "time of the first visit"
_LAST_WELL = "time of the last visit without illness"
_FIRST_ILL = "time of the first visit with {}"
_LAST_ALIVE = "time last known alive"
_END = "time of death or of the last news"
_DIED = "death during follow-up"

# Rows follow one schedule if the file has at most this many times for each row of the person with
# the most rows. Nobody need have attended every wave.
_TIMES_ON_A_SCHEDULE = 1.5


@dataclass(frozen=True)
class PanelPeople:
    """A panel with a row for each person, which has the values of their first visit.

    Attributes
    ----------
    layout : Layout
        The settings that read this table.
    derived : list of str
        The columns that were made from the visits.
    history : FileTable
        The visits before any diagnosis or death, with times since entry.
    left_out : Series
        The ids of the people who are not in the table.
    """

    table: FileTable
    layout: Layout
    derived: list[str]
    history: FileTable
    flow: pd.DataFrame
    notes: list[str]
    left_out: pd.Series


def one_row_each(rows: VisitRows) -> PanelPeople | Finding:
    """Find each person's entry, the visits around their first diagnosis, and their death.

    People enter at their first examination, unless `entry` names an earlier time at which all
    were well.
    """
    layout = rows.layout
    steps = selected_rows(rows.table, layout)
    ids = rows.ids[passing(steps, len(rows.ids))]
    table = rows.table.rows(ids.index)
    found = _read_visits(table, ids, layout, from_waves=rows.file_rows is not None)
    if isinstance(found, Finding):
        return found
    visits, calendar_unit = found
    found_people = _summarise(visits, layout)
    examined = found_people["entry"].notna()
    ill_at_first = found_people["first_ill"] <= found_people["entry"]
    people = found_people[examined & ~ill_at_first]
    _refuse_without_follow_up(people, visits, layout)
    if not examined.all():
        steps["Examined at least once"] = ids.map(examined)
    for place, name in enumerate(layout.ill):
        had_it = ill_at_first & (found_people["illness"] == place)
        steps[WELL_AT_FIRST.format(name)] = ~ids.map(had_it)
    visits = visits[visits["id"].isin(people.index)]

    times = {_ENTRY: people["entry"], _LAST_WELL: people["last_well"]}
    first_ill = {name: _FIRST_ILL.format(name) for name in layout.ill}
    for place, column in enumerate(first_ill.values()):
        times[column] = people["first_ill"].where(people["illness"] == place)
    settings: dict[str, object] = {"entry": _ENTRY, "last_well": _LAST_WELL, "first_ill": first_ill}
    settings |= {"ill": {}, "where": {}, "keep": [*layout.keep, _ENTRY, _DIED, *first_ill.values()]}
    flags = {}
    notes = [*rows.notes, *_notes(visits, people, rows, (~examined).sum(), ill_at_first.sum())]
    if layout.dead:
        by_wave = rows.file_rows is not None or _follow_a_schedule(visits)
        deaths = _deaths(visits, people, layout, by_wave)
        if isinstance(deaths, Finding):
            return deaths
        ends, death_notes = deaths
        notes += death_notes
        times |= {name: ends[name] for name in ends if name != _DIED}
        flags[_DIED] = ends[_DIED].astype(int)
        settings |= {"time": _END, "event": _DIED, "censored": [0], "cause_dates": {}}
        settings |= {"last_contact": None, "last_alive": _LAST_ALIVE if by_wave else None}
    derived = as_written(pd.DataFrame(times), calendar_unit).assign(**flags)

    used = name_keys([*layout.state_columns, layout.visit_time])
    cells = replace(table, frame=table.frame[[n for n in table.frame if name_key(n) not in used]])
    history = _history(cells, visits, people, layout)
    if not has_ids(table.frame, layout.id):  # the rows keep their numbers, though some are left out
        derived["id"] = people.index
    frame = _at_entry(cells, visits, people, layout)
    frame = pd.concat([frame, derived.set_axis(frame.index)], axis=1)
    if rows.file_rows is not None:
        frame = frame.set_axis(rows.file_rows[frame.index].to_numpy())
    frame = frame.sort_index()
    # A code such as 99 may be a real time, and it has already been removed from the file's own.
    missing = layout.missing
    if isinstance(missing, list):
        missing = dict.fromkeys(cells.frame, missing) if missing else {}
        for name in filter(None, [layout.cluster, *([] if layout.dead else [layout.event])]):
            missing.pop(name, None)
    return PanelPeople(
        table=replace(table, frame=frame),
        layout=layout.having(**settings, missing=missing),
        derived=list(derived),
        history=history,
        flow=flow_of_people(rows.ids, steps),
        notes=notes,
        left_out=rows.ids[~rows.ids.isin(people.index)].drop_duplicates(),
    )


def _read_visits(
    table: FileTable, ids: pd.Series, layout: Layout, from_waves: bool
) -> tuple[pd.DataFrame, str | None] | Finding:
    """Return the rows in order of time, with their `id`, state, time (`when`) and any `entry`."""
    remedy = "Name the column with the time of each visit (--visit-time)."
    (name,) = find_columns(table.frame, [layout.visit_time], remedy)
    (entry,) = find_columns(table.frame, [layout.entry or name], "Check --entry.")
    if not (layout.dead or any(has_column(table.frame, n) for n in layout.outcome_columns)):
        raise InputError(
            "A panel needs its deaths. Name their state or their column of yes and no (--dead), "
            "or the columns with each person's time and event of death (--time, --event)."
        )
    states = read_states(table, layout)
    if isinstance(states, Finding):
        return states
    # The times of waves have lost their codes for missing values, and one such as 8 may be real.
    scale = read_scale(table, [name, entry], layout.having(missing=[]) if from_waves else layout)
    when = scale.values[name].astype(float)
    has_news = states["alive"] | states["dead"]
    refuse((when.isna() & has_news).rename(name), "is missing or not a time", "Fill it in.")
    visits = states.assign(id=ids, when=when, news=has_news)
    if entry != name:
        visits["entry"] = scale.values[entry].astype(float).groupby(ids).transform("min")
        refuse(visits["entry"].isna().rename(entry), "is missing or not a time", "Fill it in.")
    visits = visits.sort_values(["when", "dead"], kind="stable")

    def check(wrong: pd.Series, problem: str, remedy: str) -> None:
        refuse(wrong.reindex(ids.index).rename(name), problem, remedy)

    repeats = visits.duplicated(["id", "when", "alive"], keep=False) & visits["alive"]
    check(repeats, "has the same time twice for a person", "Keep one row for each visit.")
    after_death = visits["alive"] & visits.groupby("id")["dead"].cummax()
    check(after_death, "has a visit after the person's death", "Correct the time or the state.")
    # What is reported with a death was not seen at a visit, and a "no" may only fill the cell.
    visits["ill_at_death"] = visits["dead"] & visits["illness"].notna()
    visits["illness"] = visits["illness"].mask(visits["dead"])
    visits["well"] &= ~visits["dead"]
    return visits, scale.calendar_unit


def _summarise(visits: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return, by id, the `entry`, `last_well`, `first_ill` and its `illness`."""
    ids = visits["id"]
    when = visits["when"]
    ill = visits["illness"].notna()
    first_ill = when.where(ill).groupby(ids).min()
    still_well = visits["well"] & ~(when > ids.map(first_ill))
    if "entry" in visits:
        entry = visits["entry"].groupby(ids).first()
    else:
        entry = when.where(ill | visits["well"]).groupby(ids).min()
    return pd.DataFrame(
        {
            "entry": entry,
            "last_well": np.fmax(when.where(still_well).groupby(ids).max(), entry),
            "first_ill": first_ill,
            "illness": visits["illness"].groupby(ids).first(),
        }
    )


def _refuse_without_follow_up(people: pd.DataFrame, visits: pd.DataFrame, layout: Layout) -> None:
    """Refuse states that say what ever happened to a person, and not what each visit found."""
    ill = visits["illness"].notna().any()
    if people.empty or (ill and people["first_ill"].isna().all()):
        raise InputError(
            "Nobody is seen well and later ill. The columns of --ill or --state must say what each "
            "visit found. If they say who was ever diagnosed, use --last-well and --first-ill."
        )
    if visits["dead"].any() and not visits["dead"][visits["id"].isin(people.index)].any():
        raise InputError(
            "Nobody is seen well and later dead. --dead must mark the row or wave of each death. "
            "If its column says who ever died, name it in --event, with its times in --time."
        )


def _follow_a_schedule(visits: pd.DataFrame) -> bool:
    return visits["when"].nunique() <= _TIMES_ON_A_SCHEDULE * visits["id"].value_counts().max()


def _deaths(
    visits: pd.DataFrame, people: pd.DataFrame, layout: Layout, by_wave: bool
) -> tuple[pd.DataFrame, list[str]] | Finding:
    """Return each person's end of follow-up, whether they died, and when they were last alive."""
    visits = visits[visits["when"].notna()]
    ids = visits["id"]
    when = visits["when"]
    death = when.where(visits["dead"]).groupby(ids).min()
    died = death.notna()
    heard_of = np.fmax(when.where(visits["alive"]).groupby(ids).max(), people["entry"])
    # The last time at which a death would have been reported, had there been one.
    if by_wave and _follow_a_schedule(visits):
        schedule = np.unique(when)
        before = np.searchsorted(schedule, death.fillna(np.inf)) - 1
        unreported = pd.Series(schedule[before], death.index)
    else:
        unreported = when.mask(when >= ids.map(death)).groupby(ids).max()
    silent = unreported > heard_of
    if layout.dropouts is None and (silent & died).any() and (silent & ~died).any():
        return Finding(
            "Some deaths are reported after a wave without news of the person, while other people "
            "are never heard of again. If all deaths are known, as from a register, those others "
            f"were alive ({option('dropouts', 'traced')}), and ending their follow-up early would "
            "overstate the risk of death. If nothing is known of dropouts, whether alive or "
            f"dead, give {option('dropouts', 'lost')}.",
            {"dropouts": "traced"},
            [{"dropouts": "lost"}],
        )
    traced = layout.dropouts == "traced"
    alive = np.fmax(heard_of, unreported) if traced else heard_of
    ends = pd.DataFrame({_END: death.fillna(alive), _DIED: died})
    if by_wave:
        ends[_LAST_ALIVE] = alive
        notes = ["Each death lies between the last wave alive and the wave that reports it."]
    else:
        notes = ["Each death is at the time of its row."]
    if not traced and (not by_wave or (silent & ~died).any()):
        notes.append(
            "The living are followed until the last news of them. If deaths are known for longer "
            "than that, the risk of death is too high: say until when the living were traced "
            "(--time and --event, or --dropouts traced)."
        )
    return ends.loc[people.index], notes


def _notes(
    visits: pd.DataFrame, people: pd.DataFrame, rows: VisitRows, unexamined: int, ill_at_first: int
) -> list[str]:
    first_ill = visits["id"].map(people["first_ill"])

    def count(marked: pd.Series) -> int:
        return visits["id"][marked].nunique()

    notes = counted_notes(
        {
            "people are left out, as they were never examined": unexamined,
            ILL_AT_FIRST: ill_at_first,
            "people have no visit by their entry, so their values that change are missing": (
                len(people) - count(visits["when"] <= visits["id"].map(people["entry"]))
            ),
            "people are seen well after a diagnosis: the first diagnosis stands": count(
                visits["well"] & (visits["when"] > first_ill)
            ),
            "people have an illness that is first reported with their death: it does not count, "
            "as it was not seen at a visit": count(visits["ill_at_death"] & first_ill.isna()),
        }
    )
    if rows.file_rows is None:
        notes.insert(
            0, f"The {len(rows.ids):,} rows are the visits of {rows.ids.nunique():,} people."
        )
    return notes


def _history(
    cells: FileTable, visits: pd.DataFrame, people: pd.DataFrame, layout: Layout
) -> FileTable:
    """Return the visits before any diagnosis or death, without missed ones that hold nothing."""
    ended = visits["dead"].groupby(visits["id"]).cummax()
    ended |= visits["when"] >= visits["id"].map(people["first_ill"])
    visits = visits[visits["when"].notna() & ~ended]
    since_entry = elapsed(visits["id"].map(people["entry"]), visits["when"])
    ids = visits["id"].rename(layout.id_column)
    history = as_visits(cells.rows(visits.index), ids, pd.Series(since_entry, ids.index), layout)
    measured = history.frame[changing_columns(history, layout)].apply(tidy).notna().any(axis=1)
    return history.rows(
        visits.index[visits["well"] | measured.reindex(ids.index, fill_value=False)]
    )


def _at_entry(
    cells: FileTable, visits: pd.DataFrame, people: pd.DataFrame, layout: Layout
) -> pd.DataFrame:
    """Return each person's last row up to their entry, with their death from any of their rows.

    Someone without such a row has only the values that never change between anyone's visits.
    """
    ids = visits["id"]
    row_names = pd.Series(range(len(visits)), visits.index)
    by_entry = visits["when"] <= ids.map(people["entry"])
    known = row_names.where(by_entry).groupby(ids).max()[people.index]
    chosen = known.fillna(row_names.groupby(ids).min()).astype(int)
    in_order = cells.frame.loc[visits.index]
    frame = in_order.iloc[chosen].copy()
    if known.hasnans:
        everything = as_visits(cells.rows(visits.index), ids, row_names, layout)
        design = name_keys(layout.design_columns)
        for name in changing_columns(everything, layout):
            if name_key(name) not in design:
                frame[name] = frame[name].mask(known.isna().to_numpy())
    of_person = name_keys(filter(None, [*layout.outcome_columns, layout.origin]))
    for name in frame:
        if name_key(name) in of_person:
            filled = in_order[name].mask(tidy(in_order[name]).isna())
            frame[name] = filled.groupby(ids).last()[people.index].array
    return frame

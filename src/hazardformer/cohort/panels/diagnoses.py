"""A panel with a row for each person: the visits around a diagnosis, added to their deaths."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.outcome_columns import UnusableRows, check_complete
from hazardformer.cohort.columns.time_scales import TimeColumns, read_scale
from hazardformer.cohort.findings import Finding, counted_notes, option
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.panel_rules import PanelRules
from hazardformer.cohort.panels.states import yes_or_no
from hazardformer.cohort.rows.row_selection import Steps, flow_of_people, passing
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.common.errors import InputError, listed
from hazardformer.io.text import find_columns, has_column, label_key, name_key, name_keys
from hazardformer.survival.near_ties import elapsed, snap
from hazardformer.survival.outcomes import plain_label
from hazardformer.survival.panel import DEATH, PANEL_COLUMNS, notes_on_deaths

WELL_AT_FIRST = "No {} at baseline"  # a line of the flow of people
ILL_AT_FIRST = "people are left out, as they were ill at their first visit"
_IN_ORDER = "Visits within the follow-up"
_REMEDY = "Check --last-well, --first-ill and --last-alive."
_ENDLESS = ("inf", "infinity")  # how R's packages for interval censoring write "never"


def with_diagnoses(deaths: Records) -> Records | Finding:
    """Turn records whose outcome is death into a panel's.

    The earliest diagnosis counts, and of two at one visit the illness that is listed first.
    """
    layout = deaths.layout
    frame = deaths.table.frame
    scale = _read_times(deaths)
    times = scale.values
    (well_column,) = find_columns(frame, [str(layout.last_well)], _REMEDY)
    last_well = times[well_column]
    seen_ill = times[find_columns(frame, layout.first_ill.values(), _REMEDY)]
    end = deaths.y["time"]
    entry = deaths.y.get("entry", 0.0)
    found = _without_placeholders(seen_ill, last_well, entry, layout)
    if isinstance(found, Finding):
        return found
    seen_ill, notes = found
    first_ill = seen_ill.min(axis=1)
    diagnosed = first_ill.notna()
    if not diagnosed.any():
        raise InputError(f"Column {listed(map(repr, seen_ill))} has no diagnosis. {_REMEDY}")
    died = _who_died(deaths, diagnosed)
    ill_at_first = (first_ill <= entry) | (diagnosed & last_well.isna())
    if finding := _check_one_scale(np.fmax(first_ill, last_well), deaths, died, scale):
        return finding

    unusable = [
        *(UnusableRows(text, "is not a time") for _, text in scale.is_text.items()),
        UnusableRows((last_well.isna() & ~diagnosed).rename(well_column), "is missing"),
        *_out_of_order(last_well, seen_ill, entry, end, ~ill_at_first),
        *_against_flags(frame, seen_ill, layout),
    ]
    panel = {"last_well": last_well, "end": end, "died": died.astype(int)}
    if layout.last_alive:
        alive = times[find_columns(frame, [layout.last_alive], _REMEDY)[0]]
        late = (died & (alive > end)).rename(alive.name)
        unusable.append(UnusableRows(late, "is after the death", _IN_ORDER))
        panel["last_alive"] = alive.where(died).fillna(end)
    unusable = [problem for problem in unusable if problem.rows.any()]
    if finding := check_complete(unusable, layout):
        return finding

    illnesses = np.array([plain_label(name) for name in layout.first_ill], object)
    illness = illnesses[seen_ill.fillna(np.inf).to_numpy().argmin(axis=1)]
    event = np.where(diagnosed, illness, np.array([0, DEATH], object)[died.to_numpy(int)])
    y = deaths.y.assign(time=first_ill.fillna(end), event=event, **panel)
    if layout.as_diagnosed:
        y, note = _as_diagnosed(y, diagnosed)
        notes.append(note)
    else:
        notes += notes_on_deaths(diagnosed, died)

    steps: Steps = {}
    for problem in unusable:
        steps[problem.step] = steps.get(problem.step, True) & ~problem.rows
    complete = passing(steps, len(y))
    unfollowed = complete & ~ill_at_first & (y["time"] <= entry)
    at_one_visit = seen_ill.eq(first_ill, axis=0).sum(axis=1) > 1
    counts = {
        "rows are left out, as their visits are incomplete or out of order": (~complete).sum(),
        ILL_AT_FIRST: (complete & ill_at_first).sum(),
        "people are left out, as they were not followed after entry": unfollowed.sum(),
        "people had two diagnoses at one visit: the illness listed first counts": (
            at_one_visit & ~ill_at_first
        ).sum(),
    }
    for name in illnesses if ill_at_first.any() else ():
        steps[WELL_AT_FIRST.format(name)] = ~(ill_at_first & (illness == name))
    if unfollowed.any():
        steps["Followed after entry"] = ~unfollowed
    panel_records = replace(
        deaths,
        y=y,
        notes=[*deaths.notes, *notes, *counted_notes(counts)],
        design_columns=deaths.design_columns | _flags(frame, seen_ill, layout),
    )
    return _only(panel_records, steps)


def _as_diagnosed(y: pd.DataFrame, diagnosed: pd.Series) -> tuple[pd.DataFrame, str]:
    """Return the outcomes without their panel, and a note that says what they then mean."""
    note = (
        "Each illness is dated to its diagnosis, and those who died undiagnosed count as never "
        "ill. So the risks are of diagnosis, which are lower than those of onset."
    )
    if "last_alive" in y:  # in waves, a missed one is not a "no"
        lost = ~diagnosed & (y["last_alive"] > y["last_well"])
        y = y.assign(time=y["time"].mask(lost, y["last_well"]), event=y["event"].mask(lost, 0))
        note += " People are censored at their last visit, unless they died by the next wave."
    return y.drop(columns=list(PANEL_COLUMNS), errors="ignore"), note


def _read_times(deaths: Records) -> TimeColumns:
    """Read the panel's own columns, and count them from the origin as the deaths' times are."""
    layout = deaths.layout
    frame = deaths.table.frame
    own = find_columns(frame, layout.panel_columns, _REMEDY)
    ends = [n for n in layout.outcome_columns if n != layout.event and has_column(frame, n)]
    ends = find_columns(frame, ends, _REMEDY)
    starts = find_columns(frame, filter(None, [layout.entry, layout.origin]), _REMEDY)
    finite = {name: frame[name].mask(label_key(frame[name]).isin(_ENDLESS)) for name in own}
    table = replace(deaths.table, frame=frame.assign(**finite))
    scale = read_scale(table, [*ends, *own, *starts], layout)
    counts_from_a_start = layout.origin or scale.calendar_unit
    origin = scale.values[starts[-1]] if counts_from_a_start else 0
    known = deaths.y.filter(["time", "entry"])
    times = {name: snap(elapsed(origin, scale.values[name]), known) for name in own}
    is_text = scale.is_text[list(times)]
    return TimeColumns(pd.DataFrame(times, frame.index), is_text, scale.calendar_unit)


def _without_placeholders(
    seen_ill: pd.DataFrame, last_well: pd.Series, entry: pd.Series | float, layout: Layout
) -> tuple[pd.DataFrame, list[str]] | Finding:
    """Settle what it means if someone was first seen ill when they were last seen well.

    In a column without empty cells, as R's SmoothHazard has it, that must be how "never" is
    written. Otherwise it may be an exact onset, which the user confirms with `keep`.
    """
    notes = []
    columns = []
    for name, first_ill in seen_ill.items():
        equal = (first_ill == last_well).rename(name)
        if name_key(name) not in name_keys(layout.keep):
            if not first_ill.hasnans:
                first_ill = first_ill.mask(equal)
                words = f"people count as never diagnosed, as {name!r} equals {last_well.name!r}"
                notes += counted_notes({words: equal.sum()})
            elif (equal := equal & (last_well > entry)).any():
                rows = UnusableRows(equal.rename(name), f"equals {last_well.name!r}")
                return Finding(
                    f"{rows.sentence} If these people were never diagnosed, leave it empty, as for "
                    f"others. If their onset is known exactly, give {option('keep', name)}.",
                    {"keep": [*layout.keep, name]},
                    likely=False,
                )
        columns.append(first_ill)
    return pd.concat(columns, axis=1), notes


def _who_died(deaths: Records, diagnosed: pd.Series) -> pd.Series:
    """Mark the deaths, and refuse a column of events that may hold the illnesses as well."""
    layout = deaths.layout
    event = deaths.y["event"]
    died = event != 0
    mixed = event[died].nunique() > 1 or (died.any() and died.equals(diagnosed))
    if mixed and name_key(layout.event) not in name_keys(layout.keep):
        where = "--cause-date" if layout.cause_dates else f"column {layout.event!r}"
        raise InputError(
            f"In a panel, {where} must say who died, with or without a diagnosis, but it seems to "
            "hold other events too. Name the column of deaths (--event), and any code that only "
            "ends the follow-up (--censored). If every event in it is a death, give "
            f"{option('keep', layout.event)}."
        )
    return died


def _check_one_scale(
    last_visit: pd.Series, deaths: Records, died: pd.Series, scale: TimeColumns
) -> Finding | None:
    """Ask if visits and deaths hardly overlap, as when one is in years and the other in days."""
    layout = deaths.layout
    name = layout.main_time
    is_settled = scale.calendar_unit or layout.dead or name_key(name) in name_keys(layout.keep)
    if is_settled or died.sum() < PanelRules.FEWEST_PEOPLE:
        return None
    end = deaths.y["time"]
    entry = deaths.y.get("entry", 0.0)
    after_all_visits = (end - entry)[died] > (last_visit - entry).max()
    if (last_visit > end).mean() > PanelRules.VISITS_TOO_LATE_SHARE:
        sign = "most people have a visit after it"
    elif after_all_visits.mean() > PanelRules.NEARLY_ALL:
        sign = "nearly all deaths come after all visits have ended"
    else:
        return None
    return Finding(
        f"Column {name!r} and the times of the visits seem to be on different scales: {sign}. "
        "Give them in one unit, and count both from entry or both from birth. If they are on one "
        f"scale, give {option('keep', name)}.",
        {"keep": [*layout.keep, name]},
        likely=False,
    )


def _out_of_order(
    last_well: pd.Series,
    seen_ill: pd.DataFrame,
    entry: pd.Series | float,
    end: pd.Series,
    included: pd.Series,
) -> list[UnusableRows]:
    too_late = "is after the death or the end of follow-up"
    problems = [
        (last_well.name, last_well < entry, "is before the entry"),
        (last_well.name, last_well > end, too_late),
    ]
    for name, first_ill in seen_ill.items():
        problems.append((name, first_ill < last_well, f"is before {last_well.name!r}"))
        problems.append((name, first_ill > end, too_late))
    return [
        UnusableRows((rows & included).rename(name), problem, _IN_ORDER)
        for name, rows, problem in problems
    ]


def _against_flags(
    frame: pd.DataFrame, seen_ill: pd.DataFrame, layout: Layout
) -> list[UnusableRows]:
    """Compare each illness's times with a column of yes and no that has the illness's name."""
    problems = []
    for illness, (name, first_ill) in zip(layout.first_ill, seen_ill.items(), strict=True):
        if has_column(frame, str(illness)) and name_key(illness) != name_key(name):
            (column,) = find_columns(frame, [str(illness)], _REMEDY)
            flag = yes_or_no(frame[column])
            # A flag that is never yes, or never no, may be about something else.
            if flag.nunique() > 1 and name_key(column) not in name_keys(layout.exclude):
                differs = flag.notna() & (flag != first_ill.notna())
                problem = f"disagrees with {name!r} on whether there was a diagnosis"
                problems.append(UnusableRows(differs.rename(column), problem))
    return problems


def _flags(frame: pd.DataFrame, seen_ill: pd.DataFrame, layout: Layout) -> dict[str, str]:
    """Return the columns that are named after an illness, or that only say who was diagnosed."""
    named = name_keys(layout.first_ill)
    diagnosed = seen_ill.notna().assign(any=seen_ill.notna().any(axis=1))
    diagnosed = diagnosed.loc[:, diagnosed.any()]

    def is_flag(column: pd.Series) -> bool:
        if column.nunique() > 2:
            return False
        return diagnosed.eq(yes_or_no(column) == 1, axis=0).all().any()

    decided = name_keys([*layout.outcome_columns, *layout.design_columns, *layout.exclude])
    return {
        str(name): "it says who was diagnosed"
        for name, column in frame.items()
        if name_key(name) not in decided and (name_key(name) in named or is_flag(column))
    }


def _only(records: Records, steps: Steps) -> Records:
    """Keep the people who pass these steps, which continue the flow."""
    rows = records.y.index[passing(steps, len(records.y))]
    if rows.empty:
        raise InputError(f"Nobody was seen well and then followed. {_REMEDY}")
    flow = flow_of_people(records.y.index.to_series(), steps)
    return replace(
        records,
        table=records.table.rows(rows),
        y=records.y.loc[rows],
        ids=records.ids.loc[rows],
        entry_date=None if records.entry_date is None else records.entry_date.loc[rows],
        flow=pd.concat([records.flow, flow[1:]], ignore_index=True),
        left_out=pd.concat([records.left_out, records.ids.drop(rows)]),
    )

"""Recognising a panel's three layouts from the values in its columns, to offer their options."""

import re
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import is_age, without_codes
from hazardformer.cohort.findings import Answer, Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.heaped_times import WHY_IT_MATTERS
from hazardformer.cohort.panels.panel_rules import PanelRules
from hazardformer.cohort.panels.states import yes_or_no
from hazardformer.cohort.panels.wave_columns import parse
from hazardformer.cohort.rules import EntryRules
from hazardformer.common.errors import InputError, listed
from hazardformer.io.columns import type_columns
from hazardformer.io.dates import days_since_1970
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import has_column, identifier, name_key, name_keys

_LARGEST_TIME = 1e20  # beyond it lie codes for "never", such as Inf
_MOST_TIMES = 40  # columns to compare with each other, the likeliest first


def check_layout(table: FileTable, layout: Layout) -> Finding | None:
    """Offer the options for a panel, if the table has the layout of one."""
    cells = without_codes(table.frame.head(PanelRules.ROWS), layout)
    if len(cells) < 2 * PanelRules.FEWEST_PEOPLE:
        return None
    times = _possible_times(cells, layout)
    found = (
        _by_visit(cells, times, layout)
        or _by_wave(cells, layout)
        or _by_person(cells, times, layout)
    )
    if found is None:
        return None
    sign, answer = found
    return Finding(
        f"This looks like a panel, in which illness is seen only at visits: {sign} "
        f"{WHY_IT_MATTERS} The panel's options allow for this. Add --as-diagnosed to them for the "
        "risks of diagnosis, or give it alone if this is not a panel.",
        answer,
    )


def _possible_times(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return the columns of dates, as days, and those with many different numbers from 0."""
    varied = [name for name, own in cells.items() if own.nunique() > 2]
    named = name_keys([*layout.outcome_columns, layout.visit_time])
    times = {}
    for name in sorted(varied, key=lambda own: name_key(own) not in named):
        with suppress(InputError):
            column = type_columns(cells[[name]], layout.decimal, layout.date_order)
            if column[name].dtype.kind == "M":
                times[name] = days_since_1970(column[name]).astype(float)
            elif column[name].dtype.kind == "f" and column[name].min() >= 0:
                times[name] = column[name].where(column[name] < _LARGEST_TIME)
        if len(times) == _MOST_TIMES:
            break
    return pd.DataFrame(times, cells.index)


def _is_named(name: object, *settings: str | None) -> bool:
    return name_key(name) in name_keys(filter(None, settings))


def _is_named_like_death(name: object) -> bool:
    return bool(PanelRules.DEATH_NAME.search(name_key(name)))


def _by_person(
    cells: pd.DataFrame, times: pd.DataFrame, layout: Layout
) -> tuple[str, Answer] | None:
    """Look for the last time seen well, the first time seen ill, and a later death."""
    if times.shape[1] < 3:
        return None
    values = times.to_numpy()
    filled = ~np.isnan(values)
    # never_after[i, j]: column i is at most column j, in nearly all rows that have both.
    after = np.array([(column[:, None] > values).sum(axis=0) for column in values.T])
    never_after = after <= (1 - PanelRules.IN_ORDER_SHARE) * (filled.T.astype(float) @ filled)
    np.fill_diagonal(never_after, False)
    complete = np.flatnonzero(filled.mean(axis=0) >= PanelRules.NEARLY_ALL)
    flags = {
        name: flag == 1
        for name, column in cells.items()
        if column.nunique() == 2 and (flag := yes_or_no(column)).count() == column.count()
    }
    deaths = [name for name in flags if _is_named_like_death(name)]
    events = [name for name in flags if _is_named(name, layout.event)]

    found = []
    for well, end in product(complete, complete):
        earlier = times.loc[:, never_after[:, well]]
        if not never_after[well, end] or _is_an_entry(times.iloc[:, well], earlier, layout):
            continue
        for ill in np.flatnonzero(never_after[well] & never_after[:, end]):
            own = times.iloc[:, [well, ill, end]]
            diagnosed = own.iloc[:, 1] > own.iloc[:, 0]
            # If the file has the outcome's time, it must be one of the three.
            if has_column(cells, layout.time) and not _is_named(layout.time, *own):
                continue
            # The outcome's event can be the death only if its time is the last of the three.
            for death in deaths + (events if _is_named(own.columns[2], layout.time) else []):
                if not flags[death].equals(diagnosed) and _are_visits(own, flags[death]):
                    apart = (own.iloc[:, 2] - own.iloc[:, 0]).mean()
                    found.append((apart, list(own), death, diagnosed))
    if not found:
        return None
    _, (last_well, first_ill, end_column), death, diagnosed = min(found, key=lambda own: own[0])
    illness = next((name for name, flag in flags.items() if flag.equals(diagnosed)), None)
    about_the_illness = _is_named(first_ill, layout.time) or _is_named(illness, layout.event)
    if _is_named(first_ill, *layout.exclude, *layout.keep) and not about_the_illness:
        return None
    answer = {"time": end_column, "event": death, "last_well": last_well}
    return (
        f"{last_well!r} and {first_ill!r} seem to be the visits around a diagnosis, and "
        f"{end_column!r} and {death!r} the deaths.",
        answer | {"first_ill": {illness or "illness": first_ill}},
    )


def _is_an_entry(times: pd.Series, earlier: pd.DataFrame, layout: Layout) -> bool:
    """Tell an entry from a last visit, which counts from 0 or else from an `earlier` column."""
    name = re.sub(r"[\W_]+", "", name_key(times.name))
    like_a_start = EntryRules.START_NAME.fullmatch(name) and name not in ("l", "left")
    if like_a_start or _is_named(times.name, layout.entry, layout.origin):
        return True
    if times.min() < times.median() / 2:
        return False
    return not any(
        start.corr(times) > PanelRules.START_CORRELATION or start.min() > times.min() / 2
        for _, start in earlier.items()
    )


def _are_visits(times: pd.DataFrame, died: pd.Series) -> bool:
    """Tell whether three times in order are like visits and a death, and not like exact events."""
    last_well, first_ill, end = (column for _, column in times.items())
    diagnosed = first_ill > last_well
    counts = (diagnosed.sum(), (died & ~diagnosed).sum())
    if min(counts) < PanelRules.FEWEST_PEOPLE or (~diagnosed).mean() < PanelRules.NEVER_ILL_SHARE:
        return False
    last_visit = first_ill.where(diagnosed, last_well)
    spread = np.ptp(last_well.quantile(list(PanelRules.MIDDLE)))
    return bool(
        (last_visit < end)[died].mean() >= PanelRules.BEFORE_DEATH_SHARE
        and (first_ill - last_well)[diagnosed].median() <= PanelRules.VISITS_APART * spread
        and (end - last_well)[~diagnosed].median() <= PanelRules.VISITS_APART * spread
    )


def _by_visit(
    cells: pd.DataFrame, times: pd.DataFrame, layout: Layout
) -> tuple[str, Answer] | None:
    """Look for rows of people who go from one state to others, of which one is always the last."""
    counts = cells.nunique()
    many = counts.between(2 * PanelRules.FEWEST_PEOPLE, len(cells) / PanelRules.ROWS_EACH)
    possible_ids = [
        name
        for name in cells.columns[many]
        if _is_named(name, layout.id_column)
        or (np.diff(pd.factorize(cells[name])[0]) >= 0).all()  # each person's rows adjoin
    ]
    if not possible_ids:
        return None
    person = max(possible_ids, key=lambda own: (_is_named(own, layout.id_column), counts[own]))
    ids = cells[person]
    steps = times.groupby(ids).diff()
    rising = [
        n for n, own in steps.items() if (own > 0).sum() > PanelRules.NEARLY_ALL * own.count()
    ]
    if not rising:
        return None
    when = max(
        rising, key=lambda own: (_is_named(own, layout.time, layout.visit_time), not is_age(own))
    )
    names = cells.columns[counts.between(3, PanelRules.MOST_STATES)]
    for name in sorted(names, key=lambda own: not _is_named(own, layout.event)):
        if _is_named(name, *layout.exclude, *layout.keep):
            continue
        if found := _ill_and_dead(identifier(cells[name]), ids):
            ill, dead = found
            answer = {"id": person, "visit_time": when, "state": name}
            return (
                f"people ({person!r}) have a row for each visit, and {name!r} seems to be "
                f"{' or '.join(ill)} for the ill, and {listed(dead)} for the dead.",
                answer | {"ill": {"illness": ",".join(ill)}, "dead": dead},
            )
    return None


def _ill_and_dead(state: pd.Series, ids: pd.Series) -> tuple[list[str], list[str]] | None:
    """Return the states that people enter and stay in, and those after which they have no row."""
    state = state.dropna().astype(object)
    by_person = state.groupby(ids)
    at_first = by_person.first().value_counts(normalize=True)
    well = at_first.index[0]
    following = by_person.shift(-1)
    counts = state.value_counts().drop(well)
    common = counts.index[counts >= PanelRules.FEWEST_PEOPLE]
    dead = sorted(own for own in common if following[state == own].isna().all())
    ill = sorted(own for own in common if own not in dead)
    after_illness = following[state.isin(ill)].dropna()
    if (
        ill
        and len(dead) == 1
        and at_first.iloc[0] >= PanelRules.START_WELL_SHARE
        and (following[state == well] == well).sum() >= PanelRules.FEWEST_PEOPLE
        and (after_illness != well).mean() >= PanelRules.STAY_ILL_SHARE
        and after_illness.isin(ill).sum() >= PanelRules.FEWEST_PEOPLE
    ):
        return ill, dead
    return None


def _by_wave(cells: pd.DataFrame, layout: Layout) -> tuple[str, Answer] | None:
    """Look for answers by wave that change from no to yes, in a file without an outcome's time."""
    if any(has_column(cells, name) for name in layout.outcome_columns):
        return None
    by_stem: dict[str, dict[int, pd.Series]] = {}
    for column in filter(None, map(parse, cells.columns)):
        by_stem.setdefault(column.stem, {})[column.wave] = cells[column.name]
    lasting = [
        stem
        for stem, waves in by_stem.items()
        if len(waves) > 2 and _lasts(pd.DataFrame(dict(sorted(waves.items()))))
    ]
    dead = [stem for stem in lasting if _is_named_like_death(stem)][:1]
    ill = [stem for stem in lasting if stem not in dead]
    if not ill:
        return None
    return (
        f"the waves of {listed(map(repr, ill))} change from no to yes. Keep in --ill only those "
        "that are outcomes.",
        {"ill": {stem: stem for stem in ill}} | ({"dead": dead} if dead else {}),
    )


def _lasts(waves: pd.DataFrame) -> bool:
    """Tell whether answers by wave are mostly no at first, and seldom no again after a yes."""
    if waves.nunique().max() > 2:
        return False
    answers = waves.apply(yes_or_no)
    ever = answers.fillna(0).cummax(axis=1) == 1
    taken_back = (ever & (answers == 0)).any(axis=1).sum()
    new = (ever.iloc[:, -1] & ~ever.iloc[:, 0]).sum()
    return bool(
        new >= PanelRules.FEWEST_PEOPLE
        and (~ever.iloc[:, 0]).mean() >= PanelRules.START_WELL_SHARE
        and taken_back <= (1 - PanelRules.STAY_ILL_SHARE) * new / 2
    )

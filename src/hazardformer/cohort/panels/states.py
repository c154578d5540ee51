"""What each visit found, from one column of codes or from columns of yes and no."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.event_codes import showable_labels
from hazardformer.cohort.columns.time_scales import without_codes
from hazardformer.cohort.findings import Finding, option
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import CodingRules
from hazardformer.common.errors import InputError, in_rows, listed, refuse
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, is_missing_marker, label_key

_REMEDY = "Check --state, --ill and --dead."


def yes_or_no(cells: pd.Series) -> pd.Series:
    """Return 1 for yes, 0 for no, and NaN for anything else."""
    meanings = dict.fromkeys(CodingRules.NO, 0.0) | dict.fromkeys(CodingRules.YES, 1.0)
    return _keys(cells).map(meanings).astype(float)


def read_states(table: FileTable, layout: Layout) -> pd.DataFrame | Finding:
    """Return, for each row, the marks `well`, `dead` and `alive`, and the `illness`.

    The illness is its place in `layout.ill`, or NaN. Someone who is `alive` need not have been
    examined, and a row without any news has none of the marks.
    """
    names = find_columns(table.frame, layout.state_columns, _REMEDY)
    cells = without_codes(table.frame[list(dict.fromkeys(names))], layout)
    if layout.state:
        return _from_codes(table, cells[names[0]], layout)
    return _from_answers(table, cells, layout)


def _keys(cells: pd.Series) -> pd.Series:
    """Spell codes one way. A marker such as [Unknown] is missing, and 1,0 is 1."""
    place, distinct = pd.factorize(cells)
    keys = label_key(pd.Series(distinct)).str.replace(r",0+$", "", regex=True)
    keys = keys.mask(is_missing_marker(keys))
    return pd.Series(keys.array.take(place, allow_fill=True), cells.index, name=cells.name)


def _states(
    ill: list[pd.Series], well: pd.Series, dead: pd.Series, alive: pd.Series
) -> pd.DataFrame:
    """Of two illnesses at one visit, the first listed counts."""
    illness = np.select(ill, range(len(ill)), np.nan)
    return pd.DataFrame({"illness": illness, "well": well, "dead": dead, "alive": alive & ~dead})


def _from_answers(table: FileTable, cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Any yes means ill. To be well takes a no for every illness."""

    def answers(names: Sequence[object]) -> pd.Series:
        columns = []
        for name in find_columns(cells, [str(own).strip() for own in names], _REMEDY):
            labels = table.labelled(cells[name], each=True)
            answer = yes_or_no(labels).fillna(yes_or_no(cells[name]))
            refuse(
                (answer.isna() & _keys(cells[name]).notna()).rename(name),
                "is neither yes (1) nor no (0)",
                "Declare a code for unknown with --missing. If the column has other codes, name "
                "it in --state, and its codes in --ill and --dead.",
            )
            columns.append(answer)
        return pd.DataFrame(dict(enumerate(columns)), cells.index).max(axis=1)

    ill = [answers(names.split(",")) for names in layout.ill.values()]
    every = pd.concat(ill, axis=1)
    dead = answers(layout.dead)
    alive = every.notna().any(axis=1) | (dead == 0)
    return _states([own == 1 for own in ill], (every == 0).all(axis=1), dead == 1, alive)


def _from_codes(table: FileTable, cells: pd.Series, layout: Layout) -> pd.DataFrame | Finding:
    codes = _keys(cells)
    labels = _keys(table.labelled(cells, each=True))

    def having(given: Sequence[object]) -> pd.Series:
        keys = _keys(pd.Series(given, dtype=object)).dropna().tolist()
        for word, spellings in (("false", CodingRules.NO), ("true", CodingRules.YES)):
            keys += spellings if word in keys else ()  # YAML reads no and yes as these
        return codes.isin(keys) | labels.isin(keys)

    ill = [having(own.split(",")) for own in layout.ill.values()]
    dead = having(layout.dead)
    well = having(layout.well)
    meanings = pd.concat([*ill, dead, well, having(layout.censored)], axis=1).sum(axis=1)
    refuse((meanings > 1).rename(cells.name), "has a state with two meanings", _REMEDY)
    others = labels[codes.notna() & (meanings == 0)]
    if not any(own.any() for own in ill):
        shown = listed(showable_labels(labels.value_counts()))
        raise InputError(
            f"Column {cells.name!r} has none of the states in --ill. It holds {shown}. Give each "
            "illness with its states, as in --ill dementia=2,3."
        )
    if others.nunique() > (0 if layout.well else 1):
        return _which_are_well(others, layout)
    well |= codes.notna() & (meanings == 0)
    return _states(ill, well, dead, codes.notna())


def _which_are_well(others: pd.Series, layout: Layout) -> Finding:
    counts = others.value_counts()
    doubtful = others.index if layout.well else others.index[others != counts.index[0]]
    shown = showable_labels(counts)
    return Finding(
        f"Column {others.name!r} has states without a meaning, {in_rows(doubtful)}"
        f"{f' (it also holds {listed(shown)})' if shown else ''}. Name each state in --well, "
        "--ill or --dead, in --censored if it means alive but not examined, or in --missing. "
        f"If all of these mean well, give {option('well', [*layout.well, *shown])}.",
        {"well": [*layout.well, *counts.index]},
        likely=False,
    )

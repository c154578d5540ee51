"""Waves side by side, turned into a row for each visit."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.ids import has_ids, read_ids, refuse_missing_ids
from hazardformer.cohort.columns.time_scales import is_age, read_scale
from hazardformer.cohort.findings import Finding, option
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.wave_columns import Families, find_families, parse
from hazardformer.cohort.rules import TimeRules
from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.io.columns import blank_codes
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import has_column, name_key, name_keys, tidy

_MOST_NAMED = 20  # repeated variables in a note


@dataclass(frozen=True)
class VisitRows:
    """A panel with a row for each visit.

    Attributes
    ----------
    ids : Series
        The person of each row.
    file_rows : Series or None
        If the file has waves side by side, the row from which each visit came.
    """

    table: FileTable
    layout: Layout
    ids: pd.Series
    file_rows: pd.Series | None = None
    notes: list[str] = field(default_factory=list)


def as_visit_rows(table: FileTable, layout: Layout) -> VisitRows | Finding:
    """Stack the waves, if they are side by side. Messages then call a row such as "7 (wave 2)"."""
    table = replace(table, notes=list(table.notes))  # the same table may be read again
    frame = table.frame
    families, waves = find_families(frame.columns, layout)
    ids = read_ids(frame, layout.id)
    refuse_missing_ids(ids)
    if not waves:
        if layout.wave_times or not has_ids(frame, layout.id):
            raise InputError(
                f"There are no waves of {listed(map(repr, layout.state_columns))}, named as in "
                f"{layout.state_columns[0]}_w1, {layout.state_columns[0]}_w2. If there is a row "
                "for each visit, name the columns of the person (--id) and the time (--visit-time)."
            )
        return VisitRows(table, layout, ids)
    refuse(ids.duplicated(keep=False), "repeats an id", "Give each person one row of waves.")

    fixed, families, notes = _fixed_and_repeated(table, layout, families, waves)
    times = _wave_times(table, layout, families, waves)
    if isinstance(times, Finding):
        return times
    families = {k: own for k, own in families.items() if name_key(k) != name_key(layout.visit_time)}
    by_column = layout.missing if isinstance(layout.missing, dict) else {}
    cells = blank_codes(frame, by_column)
    parts = []
    for wave in waves:
        own = {stem: cells[names[wave]] for stem, names in families.items() if wave in names}
        part = pd.concat(
            [frame[fixed], pd.DataFrame(own | {layout.visit_time: times[wave]})], axis=1
        )
        parts.append(part.set_axis(frame.index.astype(str) + f" (wave {wave})"))
    stacked = pd.concat([part.dropna(axis=1, how="all") for part in parts])
    stacked = stacked.reindex(columns=[*fixed, *families, layout.visit_time])

    labels = dict(table.labels)
    categorical = list(layout.categorical)
    for stem, names in families.items():
        for name in names.values():
            if name in table.labels:
                labels[stem] = labels.get(stem, {}) | table.labels[name]
            if name_key(name) in name_keys(layout.categorical):
                categorical.append(stem)
    return VisitRows(
        replace(table, frame=stacked, labels=labels),
        layout.having(categorical=categorical),
        pd.Series(np.tile(ids, len(waves)), stacked.index, ids.dtype, ids.name),
        pd.Series(np.tile(frame.index, len(waves)), stacked.index),
        notes,
    )


def _fixed_and_repeated(
    table: FileTable, layout: Layout, families: Families, waves: list[int]
) -> tuple[list[str], Families, list[str]]:
    """Return the columns that hold for all waves, the repeated ones that are used, and notes."""
    of_waves = {name: wave for names in families.values() for wave, name in names.items()}
    asked_for = name_keys(layout.covariates or ())
    late = [n for n, wave in of_waves.items() if wave > waves[0] and name_key(n) in asked_for]
    if late:
        raise InputError(
            f"Column {listed(map(repr, late))} is from a later wave, so it is not known at entry. "
            "In --covariates, name it without its wave."
        )
    with_role = [layout.id_column, *layout.outcome_columns, *layout.design_columns]
    named = name_keys([*with_role, *layout.reported_columns, *layout.history_columns]) | asked_for
    fixed = [name for name in table.frame if name not in of_waves or name_key(name) in named]

    notes = []
    excluded = name_keys(layout.exclude)
    design = name_keys(layout.design_columns)
    used: Families = {}
    for stem, names in families.items():
        if design & name_keys(names.values()) and name_key(stem) not in design:
            continue  # such as the other waves of the weight
        own = {
            w: name for w, name in names.items() if w in waves and name_key(name) not in excluded
        }
        for plain in [name for name in fixed if name_key(name) == name_key(stem)]:
            fixed.remove(plain)
            if waves[0] in names or name_key(stem) in name_keys(layout.state_columns):
                notes.append(f"Column {plain!r} is not used: the columns of its waves replace it.")
            else:  # bmi, bmi_w2, bmi_w3
                own[waves[0]] = plain
        if own:
            used[stem] = own
    notes.append(
        f"The {len(waves)} waves have the repeated columns {listed(map(repr, used), _MOST_NAMED)}. "
        "A column in --keep is not read as a wave."
    )
    unused = [repr(name) for name, wave in of_waves.items() if wave not in waves]
    if unused:
        notes.append(f"Column {listed(unused)} is not used: no state was recorded in its wave.")
    return fixed, used, notes


def _wave_times(
    table: FileTable, layout: Layout, families: Families, waves: list[int]
) -> pd.DataFrame | Finding:
    """Return each person's time in each wave.

    A wave without one, such as a missed wave, follows their last after the usual interval.
    """
    index = table.frame.index
    if layout.wave_times:
        if len(layout.wave_times) != len(waves) or (np.diff(layout.wave_times) <= 0).any():
            raise InputError(
                f"The file has the waves {listed(waves, len(waves))}. Give --wave-times a time for "
                "each, in rising order."
            )
        return pd.DataFrame(dict(zip(waves, layout.wave_times, strict=True)), index, dtype=float)
    stems = [stem for stem in families if name_key(stem) == name_key(layout.visit_time)]
    names = families[stems[0]] if stems else {}
    if len(names) < len(waves):
        return _when_were_the_waves(families, waves)
    scale = read_scale(table, list(names.values()), layout)
    for name, is_text in scale.is_text.items():
        if scale.values[name].isna().all():
            raise InputError(f"Column {name!r} has no times. Fill it in, or give --wave-times.")
        refuse(is_text, "is not a time", "Correct it, or declare the code (--missing).")
    times = scale.values.set_axis(list(names), axis=1)[waves].astype(float)
    usual = times.diff(axis=1).median().fillna(times.median().diff()).fillna(0).cumsum()
    times = times.fillna((times - usual).ffill(axis=1).bfill(axis=1) + usual)
    for wave, gap in times.diff(axis=1).items():
        recorded = scale.values[names[wave]].notna()
        wrong = ((gap <= 0) & recorded).rename(names[wave])
        refuse(wrong, "is not after the wave before", "Correct the time, or leave it empty.")
    return as_written(times, scale.calendar_unit)


def with_first_waves(table: FileTable, wanted: list[str]) -> FileTable:
    """Add the wanted columns that a table has only by wave, from each person's first wave.

    That is the first wave in which any of these columns is filled.
    """
    frame = table.frame
    absent = {name_key(name): name for name in wanted if not has_column(frame, name)}
    by_wave: dict[int, dict[str, str]] = {}
    for column in filter(None, map(parse, frame.columns) if absent else ()):
        if name_key(column.stem) in absent:
            own = by_wave.setdefault(column.wave, {})
            own.setdefault(absent[name_key(column.stem)], column.name)
    if not by_wave:
        return table
    parts = [
        pd.DataFrame({stem: frame[name] for stem, name in by_wave[wave].items()})
        for wave in sorted(by_wave)
    ]
    stacked = pd.concat([part.dropna(axis=1, how="all") for part in parts])
    filled = stacked[stacked.apply(tidy).notna().any(axis=1).to_numpy()]
    stems = list(dict.fromkeys(stem for part in parts for stem in part))
    first = filled[~filled.index.duplicated()].reindex(index=frame.index, columns=stems)
    labels = {
        stem: table.labels[name]
        for own in by_wave.values()
        for stem, name in own.items()
        if name in table.labels
    }
    note = f"The values of {listed(map(repr, stems))} are those of each person's first wave."
    return FileTable(frame.join(first), table.labels | labels, [*table.notes, note])


def as_written(times: pd.DataFrame, calendar_unit: str | None) -> pd.DataFrame:
    """Turn days since 1970 into dates again, so that a later step reads them as dates."""
    if calendar_unit != "days":
        return times
    return times.apply(lambda days: pd.to_datetime(days.astype(float).round(), unit="D"))


def _when_were_the_waves(families: Families, waves: list[int]) -> Finding:
    def is_a_time(stem: str) -> bool:
        key = name_key(stem)
        return (
            is_age(key) or "date" in key or "time" in key or bool(TimeRules.UNIT_NAME.search(key))
        )

    complete = [stem for stem, names in families.items() if len(names) == len(waves)]
    answers: list[dict] = [{"visit_time": stem} for stem in filter(is_a_time, complete)]
    numbers = [wave - waves[0] for wave in waves]
    answers.append({"wave_times": numbers})
    return Finding(
        f"The file has the waves {listed(waves, len(waves))}. Name the columns with their times "
        "(--visit-time, without the wave), which every wave needs. Or give the time of each wave "
        f"in your unit: {option('wave_times', numbers)} takes the numbers in their names.",
        answers[0],
        answers[1:],
    )

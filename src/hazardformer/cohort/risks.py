"""Reading anyone's predicted risks from a long table."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.covariates import with_decimal
from hazardformer.cohort.columns.events import NOBODY
from hazardformer.cohort.designs import check_design
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import without_questions
from hazardformer.cohort.rows.outcomes import IDENTICAL
from hazardformer.cohort.rows.records import Records, read_records
from hazardformer.cohort.sources import people_table
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.common.labels import Wording
from hazardformer.evaluation.risks import Risks
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.tables import Table, read_table
from hazardformer.io.text import find_columns, identifier, label_key, name_key, one_spelling
from hazardformer.survival.outcomes import Cause, check_times, plain_label, sort_causes

_NEEDED, _NEEDS = ["id", "cause", "time", "risk"], "Risks need id, cause, time and risk."


def read_scored(
    outcomes: Path, path: Path, layout: Layout, fold: str | None
) -> tuple[Cohort, Risks, np.ndarray | None]:
    """Return the outcomes, as a cohort without covariates; their risks; and any column of folds."""
    if layout.cluster == IDENTICAL:
        raise InputError("Scoring reads no covariates. Name the column of clusters (--cluster).")
    table = people_table(outcomes, layout, filter(None, [fold]))
    with in_file(path):
        long = read_table(path, _NEEDED, limit="rows", encoding=layout.encoding)
        (cause,) = find_columns(long.frame, ["cause"], _NEEDS)
        causes = _codes(long.labelled(long.frame[cause]))
    with in_file(outcomes):
        # Codes that all have a risk are all causes, even with no 0 among them.
        events = table.frame.rename(columns=name_key).get(name_key(layout.event))
        coded = label_key(pd.Series([None] if events is None else events.unique()))
        if not layout.censored and coded.isin(list(map(str, causes[1]))).all():
            layout = layout.having(censored=[NOBODY])
        check = partial(check_design, group=fold)
        people = without_questions(lambda asked: read_records(table, asked, check), layout)
    with in_file(path):
        risks = _read_risks(long, causes, people, layout)
    with in_file(outcomes):
        y = match_causes(people.y, risks.causes).set_axis(people.index)
        columns = find_columns(table.frame, filter(None, [fold]), "Check --fold.")
        folds = _codes(people.table.frame[columns[0]])[0] if columns else None
    cohort = Cohort(
        pd.DataFrame(index=y.index),
        y,
        outcomes.name,
        layout=layout.having(landmark=[]),
        notes=[*table.notes, *people.notes, *long.notes],
        flow=people.flow,
        sources=checksums(outcomes, path),
        wording=Wording(time_unit=people.unit),
    )
    return cohort, risks, folds


def _read_risks(
    table: Table, coded: tuple[np.ndarray, list[Cause]], people: Records, layout: Layout
) -> Risks:
    """Read `id, cause, time, risk` and perhaps `model`, in any order of rows, for these people."""
    frame, present = table.frame, set(map(name_key, table.frame.columns))
    wanted = ["id" if "id" in present else layout.id or "id", "time", "risk"]
    id_, time, risk = find_columns(frame, wanted, _NEEDS)
    place, named_ids = pd.factorize(frame[id_], use_na_sentinel=False)
    ids, found = people.ids, identifier(pd.Series(named_ids))
    person = pd.Index(ids).get_indexer(found)
    # Those who are left out may have risks, or not.
    used = ((person >= 0) | ~found.isin(people.left_out).to_numpy())[place]
    frame, code, causes = frame[used], coded[0][used], coded[1]
    person = pd.Series(person[place][used], frame.index, name=id_)
    numbers = type_columns(frame[[time, risk]], with_decimal(layout, table).decimal)
    values = as_numbers(numbers[risk], "Give a probability from 0 to 1.")
    refuse(
        ~values.between(0, 1), "is missing or outside 0..1", "Give probabilities, not percentages."
    )
    refuse(person < 0, "has an id that the outcomes lack", "Both files must hold the same people.")
    named = frame[find_columns(frame, ["model"], "")[0]] if "model" in present else None
    model, models = _codes(pd.Series("model", frame.index) if named is None else named)
    step, times = pd.factorize(check_times(as_numbers(numbers[time], "Give a time.")), sort=True)
    shape = (len(models), len(ids), len(causes), len(times))
    cell = pd.Series(
        np.ravel_multi_index((model, person, code, step), shape), frame.index, name=risk
    )
    refuse(
        cell.duplicated(),
        "repeats an earlier id, cause and time",
        "Give each risk once, or add a column `model`.",
    )
    if len(cell) < np.prod(shape):
        lacking = ids.index[np.bincount(person, minlength=len(ids)) * len(ids) < np.prod(shape)]
        raise InputError(
            f"Risks are lacking for the id in row {listed(lacking)} of the outcomes. "
            f"Every id needs all {len(causes)} causes at all {len(times)} times, from every model."
        )
    arrays = np.empty(len(cell))
    arrays[cell] = values
    return Risks(dict(zip(map(str, models), arrays.reshape(shape), strict=True)), causes, times)


def match_causes(y: pd.DataFrame, causes: list[Cause]) -> pd.DataFrame:
    """Spell the events of `y` as `causes` does, and refuse labels that cannot be the same."""
    spelling = dict(zip(label_key(pd.Series(causes, dtype=object)), causes, strict=True))
    found = y["event"].unique()
    own = dict(zip(found, label_key(pd.Series(found, dtype=object)), strict=True))
    unknown = [label for label, key in own.items() if label != 0 and key not in spelling]
    if 0 in causes or (unknown and spelling.keys() - own.values()):
        raise InputError(
            f"The causes {listed(causes)} do not match the events {listed(set(found) - {0})}. "
            "Use the same labels in both files; 0 is censored, and no cause."
        )
    return y.assign(
        event=y["event"].map({label: spelling.get(key, label) for label, key in own.items()})
    )


def _codes(column: pd.Series) -> tuple[np.ndarray, list[Cause]]:
    place, found = pd.factorize(column, use_na_sentinel=False)
    spelled = one_spelling(pd.Series(found))
    refuse(
        pd.Series(spelled.isna().to_numpy()[place], column.index, name=column.name),
        "is missing",
        "Fill it in.",
    )
    labels = [plain_label(label) for label in spelled]
    ordered = sort_causes(set(labels))
    return np.array([ordered.index(label) for label in labels])[place], ordered

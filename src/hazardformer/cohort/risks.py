"""Reading anyone's predicted risks from a long table."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.covariates import read_covariates, read_reported, with_decimal
from hazardformer.cohort.columns.events import NOBODY, match_causes
from hazardformer.cohort.columns.ids import has_ids
from hazardformer.cohort.designs import check_design
from hazardformer.cohort.designs.clusters import same_covariates
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.leaks import find_leaks
from hazardformer.cohort.notes import counted_notes
from hazardformer.cohort.questions import without_questions
from hazardformer.cohort.rows.outcomes import IDENTICAL
from hazardformer.cohort.rows.records import Records, read_records
from hazardformer.cohort.sources import people_table
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.common.labels import Wording
from hazardformer.evaluation.risks import Risks
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.tables import Table, read_table
from hazardformer.io.text import find_columns, identifier, label_key, name_key, one_spelling
from hazardformer.survival.outcomes import Cause, check_times, plain_label, sort_causes

_NEEDED, _NEEDS = ["id", "cause", "time", "risk"], "Risks need id, cause, time and risk."


def read_scored(
    outcomes: Path, path: Path, layout: Layout, fold: str | None, covariates: bool = True
) -> tuple[Cohort, Risks, np.ndarray | None]:
    """Return the people who have risks, with times since any landmark; the risks; and any folds.

    The `covariates` are those that the outcomes' file has, for a model of censoring. Folds are the
    outcomes' column `fold`, or else the column of that name among the risks.
    """
    others = layout.covariates if covariates or layout.cluster == IDENTICAL else []
    table = people_table(outcomes, layout, None if others is None else [*others, fold or ""])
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
        records = without_questions(lambda asked: read_records(table, asked, check), layout)
        cohort = _cohort(records, match_causes(records.y, causes[1]), fold, others != [])
    if cohort.landmark is not None:
        cohort = cohort.reaching(cohort.landmark).at_landmark()
    with in_file(path):
        cohort, person = _with_risks(cohort, long, pd.concat([records.ids, records.left_out]))
        used = long.frame.index.isin(person.index)
        rows, code = replace(long, frame=long.frame[used]), causes[0][used]
        own_rows = records.ids.index[records.ids.isin(cohort.y.index)]
        risks = _read_risks(rows, person, own_rows, (code, causes[1]), layout)
        folds = None if cohort.group is not None else _folds(rows, person, fold)
    cohort = replace(
        cohort,
        name=outcomes.name,
        layout=layout.having(landmark=[]),
        notes=[*cohort.notes, *long.notes],
        sources=checksums(outcomes, path),
    )
    if cohort.group is not None:
        folds = pd.factorize(cohort.group, sort=True)[0]
    return replace(cohort, group=None), risks, folds


def _cohort(records: Records, y: pd.DataFrame, fold: str | None, covariates: bool) -> Cohort:
    """Return everyone with an outcome. Their `group` is their fold, if this file has it."""
    table, layout, index = records.table, records.layout, records.index
    X, notes = _usable_covariates(records, fold) if covariates else (y[[]], [])
    if layout.cluster == IDENTICAL:
        y = y.assign(cluster=same_covariates(X))
    folds = table.frame.rename(columns=name_key).get(name_key(fold)) if fold else None
    return Cohort(
        X.set_axis(index),
        y.set_axis(index),
        layout=layout,
        notes=list(dict.fromkeys([*table.notes, *records.notes, *notes])),
        group=None if folds is None else pd.Series(_codes(folds)[0], index),
        flow=records.flow,
        wording=Wording(time_unit=records.unit),
        counted=not has_ids(table.frame, layout.id),
        aside=read_reported(table, layout, index),
        entry_date=records.entry_date(),
    )


def _usable_covariates(records: Records, fold: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns that a run would take without a question: scores need none of them."""
    names: list[str] = []
    columns: dict[Hashable, pd.Series] = {}
    with suppress(InputError):
        names = records.candidates(fold)[0]
    for name in names:
        with suppress(InputError):
            columns |= read_covariates(records.table, records.layout, [name], {})[0].items()
    X = pd.DataFrame(columns, records.y.index)
    X = X.drop(columns=list(find_leaks(X, records.y, records.layout.keep)))
    unused = joined(repr(name) for name in names if name not in X)
    return X, [f"No model of censoring uses {unused}: not a usable covariate."] * bool(unused)


def _with_risks(cohort: Cohort, long: Table, known: pd.Series) -> tuple[Cohort, pd.Series]:
    """Return those who have risks, and the place among them of each row that holds one of theirs.

    `known` are the ids of all rows of the outcomes, with those that are left out.
    """
    named = "id" if "id" in map(name_key, long.frame.columns) else cohort.layout.id or "id"
    cells = long.frame[find_columns(long.frame, [named], _NEEDS)[0]]
    place, distinct = pd.factorize(cells, use_na_sentinel=False)
    ids = identifier(pd.Series(distinct))
    foreign, scored = ~ids.isin(known).to_numpy(), cohort.y.index.isin(ids)
    # Either file may hold some of the other's people. Strays on both sides are a slip in the ids.
    if cohort.counted or ids.hasnans or not scored.all():
        refuse(
            pd.Series(foreign[place], cells.index, name=cells.name),
            "has an id that the outcomes lack",
            "Use the same ids in both files. Without a column of ids, rows count from 1.",
        )
    if not scored.any():
        raise InputError("Nobody with an outcome has a risk. Check the ids and --landmark.")
    notes = counted_notes(
        {
            "people have no risks, and are not scored": (~scored).sum(),
            "people have risks but no outcome, and are not scored": foreign.sum(),
        }
    )
    cohort = cohort if scored.all() else cohort.only(scored, "With predicted risks")
    person = pd.Series(cohort.y.index.get_indexer(ids)[place], cells.index, name=cells.name)
    return replace(cohort, notes=cohort.notes + notes), person[person >= 0]


def _folds(rows: Table, person: pd.Series, fold: str | None) -> np.ndarray | None:
    """Return each person's fold from the risks, if there is more than one."""
    if not fold and "fold" not in map(name_key, rows.frame.columns):
        return None
    (name,) = find_columns(rows.frame, [fold or "fold"], "Check --fold.")
    codes, folds = _codes(rows.frame[name])[0], np.zeros(person.max() + 1, int)
    folds[person] = codes
    refuse(
        pd.Series(folds[person] != codes, person.index, name=name),
        "differs from the same person's other rows",
        "Give each person one fold, or remove the column.",
    )
    return folds if folds.any() else None


def _read_risks(
    table: Table,
    person: pd.Series,
    own_rows: pd.Index,
    coded: tuple[np.ndarray, list[Cause]],
    layout: Layout,
) -> Risks:
    """Read `time`, `risk` and perhaps `model`, in any order, for these rows of the outcomes."""
    frame, (code, causes) = table.frame, coded
    time, risk = find_columns(frame, ["time", "risk"], _NEEDS)
    numbers = type_columns(frame[[time, risk]], with_decimal(layout, table).decimal)
    values = as_numbers(numbers[risk], "Give a probability from 0 to 1.")
    refuse(
        ~values.between(0, 1), "is missing or outside 0..1", "Give probabilities, not percentages."
    )
    named = frame.rename(columns=name_key).get("model", pd.Series("model", frame.index))
    model, models = _codes(named)
    step, times = pd.factorize(check_times(as_numbers(numbers[time], "Give a time.")), sort=True)
    shape = (len(models), len(own_rows), len(causes), len(times))
    cell = pd.Series(
        np.ravel_multi_index((model, person, code, step), shape), frame.index, name=risk
    )
    refuse(
        cell.duplicated(),
        "repeats an earlier id, cause and time",
        "Give each risk once, or add a column `model`.",
    )
    if len(lacking := own_rows[np.bincount(person) * len(own_rows) < np.prod(shape)]):
        raise InputError(
            f"Risks are lacking for the id in row {listed(lacking)} of the outcomes. "
            f"Every id needs all {len(causes)} causes at all {len(times)} times, from every model."
        )
    arrays = np.empty(len(cell))
    arrays[cell] = values
    return Risks(dict(zip(map(str, models), arrays.reshape(shape), strict=True)), causes, times)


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

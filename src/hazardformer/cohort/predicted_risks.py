"""Risks that any model has predicted, in a long table, and the outcomes to score them on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.leaks import find_leaks
from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.covariate_columns import read_covariates, with_decimal
from hazardformer.cohort.columns.event_codes import match_causes
from hazardformer.cohort.findings import Finding, Review, counted_notes
from hazardformer.cohort.layout import IDENTICAL, NOBODY, Layout
from hazardformer.cohort.reading import records_of_table
from hazardformer.cohort.steps.step1_table import read_people_table
from hazardformer.cohort.steps.step2_roles import possible_covariates
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.cohort.steps.step4_cohort import build_cohort
from hazardformer.cohort.steps.step5_history import with_calendar
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.evaluation.risks import Risks
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.file_table import FileTable, read_table
from hazardformer.io.text import find_columns, has_column, identifier, label_key, one_spelling
from hazardformer.survival.outcomes import Cause, check_times, plain_label, sort_causes

_COLUMNS = ["id", "cause", "time", "risk"]
_COLUMNS_NEEDED = "Risks need id, cause, time and risk."


@dataclass(frozen=True)
class _Labels:
    """A column as its sorted distinct `labels`, and each row's place among them."""

    codes: np.ndarray
    labels: list[Cause]

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        place, distinct = pd.factorize(column, use_na_sentinel=False)
        spelled = one_spelling(pd.Series(distinct))
        missing = pd.Series(spelled.isna().to_numpy()[place], column.index, name=column.name)
        refuse(missing, "is missing", "Fill it in.")
        labels = [plain_label(label) for label in spelled]
        ordered = sort_causes(set(labels))
        return cls(np.array([ordered.index(label) for label in labels])[place], ordered)


def read_scored(
    outcomes: Path, path: Path, layout: Layout, fold: str | None, covariates: bool = True
) -> tuple[Cohort, Risks, np.ndarray | None]:
    """Return the people who have risks, with times since any landmark; the risks; and any folds.

    With `covariates`, those in the file of outcomes are read too, for the model of censoring. The
    folds are in the outcomes' column `fold`, or else in the column of that name among the risks.
    """
    if layout.count:
        raise InputError("Risks are scored person by person. Use --weight in place of --count.")
    covariates = (covariates or layout.cluster == IDENTICAL) and layout.covariates != []
    others = layout.covariates if covariates else []
    table = read_people_table(outcomes, layout, None if others is None else [*others, fold or ""])
    with in_file(path):
        long = read_table(path, _COLUMNS, limit="rows", encoding=layout.encoding)
        causes = _Labels.of(long.labelled(_column(long, "cause")))

    with in_file(outcomes):
        if not layout.censored and _all_are_causes(table, layout, causes.labels):
            layout = layout.having(censored=[NOBODY])
        records = Review.of(partial(records_of_table, table, group=fold), layout).settled()
        cohort = _cohort_of(records, causes.labels, fold, covariates)
        if layout.landmark_column:
            cohort, _ = with_calendar(cohort, records)
    if cohort.landmark is not None:
        cohort = cohort.reaching(cohort.landmark).at_landmark()

    with in_file(path):
        cohort, person = _people_with_risks(
            cohort, long, pd.concat([records.ids, records.left_out])
        )
        causes = replace(causes, codes=causes.codes[long.frame.index.isin(person.index)])
        long = long.rows(person.index)
        outcome_rows = records.ids.index[records.ids.isin(cohort.y.index)]
        risks = _read_risks(long, person, outcome_rows, causes, layout)
        if cohort.group is None:
            folds = _folds_among_risks(long, person, fold)
        else:
            folds = pd.factorize(cohort.group, sort=True)[0]
    cohort = replace(
        cohort,
        name=outcomes.name,
        layout=layout.having(landmark=[], landmark_column=None),
        own_landmark=None,
        notes=[*cohort.notes, *long.notes],
        group=None,
        sources=checksums(outcomes, path),
    )
    return cohort, risks, folds


def _column(table: FileTable, name: str, remedy: str = _COLUMNS_NEEDED) -> pd.Series:
    return table.frame[find_columns(table.frame, [name], remedy)[0]]


def _all_are_causes(table: FileTable, layout: Layout, causes: list[Cause]) -> bool:
    """Tell whether every code of the event has a risk, so that none can mean censored."""
    if not has_column(table.frame, layout.event):
        return False
    codes = label_key(pd.Series(_column(table, layout.event).unique()))
    return bool(codes.isin(list(map(str, causes))).all())


def _cohort_of(records: Records, causes: list[Cause], fold: str | None, covariates: bool) -> Cohort:
    """Return everyone with an outcome. Their `group` is their fold, if this file has it."""
    matched = replace(records, y=match_causes(records.y, causes))
    if covariates:
        X, dates, notes = _usable_covariates(records, fold)
        cohort = build_cohort(matched, X, records.layout, notes, dates)
    else:
        cohort = build_cohort(matched, records.y[[]], records.layout)
    if fold and has_column(records.table.frame, fold):
        folds = _Labels.of(_column(records.table, fold)).codes
        return replace(cohort, group=pd.Series(folds, records.index))
    return cohort


def _usable_covariates(
    records: Records, fold: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the covariates and dates that raise no finding, and a note on the other columns.

    Scores need none of them, so a column that is not usable does not stop the run.
    """
    layout = records.layout
    names: list[str] = []
    with suppress(InputError):
        names, _ = possible_covariates(records.table.frame, layout, fold, records.design_columns)
    values = {}
    dates = {}
    for name in names:
        with suppress(InputError):
            read = read_covariates(records.table, layout, [name], {})
            if not isinstance(read, Finding):
                values.update(read.values.items())
                dates.update(read.dates.items())
    usable = pd.DataFrame(values | dates, records.y.index)
    leaks = find_leaks(usable, records.y, layout.keep)
    X = usable[[name for name in values if name not in leaks]]
    unused = joined(repr(name) for name in names if name not in X)
    notes = [f"The model of censoring has no term for {unused}: not a usable covariate."]
    return X, usable[[name for name in dates if name not in leaks]], notes if unused else []


def _people_with_risks(
    cohort: Cohort, long: FileTable, known_ids: pd.Series
) -> tuple[Cohort, pd.Series]:
    """Return those who have risks, and for each row of their risks the person's place.

    The `known_ids` are those of all rows of the outcomes, including any that are left out.
    """
    cells = _column(long, "id" if has_column(long.frame, "id") else cohort.layout.id_column)
    place, distinct = pd.factorize(cells, use_na_sentinel=False)
    ids = identifier(pd.Series(distinct))
    unknown = ~ids.isin(known_ids).to_numpy()
    scored = cohort.y.index.isin(ids)
    # Either file may hold only some of the other's people. If each has people that the other
    # lacks, the ids are probably wrong.
    if cohort.counted or ids.hasnans or not scored.all():
        refuse(
            pd.Series(unknown[place], cells.index, name=cells.name),
            "has an id that the outcomes lack",
            "Use the same ids in both files. Without a column of ids, rows count from 1.",
        )
    if not scored.any():
        raise InputError("Nobody with an outcome has a risk. Check the ids and --landmark.")
    counts = {
        "people have no risks, and are not scored": (~scored).sum(),
        "people have risks but no outcome, and are not scored": unknown.sum(),
    }
    if not scored.all():
        cohort = cohort.only(scored, "With predicted risks")
    person = pd.Series(cohort.y.index.get_indexer(ids)[place], cells.index, name=cells.name)
    return replace(cohort, notes=cohort.notes + counted_notes(counts)), person[person >= 0]


def _folds_among_risks(long: FileTable, person: pd.Series, fold: str | None) -> np.ndarray | None:
    """Return each person's fold from the table of risks, if there is more than one."""
    if not fold and not has_column(long.frame, "fold"):
        return None
    column = _column(long, fold or "fold", "Check --fold.")
    codes = _Labels.of(column).codes
    folds = np.zeros(person.max() + 1, int)
    folds[person] = codes
    refuse(
        pd.Series(folds[person] != codes, person.index, name=column.name),
        "differs from the same person's other rows",
        "Give each person one fold, or remove the column.",
    )
    return folds if folds.any() else None


def _read_risks(
    long: FileTable, person: pd.Series, outcome_rows: pd.Index, causes: _Labels, layout: Layout
) -> Risks:
    """Read `time`, `risk` and perhaps `model` from rows in any order."""
    frame = long.frame
    time, risk = find_columns(frame, ["time", "risk"], _COLUMNS_NEEDED)
    numbers = type_columns(frame[[time, risk]], with_decimal(layout, long).decimal)
    values = as_numbers(numbers[risk], "Give a probability from 0 to 1.")
    refuse(
        ~values.between(0, 1), "is missing or outside 0..1", "Give probabilities, not percentages."
    )
    named = (
        _column(long, "model") if has_column(frame, "model") else pd.Series("model", frame.index)
    )
    models = _Labels.of(named)
    step, times = pd.factorize(check_times(as_numbers(numbers[time], "Give a time.")), sort=True)

    shape = (len(models.labels), len(outcome_rows), len(causes.labels), len(times))
    cell = np.ravel_multi_index((models.codes, person, causes.codes, step), shape)
    refuse(
        pd.Series(cell, frame.index, name=risk).duplicated(),
        "repeats an earlier id, cause and time",
        "Give each risk once, or add a column `model`.",
    )
    risks_of_a_person = len(models.labels) * len(causes.labels) * len(times)
    incomplete = outcome_rows[np.bincount(person) < risks_of_a_person]
    if len(incomplete):
        raise InputError(
            f"Risks are missing for the id in row {listed(incomplete)} of the outcomes. Every id "
            f"needs all {len(causes.labels)} causes at all {len(times)} times, from every model."
        )
    risks = np.empty(len(cell))
    risks[cell] = values
    by_model = dict(zip(map(str, models.labels), risks.reshape(shape), strict=True))
    return Risks(by_model, causes.labels, times)

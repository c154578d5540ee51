"""From a user's files or frames to a checked cohort."""

from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.covariates import (
    ask_about_leaks,
    check_names,
    read_covariates,
    read_reported,
    typed_columns,
)
from hazardformer.cohort.columns.ids import has_ids
from hazardformer.cohort.columns.stset import with_stset
from hazardformer.cohort.designs import check_design
from hazardformer.cohort.designs.clusters import check_copies, same_covariates
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import Answer, Question, without_questions
from hazardformer.cohort.rows.outcomes import IDENTICAL
from hazardformer.cohort.rows.records import read_records
from hazardformer.cohort.rows.start_stop import changing
from hazardformer.cohort.rows.visits import with_visits
from hazardformer.cohort.sources import (
    VISITS,
    people_table,
    place_of,
    visits_table,
    with_sources,
)
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file, refuse
from hazardformer.common.labels import Wording
from hazardformer.io.formats.request import Choice, UndecodableError
from hazardformer.io.frames import Frame, Source
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, one_spelling


def read_cohort(
    path: str | Path | Frame, visits: str | Path | Frame | None = None, **settings: Any
) -> Cohort:
    """Read and check a cohort, and any visits, each from a file or a pandas or polars frame.

    The `settings` are those under `cohort` in `conf/base/parameters.yml`, such as `time`,
    `event`, `censored`, `entry`, `weight`, `cluster`, `exclude`, `missing` and `landmark`.
    """
    measured = None if visits is None or (isinstance(visits, str) and not visits) else visits
    return read_files(
        _source(path), None if measured is None else _source(measured), Layout.checked(settings)
    )


def _source(given: str | Path | Frame) -> Source:
    return Path(given) if isinstance(given, str | PathLike) else given


def read_files(
    source: Source, visits: Source | None, layout: Layout, group: str | None = None
) -> Cohort:
    """Read a cohort. The column `group` is kept apart from the covariates, to validate by."""
    others = None if layout.covariates is None else [*layout.covariates, group or ""]
    measured = None if visits is None else (place_of(visits, VISITS), visits_table(visits, layout))

    @cache
    def table(sheet: str | None, encoding: str | None) -> Table:
        try:
            return people_table(source, layout.having(sheet=sheet, encoding=encoding), others)
        except Choice as choice:
            first, *rest = (Answer(sheet=name) for name in choice.sheets)
            raise Question(str(choice), others=rest, **first) from None
        except UndecodableError as error:
            if encoding:
                raise
            # Latin-1 serves only to read on, and so to find the other questions.
            raise Question(str(error), likely=False, encoding="latin-1") from None

    def read(asked: Layout) -> Cohort:
        return _checked(
            (place_of(source), table(asked.sheet, asked.encoding)), measured, group, asked
        )

    return with_sources(without_questions(read, layout), source, visits)


def from_tables(
    people: tuple[Path, Table], visits: tuple[Path, Table] | None, layout: Layout, group: str | None
) -> Cohort:
    """Check the tables of people and of visits, each with the file that it came from."""
    cohort = without_questions(partial(_checked, people, visits, group), layout)
    return replace(cohort, sources=checksums(people[0], visits and visits[0]))


def _checked(
    people: tuple[Path, Table], visits: tuple[Path, Table] | None, group: str | None, layout: Layout
) -> Cohort:
    (path, table), measured = people, visits and visits[1]
    with in_file(path):
        check_names(layout, [each for each in (table, measured) if each])
        cohort = replace(_people(table, group, measured is None, layout), name=path.name)
    if visits is None:
        return cohort
    with in_file(visits[0]):
        return with_visits(cohort, measured, cohort.layout)


def _people(table: Table, group: str | None, own_visits: bool, layout: Layout) -> Cohort:
    """Check a table of people. With `own_visits`, any come from its own later rows."""
    table = replace(table, notes=list(table.notes))
    layout = with_stset(layout, table.frame)
    records = read_records(table, layout, partial(check_design, group=group))
    table, y, index = records.table, records.y, records.index
    if (y["event"] == 0).all():
        raise InputError("Everyone is censored. Check the outcome's columns (--event, --censored).")
    names, aside = records.candidates(group)
    measured, later = None, changing(records.intervals, layout) if records.intervals else []
    later = [name for name in later if name in names]
    if records.intervals and later and own_visits and layout.landmark:
        keys = [layout.id or "id", layout.visit_time]
        measured = replace(records.intervals, frame=records.intervals.frame[keys + later])
        names = [name for name in names if name not in later]
    X, dates, notes = read_covariates(table, records.layout, names, aside)
    if at_entry := joined(repr(name) for name in later if name in X):
        notes.append(
            f"The values of {at_entry} are those at entry. With --landmark, later rows up to the "
            "landmark become visits."
        )
    ask_about_leaks(X.join(dates), y, layout)
    if layout.cluster == IDENTICAL:
        y = y.assign(cluster=same_covariates(X))
    elif not layout.cluster:
        check_copies(X, y)
    cohort = Cohort(
        X.set_axis(index),
        y.set_axis(index),
        layout=layout,
        notes=list(dict.fromkeys([*table.notes, *records.notes, *notes])),
        group=None if group is None else _groups(table, records.layout, group).set_axis(index),
        flow=records.flow,
        wording=Wording(time_unit=records.unit),
        counted=not has_ids(table.frame, layout.id),
        aside=read_reported(table, records.layout, index),
        entry_date=records.entry_date(dates),
    )
    return with_visits(cohort, measured, records.layout) if own_visits else cohort


def _groups(table: Table, layout: Layout, name: str) -> pd.Series:
    names = find_columns(table.frame, [name], "Validation splits by it.")
    column = typed_columns(table, layout, names).iloc[:, 0]
    refuse(column.isna(), "is missing", "Validation splits by it: fill it in, or remove the row.")
    return column if column.dtype.kind in "fM" else one_spelling(column)

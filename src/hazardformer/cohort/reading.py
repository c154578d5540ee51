"""The reader: from a user's files or frames to a checked cohort, in five steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Unpack

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.stset import with_stset
from hazardformer.cohort.findings import Finding, Review, about_file
from hazardformer.cohort.histories.log import Log
from hazardformer.cohort.histories.moments import Calendar
from hazardformer.cohort.histories.visits_file import VisitsFile, names_in, read_visits_file
from hazardformer.cohort.layout import CohortSettings, Layout, shows_settings
from hazardformer.cohort.panels.panel_records import panel_records
from hazardformer.cohort.panels.signs import unless_a_panel
from hazardformer.cohort.panels.wave_columns import repeated_names
from hazardformer.cohort.steps.step1_table import (
    VISITS,
    people_table_or_finding,
    place_of,
)
from hazardformer.cohort.steps.step2_roles import find_roles, refuse_unknown_columns
from hazardformer.cohort.steps.step3_records import Records, read_records
from hazardformer.cohort.steps.step4_cohort import (
    cohort_with_all_covariates,
    with_sources,
)
from hazardformer.cohort.steps.step5_history import add_visits, check_date_of_entry, with_calendar
from hazardformer.common.errors import InputError
from hazardformer.io.file_table import FileTable
from hazardformer.io.sources import Frame, Source
from hazardformer.io.text import has_column


@shows_settings
def read_cohort(
    path: str | Path | Frame,
    visits: str | Path | Frame | None = None,
    **settings: Unpack[CohortSettings],
) -> Cohort:
    """Read a cohort from a file or a frame, and check it.

    Each person needs an outcome, and covariates that were known at entry. By default the outcome
    is in the columns `time` and `event` (0 = censored), and every other column is a covariate.

    The reader does not guess. If the file can be read in two ways, or shows signs of a leak of the
    outcome or of a study design that you have not named, one error lists everything to settle.

    Parameters
    ----------
    path : str, Path or DataFrame
        A text, Excel, Parquet, R, Stata, SPSS or SAS file, or a pandas or polars frame.
    visits : str, Path or DataFrame, optional
        The people's histories. Either a log of records, with the columns `id`, `time`, `code` and
        perhaps `value` (or MEDS's names), or visits, with `id`, `visit_time` and a column for each
        measurement. Times may be dates, and may precede entry. A path may be a folder of Parquet
        files.
    **settings
        Which column is which, such as `time`, `event`, `endpoints`, `entry`, `weight`, `cluster`,
        `exclude`, `missing` and `landmark`. `help(read_cohort)` explains each.

    Returns
    -------
    Cohort
        Its `X` and `y` go to a model's `fit`. Its `notes` say what was left out or converted.

    Raises
    ------
    InputError
        If the file cannot be used as it is. The message names the column, the rows and a remedy.

    Examples
    --------
    >>> import pandas as pd
    >>> from hazardformer import read_cohort
    >>> data = pd.DataFrame(
    ...     {
    ...         "years": [2.5, 4.0, 1.2, 6.3],
    ...         "status": ["dead", "alive", "dementia", "alive"],
    ...         "bmi": [31.0, 24.5, -9, 27.2],
    ...     }
    ... )
    >>> cohort = read_cohort(data, time="years", event="status", censored="alive", missing=-9)
    >>> cohort.y["event"].tolist()
    ['dead', 0, 'dementia', 0]
    >>> cohort.X["bmi"].tolist()
    [31.0, 24.5, nan, 27.2]
    """
    layout = Layout.checked(dict(settings))
    if visits is None or (isinstance(visits, str) and not visits):
        return read_files(_as_source(path), None, layout)
    return read_files(_as_source(path), _as_source(visits), layout)


def _as_source(given: str | Path | Frame) -> Source:
    return Path(given) if isinstance(given, str | PathLike) else given


def read_files(
    source: Source,
    visits: Source | None,
    layout: Layout,
    group: str | None = None,
    notes: Sequence[str] = (),
) -> Cohort:
    """Read a cohort, or raise one error with all findings.

    Validation splits by the column `group`, which is kept apart from the covariates. The `notes`
    are those of an earlier reading, if the source is a frame that was made from a file.
    """
    cohort = review_files(source, visits, layout, group).settled()
    cohort = replace(cohort, notes=list(dict.fromkeys([*notes, *cohort.notes])))
    return with_sources(cohort, source, visits)


def review_files(
    source: Source, visits: Source | None, layout: Layout, group: str | None = None
) -> Review[Cohort]:
    """Run all five steps, and return the cohort or else the findings. Errors are findings too."""
    others = None if layout.covariates is None else [*layout.covariates, group or ""]
    visits_table = None
    if visits is not None:
        try:
            visits_table = (place_of(visits, VISITS), read_visits_file(visits, layout))
        except InputError as error:
            return Review.stopped_by(error)
    log = visits_table[1] if visits_table and isinstance(visits_table[1], Log) else None
    if log and others:
        others.append(log.columns.id)

    @cache  # trying an answer does not read the file again
    def people_table(sheet: str | None, encoding: str | None) -> FileTable | Finding:
        return people_table_or_finding(
            source, layout.having(sheet=sheet, encoding=encoding), others
        )

    def read(settings: Layout) -> Cohort | Finding:
        table = people_table(settings.sheet, settings.encoding)
        if isinstance(table, Finding):
            return table
        if log and not settings.id and not has_column(table.frame, "id"):
            named_alike = has_column(table.frame, log.columns.id)
            settings = settings.having(id=log.columns.id) if named_alike else settings
        return cohort_of_tables((place_of(source), table), visits_table, settings, group)

    return Review.of(read, layout)


def cohort_of_tables(
    people: tuple[Path, FileTable],
    visits: tuple[Path, VisitsFile] | None,
    layout: Layout,
    group: str | None,
) -> Cohort | Finding:
    """Run steps 2 to 5 on tables that are already read. Each follows what messages call it."""
    path, table = people

    def read_people() -> tuple[Cohort, FileTable | None, Calendar | None] | Finding:
        names = [*table.frame, *repeated_names(table, layout)]
        refuse_unknown_columns(layout, [*names, *(names_in(visits[1]) if visits else ())])
        records = records_of_table(table, layout, group)
        if isinstance(records, Finding):
            return records
        remembered = with_stset(layout, table.frame)
        found = cohort_with_all_covariates(records, remembered, group, visits is not None)
        if isinstance(found, Finding):
            return found
        cohort, own_visits = found
        if visits is None and own_visits is None:
            if layout.landmark or layout.landmark_column:
                raise InputError("A landmark (--landmark) needs visits or records (--visits).")
            return cohort, None, None
        if visits and (finding := check_date_of_entry(records, visits[1], layout)):
            return finding
        cohort, calendar = with_calendar(cohort, records)
        return cohort, own_visits, calendar

    found = about_file(path, read_people)
    if isinstance(found, Finding):
        return found
    cohort, own_visits, calendar = found
    cohort = replace(cohort, name=path.name)
    place, history = visits or (path, own_visits)
    if history is None:
        return cohort
    return about_file(place, lambda: add_visits(cohort, history, calendar if visits else None))


def records_of_table(
    table: FileTable, layout: Layout, group: str | None = None, ask_about_design: bool = True
) -> Records | Finding:
    """Run steps 2 and 3. Of a panel they read the deaths and the design, and it adds the rest."""

    def read(people: FileTable, settings: Layout) -> Records | Finding:
        roles = find_roles(people, settings)
        if isinstance(roles, Finding):
            return roles
        return read_records(people, roles, group, ask_about_design)

    if layout.is_panel:
        records = panel_records(table, layout, read)
    elif ask_about_design and not layout.as_diagnosed:
        records = unless_a_panel(table, layout, read)
    else:
        records = read(table, layout)
    return records if isinstance(records, Finding) else records.with_composite_causes()

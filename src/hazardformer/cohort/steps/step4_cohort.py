"""Step 4: from records to a cohort, with its covariates."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hazardformer.cohort.checks.clusters import check_copies
from hazardformer.cohort.checks.leaks import check_leaks
from hazardformer.cohort.checks.other_endpoints import with_competing_causes
from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.covariate_columns import (
    read_covariates,
    read_group,
    read_reported,
    read_unchosen,
    typed_columns,
)
from hazardformer.cohort.columns.event_codes import composite_names
from hazardformer.cohort.columns.ids import has_ids
from hazardformer.cohort.columns.time_scales import years_after_entry
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import IDENTICAL, Layout
from hazardformer.cohort.rows.counts import expanded
from hazardformer.cohort.rows.start_stop import changing_columns
from hazardformer.cohort.rules import TimeRules
from hazardformer.cohort.steps.step1_table import VISITS
from hazardformer.cohort.steps.step2_roles import possible_covariates
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, listed
from hazardformer.common.labels import IN_A_YEAR, StudyLabels
from hazardformer.common.limits import LIMITS
from hazardformer.io.file_table import FileTable
from hazardformer.io.sources import Source
from hazardformer.io.text import TEXT, name_key
from hazardformer.survival.outcomes import sort_causes
from hazardformer.survival.panel import DEATH


def build_cohort(
    records: Records,
    X: pd.DataFrame,
    layout: Layout,
    notes: Iterable[str] = (),
    dates: pd.DataFrame | None = None,
    group: pd.Series | None = None,
) -> Cohort:
    """Join records and covariates in the same order. Every cohort from a file is built here.

    `layout` holds the settings to remember. `dates` are columns that may give the date of entry.
    """
    index = records.index
    X = X.set_axis(index)
    y = records.y.set_axis(index).drop(columns="count", errors="ignore")
    if layout.cluster == IDENTICAL:
        y = y.assign(cluster=_labels_of_equal_rows(X))
    entry_date = records.entry_date
    if entry_date is None and dates is not None:
        entry_date = _latest_date(dates)
    # A reader could take a panel's plain "death" for all deaths.
    names = {DEATH: "death without illness"} if "last_well" in y else {}
    labels = StudyLabels(
        time_unit=records.unit,
        cause_names=names | layout.cause_names,
        columns=records.table.column_labels(X),
    )
    cohort = Cohort(
        X,
        y,
        layout=layout,
        notes=list(dict.fromkeys([*records.table.notes, *records.notes, *notes])),
        flow=records.flow,
        labels=labels,
        counted=not has_ids(records.table.frame, layout.id),
        aside=read_reported(records.table, records.layout, index),
        entry_date=None if entry_date is None else entry_date.set_axis(index),
        group=None if group is None else group.set_axis(index),
    )
    return expanded(cohort, records.y["count"]) if "count" in records.y else cohort


def _labels_of_equal_rows(X: pd.DataFrame) -> pd.Series:
    """Label each row by its values, in the same way in every file that has them."""
    if X.columns.empty:
        return pd.Series(range(len(X)), X.index).astype(TEXT)
    return pd.util.hash_pandas_object(X.sort_index(axis=1), index=False).astype(TEXT)


def _latest_date(dates: pd.DataFrame) -> pd.Series | None:
    """Of the dates that are known at entry, the latest is that of the entry itself."""
    names = [name for name in dates if not TimeRules.BIRTH_NAME.search(name_key(name))]
    medians = dates[names].median().dropna()
    return dates[medians.idxmax()] if len(medians) else None


def cohort_with_all_covariates(
    records: Records, layout: Layout, group: str | None, has_visits_file: bool
) -> tuple[Cohort, FileTable | None] | Finding:
    """Take every column without another role as a covariate, and check them.

    With a landmark and no file of visits, columns that change between a person's rows are visits.
    Those are returned beside the cohort.
    """
    if (records.y["event"] == 0).all():
        raise InputError("Everyone is censored. Check the outcome's columns (--event, --censored).")
    _refuse_absent_parts(records)
    if layout.count and has_visits_file:
        raise InputError("Rows that stand for several people (--count) cannot have visits.")
    table = records.table
    names, unused = possible_covariates(table.frame, records.layout, group, records.design_columns)
    changing = []
    visits = None
    if records.own_visits:
        changing = [name for name in changing_columns(records.own_visits, layout) if name in names]
        if changing and (layout.landmark or layout.landmark_column) and not has_visits_file:
            columns = [layout.id_column, layout.visit_time, *changing]
            visits = replace(records.own_visits, frame=records.own_visits.frame[columns])
            names = [name for name in names if name not in changing]

    covariates = read_covariates(table, records.layout, names, unused)
    if isinstance(covariates, Finding):
        return covariates
    X = covariates.values
    if X.shape[1] and X.isna().all(axis=None) and visits is None and not has_visits_file:
        raise InputError("Every covariate is empty for the people who have an outcome.")
    leaks = check_leaks(X.join(covariates.dates), records.y, layout)
    unchosen = read_unchosen(table, records.layout)
    dates = _dates_as_times(covariates.dates.join(unchosen.dates), records)
    columns = X.join(unchosen.values.drop(columns=dates.columns, errors="ignore"))
    if finding := with_competing_causes(leaks, columns, dates, records.y, records.layout):
        return finding
    if not (layout.cluster or layout.count) and (finding := check_copies(X, records.y)):
        return finding

    notes = list(covariates.notes)
    taken_at_entry = joined(repr(name) for name in changing if name in X)
    if taken_at_entry:
        notes.append(
            f"The values of {taken_at_entry} are those at entry. With --landmark, later rows up to "
            "the landmark become visits."
        )
    groups = None if group is None else read_group(table, records.layout, group)
    return build_cohort(records, X, layout, notes, covariates.dates, groups), visits


def _refuse_absent_parts(records: Records) -> None:
    """Refuse a code of a composite cause that nobody has: it is likely a typing error."""
    names = records.layout.cause_names
    present = {str(code).casefold() for code in (*records.codes, *records.layout.endpoints)}
    absent = composite_names(names, records.codes).keys() - present
    if absent:
        raise InputError(
            f"There is no cause {listed(sorted(absent))} to name (--cause-name). The causes are "
            f"{listed(sort_causes(set(records.codes)), LIMITS['causes'])}."
        )


def _dates_as_times(dates: pd.DataFrame, records: Records) -> pd.DataFrame:
    """Put the unused `dates`, and any later years, on the scale of a time that came from dates."""
    if records.entry_date is None:
        return dates[[]]
    if records.unit == "years":
        later = [
            n
            for n in years_after_entry(records.table, records.layout)
            if n in records.design_columns
        ]
        dates = dates.join(typed_columns(records.table, records.layout, later).select_dtypes(float))
    since_entry = IN_A_YEAR.get(str(records.unit), 1) * dates.sub(records.entry_date, axis=0)
    return since_entry.add(records.y.get("entry", 0), axis=0)


def with_sources(cohort: Cohort, people: Source, visits: Source | None) -> Cohort:
    """Record the SHA-256 of each file, and of the cohort's values if any came from a frame."""
    given = [source for source in (people, visits) if source is not None]
    files = [source for source in given if isinstance(source, Path)]
    sources = checksums(*files)
    if len(files) < len(given):
        sources[VISITS if isinstance(people, Path) else cohort.name] = cohort.digest()
    return replace(cohort, sources=sources)

"""A second cohort, on which to validate a model of the first. It has the model's covariates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.event_codes import match_causes
from hazardformer.cohort.findings import Review
from hazardformer.cohort.histories.visits_file import NO_MATCH
from hazardformer.cohort.layout import INVERSE, Layout
from hazardformer.cohort.new_people import NewPeople, PeopleFile, with_training_settings
from hazardformer.cohort.reading import records_of_table
from hazardformer.cohort.steps.step1_table import place_of, read_people_table
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.cohort.steps.step4_cohort import build_cohort, with_sources
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.io.file_table import FileTable
from hazardformer.io.sources import Source
from hazardformer.io.text import has_column
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.outcomes import Cause

_FRAME_NAME = "the second table of people"


def read_second(source: Source, visits: Source | None, first: Cohort) -> Cohort:
    """Read a cohort that is laid out like the first."""
    landmarks = first.training_landmarks
    training = prepare(first.X, first.y, first.visits, landmarks, covariates=list(first.X))
    fitted = training.preprocessor
    path = place_of(source, _FRAME_NAME)
    names = [column.name for column in fitted.columns] + fitted.event_codes
    table = read_people_table(source, first.layout, names, _FRAME_NAME)
    layout, notes = _without_absent_design(table, first, path.name)
    file = PeopleFile(path, visits, layout, fitted, max(layout.landmark, default=None), strict=True)
    cohort = _read_like_training(
        file, table, first.causes, "entry" in first.y, ask_about_design=False
    )
    return with_sources(replace(cohort, notes=notes + cohort.notes), source, visits)


def read_for_model(
    source: Source,
    visits: Source | None,
    layout: Layout,
    fitted: Preprocessor,
    causes: list[Cause],
    delayed_entry: bool,
) -> Cohort:
    """Read a cohort for a saved model. What the layout leaves open is as it was in training."""
    layout = with_training_settings(layout, fitted)
    # The model's own causes decide which codes are one composite cause.
    own = set(map(str, causes))
    parts = {c: name for c, name in layout.cause_names.items() if name in own and str(c) not in own}
    layout = layout.having(cause_names=parts | {name: name for name in parts.values()})
    if delayed_entry and not (layout.entry or layout.origin):
        layout = layout.having(entry="entry")
    names = [column.name for column in fitted.columns] + fitted.event_codes
    if not layout.landmark:
        layout = layout.having(landmark_column=layout.landmark_column or fitted.landmark_column)
    landmarks = [] if layout.landmark_column else layout.landmark or fitted.landmarks
    # A column that was a covariate in training is not asked about again.
    keep = [*layout.keep, *(name for name in names if name != layout.entry)]
    layout = layout.having(landmark=landmarks, keep=keep)
    file = PeopleFile(place_of(source), visits, layout, fitted, max(landmarks, default=None))
    table = read_people_table(source, layout, names)
    cohort = _read_like_training(file, table, causes, delayed_entry, ask_about_design=True)
    return with_sources(cohort, source, visits)


def _read_like_training(
    file: PeopleFile,
    table: FileTable,
    causes: list[Cause],
    delayed_entry: bool,
    ask_about_design: bool,
) -> Cohort:
    with in_file(file.path):
        read = partial(records_of_table, table, ask_about_design=ask_about_design)
        records = _with_training_outcomes(
            Review.of(read, file.layout).settled(), causes, delayed_entry
        )
    needs_visits = bool(file.fitted.measurements)
    if file.visits is None:
        visits_fit = not needs_visits or records.own_visits is not None
    else:
        visits_fit = needs_visits
    if not visits_fit:
        raise InputError(
            "Give visits for both cohorts (--visits, --validation-visits), or neither."
        )

    layout = records.layout
    if records.entry_date is not None:
        layout = layout.having(entry_date=layout.entry or layout.origin, time_unit=records.unit)
    people = file.checked(records.table, records.ids, layout, records.own_visits)
    if people.visits is not None and people.visits.empty:
        raise InputError(f"{file.name}: {NO_MATCH}")
    with in_file(file.path):
        cohort = build_cohort(records, people.X, file.layout)
    notes = [f"In {file.name}: {note}" for note in (*people.notes, *records.notes)]
    notes += _unusual_notes(people, file.name)
    cohort = replace(cohort, name=file.name, visits=people.visits, notes=notes)
    if isinstance(people.landmark, np.ndarray):
        cohort = replace(cohort, own_landmark=pd.Series(people.landmark, cohort.X.index))
        covered = file.fitted.covers(people.landmark)
        cohort = cohort.only(covered, "With a landmark in the range of training")
        return cohort.reaching(people.landmark[covered])
    return cohort.reaching(min(file.layout.landmark)) if file.layout.landmark else cohort


def _with_training_outcomes(records: Records, causes: list[Cause], delayed_entry: bool) -> Records:
    """Give the outcomes the causes and the time scale of training, or refuse them."""
    y = match_causes(records.y, causes)
    unknown = ~y["event"].isin([0, *causes]).rename(records.layout.event)
    refuse(unknown, "has a cause that the first cohort lacks", f"Use {listed(causes)}.")
    if "entry" in y and not delayed_entry:
        raise InputError(
            f"Column {records.layout.entry!r} shows delayed entry, which the first cohort lacks. "
            "Give both cohorts on one time scale."
        )
    if delayed_entry:
        y = y.assign(entry=y.get("entry", 0.0))
    return replace(records, y=y)


def _unusual_notes(people: NewPeople, file_name: str) -> list[str]:
    if people.unusual.empty:
        return []
    return [
        f"In {file_name}, {listed(cells['column'].unique())} has {problem}. Check it."
        for problem, cells in people.unusual.groupby("problem")
    ]


def _without_absent_design(
    table: FileTable, first: Cohort, file_name: str
) -> tuple[Layout, list[str]]:
    """Go without the weights, clusters or unused entry whose columns only the first cohort has."""
    layout = first.layout
    optional = {"weight": layout.weight}
    if layout.names_clusters:
        optional["cluster"] = layout.cluster
    if not ("entry" in first.y or layout.cause_dates or layout.ill):
        optional["entry"] = layout.entry
    notes = []
    for role, setting in optional.items():
        if setting:
            names = [setting, *setting.removeprefix(INVERSE).split(",")]
            if not any(has_column(table.frame, name) for name in names):
                layout = layout.having(**{role: None})
                notes.append(
                    f"{file_name} has no column {setting!r}, and is scored without --{role}."
                )
    return layout, notes

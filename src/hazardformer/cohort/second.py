"""A second cohort, on which to validate a model of the first."""

from dataclasses import replace

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.covariates import read_reported
from hazardformer.cohort.columns.events import match_causes
from hazardformer.cohort.columns.ids import has_ids
from hazardformer.cohort.designs import check_design
from hazardformer.cohort.designs.clusters import same_covariates
from hazardformer.cohort.layout import INVERSE, Layout
from hazardformer.cohort.new_people import PeopleFile, like_training
from hazardformer.cohort.questions import without_questions
from hazardformer.cohort.rows.outcomes import IDENTICAL, NO_CLUSTERS
from hazardformer.cohort.rows.records import DesignCheck, read_records
from hazardformer.cohort.sources import people_table, place_of, with_sources
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.common.labels import Wording
from hazardformer.io.frames import Source
from hazardformer.io.tables import Table
from hazardformer.io.text import name_key
from hazardformer.preprocessing.preprocessor import Preprocessor, prepare
from hazardformer.survival.outcomes import Cause

SECOND = "the second table of people"


def read_second(source: Source, visits: Source | None, first: Cohort) -> Cohort:
    """Read a cohort that is laid out like the first."""
    fitted = prepare(first.X, first.y, first.visits, first.layout.landmark).preprocessor
    path = place_of(source, SECOND)
    table = people_table(source, first.layout, [column.name for column in fitted.columns], path)
    layout, notes = _own_design(table, first, path.name)
    file = PeopleFile(path, visits, layout, fitted, first.landmark, strict=True)
    cohort = _checked(file, table, first.causes, "entry" in first.y, None)
    return with_sources(replace(cohort, notes=notes + cohort.notes), source, visits)


def read_for_model(
    source: Source,
    visits: Source | None,
    layout: Layout,
    fitted: Preprocessor,
    causes: list[Cause],
    delayed_entry: bool,
) -> Cohort:
    """Read a cohort for a saved model's columns. What the layout leaves open is as in training."""
    layout, names = like_training(layout, fitted), [column.name for column in fitted.columns]
    layout = layout.having(
        landmark=layout.landmark or fitted.landmarks[:1],
        entry=layout.entry or ("entry" if delayed_entry and not layout.origin else None),
    )
    # A column that was a covariate in training is not asked about again.
    layout = layout.having(keep=[*layout.keep, *(name for name in names if name != layout.entry)])
    file = PeopleFile(place_of(source), visits, layout, fitted, next(iter(layout.landmark), None))
    table = people_table(source, layout, names)
    return with_sources(_checked(file, table, causes, delayed_entry, check_design), source, visits)


def _checked(
    file: PeopleFile,
    table: Table,
    causes: list[Cause],
    delayed_entry: bool,
    check: DesignCheck | None,
) -> Cohort:
    with in_file(file.path):
        records = without_questions(lambda asked: read_records(table, asked, check), file.layout)
        y, layout = match_causes(records.y, causes), records.layout
        foreign = ~y["event"].isin([0, *causes]).rename(layout.event)
        refuse(foreign, "has a cause that the first cohort lacks", f"Use {listed(causes)}.")
        if "entry" in y and not delayed_entry:
            raise InputError(
                f"Column {layout.entry!r} shows delayed entry, which the first cohort lacks. Give "
                "both cohorts on one time scale."
            )
        aside = read_reported(records.table, layout, records.index)
    if (file.visits is None) == bool(file.fitted.measurements) and not (
        file.visits is None and records.intervals
    ):
        raise InputError(
            "Give visits for both cohorts (--visits, --validation-visits), or neither."
        )
    people = file.of(records.table, records.ids, layout, records.intervals)
    y = y.set_axis(records.index)
    if delayed_entry:
        y["entry"] = y.get("entry", 0.0)
    if layout.cluster == IDENTICAL:
        y["cluster"] = same_covariates(people.X)
    notes = [f"In {file.name}: {note}" for note in (*people.notes, *records.notes)]
    for problem, cells in people.unusual.groupby("problem") if len(people.unusual) else ():
        notes.append(f"In {file.name}, {listed(cells['column'].unique())} has {problem}. Check it.")
    cohort = Cohort(
        people.X,
        y,
        file.name,
        people.visits,
        file.layout,
        notes,
        flow=records.flow,
        wording=Wording(time_unit=records.unit),
        counted=not has_ids(table.frame, layout.id),
        aside=aside,
        entry_date=records.entry_date(),
    )
    return cohort if file.landmark is None else cohort.reaching(file.landmark)


def _own_design(table: Table, first: Cohort, name: str) -> tuple[Layout, list[str]]:
    """Go without the weights or clusters that only the first cohort has."""
    layout, present = first.layout, set(map(name_key, table.frame.columns))
    named = {"weight": layout.weight, "cluster": layout.cluster}
    if not ("entry" in first.y or layout.cause_dates):
        named["entry"] = layout.entry
    absent = {
        role: names
        for role, names in named.items()
        if names not in (None, IDENTICAL, NO_CLUSTERS)
        and not present & set(map(name_key, [names, *str(names).removeprefix(INVERSE).split(",")]))
    }
    notes = [f"{name} has no column {n!r}, and is scored without --{r}." for r, n in absent.items()]
    return layout.having(**dict.fromkeys(absent)), notes

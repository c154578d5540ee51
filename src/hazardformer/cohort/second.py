"""A second cohort, on which to validate a model of the first."""

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.designs.clusters import same_covariates
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.cohort.questions import without_questions
from hazardformer.cohort.risks import match_causes
from hazardformer.cohort.rows.outcomes import IDENTICAL, NO_CLUSTERS
from hazardformer.cohort.rows.records import read_records
from hazardformer.cohort.sources import people_table, place_of, with_sources
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.io.frames import Source
from hazardformer.io.tables import Table
from hazardformer.io.text import name_key
from hazardformer.preprocessing.preprocessor import prepare

SECOND = "the second table of people"


def read_second(source: Source, visits: Source | None, first: Cohort) -> Cohort:
    """Read a cohort that is laid out like the first."""
    fitted = prepare(first.X, first.y, first.visits, first.layout.landmark).preprocessor
    path = place_of(source, SECOND)
    table = people_table(source, first.layout, [column.name for column in fitted.columns], path)
    layout, notes = _own_design(table, first, path.name)
    with in_file(path):
        records = without_questions(lambda asked: read_records(table, asked), layout)
        y = match_causes(records.y, first.causes)
        foreign = ~y["event"].isin([0, *first.causes]).rename(layout.event)
        refuse(foreign, "has a cause that the first cohort lacks", f"Use {listed(first.causes)}.")
        if "entry" in y and "entry" not in first.y:
            raise InputError(
                f"Column {layout.entry!r} shows delayed entry, which the first cohort lacks. Give "
                "both cohorts on one time scale."
            )
    if "entry" in first.y:
        y = y.assign(entry=y.get("entry", 0.0))
    if (visits is None) != (first.visits is None) and not (visits is None and records.intervals):
        raise InputError(
            "Give visits for both cohorts (--visits, --validation-visits), or neither."
        )
    file = PeopleFile(path, visits, layout, fitted, first.landmark, strict=True)
    people = file.of(records.table, records.ids, records.layout, records.intervals)
    y = y.set_axis(records.index)
    if layout.cluster == IDENTICAL:
        y["cluster"] = same_covariates(people.X)
    notes += [f"In {path.name}: {note}" for note in (*people.notes, *records.notes)]
    for problem, cells in people.unusual.groupby("problem") if len(people.unusual) else ():
        notes.append(
            f"In {path.name}, {listed(cells['column'].unique())} has {problem}. Check the units."
        )
    cohort = Cohort(people.X, y, path.name, people.visits, layout, notes, flow=records.flow)
    return with_sources(cohort, source, visits)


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
        and not present & set(map(name_key, [names, *str(names).split(",")]))
    }
    notes = [f"{name} has no column {n!r}, and is scored without --{r}." for r, n in absent.items()]
    return layout.having(**dict.fromkeys(absent)), notes

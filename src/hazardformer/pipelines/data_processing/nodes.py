import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hazardformer.cohort import reading
from hazardformer.cohort.bundled import with_bundled_words
from hazardformer.cohort.cohort import Cohort, lack_of_covariates
from hazardformer.cohort.elsa.extraction import extract
from hazardformer.cohort.elsa.variables import Variables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.second_cohort import read_second
from hazardformer.cohort.simulation.draw import simulate
from hazardformer.cohort.splits import Validation, split
from hazardformer.cohort.summary.text import summary
from hazardformer.cohort.typed_table import read_typed_table
from hazardformer.common import BEFORE_FITS
from hazardformer.common.errors import InputError, in_file
from hazardformer.common.labels import StudyLabels
from hazardformer.datasets.schema import Simulated
from hazardformer.io.sources import Source
from hazardformer.pipelines import saved_results
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.saved_results import Partitions
from hazardformer.resources import FLCHAIN, FLCHAIN_CREDIT, FLCHAIN_LABELS
from hazardformer.validation.further_analyses import FurtherAnalyses
from hazardformer.validation.held_out_scores import plan_times


def read_table(source: Source, cohort: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Read the cohort's file as a table to make features from, and note what was assumed."""
    table = read_typed_table(source, cohort)
    for note in table.notes:
        logging.getLogger(__name__).info(note)
    return table.frame, table.notes


def build_cohort(
    source: Source,
    visits: Source | None,
    cohort: Layout,
    validation: Validation,
    simulation: Simulated | None,
    elsa: Variables | None,
    seed: int,
    report: StudyLabels,
    table_notes: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """Simulate a cohort, extract ELSA's, or read the user's. `table_notes` are `read_table`'s."""
    group = validation.centre or validation.later_entrants
    # A simulation takes the place of the bundled cohort, but never of a file that a user names.
    is_bundled = isinstance(source, Path) and source == FLCHAIN
    simulation = simulation if is_bundled else None
    people: Cohort
    if simulation:
        if visits is not None or group:
            raise InputError("A simulated cohort takes no file of visits, and has no centres.")
        people = simulate(simulation.people, simulation.family, seed)
    elif elsa and isinstance(source, Path):
        people = extract(source, elsa, cohort, group)
        assert people.flow is not None
        print(f"Flow of exclusions: {people.name}\n{people.flow.to_string(index=False)}")
    else:
        if cohort.entry_date:
            cohort = cohort.having(time_unit=cohort.time_unit or report.time_unit)
        named = cohort.with_cause_names(report.cause_names)
        people = reading.read_files(source, visits, named, group, notes=table_notes)
        if problem := lack_of_covariates(people):
            raise InputError(problem)
        people = with_bundled_words(people)
        if is_bundled:
            notes = [FLCHAIN_CREDIT, *people.notes]
            people = replace(people, notes=notes, labels=StudyLabels.checked(FLCHAIN_LABELS))
    facts = {"cohort": cohort, "simulation": simulation, "centre or entry": group}
    return saved_results.cohort_tables(
        people, Lineage("data_processing.build_cohort", **facts), "data"
    )


def build_second_cohort(
    source: Source | None, visits: Source | None, cohort: Partitions
) -> dict[str, pd.DataFrame]:
    """Read the cohort to validate on, if there is one."""
    lineage = Lineage("data_processing.build_second_cohort")
    first = saved_results.read_cohort(cohort, lineage)
    second = None if source is None else read_second(source, visits, first)
    return saved_results.cohort_tables(second, lineage, "second cohort")


def split_cohort(
    cohort: Partitions,
    second: Partitions,
    validation: Validation,
    horizons: list[float],
    seed: int,
    report: StudyLabels,
    questions: FurtherAnalyses,
) -> pd.DataFrame:
    """Assign the folds, and choose the times at which every model is scored."""
    facts = {"centre or entry": validation.centre or validation.later_entrants}
    lineage = Lineage(
        "data_processing.split_cohort", validation=validation, horizons=horizons, seed=seed, **facts
    )
    people = saved_results.read_cohort(cohort, lineage)
    other = saved_results.read_second(second, lineage)
    with in_file(people.name):
        # A mistake in these settings is better found before the fits than after them.
        report.check(people.causes)
        people.labels.under(report).leading(people.causes)
        questions.check(people)
        splits = split(people, validation, seed, other)
    with in_file("In the validation's folds"):
        schedule = plan_times(splits, horizons, report.time_unit)
    log = logging.getLogger(BEFORE_FITS)
    if log.isEnabledFor(logging.INFO):
        log.info("%s\n", summary(people, people.labels.under(report), horizons))
    lineage.add(**{"scored times": schedule.times.tolist()})
    return lineage.mark(saved_results.folds_table(splits, schedule))

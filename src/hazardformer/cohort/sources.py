"""A cohort's tables come from files, or from frames in memory."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.columns.stset import STSET
from hazardformer.cohort.designs import named_like_a_design
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import in_file
from hazardformer.io.frames import Source
from hazardformer.io.tables import Table, read_table

PEOPLE, VISITS = "the table of people", "the table of visits"
NOTES = "reading_notes"  # in the attrs of what `read_frame` gives


def place_of(source: Source, table: str = PEOPLE) -> Path:
    """Return what messages call a source: its path, or for a frame which `table` it is."""
    return source if isinstance(source, Path) else Path(table)


def with_sources(cohort: Cohort, people: Source, visits: Source | None) -> Cohort:
    """Record the SHA-256 of each file, and of the cohort's values if any came from a frame."""
    given = [source for source in (people, visits) if source is not None]
    files = [source for source in given if isinstance(source, Path)]
    name = VISITS if isinstance(people, Path) else cohort.name
    values = {name: cohort.digest()} if len(files) < len(given) else {}
    return replace(cohort, sources=checksums(*files) | values)


def key_columns(layout: Layout) -> list[str]:
    """Return the names that the columns of the id, the outcome and the design may have."""
    return [layout.id or "id", *layout.outcome_columns, *layout.design_columns]


def people_table(
    source: Source, layout: Layout, others: Iterable[str] | None = None, place: Path | None = None
) -> Table:
    """Read the key columns with these `others` and any signs of a design, or else every column."""
    keys = key_columns(layout)
    only = (
        None
        if others is None
        else [*keys, *STSET, layout.visit_time, *layout.reported_columns, *others]
    )
    with in_file(place or place_of(source)):
        table = read_table(
            source, keys, only, layout.sheet, encoding=layout.encoding, also=named_like_a_design
        )
    if isinstance(source, pd.DataFrame):
        table.frame.attrs = {}
        table.notes.extend(source.attrs.get(NOTES, ()))
    return table


def visits_table(source: Source, layout: Layout, measured: list[str] | None = None) -> Table:
    """Read the id and time of each visit and what was `measured`, or else every column."""
    keys = [layout.id or "id", layout.visit_time, *(measured or ())]
    only = None if measured is None else keys
    with in_file(place_of(source, VISITS)):
        return read_table(source, keys, only, limit="rows", encoding=layout.encoding)

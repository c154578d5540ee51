"""Step 1: from a file, or a frame in memory, to a table of cells."""

from collections.abc import Iterable
from pathlib import Path

from hazardformer.cohort.checks.study_design import is_named_like_a_design
from hazardformer.cohort.columns.stset import STSET
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.wave_columns import is_wave_of
from hazardformer.cohort.rules import DesignRules
from hazardformer.common.errors import in_file
from hazardformer.io.file_table import FileTable, read_table
from hazardformer.io.formats.read_request import SeveralTablesError, UndecodableError
from hazardformer.io.sources import Source
from hazardformer.io.text import name_keys

# What messages call a frame, which has no file name.
PEOPLE = "the table of people"
VISITS = "the table of visits"


def place_of(source: Source, frame_name: str = PEOPLE) -> Path:
    """Return what messages call a source: its path, or the name for a frame."""
    return source if isinstance(source, Path) else Path(frame_name)


def key_columns(layout: Layout) -> list[str]:
    """Return the names that the columns of the id, the outcome and the design may have."""
    return [layout.id_column, *layout.outcome_columns, *layout.design_columns]


def read_people_table(
    source: Source,
    layout: Layout,
    others: Iterable[str] | None = None,
    frame_name: str = PEOPLE,
    all_of: int = 0,
) -> FileTable:
    """Read every column, or only those with a role, these `others`, and any signs of a design.

    A file with up to `all_of` columns is read whole in any case.
    """
    keys = key_columns(layout)
    only = None
    if others is not None:
        only = [*keys, *STSET, layout.visit_time, *layout.reported_columns, *others]
        only += layout.history_columns
    stems = name_keys(only or ()) if layout.ill else set()

    def also(name: str) -> bool:
        return is_named_like_a_design(name) or is_wave_of(name, stems)

    with in_file(place_of(source, frame_name)):
        return read_table(
            source, keys, only, layout.sheet, encoding=layout.encoding, also=also, all_of=all_of
        )


def people_table_or_finding(
    source: Source, layout: Layout, others: Iterable[str] | None
) -> FileTable | Finding:
    """As `read_people_table`, but an unclear sheet or encoding is a finding, and not an error."""
    try:
        return read_people_table(source, layout, others, all_of=DesignRules.COLUMNS)
    except SeveralTablesError as error:
        answers = [{"sheet": name} for name in error.names]
        return Finding(str(error), answers[0], answers[1:])
    except UndecodableError as error:
        if layout.encoding:
            raise
        # Any bytes are valid Latin-1, so the reader can go on to the other findings.
        return Finding(str(error), {"encoding": "latin-1"}, likely=False)

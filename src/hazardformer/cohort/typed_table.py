"""A whole file as a typed table, for making features before it is read as a cohort."""

import pandas as pd

from hazardformer.cohort.columns.covariate_columns import typed_columns, with_decimal
from hazardformer.cohort.columns.event_codes import events_as_text
from hazardformer.cohort.columns.stset import with_stset
from hazardformer.cohort.columns.time_scales import without_codes
from hazardformer.cohort.layout import Layout, possible_columns
from hazardformer.cohort.steps.step1_table import place_of, read_people_table
from hazardformer.common.errors import in_file
from hazardformer.io.columns import type_columns
from hazardformer.io.file_table import FileTable
from hazardformer.io.sources import Source
from hazardformer.io.text import identifier, name_key, name_keys


def read_typed_table(source: Source, layout: Layout) -> FileTable:
    """Return every row and column as numbers, dates or text, with missing-value codes removed.

    Ids and clusters are text. Read with the same layout, the table's frame gives the same cohort
    as the file does. The file need have no outcomes.
    """
    table = read_people_table(source, layout)
    with in_file(place_of(source)):
        columns = _typed(table, with_stset(with_decimal(layout, table), table.frame))
    frame = pd.DataFrame(columns, columns=table.frame.columns).reset_index(drop=True)
    return FileTable(frame, notes=list(dict.fromkeys(table.notes)))


def _typed(table: FileTable, layout: Layout) -> dict[str, pd.Series]:
    def present(*names: str | None) -> list[str]:
        keys = name_keys(filter(None, names))
        return [name for name in table.frame if name_key(name) in keys]

    labels = present(layout.id_column, *possible_columns(layout.cluster))
    outcome = present(*layout.outcome_columns, layout.entry, layout.origin, layout.weight)
    event = present(*layout.event_columns)
    times = [name for name in outcome if name not in event]
    others = [name for name in table.frame if name not in (*labels, *outcome)]

    frame = table.frame.copy(deep=False)
    frame[outcome] = without_codes(frame[outcome], layout)
    columns = dict(typed_columns(table, layout, others).items())
    columns |= type_columns(frame[times], layout.decimal, layout.date_order, table.notes).items()
    columns |= {name: identifier(frame[name]) for name in labels}
    for name in event:
        events = events_as_text(table, frame[name], layout)
        all_codes = events.dropna().str.fullmatch(r"-?\d+").all()
        columns[name] = events.astype("Int64").astype(float) if all_codes else events
    return columns

"""A whole file as a typed frame, for making features before it is read as a cohort."""

import pandas as pd

from hazardformer.cohort.columns.covariates import typed_columns, with_decimal
from hazardformer.cohort.columns.events import with_labels
from hazardformer.cohort.columns.stset import with_stset
from hazardformer.cohort.columns.times import without_codes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.sources import NOTES, people_table, place_of
from hazardformer.common.errors import in_file
from hazardformer.io.columns import type_columns
from hazardformer.io.frames import Source
from hazardformer.io.text import identifier, name_key


def read_frame(source: Source, layout: Layout) -> pd.DataFrame:
    """Return every row and column: numbers, dates and labels as such, and missing codes as gaps.

    Ids and clusters are text. Read with the same layout, the frame gives the cohort that the file
    gives, with the notes that travel in its `attrs`. The file need have no outcomes.
    """
    table = people_table(source, layout)
    with in_file(place_of(source)):
        layout = with_stset(with_decimal(layout, table), table.frame)

        def among(*names: str | None) -> list[str]:
            keys = set(map(name_key, filter(None, names)))
            return [name for name in table.frame if name_key(name) in keys]

        labels = among(layout.id or "id", *Layout(cluster=layout.cluster).design_columns)
        outcome = among(*layout.outcome_columns, layout.entry, layout.origin, layout.weight)
        event = [] if layout.cause_dates else among(layout.event)
        frame = table.frame.copy(deep=False)
        others = [name for name in frame if name not in (*labels, *outcome)]
        frame[outcome] = without_codes(frame[outcome], layout)
        times = [name for name in outcome if name not in event]
        columns = dict(typed_columns(table, layout, others).items())
        columns |= type_columns(
            frame[times], layout.decimal, layout.date_order, table.notes
        ).items()
        columns |= {name: identifier(frame[name]) for name in labels}
        for name in event:
            events = with_labels(table, frame[name], layout)
            coded = events.dropna().str.fullmatch(r"-?\d+").all()
            columns[name] = events.astype("Int64").astype(float) if coded else events
    typed = pd.DataFrame(columns, columns=frame.columns).reset_index(drop=True)
    typed.attrs[NOTES] = list(dict.fromkeys(table.notes))
    return typed

"""A panel's records. Each layout is turned into the next simpler one.

Waves side by side become a row for each visit, and those become a row for each person. The
ordinary reader then reads that table's deaths and design, and the diagnoses are added to them.
"""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from hazardformer.cohort.columns.covariate_columns import with_decimal
from hazardformer.cohort.columns.time_scales import unit_in_name
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.diagnoses import with_diagnoses
from hazardformer.cohort.panels.visit_rows import one_row_each
from hazardformer.cohort.panels.waves import as_visit_rows
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.io.file_table import FileTable

RecordReader = Callable[[FileTable, Layout], Records | Finding]


def panel_records(table: FileTable, layout: Layout, read: RecordReader) -> Records | Finding:
    """Read a panel in any layout. `read` reads a table with an ordinary outcome."""
    layout = with_decimal(layout, table)
    if not layout.ill:
        return _of_people(table, layout, read)
    rows = as_visit_rows(table, layout)
    if isinstance(rows, Finding):
        return rows
    people = one_row_each(rows)
    if isinstance(people, Finding):
        return people
    records = _of_people(people.table, people.layout, read)
    if isinstance(records, Finding):
        return records
    frame = records.table.frame.drop(columns=people.derived)
    return replace(
        records,
        table=replace(records.table, frame=frame),
        layout=rows.layout,
        unit=records.unit or unit_in_name(layout.visit_time),
        flow=pd.concat([people.flow, records.flow[1:]], ignore_index=True),
        notes=people.notes + records.notes,
        left_out=pd.concat([people.left_out, records.left_out], ignore_index=True),
        own_visits=people.history,
    )


def _of_people(table: FileTable, layout: Layout, read: RecordReader) -> Records | Finding:
    deaths = read(table, layout)
    return deaths if isinstance(deaths, Finding) else with_diagnoses(deaths)

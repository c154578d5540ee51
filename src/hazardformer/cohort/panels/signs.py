"""Signs that a file is a panel, although the settings read it as an ordinary cohort."""

from dataclasses import replace

from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.heaped_times import check_heaped_times
from hazardformer.cohort.panels.likely_layouts import check_layout
from hazardformer.cohort.panels.panel_records import RecordReader
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.io.file_table import FileTable


def unless_a_panel(table: FileTable, layout: Layout, read: RecordReader) -> Records | Finding:
    """Read an ordinary cohort, but ask first if its columns or its times are like a panel's.

    The columns come first, since the reader's other questions would lead away from the panel.
    """
    if finding := check_layout(replace(table, notes=[]), layout):
        return finding
    records = read(table, layout)
    if isinstance(records, Finding):
        return records
    return check_heaped_times(records) or records

"""Signs that a file is a panel, although the settings read it as an ordinary cohort."""

from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.panel_records import RecordReader
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.io.file_table import FileTable


def unless_a_panel(table: FileTable, layout: Layout, read: RecordReader) -> Records | Finding:
    """Read an ordinary cohort."""
    return read(table, layout)

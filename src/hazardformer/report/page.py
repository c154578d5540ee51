"""The parts of a report, and the page, files and summary that are made from them."""

import io
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from hazardformer.common.cells import number
from hazardformer.common.jobs import Compute, run_all
from hazardformer.io.csv_output import stamped
from hazardformer.plotting.figures import Plot
from hazardformer.report.sentences import TEMPLATES

Files = dict[str, bytes | pd.DataFrame]
_DO_NOT_SHARE = b"These files have rows about single people. Keep them as you keep the cohort.\n"
_LONGEST_SHEET_NAME = 31  # Excel's limit
_COLUMN_WIDTH = 26  # characters: enough for an estimate with its interval


@dataclass(frozen=True)
class Text:
    """A paragraph, with any `lead` in bold before it, and the TRIPOD+AI `items` that it answers."""

    text: str
    kind: Literal["plain", "heading", "finding", "warning", "note"] = "plain"
    lead: str = ""
    items: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to show. A finding may be only its lead."""
        return not self.text and not (self.lead and self.kind == "finding")


@dataclass(frozen=True)
class ReportTable:
    """A table as it is `shown`. Its file is called `name`, and holds `data`, or else the same."""

    name: str
    caption: str
    shown: pd.DataFrame
    note: str = ""
    data: pd.DataFrame | None = None

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to show."""
        return self.shown.empty

    @property
    def cells(self) -> pd.DataFrame:
        """Every cell as text."""
        return self.shown.astype(object).map(number)


Part = Text | ReportTable | Plot | None


@dataclass(frozen=True)
class Section:
    """Parts in order. Those that are None or empty are left out.

    `files` are tables that are too long for the page, and are only written to `tables/`.
    """

    title: str
    parts: Sequence[Part]
    files: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Text | ReportTable | Plot]:
        return (part for part in self.parts if part and not part.is_empty)


@dataclass(frozen=True)
class Page:
    """A whole report. Its sections may be shared, but its `metrics` and `confidential` may not.

    `stamp` is a word that marks every output as made from made-up data.
    """

    title: str
    subtitle: str
    sections: list[Section]
    metrics: pd.DataFrame
    stamp: str = ""
    confidential: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def render(self, compute: Compute) -> tuple[str, Files]:
        """Return one HTML page that needs no other file, and the files of its figures."""
        # The largest go first, so that no core waits long at the end.
        plots = sorted(self._parts(Plot), key=lambda plot: -len(plot.panels))
        jobs = [(replace(plot, stamp=self.stamp),) for plot in plots]
        drawn = run_all(Plot.files, jobs, compute, "figures", unit="figure")
        figures = {name: content for _, files in drawn for name, content in files.items()}
        images = {}
        for plot in plots:
            wide = figures[f"{plot.name}.svg"]
            narrow = figures.pop(plot.for_phone, wide)
            images[plot.name] = {"wide": _base64(wide), "narrow": _base64(narrow)}
        svg_only = any(f"{name}.pdf" not in figures for name in images)
        template = TEMPLATES.overlay(trim_blocks=True).get_template("report.html")
        return template.render(page=self, images=images, svg_only=svg_only), figures

    def table_files(self) -> Files:
        """Return every table for a CSV file, and those on the page as one workbook too."""
        on_page = self._parts(ReportTable)
        tables = {t.name: t.shown if t.data is None else t.data for t in on_page}
        for section in self.sections:
            tables |= section.files
        return {**self._csv_files(tables), "tables.xlsx": self._workbook(on_page)}

    def confidential_files(self) -> Files:
        """Return the tables that have rows about single people, with a warning."""
        files = self._csv_files(self.confidential)
        return {**files, "DO_NOT_SHARE.txt": _DO_NOT_SHARE} if files else {}

    def summary(self) -> str:
        """Return, as text, the findings and notes of the first two sections and the first table."""
        texts = [
            part for section in self.sections[:2] for part in section if isinstance(part, Text)
        ]
        findings = [f"{text.lead} {text.text}".strip() for text in texts if text.kind == "finding"]
        notes = [f"Note: {text.text}" for text in texts if text.kind in ("warning", "note")]
        tables = [
            f"{part.caption}\n{part.cells.to_string(index=False)}"
            for part in self.sections[0]
            if isinstance(part, ReportTable)
        ]
        blocks = [self.stamp.upper(), "\n".join(findings), *tables[:1], "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

    def _parts(self, kind: type) -> list:
        return [part for section in self.sections for part in section if isinstance(part, kind)]

    def _csv_files(self, tables: Mapping[str, pd.DataFrame]) -> Files:
        return {f"{name}.csv": stamped(t, self.stamp) for name, t in tables.items() if len(t)}

    def _workbook(self, tables: list[ReportTable]) -> bytes:
        """Write a sheet for each table. Every cell is text, so no label runs as a formula."""
        book = io.BytesIO()
        with pd.ExcelWriter(book, "xlsxwriter") as writer:
            for table in tables:
                sheet = writer.book.add_worksheet(table.name[:_LONGEST_SHEET_NAME])
                cells = stamped(table.cells, self.stamp)
                for row, texts in enumerate([[table.caption], cells.columns, *cells.to_numpy()]):
                    for column, text in enumerate(texts):
                        sheet.write_string(row, column, str(text))
                sheet.set_column(0, cells.shape[1], _COLUMN_WIDTH)
        return book.getvalue()


def _base64(content: bytes) -> str:
    return b64encode(content).decode()

"""The parts of a report, and the page, files and summary that are made from them."""

import io
import zipfile
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, NamedTuple

import pandas as pd

from hazardformer.common.cells import number
from hazardformer.common.jobs import Compute, run_all
from hazardformer.io.csv_output import stamped
from hazardformer.plotting.figures import Plot
from hazardformer.report.sentences import TEMPLATES

Files = dict[str, bytes | pd.DataFrame]
_DO_NOT_SHARE = b"These files have rows about single people. Keep them as you keep the cohort.\n"
_LONGEST_SHEET_NAME = 31  # Excel's limit
_SHORT_NOTE = 120  # characters: a longer note is printed once, and then referred to
SUPPLEMENT = "supplement.zip"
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
    """A table as it is `shown`. Its CSV file is called `name`, and holds `data`, or else the same.

    A table that repeats a part of another file `has_csv` False, and is only in the workbook.
    One that is `in_summary` is also printed at the end of a command.
    """

    name: str
    caption: str
    shown: pd.DataFrame
    note: str = ""
    data: pd.DataFrame | None = None
    has_csv: bool = True
    in_summary: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to show."""
        return self.shown.empty

    @property
    def cells(self) -> pd.DataFrame:
        """Every cell as text."""
        return self.shown.astype(object).map(number)


@dataclass(frozen=True)
class Fold:
    """Parts that are folded away under a title, until the reader opens them."""

    title: str
    parts: Sequence["Part"]

    def __iter__(self) -> Iterator["Content"]:
        return _contents(self.parts)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to show."""
        return not any(self)


Content = Text | ReportTable | Plot
Part = Content | Fold | None


def _contents(parts: Sequence[Part]) -> Iterator[Content]:
    for part in parts:
        if isinstance(part, Fold):
            yield from part
        elif part and not part.is_empty:
            yield part


@dataclass(frozen=True)
class Section:
    """Parts in order, starting with a finding. Those that are None or empty are left out.

    `files` are tables that are too long for the page, and are only written to `tables/`.
    """

    title: str
    parts: Sequence[Part]
    files: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Content]:
        return _contents(self.parts)

    @property
    def blocks(self) -> list[Content | Fold]:
        """The open parts and the folds."""
        return [part for part in self.parts if part and not part.is_empty]


class Numbered(NamedTuple):
    """A table's or figure's `label`, such as "Table S2", and the one whose note it shares."""

    label: str
    anchor: str
    explained_by: "Numbered | None"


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
        """Return one HTML page that needs no other file, and the files of its figures.

        The folded figures are in one archive, and have no PNG, which takes longest to draw.
        """
        is_open = {plot.name for plot in self._open_parts(Plot)}
        # The largest go first, so that no core waits long at the end.
        plots = sorted(self._parts(Plot), key=lambda plot: -len(plot.panels))
        jobs = [(replace(plot, stamp=self.stamp, has_png=plot.name in is_open),) for plot in plots]
        figures: Files = {}
        folded: dict[str, bytes] = {}
        images = {}
        svg_only = False
        for place, files in run_all(Plot.files, jobs, compute, "figures", unit="figure"):
            plot = plots[place]
            wide = files[f"{plot.name}.svg"]
            narrow = files.pop(plot.for_phone, wide)
            images[plot.name] = {"wide": _base64(wide), "narrow": _base64(narrow)}
            svg_only |= f"{plot.name}.pdf" not in files
            (figures if plot.name in is_open else folded).update(files)
        if folded:
            figures[SUPPLEMENT] = _archive(folded)
        html = (
            TEMPLATES.overlay(trim_blocks=True)
            .get_template("report.html")
            .render(
                page=self,
                images=images,
                svg_only=svg_only,
                tables=self._numbered(ReportTable, "Table"),
                figures=self._numbered(Plot, "Figure"),
            )
        )
        return html, figures

    def table_files(self) -> Files:
        """Return the tables for CSV files, and those on the page as one workbook too."""
        on_page = self._parts(ReportTable)
        tables = {t.name: t.shown if t.data is None else t.data for t in on_page if t.has_csv}
        for section in self.sections:
            tables |= section.files
        return {**self._csv_files(tables), "tables.xlsx": self._workbook(on_page)}

    def confidential_files(self) -> Files:
        """Return the tables that have rows about single people, with a warning."""
        files = self._csv_files(self.confidential)
        return {**files, "DO_NOT_SHARE.txt": _DO_NOT_SHARE} if files else {}

    def summary(self) -> str:
        """Return, as text, the first section's findings and main table, and two sections' notes."""
        verdict, cohort = (
            [part for section in sections for part in section if isinstance(part, Text)]
            for sections in (self.sections[:1], self.sections[1:2])
        )
        texts = verdict + cohort
        findings = [f"{own.lead} {own.text}".strip() for own in verdict if own.kind == "finding"]
        notes = [f"Note: {text.text}" for text in texts if text.kind in ("warning", "note")]
        tables = [
            f"{part.caption}\n{part.cells.to_string(index=False)}"
            for part in self.sections[0]
            if isinstance(part, ReportTable) and part.in_summary
        ]
        blocks = [self.stamp.upper(), "\n".join(findings), *tables, "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

    def _parts(self, kind: type) -> list:
        return [part for section in self.sections for part in section if isinstance(part, kind)]

    def _open_parts(self, kind: type) -> list:
        return [part for own in self.sections for part in own.blocks if isinstance(part, kind)]

    def _numbered(self, kind: type, word: str) -> dict[str, Numbered]:
        """Number the open parts from 1, and the folded ones from S1, as a journal's supplement."""
        labels = {part.name: f"{word} {n}" for n, part in enumerate(self._open_parts(kind), 1)}
        supplement = count(1)
        first_with_note: dict[str, Numbered] = {}
        numbered = {}
        for part in sorted(self._parts(kind), key=lambda part: part.name not in labels):
            note = part.reading if isinstance(part, Plot) else part.note
            label = labels.get(part.name) or f"{word} S{next(supplement)}"
            own = Numbered(label, f"{word.lower()}-{part.name}", first_with_note.get(note))
            numbered[part.name] = own
            if len(note) > _SHORT_NOTE:
                first_with_note.setdefault(note, own)
        return numbered

    def _csv_files(self, tables: Mapping[str, pd.DataFrame]) -> Files:
        return {f"{name}.csv": stamped(t, self.stamp) for name, t in tables.items() if len(t)}

    def _workbook(self, tables: list[ReportTable]) -> bytes:
        """Write a sheet for each table. Every cell is text, so no label runs as a formula."""
        book = io.BytesIO()
        with pd.ExcelWriter(book, "xlsxwriter") as writer:
            for table in tables:
                sheet = writer.book.add_worksheet(table.name[:_LONGEST_SHEET_NAME])
                cells = stamped(table.cells, self.stamp)
                rows = [[table.caption], cells.columns, *cells.to_numpy(), [], [table.note]]
                for row, texts in enumerate(rows if table.note else rows[:-2]):
                    for column, text in enumerate(texts):
                        sheet.write_string(row, column, str(text))
                sheet.set_column(0, cells.shape[1], _COLUMN_WIDTH)
        return book.getvalue()


def _archive(files: Mapping[str, bytes]) -> bytes:
    """Zip files without the time of day, so that a repeated run gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _base64(content: bytes) -> str:
    return b64encode(content).decode()

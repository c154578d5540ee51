"""A report's parts, and the page, files and summary that they become."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd
from jinja2 import Environment, PackageLoader

from hazardformer.common.cells import number
from hazardformer.common.jobs import Compute, run_all
from hazardformer.io.csv_output import stamped
from hazardformer.plotting.figures import Plot

Files = dict[str, bytes | pd.DataFrame]
_DO_NOT_SHARE = b"These files have rows about single people. Keep them as you keep the cohort.\n"


@dataclass(frozen=True)
class Text:
    """A paragraph, with any `lead` in bold before it, and the TRIPOD+AI `items` that it answers."""

    text: str
    kind: Literal["plain", "heading", "finding", "warning", "note"] = "plain"
    lead: str = ""
    items: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """A table as `shown`. Its file is called `name`, and holds `data` or else the same."""

    name: str
    caption: str
    shown: pd.DataFrame
    note: str = ""
    data: pd.DataFrame | None = None

    @property
    def cells(self) -> pd.DataFrame:
        return self.shown.astype(object).map(number)


Part = Text | Table | Plot | None


@dataclass(frozen=True)
class Section:
    """Parts in order, of which those that are None or empty are left out.

    `files` are tables too long to show, and `private` ones have rows about single people.
    """

    title: str
    parts: Sequence[Part]
    files: dict[str, pd.DataFrame] = field(default_factory=dict)
    private: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Text | Table | Plot]:
        for part in self.parts:
            empty = (isinstance(part, Table) and part.shown.empty) or (
                isinstance(part, Plot) and not part.panels
            )
            if part and not empty:
                yield part


@dataclass
class Page:
    """A whole report, and the `metrics` behind it."""

    title: str
    subtitle: str
    sections: list[Section]
    metrics: pd.DataFrame
    stamp: str = ""

    def _all(self, kind: type) -> list:
        return [part for section in self.sections for part in section if isinstance(part, kind)]

    def render(self, compute: Compute) -> tuple[str, Files]:
        """Return one page that needs no other file, and the files of its figures."""
        # The largest go first, so that no core waits long at the end.
        plots = sorted(self._all(Plot), key=lambda plot: -len(plot.panels))
        jobs = [(replace(plot, stamp=self.stamp),) for plot in plots]
        drawn = run_all(Plot.files, jobs, compute, "figures", unit="figure")
        figures = {name: content for _, files in drawn for name, content in files.items()}
        images = {
            plot.name: [
                b64encode(svg).decode() for svg in (wide, figures.pop(plot.for_phone, wide))
            ]
            for plot in plots
            for wide in [figures[f"{plot.name}.svg"]]
        }
        templates = Environment(
            loader=PackageLoader("hazardformer.report", "."), autoescape=True, trim_blocks=True
        )
        svg_only = any(f"{name}.pdf" not in figures for name in images)
        html = templates.get_template("page.html").render(
            page=self, images=images, svg_only=svg_only
        )
        return html, figures

    def table_files(self) -> Files:
        """Return every table to share for a CSV file, and those on the page as one workbook."""
        shown, book = self._all(Table), io.BytesIO()
        tables = {t.name: t.shown if t.data is None else t.data for t in shown}
        for section in self.sections:
            tables |= section.files
        with pd.ExcelWriter(book, "xlsxwriter") as writer:
            for table in shown:
                sheet = writer.book.add_worksheet(table.name[:31])
                cells = stamped(table.cells, self.stamp)
                for row, texts in enumerate([[table.caption], cells.columns, *cells.to_numpy()]):
                    for column, text in enumerate(texts):
                        sheet.write_string(row, column, str(text))
                sheet.set_column(0, cells.shape[1], 26)
        files = {f"{name}.csv": stamped(t, self.stamp) for name, t in tables.items() if len(t)}
        return {**files, "tables.xlsx": book.getvalue()}

    def private_files(self) -> Files:
        """Return the tables that have rows about single people, with a warning."""
        tables = {name: t for section in self.sections for name, t in section.private.items()}
        files = {f"{name}.csv": stamped(t, self.stamp) for name, t in tables.items() if len(t)}
        return {**files, "DO_NOT_SHARE.txt": _DO_NOT_SHARE} if files else {}

    def summary(self) -> str:
        """Return the findings, the first table, and the warnings and notes on the data, as text."""
        opening = [part for section in self.sections[:2] for part in section]
        texts = [part for part in opening if isinstance(part, Text)]
        notes = [f"Note: {text.text}" for text in texts if text.kind in ("warning", "note")]
        tables = [part for part in self.sections[0] if isinstance(part, Table)][:1]
        shown = [f"{table.caption}\n{table.cells.to_string(index=False)}" for table in tables]
        findings = [f"{t.lead} {t.text}".strip() for t in texts if t.kind == "finding"]
        blocks = [self.stamp.upper(), "\n".join(findings), *shown, "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

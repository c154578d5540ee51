"""A report's parts, and the page, files and summary that they become."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from jinja2 import Environment, PackageLoader

from hazardformer.report.figures import Plot
from hazardformer.report.files import for_spreadsheets


@dataclass(frozen=True)
class Table:
    """A table on the page. Its `name` is that of its file."""

    name: str
    caption: str
    data: pd.DataFrame
    folded: bool = False

    @property
    def cells(self) -> pd.DataFrame:
        return self.data.astype(object).map(number)


@dataclass(frozen=True)
class Section:
    """Paragraphs, then tables and plots. `files` are tables too long or private to show."""

    title: str
    text: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    files: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Page:
    """A whole report. Sections that are None, and empty tables and plots, are left out."""

    title: str
    parts: Sequence[Section | None]
    stamp: str = ""

    @property
    def sections(self) -> list[Section]:
        return [section for section in self.parts if section]

    @cached_property
    def figure_files(self) -> dict[str, str]:
        plots = (plot for section in self.sections for plot in section.plots if len(plot.data))
        return {f"{plot.name}.svg": plot.svg(self.stamp) for plot in plots}

    def table_files(self) -> dict[str, str]:
        tables: dict[str, pd.DataFrame] = {}
        for section in self.sections:
            tables |= {table.name: table.data for table in section.tables} | section.files
        return {
            f"{name}.csv": for_spreadsheets(table, self.stamp).to_csv(
                index=False, lineterminator="\n"
            )
            for name, table in tables.items()
            if len(table)
        }

    def html(self) -> str:
        """Return one page that needs no other file."""
        images = {
            name[:-4]: b64encode(svg.encode()).decode() for name, svg in self.figure_files.items()
        }
        templates = Environment(
            loader=PackageLoader("hazardformer.report", "."), autoescape=True, trim_blocks=True
        )
        return templates.get_template("page.html").render(page=self, images=images)

    def summary(self) -> str:
        """Return the first section and all notes on the data as plain text."""
        first = self.sections[0]
        tables = [
            f"{t.caption}\n{t.cells.to_string(index=False)}" for t in first.tables if len(t.data)
        ]
        notes = [f"Note: {note}" for section in self.sections[:2] for note in section.notes]
        return "\n\n".join(
            filter(None, [self.stamp.upper(), "\n".join(notes), *tables, "\n".join(first.text)])
        )


def number(cell: object) -> str:
    """Write a cell for a reader."""
    if isinstance(cell, float):
        return "" if pd.isna(cell) else f"{cell:,.0f}" if 1e3 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return "" if cell is None else str(cell)


def with_intervals(table: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Spread a tidy table to one column a metric, with cells such as 0.71 (0.66 to 0.76)."""
    cells: dict[tuple, dict[str, str]] = {}
    for *row, metric, value, lower, upper in table[
        [*rows, "metric", "value", "lower", "upper"]
    ].itertuples(index=False):
        digits = 4 if metric.endswith(("brier", "hazard_mae", "risk_mae")) else 3
        cells.setdefault(tuple(row), {})[metric] = (
            f"{value:.{digits}f} ({lower:.{digits}f} to {upper:.{digits}f})"
        )
    return pd.DataFrame([dict(zip(rows, row, strict=True)) | found for row, found in cells.items()])

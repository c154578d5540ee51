"""Workbooks of Excel and OpenDocument."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from hazardformer.common.errors import InputError, listed
from hazardformer.io.formats.packed import check_workbook
from hazardformer.io.formats.read_request import HEADER_WITHIN, Part, ReadRequest
from hazardformer.io.text import empty_rows

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # each range's first and last cell

_LARGEST_INTEGER = 1e18  # that fits in 64 bits


def read_ods(source: IO[bytes], request: ReadRequest) -> Iterator[Part]:
    """Read an OpenDocument file. Its merged cells cannot be read, so they are refused."""
    check_workbook(source)
    with zipfile.ZipFile(source) as archive:
        if "content.xml" in archive.namelist() and re.search(
            rb'number-rows-spanned="(?!1")', archive.read("content.xml")
        ):
            raise InputError("Cells are merged across rows. Split them, or save the file as .xlsx.")
    source.seek(0)
    return read_excel(source, request, merges=False)


def read_excel(source: IO[bytes], request: ReadRequest, merges: bool = True) -> Iterator[Part]:
    """Yield the sheet that has the expected columns, from below its header."""
    check_workbook(source)
    with CalamineWorkbook.from_filelike(source) as book:
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=merges)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
        }
    merged = {name: sheet.merged_cell_ranges if merges else [] for name, sheet in sheets.items()}
    heads = {name: _filled(_cells(sheets[name], HEADER_WITHIN), merged[name]) for name in sheets}
    scores = {
        name: [request.header_score(cells) for cells in head.to_numpy()] or [(0, 0)]
        for name, head in heads.items()
    }
    name = request.choose({name: max(rows) for name, rows in scores.items()}, "sheet")
    if heads[name].empty:
        raise InputError("The file is empty.")
    row = scores[name].index(max(scores[name]))
    request.note_header_row(row + 1)
    request.check_size(sheets[name].total_height - row)
    cells = _cells(sheets[name])
    header = heads[name].iloc[row].reindex(cells.columns)
    names = ["" if pd.isna(cell) else str(cell) for cell in header]
    used = ~empty_rows(cells) & (cells.index > row)
    below = [(first, last) for first, last in merged[name] if first[0] > row]
    frame = _filled(cells, below, across=True)[used].set_axis(names, axis=1)
    gained = header[frame.count().to_numpy() > cells[used].count().to_numpy()].tolist()
    if gained:
        request.notes.append(f"Merged cells in {listed(gained)} give their value to each row.")
    frame = frame.iloc[:, request.wanted(names)]
    errors = frame.map(lambda cell: isinstance(cell, CellError))
    if errors.any(axis=None):
        request.notes.append(
            f"Errors of formulas in {listed(frame.columns[errors.any()])} are missing values."
        )
    yield frame.mask(errors).infer_objects().set_axis(frame.index + 1), {}


def _cells(sheet: CalamineSheet, most: int | None = None) -> pd.DataFrame:
    rows = sheet.to_python(False, most, preserve_errors=True, empty_as_none=True)
    return pd.DataFrame([list(map(_as_shown, row)) for row in rows], dtype=object)


def _as_shown(cell: object) -> object:
    """Return whole numbers without a point, as a sheet shows them."""
    return (
        int(cell)
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_INTEGER
        else cell
    )


def _filled(cells: pd.DataFrame, merged: Merged, across: bool = False) -> pd.DataFrame:
    """Repeat each merged cell's value down its range, and perhaps across it."""
    values = cells.to_numpy(copy=True)
    for (top, left), (bottom, right) in merged:
        if top < len(values) and left < values.shape[1]:
            last = right if across else left
            values[top : bottom + 1, left : last + 1] = values[top, left]
    return pd.DataFrame(values, dtype=object)

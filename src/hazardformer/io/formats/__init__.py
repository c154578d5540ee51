"""The reader of each file format. Each yields the cells whole, or some rows at a time."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import pyarrow as pa
from pyreadstat import PyreadstatError, ReadstatError
from python_calamine import CalamineError

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import as_pandas
from hazardformer.io.formats.delimited import read_delimited
from hazardformer.io.formats.parquet import read_parquet
from hazardformer.io.formats.r import read_r
from hazardformer.io.formats.request import UNREADABLE, Part, Request, UndecodableError
from hazardformer.io.formats.spreadsheet import read_excel, read_ods
from hazardformer.io.formats.statistical import SAS, SPSS, STATA, XPORT
from hazardformer.io.frames import Source, with_named_index

_READERS: dict[str, Callable[[IO[bytes], Request], Iterator[Part]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb"], read_excel),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".rds", ".rda", ".rdata"], read_r),
    **dict.fromkeys([".sav", ".zsav"], SPSS.read),
    ".ods": read_ods,
    ".dta": STATA.read,
    ".sas7bdat": SAS.read,
    ".xpt": XPORT.read,
}
_COMPRESSED: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(pa.ArrowException, CalamineError, ReadstatError, PyreadstatError),
)


def read_source(source: Source, request: Request) -> Iterator[Part]:
    """Yield cells, indexed by their row in the file, with any value labels."""
    if not isinstance(source, Path):
        frame = with_named_index(as_pandas(source))
        request.check_size(len(frame))
        yield frame.iloc[:, request.wanted(frame.columns)].set_axis(np.arange(len(frame)) + 1), {}
        return
    if not source.is_file():
        raise InputError(
            "This is a folder: give a file." if source.is_dir() else "There is no such file."
        )
    try:
        with ExitStack() as stack:
            file, suffix = _unpacked(source, request, stack)
            yield from _READERS.get(suffix, read_delimited)(file, request)
    except UnicodeError:
        raise UndecodableError(
            f"The file cannot be read as {request.encoding or 'UTF-8'} text. Name its encoding "
            "with `encoding` (--encoding), such as cp1252 for Windows in western languages, or "
            "utf-16 for Excel's 'Unicode text'."
        ) from None
    except _DAMAGED:
        raise InputError(UNREADABLE) from None


def _unpacked(path: Path, request: Request, stack: ExitStack) -> tuple[IO[bytes], str]:
    """Open the file, or the one that it holds, and return that one's extension too."""
    if (suffix := path.suffix.lower()) == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        name = _member(archive, request)
        try:
            file = stack.enter_context(archive.open(name))
        except RuntimeError:  # a password, or a rare method of compression
            raise InputError("The archive cannot be opened. Unpack it first.") from None
    elif suffix in _COMPRESSED:
        file, name = stack.enter_context(_COMPRESSED[suffix](path)), path.stem
    else:
        file, name = stack.enter_context(path.open("rb")), path.name
    if (inner := PurePath(name).suffix.lower()) in (".tar", ".tgz", ".7z", ".rar"):
        raise InputError("This is an archive of files. Unpack it first.")
    # Only text is read from start to end. The other readers jump about.
    return BytesIO(file.read()) if inner != suffix and inner in _READERS else file, inner


def _member(archive: zipfile.ZipFile, request: Request) -> str:
    """Return the archive's one file, or the one that `sheet` names."""
    names = [
        member.filename
        for member in archive.infolist()
        if not (member.is_dir() or PurePath(member.filename).name.startswith("."))
    ]
    if request.sheet in names:
        name, request.sheet = request.sheet, None
        return name
    if len(names) != 1:
        raise InputError(
            f"The archive holds {listed(names, 20) or 'nothing'}. Choose one file with `sheet` "
            "(--sheet)."
        )
    return names[0]

"""Where a table comes from: a file, perhaps compressed, a folder, or a frame in memory."""

import bz2
import gzip
import lzma
import sqlite3
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyreadstat import PyreadstatError, ReadstatError
from python_calamine import CalamineError

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import Convertible, as_pandas
from hazardformer.io.formats import packed
from hazardformer.io.formats.delimited import read_delimited
from hazardformer.io.formats.parquet import read_parquet, read_parquet_folder
from hazardformer.io.formats.r import read_r
from hazardformer.io.formats.read_request import UNREADABLE, Part, ReadRequest, UndecodableError
from hazardformer.io.formats.spreadsheet import read_excel, read_ods
from hazardformer.io.formats.sqlite import is_sqlite, read_sqlite
from hazardformer.io.formats.statistical import SAS, SPSS, STATA, XPORT

Frame: TypeAlias = pd.DataFrame | Convertible
Source: TypeAlias = Path | Frame

_READERS: dict[str, Callable[[IO[bytes], ReadRequest], Iterator[Part]]] = {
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
_OTHER_ARCHIVES = (".tar", ".tgz", ".7z", ".rar")
_DATABASES = (".sqlite", ".sqlite3", ".db")
_DAMAGED = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    sqlite3.Error,
    CalamineError,
    ReadstatError,
    PyreadstatError,
)


def read_source(source: Source, request: ReadRequest) -> Iterator[Part]:
    """Yield cells, indexed by their row in the file, with any value labels."""
    if not isinstance(source, Path):
        frame = _with_named_index(as_pandas(source))
        request.check_size(len(frame))
        yield frame.iloc[:, request.wanted(frame.columns)].set_axis(np.arange(len(frame)) + 1), {}
        return
    if not (source.is_file() or source.is_dir()):
        raise InputError("There is no such file.")
    try:
        if source.is_dir():
            yield from read_parquet_folder(source, request)
            return
        if is_sqlite(source):
            yield from read_sqlite(source, request)
            return
        with ExitStack() as stack:
            file, suffix = _unpacked(source, request, stack)
            yield from _READERS.get(suffix, read_delimited)(file, request)
    except UnicodeError:
        raise UndecodableError(
            f"The file cannot be read as {request.encoding or 'UTF-8'} text. Name its encoding "
            "with `encoding` (--encoding), such as cp1252 for Windows in western languages, or "
            "utf-16 for Excel's 'Unicode text'."
        ) from None
    except MemoryError:
        raise InputError(
            "There is not enough memory to read the file. Use a sample, or fewer columns."
        ) from None
    except _DAMAGED:
        raise InputError(UNREADABLE) from None


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a new frame, whose first columns are the named levels of the index."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return pd.DataFrame(frame.reset_index(named) if named else frame.copy())


def _unpacked(path: Path, request: ReadRequest, stack: ExitStack) -> tuple[IO[bytes], str]:
    """Open the file, or the one that it holds, and return that one's extension too."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        name = _member(archive, request)
        packed.check_size(archive.getinfo(name).file_size)
        try:
            file = stack.enter_context(archive.open(name))
        except RuntimeError:  # a password, or a rare method of compression
            raise InputError("The archive cannot be opened. Unpack it first.") from None
    elif suffix in _COMPRESSED:
        file = stack.enter_context(_COMPRESSED[suffix](path))
        name = path.stem
        is_text = PurePath(name).suffix.lower() not in (*_READERS, *_DATABASES, *_OTHER_ARCHIVES)
        packed.check_stream(file, line_ends=b"\r\n" if is_text else b"")
    else:
        file = stack.enter_context(path.open("rb"))
        name = path.name
    inner = PurePath(name).suffix.lower()
    if inner != suffix and inner in _DATABASES:
        raise InputError("This is a packed database. Unpack it first.")
    if inner in _OTHER_ARCHIVES:
        raise InputError("This is an archive of files. Unpack it first.")
    # Only text is read from start to end. The other readers seek, which is slow in a packed file.
    if inner != suffix and inner in _READERS:
        return BytesIO(file.read()), inner
    return file, inner


def _member(archive: zipfile.ZipFile, request: ReadRequest) -> str:
    """Return the archive's one file, or the one that `sheet` names."""
    names = [
        member.filename
        for member in archive.infolist()
        if not (member.is_dir() or PurePath(member.filename).name.startswith("."))
    ]
    if request.sheet in names:
        name = request.sheet
        request.sheet = None  # it does not also name a sheet inside that file
        return name
    if len(names) != 1:
        raise InputError(
            f"The archive holds {listed(names, 20) or 'nothing'}. Choose one file with `sheet` "
            "(--sheet)."
        )
    return names[0]

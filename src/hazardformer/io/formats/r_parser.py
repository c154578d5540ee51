"""Parsing R's files. A workspace may hold kinds of object that rdata lacks, as a `glm` does."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from io import BytesIO
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

from hazardformer.io.formats.packed import check_stream

# The codes of "Serialization Formats" in the manual R Internals.
_NULL = 254
_MARKERS = (250, 252)  # the base namespace and an unbound value, which have no content
_PACKAGE = 248
_WEAK_REFERENCE = 23
_RAW = 24
_HAS_ATTRIBUTES = 1 << 9
_XDR = b"X\n"  # the usual binary format, whose mark follows that of a workspace, if any
_UNPACK: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_STARTS = (b"RD", _XDR, b"A\n", b"A\r", b"B\n", *_UNPACK)  # a workspace, or one object


def parse(content: bytes) -> RData:
    """Parse a file's objects, without converting them."""
    if content[:2] in _UNPACK:
        with _UNPACK[content[:2]](BytesIO(content)) as file:
            if file.read(2) not in _STARTS:
                raise ValueError("This is not a file of R.")
            file.seek(0)
            check_stream(file)
            return parse(file.read())
    try:
        return parse_data(content)
    except (ValueError, NotImplementedError):
        start = content.index(_XDR, 0, len(b"RDX3\n" + _XDR)) + len(_XDR)
        return _SkippingParser(
            memoryview(content)[start:],
            expand_altrep=True,
            altrep_constructor_dict=DEFAULT_ALTREP_MAP,
        ).parse_all()


class _SkippingParser(ParserXDR):
    """Reads as NULL the kinds of object that rdata lacks. None of them can be a table."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        flags = int.from_bytes(self.file.read(4))
        kind = flags & 0xFF
        if info_int or kind not in (*_MARKERS, _PACKAGE, _WEAK_REFERENCE, _RAW):
            self.file.seek(-4, 1)
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        null = RObject(parse_r_object_info(_NULL), None, None, None)
        if kind == _RAW:
            self.file.seek(self.parse_int(), 1)
        elif kind == _PACKAGE:
            self.parse_int()
            for _ in range(self.parse_int()):
                self.parse_R_object(references)
        if kind in (_PACKAGE, _WEAK_REFERENCE):
            references.append(null)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return null

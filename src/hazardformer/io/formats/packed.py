"""The limit on compressed files, which can be thousands of times larger once they are unpacked."""

import zipfile
from typing import IO

from hazardformer.common.errors import InputError
from hazardformer.common.limits import LIMITS

_BLOCK = 1 << 20


def check_stream(file: IO[bytes]) -> None:
    """Count what a compressed stream holds, without keeping it, and return to its start."""
    size = 0
    while block := file.read(_BLOCK):
        size += len(block)
        check_size(size)
    file.seek(0)


def check_workbook(file: IO[bytes]) -> None:
    """Refuse a workbook that is a ZIP archive of too large a size, and return to its start."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
    file.seek(0)


def check_size(size: int) -> None:
    """Refuse more unpacked bytes than the limit."""
    if size > LIMITS["unpacked bytes"]:
        raise InputError(
            f"Unpacked, the file has over {LIMITS['unpacked bytes']:,} bytes, which is the limit "
            "for a compressed file. Save the table as Parquet, or as text that is not compressed."
        )

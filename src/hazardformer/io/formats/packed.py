"""The limits on compressed files, which can be thousands of times larger once they are unpacked."""

import zipfile
from typing import IO

from hazardformer.common.errors import InputError
from hazardformer.common.limits import LIMITS

_BLOCK = 1 << 20
_MOST_BYTES_IN_A_CHARACTER = 4


def check_stream(file: IO[bytes], line_ends: bytes = b"") -> None:
    """Count what a compressed stream holds, without keeping it, and return to its start.

    Given the bytes that end its lines, stop at the first line that is certainly too long.
    """
    size = line = 0
    while block := file.read(_BLOCK):
        size += len(block)
        check_size(size)
        if line_ends:
            line = 0 if any(end in block for end in line_ends) else line + len(block)
            check_line(line // _MOST_BYTES_IN_A_CHARACTER)
    file.seek(0)


def check_workbook(file: IO[bytes]) -> None:
    """Refuse a workbook that is a ZIP archive of too large a size, and return to its start."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                # Only a large part can hold too long a cell, and the next tag ends that cell.
                is_large = member.file_size > LIMITS["characters in a line"]
                if is_large and member.filename.endswith(".xml"):
                    with archive.open(member) as part:
                        check_stream(part, line_ends=b"<")
    file.seek(0)


def check_size(size: int) -> None:
    """Refuse more unpacked bytes than the limit."""
    if size > LIMITS["unpacked bytes"]:
        raise InputError(
            f"Unpacked, the file has over {LIMITS['unpacked bytes']:,} bytes, which is the limit "
            "for a compressed file. Save the table as Parquet, or as text that is not compressed."
        )


def check_line(characters: int) -> None:
    """Refuse a longer line than the limit."""
    longest = LIMITS["characters in a line"]
    if characters > longest:
        raise InputError(
            f"A line has over {longest:,} characters, which is the limit. Check that this is "
            "a table with a line for each row, and leave out the columns that you do not need."
        )

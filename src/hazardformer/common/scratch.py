"""Scratch folders. They may hold people's rows, so they are deleted even after a killed run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

PREFIX = ".hazardformer-"
_ANY_SCRATCH_FOLDER = PREFIX + "[0-9a-f]" * 32  # the hex digits of a UUID


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Give a private folder in `parent`, after clearing those that killed processes left there.

    A folder is in use while a process holds the lock beside it.
    """
    for leftover in parent.glob(_ANY_SCRATCH_FOLDER):
        # Owning a folder deletes it. That fails if it is in use, or belongs to another user.
        with suppress(OSError), _owning(leftover):
            pass
    with _owning(parent / f"{PREFIX}{uuid4().hex}") as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _owning(folder: Path) -> Iterator[Path]:
    """Hold a folder's lock, and delete the folder at the end."""
    lock = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock, blocking=False, mode=0o600):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows deletes it on release instead
                lock.unlink()

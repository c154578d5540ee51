"""Scratch folders, which may hold people's rows, and so never outlive their use for long."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

PREFIX = ".hazardformer-"


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Give a private folder in `parent`, after clearing those that killed processes left there.

    A folder is in use while a process holds the lock beside it.
    """
    for left in parent.glob(PREFIX + "[0-9a-f]" * 32):
        with suppress(OSError), _owning(left):  # it may be in use, or another user's
            pass
    with _owning(parent / f"{PREFIX}{uuid4().hex}") as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _owning(folder: Path) -> Iterator[Path]:
    lock = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock, blocking=False, mode=0o600):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows deletes it on release instead
                lock.unlink()

"""Writing output so that a failure never leaves it half replaced."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

MANIFEST = ".written.json"


def write_bytes(path: Path, content: bytes) -> None:
    """Write beside `path`, then take its place in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file or folder is on the disk, so that a power cut cannot empty it later."""
    if path.is_dir() and os.name == "nt":  # where a folder cannot be opened
        return
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def beside(risks: Path) -> dict[str, Path]:
    """Return where a file of risks goes, and the tables that may come with it."""
    others = ("explanations", "warnings")
    return {"risks": risks} | {name: risks.with_suffix(f".{name}.csv") for name in others}


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Give a scratch folder inside `folder`. If nothing else comes of it, no trace stays."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
            yield Path(draft)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def written_before(folder: Path) -> list[Path]:
    """Return the files in `folder` that `publish` put there."""
    manifest = folder / MANIFEST
    names = set(json.loads(manifest.read_bytes())) if manifest.is_file() else set()
    return [
        folder / name
        for name in sorted(names)
        if (folder / name).resolve().is_relative_to(folder.resolve())
    ]


def publish(draft: Path, folder: Path) -> None:
    """Move the files of `draft` into `folder` in place of the earlier output, or else none.

    Other files in `folder` stay.
    """
    names = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
    (draft / MANIFEST).write_text(json.dumps(sorted(names)))
    names.append(MANIFEST)
    old = {*written_before(folder), *(folder / name for name in names)}
    moves = [(path, draft / f".old-{uuid4().hex}") for path in old if path.is_file()]
    moves += [(draft / name, folder / name) for name in names]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise

"""Writing output to a user's folders: all files or none, and never over a file of the user's."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from hazardformer.common.errors import InputError, listed
from hazardformer.common.scratch import PREFIX, scratch

STORE_INDEX = "store.json"
MODEL_FILES = ("model.safetensors", "model.json")
_OWNER_ONLY = 0o600

# The checksums that each file may have, by its path inside the folder.
Digests = dict[str, list[str]]
_RECORD: TypeAdapter[Digests | list[str]] = TypeAdapter(Digests | list[str])


@dataclass(frozen=True)
class Output:
    """Files in `folder` that are written together, and that `patterns` match.

    The file `record` beside them holds their checksums. Any other file is the user's, as is one of
    ours that has been changed since.
    """

    folder: Path
    patterns: tuple[str, ...] = ()
    record: str = ".written.json"

    @classmethod
    def file(cls, path: Path, *companions: Path) -> Self:
        """Return the output of one file, and of those that may come beside it."""
        names = tuple(glob.escape(each.name) for each in (path, *companions))
        return cls(path.parent, names, f".{path.name}.written.json")

    def check(self, ours: Digests | None = None) -> None:
        """Find out before the work whether its output could be written. `ours` spares `intact`."""
        check_destination(self.folder)
        found = (path for pattern in self.patterns for path in self.folder.glob(pattern))
        folders = {pattern.rpartition("/")[0] for pattern in self.patterns if "/" in pattern}
        in_the_way = (path for name in folders for path in self.folder.glob(name) if path.is_file())
        self._refuse_to_replace_others([*found, *in_the_way], ours or self.intact())

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give an empty folder, whose files then replace the earlier output, all or none."""
        check_destination(self.folder)
        with staging(self.folder) as draft:
            yield draft
            self._publish(draft)

    def intact(self) -> Digests:
        """Return the recorded files that are still as we wrote them."""
        path = self.folder / self.record
        try:
            record = _RECORD.validate_json(path.read_bytes()) if path.exists() else {}
        except ValidationError:
            raise InputError(
                f"{path} is damaged. It records which files here are earlier output, and which "
                "are yours. Delete it and the earlier output, or write elsewhere."
            ) from None
        inside = self.folder.resolve()
        intact = {}
        for name in record:
            file = self.folder / name
            if not file.is_file() or file.is_symlink() or not file.resolve().is_relative_to(inside):
                continue
            digest = _digest(file)
            # A record of release 0.2.0 is a list of names, without checksums.
            if isinstance(record, list) or digest in record[name]:
                intact[name] = [digest]
        return intact

    def _refuse_to_replace_others(self, paths: Iterable[Path], ours: Digests) -> None:
        refuse_to_replace(p for p in paths if p.relative_to(self.folder).as_posix() not in ours)

    def _publish(self, draft: Path) -> None:
        """Move the old files out and the new ones in. After an error, undo every move."""
        files = [path for path in sorted(draft.rglob("[!.]*")) if path.is_file()]
        hashed = {  # by the outputs that were published inside the draft
            inner.parent / name: digests
            for inner in draft.rglob(f"*{Output.record}")
            for name, digests in json.loads(inner.read_bytes()).items()
        }
        new = {
            path.relative_to(draft).as_posix(): hashed.get(path) or [_digest(path)]
            for path in files
        }
        old = self.intact()
        record = self.folder / self.record
        self._refuse_to_replace_others((self.folder / name for name in new), old)
        before = record.read_bytes() if record.exists() else None
        moves = [(self.folder / name, draft / f".{uuid4().hex}") for name in old]
        moves += [(draft / name, self.folder / name) for name in new]
        try:
            with ExitStack() as undo:
                # Until the last move, either version of a file is ours, in case of a hard kill.
                either = {name: old.get(name, []) + new.get(name, []) for name in old | new}
                write_bytes(record, json.dumps(either).encode())
                if before:
                    undo.callback(record.write_bytes, before)
                else:
                    undo.callback(record.unlink)
                for source, target in moves:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)
                    undo.callback(target.replace, source)
                write_bytes(record, json.dumps(new).encode())
                undo.pop_all()
        finally:
            subfolders = {parent for name in old | new for parent in Path(name).parents[:-1]}
            for subfolder in sorted(subfolders, reverse=True):
                with suppress(OSError):  # only an empty folder is removed
                    (self.folder / subfolder).rmdir()


def refuse_to_replace(paths: Iterable[Path]) -> None:
    """Raise if any of these, which are not ours, holds something that would be lost."""
    taken = set(filter(_holds_something, paths))
    if taken:
        raise InputError(
            f"The output would replace {listed(sorted(taken))}, which hazardformer did not write "
            "or which has changed since. Move or delete it, or write elsewhere."
        )


def _holds_something(path: Path) -> bool:
    """Tell whether there is anything at a path, other than an empty file."""
    if path.is_symlink():
        return True
    return path.stat().st_size > 0 if path.is_file() else path.exists()


def check_destination(folder: Path) -> None:
    """Refuse a folder that lies in a store, or that cannot be written to."""
    resolved = folder.resolve()
    for place in (resolved, *resolved.parents):
        if place.name.startswith(PREFIX):  # a scratch folder, such as a store's next version
            break
        if (place / STORE_INDEX).is_file() and (place / "versions").is_dir():
            raise InputError(
                f"{folder} lies in the store {place}, which only `retrain` and `rollback` may "
                "change. Write elsewhere."
            )
    with staging(folder):
        pass


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Give a scratch folder inside `folder`. Folders made for it are removed if they stay empty."""
    new = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft = stack.enter_context(scratch(folder))
            except OSError as error:
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Correct that, or write elsewhere."
                ) from None
            yield draft
    finally:
        for place in new:
            with suppress(OSError):
                place.rmdir()


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file that is known to be ours in one step."""
    with staging(path.parent) as draft:
        (draft / path.name).write_bytes(content)
        flush(draft / path.name)
        (draft / path.name).replace(path)


def keep_private(file: Path) -> None:
    """Let only its owner read a file with people's rows. It is made, empty, if it is not there."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(_OWNER_ONLY)
    file.chmod(_OWNER_ONLY)


def local_path(path: str | Path) -> Path:
    """Return a path on this machine, and refuse an address such as s3://bucket/results."""
    # A `Path` has lost one of the two slashes. One letter before the colon is a drive of Windows.
    if re.match(r"[a-z][a-z0-9+]+:[/\\]", str(path), re.IGNORECASE):
        raise InputError(
            f"{path} is not a path on this machine. Use a local file or folder, and copy it "
            "yourself, or mount the remote storage."
        )
    return Path(path)


def flush(path: Path) -> None:
    """Wait until a file or folder is on the disk, so that a power cut cannot empty it later."""
    if path.is_dir() and os.name == "nt":  # where a folder cannot be opened
        return
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

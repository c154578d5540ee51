"""A folder of model versions, one of which is in use.

`store.json` is the only file that ever changes, and it is replaced in one step, after all that it
names is on the disk. So whatever stops a writer, readers find a whole model. Writers take a lock
that ends with their process.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from filelock import FileLock, Timeout

from hazardformer.common.errors import InputError, listed
from hazardformer.common.writing import STORE_INDEX as INDEX
from hazardformer.common.writing import check_destination, flush, staging, write_bytes
from hazardformer.production.index import Index, Refusal, Rollback, Version

if TYPE_CHECKING:
    import pandas as pd

    from hazardformer.models import RiskModel

Content = TypeVar("Content")
SKETCHES = "sketches.json"
_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Store:
    """A store as it was when it was opened."""

    folder: Path
    index: Index

    @classmethod
    def open(cls, folder: str | Path, must_exist: bool = True) -> Self:
        folder = Path(folder)
        # The index is written before the first version, so it is looked for after them.
        has_versions = (folder / "versions").exists()
        if not (folder / INDEX).is_file():
            if has_versions:
                raise InputError(
                    f"{folder} has versions but no {INDEX}. Restore it, or name another store."
                )
            if must_exist:
                raise InputError(
                    f"{folder} is no store. Give the --store of `hazardformer retrain`."
                )
            return cls(folder, Index())
        return cls(folder, Index.read(folder / INDEX))

    @property
    def basis(self) -> Version | None:
        """The version whose settings and file the next run continues."""
        return None if self.index.basis is None else self.index.version(self.index.basis)

    @property
    def in_use(self) -> Version | None:
        """The version that predicts."""
        return None if self.index.in_use is None else self.index.version(self.index.in_use)

    @property
    def next_number(self) -> int:
        """A number that neither a version nor the remains of a stopped run have."""
        taken = [int(p.name) for p in self.folder.glob("versions/*") if p.name.isdecimal()]
        return 1 + max([0, *taken, *(version.number for version in self.index.versions)])

    @property
    def state(self) -> str:
        """A hash that any new version or rollback changes."""
        return checksum(self.index.model_dump_json(exclude={"refusals"}).encode())

    def check_state(self, state: str) -> None:
        """Refuse to go on from a `state` that is out of date."""
        if state != self.state:
            raise InputError(
                f"Another run changed {self.folder} meanwhile, so this one changed nothing. "
                "Run it again."
            )

    def check_writable(self) -> None:
        """Refuse now a store that could not take a version once it is trained."""
        if not (self.folder / INDEX).exists():
            check_destination(self.folder)
            return
        with staging(self.folder), staging(self.folder / "versions"), self._writing():
            pass

    def path(self, number: int) -> Path:
        return self.folder / "versions" / str(number)

    def history(self) -> str:
        """Return the versions, rollbacks and refused files as text, in order of time."""
        entries = [
            (r.when, f"  {r.when:%Y-%m-%d %H:%M} UTC  rolled from version {r.left} to {r.to}")
            for r in self.index.rollbacks
        ]
        entries += [
            (r.when, f"  {r.when:%Y-%m-%d %H:%M} UTC  refused a file\n      {r.reason}")
            for r in self.index.refusals
        ]
        for v in reversed(self.index.versions):
            in_use = v.number == self.index.in_use
            status = ("promoted" if v.promoted else "not promoted") + ", in use" * in_use
            head = f"{'*' if in_use else ' '} {v.created:%Y-%m-%d %H:%M} UTC  version {v.number}"
            lines = [f"{head}: {v.model}, {v.people:,} people, {status}", v.reason]
            lines += [*v.changes, *v.drift]
            entries.insert(
                0, (v.created, "\n      ".join([*lines, str(self.path(v.number) / "report.html")]))
            )
        return (
            "\n".join(text for _, text in sorted(entries, key=lambda entry: entry[0]))
            or "No versions."
        )

    def model(self, number: int | None = None) -> "RiskModel":
        """Load a version's model, by default the one in use."""
        from hazardformer.models import storage

        if not (number := number or self.index.in_use):
            raise InputError(f"{self.folder} has no model yet. Run `hazardformer retrain`.")
        try:
            return storage.load(self.path(number) / "model")
        except InputError as error:
            raise InputError(
                f"Version {number} cannot be used. {error} In a store, restore it from a copy, or "
                "put another version in use with `hazardformer rollback --to`."
            ) from None

    def read(self, version: Version, name: str, parse: Callable[[bytes], Content]) -> Content:
        """Parse a file that was kept beside a version's model, if it is as it was written."""
        path = self.path(version.number) / name
        try:
            content = path.read_bytes()
            if not version.checksums or version.checksums[name] == checksum(content):
                return parse(content)
        except (EOFError, FileNotFoundError, ValueError):
            pass
        raise InputError(
            f"{path} is damaged or missing. Restore it from a copy, or go on from another version "
            "with `hazardformer rollback --to`."
        )

    def add(self, version: Version, held_out_share: float, write: Callable[[Path], None]) -> None:
        """Keep a version whose files `write` makes, and put it in use if it was promoted."""
        with self._writing() as index:
            if not (self.folder / INDEX).exists():
                self._commit(index)
            with staging(self.folder) as scratch:
                write(draft := scratch / "version")
                for path in [*draft.rglob("*"), draft]:
                    flush(path)
                self.path(version.number).parent.mkdir(exist_ok=True)
                flush(draft.rename(self.path(version.number)).parent)
            # Many sketches of the same people would add up to tell their values.
            spent = [v.number for v in index.versions if v.number != index.in_use]
            for earlier in map(index.version, spent):
                earlier.checksums.pop(SKETCHES, None)
            self._commit(
                index,
                versions=[*index.versions, version],
                in_use=version.number if version.promoted else index.in_use,
                basis=version.number,
                best=version.best,
                held_out_share=held_out_share,
            )
            for number in spent:
                (self.path(number) / SKETCHES).unlink(missing_ok=True)

    def record(self, refusal: Refusal) -> None:
        """Note a refused file, unless it is the one that was refused last."""
        with self._writing() as index:
            if all(last.fingerprint != refusal.fingerprint for last in index.refusals[-1:]):
                self._commit(index, refusals=[*index.refusals, refusal])

    def use(self, number: int) -> None:
        """Put a stored version in use, once it has been seen to load, and go on from it."""
        if number not in (numbers := [version.number for version in self.index.versions]):
            raise InputError(
                f"{self.folder} has no version {number}. It has {listed(numbers[::-1], 10)}."
            )
        if {number} != {self.index.in_use, self.index.basis}:
            self.model(number)
            log = [*self.index.rollbacks, Rollback(left=self.index.in_use or 0, to=number)]
            with self._writing() as index:
                self._commit(index, in_use=number, basis=number, best=[], rollbacks=log)

    @contextmanager
    def _writing(self) -> Iterator[Index]:
        """Lock the store and give its index, unless this view of it is out of date."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                latest = Store.open(self.folder, must_exist=False)
                latest.check_state(self.state)
                yield latest.index
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.folder}. Run this one later."
            ) from None

    def _commit(self, index: Index, **changes: Any) -> None:
        write_bytes(self.folder / INDEX, index.model_copy(update=changes).to_bytes())


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def load(folder: str | Path) -> "RiskModel":
    """Read a saved model, or a store's model in use."""
    from hazardformer.models import storage

    is_store = (Path(folder) / INDEX).exists()
    return Store.open(folder).model() if is_store else storage.load(folder)


def versions(store: str | Path) -> "pd.DataFrame":
    """List a store's versions, oldest first, and mark the one in use."""
    import pandas as pd

    index = Store.open(store).index
    rows = [version.model_dump() for version in index.versions]
    table = pd.DataFrame(rows, columns=list(Version.model_fields))
    table = table.drop(columns=["fingerprint", "best", "checksums"])
    return table.assign(in_use=table["number"] == index.in_use)


def rollback(store: str | Path, to: int | None = None) -> int:
    """Put a version in use, by default the one that the current one replaced. Return its number."""
    opened = Store.open(store)
    if to is None:
        current = (v for v in opened.index.versions if v.number == opened.index.in_use)
        if (to := next((version.compared_with for version in current), None)) is None:
            raise InputError(
                f"{store} has no earlier model to go back to. Name a version with --to."
            )
    opened.use(to)
    return to

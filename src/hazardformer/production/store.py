"""A folder of model versions, one of which is in use.

`store.json` is the only file that ever changes, and it is replaced in one step, after all that it
names is on the disk. So whatever stops a writer, readers find a whole model. Writers take a lock
that ends with their process.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from hazardformer.common.errors import InputError, listed
from hazardformer.common.writing import flush, write_bytes

if TYPE_CHECKING:
    import pandas as pd

    from hazardformer.models import RiskModel

INDEX = "store.json"
_LOCK_SECONDS = 120


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Version(BaseModel):
    """One retraining. `change` and its limits are shares of the score of `compared_with`."""

    number: int
    created: datetime = Field(default_factory=_now)
    model: str
    fingerprint: str
    people: int
    compared_with: int | None
    promoted: bool
    reason: str
    change: float | None = None
    lower: float | None = None
    upper: float | None = None
    drift: list[str] = []


class Rollback(BaseModel):
    when: datetime = Field(default_factory=_now)
    left: int
    to: int


class Index(BaseModel):
    """The content of `store.json`."""

    format: Literal[1] = 1
    held_out_share: float | None = None
    in_use: int | None = None
    versions: list[Version] = []
    rollbacks: list[Rollback] = []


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
        try:
            return cls(folder, Index.model_validate_json((folder / INDEX).read_bytes()))
        except ValidationError:
            raise InputError(
                f"{folder / INDEX} is damaged, or from a later release. Restore it, or upgrade "
                "hazardformer. Each version's model is still in versions/NUMBER/model."
            ) from None

    @property
    def next_number(self) -> int:
        """A number that neither a version nor the remains of a stopped run have."""
        taken = [int(p.name) for p in self.folder.glob("versions/*") if p.name.isdecimal()]
        return 1 + max([0, *taken, *(version.number for version in self.index.versions)])

    @property
    def state(self) -> str:
        """A hash that any new version or rollback changes."""
        return hashlib.sha256(self.index.model_dump_json().encode()).hexdigest()

    def check_state(self, state: str) -> None:
        """Refuse to go on from a `state` that is out of date."""
        if state != self.state:
            raise InputError(
                f"Another run changed {self.folder} meanwhile, so this one changed nothing. "
                "Run it again."
            )

    def path(self, number: int) -> Path:
        return self.folder / "versions" / str(number)

    def history(self) -> str:
        """Return the versions and rollbacks as text, in order of time."""
        entries = [
            (r.when, f"  {r.when:%Y-%m-%d %H:%M} UTC  rolled from version {r.left} to {r.to}")
            for r in self.index.rollbacks
        ]
        for v in reversed(self.index.versions):
            in_use = v.number == self.index.in_use
            status = ("promoted" if v.promoted else "not promoted") + ", in use" * in_use
            head = f"{'*' if in_use else ' '} {v.created:%Y-%m-%d %H:%M} UTC  version {v.number}"
            lines = [f"{head}: {v.model}, {v.people:,} people, {status}", v.reason, *v.drift]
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
        return storage.load(self.path(number) / "model")

    def add(self, version: Version, held_out_share: float, write: Callable[[Path], None]) -> None:
        """Keep a version whose files `write` makes, and put it in use if it was promoted."""
        with self._writing():
            if not (self.folder / INDEX).exists():
                self._commit(self.index)
            draft = self.folder / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            try:
                write(draft)
                for path in draft.rglob("*"):
                    flush(path)
                self.path(version.number).parent.mkdir(exist_ok=True)
                flush(draft.rename(self.path(version.number)).parent)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            changes = {
                "held_out_share": held_out_share,
                "versions": [*self.index.versions, version],
                "in_use": version.number if version.promoted else self.index.in_use,
            }
            self._commit(self.index.model_copy(update=changes))

    def use(self, number: int) -> None:
        """Put a stored version in use, once it has been seen to load."""
        if number not in (numbers := [version.number for version in self.index.versions]):
            raise InputError(
                f"{self.folder} has no version {number}. It has {listed(numbers[::-1], 10)}."
            )
        if number != self.index.in_use:
            self.model(number)
            log = [*self.index.rollbacks, Rollback(left=self.index.in_use or 0, to=number)]
            with self._writing():
                self._commit(self.index.model_copy(update={"in_use": number, "rollbacks": log}))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Lock the store, and refuse to act on a view of it that is out of date."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                Store.open(self.folder, must_exist=False).check_state(self.state)
                yield
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.folder}. Run this one later."
            ) from None

    def _commit(self, index: Index) -> None:
        write_bytes(self.folder / INDEX, index.model_dump_json(indent=1).encode())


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
    table = pd.DataFrame(rows, columns=list(Version.model_fields)).drop(columns="fingerprint")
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

"""A folder of model versions, one of which is in use.

`store.json` is the only file that ever changes. It is replaced in one step, after all that it names
is on the disk. So readers always find a whole model, even if a writer is killed. Writers take a
lock that ends with their process.

pandas and the models are imported late, so that `hazardformer versions` answers at once.
"""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from filelock import FileLock, Timeout

from hazardformer.common.errors import InputError, listed
from hazardformer.common.writing import MODEL_FILES, check_destination, flush, staging, write_bytes
from hazardformer.common.writing import STORE_INDEX as INDEX
from hazardformer.production.index import Index, Refusal, Rollback, Version

if TYPE_CHECKING:
    import pandas as pd

    from hazardformer.models import RiskModel

Content = TypeVar("Content")
# The files beside a version's model.
SKETCHES = "sketches.json"
MONITORING = "monitoring.json"
PROFILE = "profile.json"
PEOPLE = "people.npy"
TRAINED = "trained.npy"
REPORT = "report.html"
_LOCK_SECONDS = 120  # far longer than a writer holds the lock, which it takes only after training


@dataclass(frozen=True)
class Store:
    """A store as it was when it was opened."""

    folder: Path
    index: Index

    @classmethod
    def open(cls, folder: str | Path, must_exist: bool = True) -> Self:
        """Read a store's index. Unless it `must_exist`, a new folder is an empty store."""
        folder = Path(folder)
        # Another run writes the index before its first version. Looking in the opposite order
        # means that we never see its versions without its index.
        has_versions = (folder / "versions").exists()
        if not (folder / INDEX).is_file():
            if has_versions:
                raise InputError(
                    f"{folder} has versions but no {INDEX}. Restore it, or name another store."
                )
            if must_exist:
                raise InputError(
                    f"{folder} is not a store. Give the folder that `hazardformer retrain` wrote."
                )
            return cls(folder, Index())
        return cls(folder, Index.read(folder / INDEX))

    @property
    def basis(self) -> Version | None:
        """The version last added or rolled back to, whose settings the next run takes."""
        return None if self.index.basis is None else self.index.version(self.index.basis)

    @property
    def last_accepted(self) -> Version | None:
        """The version whose file a new one is compared with: the basis, unless it was deleted."""
        return self.basis if self.basis and self.has(self.basis.number) else self.in_use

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
        """Refuse to continue if the store has changed since it had this `state`."""
        if state != self.state:
            raise InputError(
                f"Another run changed {self.folder} meanwhile, so this one changed nothing. "
                "Run it again."
            )

    def check_writable(self) -> None:
        """Find out before training whether a new version could be written."""
        if not (self.folder / INDEX).exists():
            check_destination(self.folder)
            return
        with staging(self.folder), staging(self.folder / "versions"), self._writing():
            pass

    def path(self, number: int) -> Path:
        """Return a version's folder."""
        return self.folder / "versions" / str(number)

    def has(self, number: int) -> bool:
        """Tell whether a version is still there. A user may delete any that is not in use."""
        return (self.path(number) / "model").exists()

    @cached_property
    def damage(self) -> str:
        """Say why the model in use cannot be used. The text is empty if it can."""
        version = self.in_use
        if version is None or version.model_checksum == _model_checksum(self.path(version.number)):
            return ""
        try:
            self.model()
        except InputError as error:
            return str(error)
        return ""

    def check_model_in_use(self) -> None:
        """Refuse to continue if the model in use is damaged or gone."""
        if self.damage:
            raise InputError(self.damage)

    def history(self) -> str:
        """Return the versions, rollbacks and refused files as text, in order of time."""
        entries = [self._describe(version) for version in self.index.versions]
        for rollback in self.index.rollbacks:
            line = f"rolled from version {rollback.left} to {rollback.to}"
            entries.append(_history_entry(rollback.when, [line]))
        for refusal in self.index.refusals:
            entries.append(_history_entry(refusal.when, ["refused a file", refusal.reason]))
        entries.sort(key=lambda entry: entry[0])
        return "\n".join(text for _, text in entries) or "No versions."

    def model(self, number: int | None = None) -> "RiskModel":
        """Load a version's model, by default the one in use."""
        from hazardformer.models import storage

        number = number or self.index.in_use
        if not number:
            raise InputError(f"{self.folder} has no model yet. Run `hazardformer retrain`.")
        try:
            model = storage.load(self.path(number) / "model")
            recorded = self.index.version(number).model_checksum
            if recorded not in ("", _model_checksum(self.path(number))):
                raise InputError(f"{self.path(number) / 'model'} is not the model that was stored.")
            return model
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
            f"{path} is damaged or missing. Restore it from a copy, or put another version in use "
            "with `hazardformer rollback --to`."
        )

    def add(self, version: Version, held_out_share: float, write: Callable[[Path], None]) -> None:
        """Keep a version whose files `write` makes, and put it in use if it was promoted."""
        with self._writing() as index:
            if not (self.folder / INDEX).exists():
                self._commit(index)
            with staging(self.folder) as scratch:
                draft = scratch / "version"
                write(draft)
                version = version.model_copy(update={"model_checksum": _model_checksum(draft)})
                for path in [*draft.rglob("*"), draft]:
                    flush(path)
                self.path(version.number).parent.mkdir(exist_ok=True)
                flush(draft.rename(self.path(version.number)).parent)
            # Many sketches of the same people could reveal their values, so older ones go.
            older = [v.number for v in index.versions if v.number != index.in_use]
            for earlier in map(index.version, older):
                earlier.checksums.pop(SKETCHES, None)
            self._commit(
                index,
                versions=[*index.versions, version],
                in_use=version.number if version.promoted else index.in_use,
                basis=version.number,
                best=version.best,
                held_out_share=held_out_share,
            )
            for number in older:
                (self.path(number) / SKETCHES).unlink(missing_ok=True)

    def record(self, refusal: Refusal) -> None:
        """Note a refused file, unless it is the one that was refused last."""
        with self._writing() as index:
            if all(last.fingerprint != refusal.fingerprint for last in index.refusals[-1:]):
                self._commit(index, refusals=[*index.refusals, refusal])

    def use(self, number: int) -> None:
        """Put a stored version in use, if its model loads, and make it the basis."""
        numbers = [version.number for version in self.index.versions]
        if number not in numbers:
            raise InputError(
                f"{self.folder} has no version {number}. It has {listed(numbers[::-1], 10)}."
            )
        self.model(number)
        if number == self.index.in_use == self.index.basis:
            return
        log = [*self.index.rollbacks, Rollback(left=self.index.in_use or 0, to=number)]
        with self._writing() as index:
            self._commit(index, in_use=number, basis=number, best=[], rollbacks=log)

    def _describe(self, version: Version) -> tuple[datetime, str]:
        is_in_use = version.number == self.index.in_use
        status = "promoted" if version.promoted else "not promoted"
        if is_in_use:
            status += ", DAMAGED: it cannot predict" if self.damage else ", in use"
        elif not self.has(version.number):
            status += ", deleted"
        lines = [
            f"version {version.number}: {version.model}, {version.people:,} people, {status}",
            version.reason,
            *version.changes,
            *version.checks,
            *version.drift,
            str(self.path(version.number) / REPORT),
        ]
        return _history_entry(version.created, lines, marker="*" if is_in_use else " ")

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


def _history_entry(when: datetime, lines: list[str], marker: str = " ") -> tuple[datetime, str]:
    return when, f"{marker} {when:%Y-%m-%d %H:%M} UTC  " + "\n      ".join(lines)


def checksum(content: bytes) -> str:
    """Return a SHA-256 as text."""
    return hashlib.sha256(content).hexdigest()


def _model_checksum(version: Path) -> str | None:
    """Return the SHA-256 of the model in a version's folder, or None if it cannot be read."""
    try:
        return checksum((version / "model" / MODEL_FILES[0]).read_bytes())
    except OSError:
        return None


def load(folder: str | Path) -> "RiskModel":
    """Read a saved model, or a store's model in use.

    Loading runs no code from the files. A model of any earlier release predicts as it did then.

    Parameters
    ----------
    folder : path
        A folder that `save` or `run` wrote a model to, or a store of `retrain`.

    Returns
    -------
    RiskModel
        The fitted model, with its preprocessing.

    Raises
    ------
    InputError
        If the folder holds no model, or a damaged one.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import CauseSpecificCox, load, simulate
    >>> cohort = simulate(300)
    >>> folder = tempfile.mkdtemp()
    >>> CauseSpecificCox().fit(cohort.X, cohort.y).save(folder)
    >>> load(folder).predict_risk(cohort.X, [10, 20]).shape
    (300, 3, 2)
    """
    return load_with_version(folder)[0]


def load_with_version(folder: str | Path) -> "tuple[RiskModel, Version | None]":
    """Return what `load` does, and its version if it comes from a store."""
    from hazardformer.models import storage

    if not (Path(folder) / INDEX).exists():
        return storage.load(folder), None
    store = Store.open(folder)
    return store.model(), store.in_use


def versions(store: str | Path) -> "pd.DataFrame":
    """List a store's versions, oldest first.

    Parameters
    ----------
    store : path
        The folder that `retrain` keeps its versions in.

    Returns
    -------
    DataFrame
        A row for each version, with these columns:

        - ``number``, ``created``, ``model``, ``people`` and ``settings``: what was trained.
        - ``promoted``, ``reason`` and ``in_use``: the decision, and which version predicts now.
        - ``change``, ``lower`` and ``upper``: the relative change in the integrated Brier score
          from version ``compared_with``, and its 95% limits. Below 0 is better.
        - ``checks``, ``drift`` and ``changes``: the observed and expected events in the added
          follow-up, what has drifted, and what was changed on purpose.

    Warns
    -----
    UserWarning
        If the model in use is damaged. No version is then marked ``in_use``.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import retrain, simulate, versions
    >>> people = simulate(300)
    >>> store = tempfile.mkdtemp()
    >>> data = people.y.join(people.X).reset_index()
    >>> _ = retrain(data, store, retraining={"model": "cox"}, compute={"workers": 1})
    >>> versions(store)[["number", "model", "people", "in_use"]]
       number model  people  in_use
    0       1   cox     300    True
    """
    import pandas as pd

    opened = Store.open(store)
    if opened.damage:
        warnings.warn(opened.damage, stacklevel=2)
    index = opened.index
    rows = [version.model_dump() for version in index.versions]
    table = pd.DataFrame(rows, columns=list(Version.model_fields))
    table = table.drop(columns=["fingerprint", "best", "checksums", "model_checksum"])
    return table.assign(in_use=(table["number"] == index.in_use) & (not opened.damage))


def rollback(store: str | Path, to: int | None = None) -> int:
    """Put another version of a store in use.

    The next `retrain` continues from that version, with its settings.

    Parameters
    ----------
    store : path
        The folder that `retrain` keeps its versions in.
    to : int, optional
        The number of any version, even one that was not promoted. By default, the version that
        the current one replaced.

    Returns
    -------
    int
        The number of the version that is now in use.

    Raises
    ------
    InputError
        If there is no such version, or its model cannot be loaded.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import retrain, rollback, simulate
    >>> people = simulate(300)
    >>> store = tempfile.mkdtemp()
    >>> data = people.y.join(people.X).reset_index()
    >>> _ = retrain(data, store, retraining={"model": "cox"}, compute={"workers": 1})
    >>> rollback(store, to=1)
    1
    """
    opened = Store.open(store)
    if to is None and opened.in_use is not None:
        to = opened.in_use.compared_with
    if to is None:
        raise InputError(f"{store} has no earlier model to go back to. Name a version with --to.")
    opened.use(to)
    return to

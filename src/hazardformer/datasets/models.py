"""Fitted models: one, a store of versions, or the finished fits of a study."""

from dataclasses import dataclass
from pathlib import Path

from hazardformer.common.errors import InputError, NotFitted
from hazardformer.common.writing import MODEL_FILES, staging, write_bytes
from hazardformer.datasets.inputs import PathDataset
from hazardformer.datasets.outputs import write_files
from hazardformer.models import RiskModel, model_file
from hazardformer.production.index import Version
from hazardformer.production.store import Store, load
from hazardformer.report.page import Files
from hazardformer.validation.checkpoints import Checkpoints

_SKIPPED = "skipped.txt"


class ModelDataset(PathDataset):
    """A fitted model, or the reason why there is none, which replaces any earlier model."""

    def load(self) -> RiskModel | NotFitted:
        if (skipped := self._filepath / _SKIPPED).exists():
            return NotFitted(skipped.read_text("utf-8"))
        return load(self._filepath)

    def check(self) -> None:
        model_file.check_folder(self._filepath)

    def save(self, data: RiskModel | NotFitted) -> None:
        if isinstance(data, NotFitted):
            write_bytes(self._filepath / _SKIPPED, data.reason.encode())
        else:
            data.save(self._filepath)
        for name in MODEL_FILES if isinstance(data, NotFitted) else [_SKIPPED]:
            (self._filepath / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class NewVersion:
    """A version to add to a store, if that is still as it was when the run began."""

    store: Store
    version: Version
    held_out_share: float
    model: RiskModel
    files: Files


class StoreDataset(PathDataset):
    """A store of versions. Saving the reason why there is no new one does nothing."""

    def load(self) -> Store:
        if not self._given:
            raise InputError("Name the store with `files.store`.")
        return Store.open(self._filepath, must_exist=False)

    def check(self) -> None:
        if self._given:
            with staging(self._filepath):
                pass

    def save(self, data: NewVersion | NotFitted) -> None:
        if isinstance(data, NotFitted):
            return

        def write(folder: Path) -> None:
            data.model.save(folder / "model")
            load(folder / "model")
            write_files(data.files, folder)

        data.store.add(data.version, data.held_out_share, write)


class CheckpointDataset(PathDataset):
    """The finished fits of a study."""

    def load(self) -> Checkpoints:
        return Checkpoints(self._filepath)

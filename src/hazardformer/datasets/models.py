"""Fitted models: one, a store of versions, or the finished fits of a study."""

from dataclasses import dataclass
from pathlib import Path

from hazardformer.common.errors import InputError, NotFitted
from hazardformer.common.writing import MODEL_FILES, keep_private, staging, write_bytes
from hazardformer.datasets.inputs import PathDataset
from hazardformer.datasets.outputs import write_files
from hazardformer.models import RiskModel, model_file
from hazardformer.production.index import Version
from hazardformer.production.store import Store, load
from hazardformer.report.page import Files
from hazardformer.validation.checkpoints import Checkpoints

_SKIPPED = "skipped.txt"


class ModelDataset(PathDataset):
    """A fitted model, or the reason why there is none. Saving either one removes the other."""

    def load(self) -> RiskModel | NotFitted:
        skipped = self._filepath / _SKIPPED
        if skipped.exists():
            return NotFitted(skipped.read_text("utf-8"))
        return load(self._filepath)

    def check(self) -> None:
        model_file.check_folder(self._filepath)

    def save(self, data: RiskModel | NotFitted) -> None:
        if isinstance(data, NotFitted):
            write_bytes(self._filepath / _SKIPPED, data.reason.encode())
            for name in MODEL_FILES:
                (self._filepath / name).unlink(missing_ok=True)
        else:
            data.save(self._filepath)
            (self._filepath / _SKIPPED).unlink(missing_ok=True)


@dataclass(frozen=True)
class NewVersion:
    """A version to add to a store, unless the store has changed since the run began."""

    store: Store
    version: Version
    held_out_share: float
    model: RiskModel
    files: Files


class StoreDataset(PathDataset):
    """A store of versions. Saving `NotFitted` leaves it unchanged."""

    def load(self) -> Store:
        if not self._has_path:
            raise InputError("Name the store with `files.store`.")
        return Store.open(self._filepath, must_exist=False)

    def check(self) -> None:
        if self._has_path:
            with staging(self._filepath):
                pass

    def save(self, data: NewVersion | NotFitted) -> None:
        if isinstance(data, NotFitted):
            return

        def write(folder: Path) -> None:
            data.model.save(folder / "model")
            load(folder / "model")  # a model that cannot be loaded must never be put in use
            write_files(data.files, folder)
            for of_people in (*folder.glob("*.npy"), *folder.glob("confidential/*")):
                keep_private(of_people)

        data.store.add(data.version, data.held_out_share, write)


class CheckpointDataset(PathDataset):
    """The finished fits of a study."""

    def load(self) -> Checkpoints:
        return Checkpoints(self._filepath)

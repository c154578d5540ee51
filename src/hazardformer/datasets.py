"""The catalog's own kinds of dataset."""

from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from hazardformer.atomic import publish, staging, write_bytes
from hazardformer.models import HazardModel
from hazardformer.models.storage import FILE_NAME, load
from hazardformer.simulation.checkpoints import Checkpoints


class _AtPath(AbstractDataset):
    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self._filepath, self.metadata = Path(filepath), metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath)}

    def save(self, data: Any) -> None:
        raise DatasetError(f"{self._filepath} is an input.")


class SourceDataset(_AtPath):
    """A user's file or folder, or None if the path is empty.

    It loads as a path, because the settings decide which of its rows and columns are read.
    """

    def __init__(self, filepath: str | None, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(filepath or "", metadata)
        self._given = bool(filepath)

    def load(self) -> Path | None:
        return self._filepath if self._given else None


class CheckpointDataset(_AtPath):
    """The finished fits of a study."""

    def load(self) -> Checkpoints:
        return Checkpoints(self._filepath)


class ModelDataset(_AtPath):
    """A fitted model, or the reason why there is none, which replaces any earlier model."""

    def load(self) -> HazardModel | str:
        skipped = self._filepath / "skipped.txt"
        return skipped.read_text("utf-8") if skipped.exists() else load(self._filepath)

    def save(self, data: HazardModel | str) -> None:
        if isinstance(data, str):
            write_bytes(self._filepath / "skipped.txt", data.encode())
        else:
            data.save(self._filepath)
        (self._filepath / (FILE_NAME if isinstance(data, str) else "skipped.txt")).unlink(
            missing_ok=True
        )


class FolderDataset(_AtPath):
    """Text files by name. Those that an earlier run wrote and this one does not are removed."""

    def load(self) -> dict[str, str]:
        return {path.name: path.read_text("utf-8") for path in self._filepath.glob("[!.]*")}

    def save(self, data: dict[str, str]) -> None:
        with staging(self._filepath) as draft:
            for name, text in data.items():
                (draft / name).write_text(text, "utf-8")
            publish(draft, self._filepath)

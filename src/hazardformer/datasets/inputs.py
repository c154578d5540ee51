"""The users' own files, and the base of every dataset at a path."""

from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from hazardformer.common.writing import local_path


class PathDataset(AbstractDataset):
    """A file or folder on this machine."""

    def __init__(self, filepath: str | None, metadata: dict[str, Any] | None = None) -> None:
        self._filepath = local_path(filepath or "")
        self._has_path = bool(filepath)
        self.metadata = metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath)}

    def _exists(self) -> bool:
        return self._filepath.exists()

    def check(self) -> None:
        """Find out before any work whether saving would fail."""

    def save(self, data: Any) -> None:
        raise DatasetError(
            f"{self._filepath} is an input, and is never replaced. A node that makes features "
            "writes to `cohort_features`: see pipeline_registry.py."
        )


class SourceDataset(PathDataset):
    """A user's file or folder, or None if the path is empty.

    It loads as a path, because the settings decide which of its rows and columns are read.
    """

    def load(self) -> Path | None:
        return self._filepath if self._has_path else None

"""Finished fits on disk, so that a stopped study can resume."""

import hashlib
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from hazardformer.common.writing import write_bytes
from hazardformer.resources import PACKAGE


@dataclass(frozen=True)
class Checkpoints:
    """One table for each job. Other settings or other code make another job."""

    folder: Path

    def get(self, job: str) -> pd.DataFrame | None:
        """Return a job's table, or None if it has not finished."""
        path = self._path(job)
        return pd.read_parquet(path) if path.exists() else None

    def put(self, job: str, table: pd.DataFrame) -> None:
        """Keep a finished job's table."""
        content = io.BytesIO()
        table.to_parquet(content)
        write_bytes(self._path(job), content.getvalue())

    def _path(self, job: str) -> Path:
        name = hashlib.sha256(_code_hash() + job.encode()).hexdigest()[:32]
        return self.folder / f"{name}.parquet"


@cache
def _code_hash() -> bytes:
    """Hash the source files that decide a result."""
    parts = ("cohort", "evaluation", "models", "preprocessing", "survival", "validation")
    paths = sorted(path for part in parts for path in (PACKAGE / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()

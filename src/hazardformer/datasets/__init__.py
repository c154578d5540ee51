"""The catalog's own kinds of dataset. Each replaces its files only once the new ones are whole."""

import io
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset, DatasetError
from kedro_datasets._typing import ImagePreview, TablePreview

from hazardformer.common.errors import InputError
from hazardformer.common.writing import beside, publish, staging, write_bytes
from hazardformer.io.csv_output import CsvWriter, write_csv
from hazardformer.models import HazardModel, storage
from hazardformer.production.scoring import Scoring
from hazardformer.production.store import Store, Version
from hazardformer.report.page import Files
from hazardformer.validation.checkpoints import Checkpoints


class _AtPath(AbstractDataset):
    def __init__(self, filepath: str | None, metadata: dict[str, Any] | None = None) -> None:
        self._filepath, self._given, self.metadata = Path(filepath or ""), bool(filepath), metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath)}

    def save(self, data: Any) -> None:
        raise DatasetError(f"{self._filepath} is an input.")


class SourceDataset(_AtPath):
    """A user's file or folder, or None if the path is empty.

    It loads as a path, because the settings decide which of its rows and columns are read.
    """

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
        return skipped.read_text("utf-8") if skipped.exists() else storage.load(self._filepath)

    def save(self, data: HazardModel | str) -> None:
        if isinstance(data, str):
            write_bytes(self._filepath / "skipped.txt", data.encode())
        else:
            data.save(self._filepath)
        for name in storage.FILES if isinstance(data, str) else ["skipped.txt"]:
            (self._filepath / name).unlink(missing_ok=True)


class TableDataset(_AtPath):
    """A CSV file, written for spreadsheets."""

    def load(self) -> pd.DataFrame:
        return pd.read_csv(self._filepath)

    def save(self, data: pd.DataFrame) -> None:
        with staging(self._filepath.parent) as draft:
            write_csv(data, draft / self._filepath.name)
            (draft / self._filepath.name).replace(self._filepath)


class MetricsDataset(TableDataset):
    """The metrics, of which kedro-viz previews those over all times."""

    def preview(self) -> TablePreview:
        overall = self.load().query("time.isna()").drop(columns="time").round(4).fillna("")
        return TablePreview(overall.to_dict("split"))


class FolderDataset(_AtPath):
    """Files by name. Those that an earlier run wrote and this one does not are removed."""

    def load(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self._filepath.glob("[!.]*")}

    def save(self, data: Files) -> None:
        with staging(self._filepath) as draft:
            _write_files(data, draft)
            publish(draft, self._filepath)


class FiguresDataset(FolderDataset):
    """The figures, of which kedro-viz previews the main ones, one below the other."""

    def preview(self) -> ImagePreview:
        from PIL import Image

        patterns = ("incidence.png", "*_scores.png", "*_calibration.png", "attributions.png")
        paths = [path for pattern in patterns for path in sorted(self._filepath.glob(pattern))]
        if not paths:
            raise DatasetError("There are no figures until a run has drawn them.")
        images = [Image.open(io.BytesIO(path.read_bytes())).reduce(2) for path in paths]
        sheet, top = Image.new("RGB", (images[0].width, sum(i.height for i in images))), 0
        for image in images:
            sheet.paste(image, (0, top))
            top += image.height
        sheet.save(content := io.BytesIO(), "png")
        return ImagePreview(b64encode(content.getvalue()).decode())


class RisksDataset(_AtPath):
    """Runs a scoring into a CSV file, with its other tables beside it. It loads as the notes."""

    _notes: list[str]

    def load(self) -> list[str]:
        return self._notes

    def save(self, data: Scoring) -> None:
        with staging(self._filepath.parent) as draft:
            writers: dict[str, CsvWriter] = {}
            with ExitStack() as stack:
                for name, table in data.tables():
                    if name not in writers:
                        writers[name] = stack.enter_context(CsvWriter(draft / name))
                    writers[name].write(table)
            places = beside(self._filepath)
            places["warnings"].unlink(missing_ok=True)
            for name, writer in writers.items():
                writer.path.replace(places[name])
        self._notes = data.notes + [f"{name.title()}: {places[name]}" for name in sorted(writers)]


@dataclass(frozen=True)
class NewVersion:
    """A version to add to a store, if that is still as it was when the run began."""

    store: Store
    version: Version
    held_out_share: float
    model: HazardModel
    files: Files


class StoreDataset(_AtPath):
    """A store of versions. Saving text, the reason why there is no new version, does nothing."""

    def load(self) -> Store:
        if not self._given:
            raise InputError("Name the store with `files.store`.")
        return Store.open(self._filepath, must_exist=False)

    def save(self, data: NewVersion | str) -> None:
        if isinstance(data, str):
            return

        def write(folder: Path) -> None:
            data.model.save(folder / "model")
            storage.load(folder / "model")
            _write_files(data.files, folder)

        data.store.add(data.version, data.held_out_share, write)


def _write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            write_csv(content, folder / name)

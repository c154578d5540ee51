"""Tables and figures for people to read. Files are replaced only once the new ones are whole."""

import io
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from kedro.io import DatasetError
from kedro_datasets._typing import ImagePreview, TablePreview
from kedro_datasets.pandas import ParquetDataset

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.typed_table import read_typed_table
from hazardformer.common.writing import Output, keep_private
from hazardformer.datasets.inputs import PathDataset
from hazardformer.io.csv_output import write_csv
from hazardformer.io.writers import RiskFiles
from hazardformer.report.output_names import NAMES
from hazardformer.report.page import Files


class PeopleDataset(ParquetDataset):
    """A Parquet file with people's rows, which only its owner may read."""

    def save(self, data: pd.DataFrame) -> None:
        if self._protocol == "file":
            keep_private(Path(self._get_save_path()))
        super().save(data)


class OutputDataset(PathDataset):
    """A file for the user. It appears only when it is whole, and replaces only earlier output."""

    @property
    def output(self) -> Output:
        return Output.file(self._filepath)

    def check(self) -> None:
        self.output.check()


class PageDataset(OutputDataset):
    """A page of HTML."""

    def load(self) -> str:
        return self._filepath.read_text("utf-8")

    def save(self, data: str) -> None:
        with self.output.writing() as draft:
            (draft / self._filepath.name).write_bytes(data.encode())


class TableDataset(OutputDataset):
    """A CSV file for spreadsheets, which only its owner may read if it has people's rows."""

    has_people = True

    def load(self) -> pd.DataFrame:
        return pd.read_csv(self._filepath)

    def save(self, data: pd.DataFrame) -> None:
        with self.output.writing() as draft:
            write_csv(data, draft / self._filepath.name)
            if self.has_people:
                keep_private(draft / self._filepath.name)


class MetricsDataset(TableDataset):
    """The metrics, of which kedro-viz previews those that summarise all times."""

    has_people = False

    def preview(self) -> TablePreview:
        overall = self.load().query("time.isna()").drop(columns="time").round(4).fillna("")
        return TablePreview(overall.to_dict("split"))


class FolderDataset(OutputDataset):
    """Files by name. Those that an earlier run wrote and this one does not are removed."""

    @property
    def output(self) -> Output:
        return Output(self._filepath, NAMES.get(self._filepath.name, ()))

    def load(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self._filepath.glob("[!.]*")}

    def save(self, data: Files) -> None:
        with self.output.writing() as draft:
            write_files(data, draft, private=self._filepath.name == "confidential")


class FiguresDataset(FolderDataset):
    """The figures, of which kedro-viz previews the main ones, one below the other."""

    def preview(self) -> ImagePreview:
        from PIL import Image

        patterns = ("incidence.png", "*_calibration.png", "*_decisions.png", "attributions.png")
        paths = [path for pattern in patterns for path in sorted(self._filepath.glob(pattern))]
        if not paths:
            raise DatasetError("There are no figures until a run has drawn them.")
        images = [Image.open(io.BytesIO(path.read_bytes())).reduce(2) for path in paths]
        sheet = Image.new("RGB", (images[0].width, sum(image.height for image in images)))
        top = 0
        for image in images:
            sheet.paste(image, (0, top))
            top += image.height
        content = io.BytesIO()
        sheet.save(content, "png")
        return ImagePreview(b64encode(content.getvalue()).decode())


@dataclass(frozen=True)
class Chunk:
    """More rows for the tables of these names. An empty chunk means that all are complete."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


class RisksDataset(OutputDataset):
    """A file of risks, with other tables beside it. They appear only after the last chunk."""

    @cached_property
    def _files(self) -> RiskFiles:
        return RiskFiles(self._filepath)

    @property
    def output(self) -> Output:
        return self._files.output

    def load(self) -> pd.DataFrame:
        return read_typed_table(self._filepath, Layout()).frame

    def save(self, data: Chunk) -> None:
        for name, table in data.tables.items():
            self._files.add(name, table)
        if not data.tables:
            self._files.finish()


def write_files(files: Files, folder: Path, private: bool = False) -> None:
    """Write bytes as they are, and tables as CSV. Only their owner may read `private` files."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            write_csv(content, folder / name)
        if private:
            keep_private(folder / name)

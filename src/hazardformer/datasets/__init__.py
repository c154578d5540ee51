"""The catalog's own datasets, for formats that kedro-datasets lacks. They only load and save."""

from hazardformer.datasets.inputs import SourceDataset
from hazardformer.datasets.models import CheckpointDataset, ModelDataset, StoreDataset
from hazardformer.datasets.outputs import (
    FiguresDataset,
    FolderDataset,
    MetricsDataset,
    PageDataset,
    PeopleDataset,
    RisksDataset,
    TableDataset,
)

__all__ = [
    "CheckpointDataset",
    "FiguresDataset",
    "FolderDataset",
    "MetricsDataset",
    "ModelDataset",
    "PageDataset",
    "PeopleDataset",
    "RisksDataset",
    "SourceDataset",
    "StoreDataset",
    "TableDataset",
]

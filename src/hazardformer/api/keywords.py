"""The keys of each group of settings, for editors and type checkers, and how groups are gathered.

A group is an ordinary dictionary. `conf/base/parameters.yml` has the defaults, and
`datasets.schema` checks the values. The keys of `cohort` are in `CohortSettings`.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

from hazardformer.common.errors import InputError
from hazardformer.common.writing import local_path
from hazardformer.io.sources import Frame

File = str | Path
FileOrFrame: TypeAlias = File | Frame


class FileSettings(TypedDict, total=False):
    """Further inputs."""

    visits: FileOrFrame | None
    validation: FileOrFrame | None
    validation_visits: FileOrFrame | None


class ValidationSettings(TypedDict, total=False):
    """On whom the models are scored."""

    design: Literal["auto", "cross_validation", "holdout"]
    folds: int
    test_share: float
    large_cohort: int
    centre: str | None
    later_entrants: str | None
    entrants_from: float | str | None


class EvaluationSettings(TypedDict, total=False):
    """When and how the models are scored."""

    horizons: float | Sequence[float]
    intervals: Literal["influence", "bootstrap"]
    censoring: Literal["auto", "marginal", "cox"]
    margin: float
    attribution_people: int
    fold: str | None


class AnalysisSettings(TypedDict, total=False):
    """Further analyses."""

    added: str | Sequence[str]
    thresholds: float | Sequence[float]
    recalibrate: bool


class ReportSettings(TypedDict, total=False):
    """The report's labels, and its disclosure control."""

    title: str | None
    population: str | None
    cause_of_interest: int | str | None
    time_unit: str | None
    cause_names: Mapping[Any, str]
    smallest_cell: int


class PredictionSettings(TypedDict, total=False):
    """From when risks count, and what is written beside each."""

    intervals: bool
    explain: bool
    given: float | str | None
    as_of: str | date | None


class RetrainingSettings(TypedDict, total=False):
    """What is trained, and when it replaces the model in use."""

    model: str
    held_out_share: float | None
    margin: float
    fewest_events: int
    accept: bool


class ComputeSettings(TypedDict, total=False):
    """Where the fits run."""

    workers: int | None
    dask_address: str | None


def given_groups(**settings: Any) -> dict[str, Any]:
    """Leave out the groups that were not given."""
    return {group: value for group, value in settings.items() if value is not None}


def with_files(settings: dict[str, Any], **files: FileOrFrame) -> dict[str, Any]:
    """Add files to the settings. Paths become absolute, as Kedro's datasets need."""
    for key, file in files.items():
        if file is None:  # the default of conf/, a public cohort, must not take its place
            raise InputError(f"Give a path for {key}, and not None.")
    every_file = given_groups(**(settings.get("files") or {})) | files
    return settings | {
        "files": {
            key: local_path(file).absolute() if isinstance(file, File) else file
            for key, file in every_file.items()
        }
    }

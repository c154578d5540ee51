"""The keys of each group of settings, for editors and type checkers.

A group is an ordinary dictionary. `conf/base/parameters.yml` has the defaults, and
`datasets.schema` checks the values. The keys of `cohort` are in `CohortSettings`.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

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

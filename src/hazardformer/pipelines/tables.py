"""Results as the tables and JSON that the catalog saves between nodes, and back again."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import NotFitted
from hazardformer.evaluation.times import Schedule
from hazardformer.pipelines.lineage import Lineage
from hazardformer.validation.held_out import Fitted

Partitions = Mapping[str, Callable[[], pd.DataFrame]]
Record = TypeVar("Record")
_PARTS = ("people", "visits")


def cohort_tables(cohort: Cohort | None, lineage: Lineage, fact: str) -> dict[str, pd.DataFrame]:
    """Return a cohort's people and visits, empty without one. A hash of them becomes a `fact`."""
    tables = (pd.DataFrame(), pd.DataFrame()) if cohort is None else cohort.to_tables()
    rows = [pd.util.hash_pandas_object(table).to_numpy() for table in tables if len(table)]
    names = repr([list(table.columns) for table in tables]).encode()
    lineage.add(**{fact: hashlib.sha256(b"".join([names, *rows])).hexdigest()})
    return dict(zip(_PARTS, map(lineage.mark, tables), strict=True))


def read_second(partitions: Partitions, lineage: Lineage) -> Cohort | None:
    """Invert `cohort_tables`."""
    people, visits = (partitions[name]() for name in _PARTS)
    lineage.take(people, visits)
    return Cohort.from_tables(people, visits) if len(people) else None


def read_cohort(partitions: Partitions, lineage: Lineage) -> Cohort:
    """As `read_second`, for a cohort that must be there."""
    cohort = read_second(partitions, lineage)
    assert cohort is not None
    return cohort


def folds_table(splits: Splits, schedule: Schedule) -> pd.DataFrame:
    """Return the fold that scores each person, or -1, with the design and the times."""
    table = pd.DataFrame({"fold": splits.assigned}, splits.cohort.y.index)
    table.attrs = {
        "design": [splits.description, splits.refitted],
        "schedule": [schedule.horizons.tolist(), schedule.times.tolist()],
    }
    return table


def read_splits(
    cohort: Partitions, second: Partitions, folds: pd.DataFrame, lineage: Lineage
) -> tuple[Splits, Schedule]:
    """Invert `folds_table`."""
    first, other = read_cohort(cohort, lineage), read_second(second, lineage)
    lineage.take(folds)
    description, refitted = folds.attrs["design"]
    splits = Splits(first, folds["fold"].to_numpy(), description, refitted, other)
    return splits, Schedule(*map(np.array, folds.attrs["schedule"]))


def no_risks(why: NotFitted) -> pd.DataFrame:
    """Return the empty table of a model that was not fitted."""
    table = pd.DataFrame()
    table.attrs = {"reason": why.reason}
    return table


def risks_table(fitted: Fitted, splits: Splits, schedule: Schedule) -> pd.DataFrame:
    """Return a row for each person scored, and a column for each cause and time."""
    names = [f"{cause} by {time}" for cause in fitted.model.causes_ for time in schedule.times]
    table = pd.DataFrame(fitted.risk.reshape(len(fitted.risk), -1), splits.y.index, names)
    table.attrs = {"seconds": fitted.seconds, "shape": fitted.risk.shape}
    return table


def read_risks(table: pd.DataFrame) -> np.ndarray | NotFitted:
    """Invert `risks_table` or `no_risks`."""
    if "reason" in table.attrs:
        return NotFitted(table.attrs["reason"])
    return np.ascontiguousarray(table.to_numpy()).reshape(table.attrs["shape"])


def to_json(record: Any) -> dict[str, Any]:
    """Return a dataclass of small tables and plain values as JSON, which keeps mixed labels."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: value.to_dict("list") if isinstance(value, pd.DataFrame) else value
        for name, value in values.items()
    }


def from_json(kind: type[Record], saved: Mapping[str, Any]) -> Record:
    """Invert `to_json`."""
    hints = get_type_hints(kind)
    return kind(
        **{n: _table(saved[n]) if hint is pd.DataFrame else saved[n] for n, hint in hints.items()}
    )


def _table(columns: Mapping[str, list]) -> pd.DataFrame:
    """Keep a column with None or both kinds of number as it is: cause 1 must not become 1.0."""
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype=object if len(set(map(type, cells))) > 1 else None)
            for name, cells in columns.items()
        }
    )

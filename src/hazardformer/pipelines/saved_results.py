"""Results as the tables and JSON that the catalog saves between nodes, and back again.

A few facts about a table are saved as the metadata of its Parquet file, which pandas calls
`attrs`. They are written just before saving and read just after loading, and never pass through
a computation.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.cohort_tables import TABLES, from_tables, to_tables
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import NotFitted
from hazardformer.evaluation.times import Schedule
from hazardformer.pipelines.lineage import Lineage
from hazardformer.validation.held_out import Fitted

Partitions = Mapping[str, Callable[[], pd.DataFrame]]
Record = TypeVar("Record")
_LOG_LIKELIHOOD = "log-likelihood"


def cohort_tables(cohort: Cohort | None, lineage: Lineage, fact: str) -> dict[str, pd.DataFrame]:
    """Return a cohort's tables, which are empty without one. Their hash becomes a `fact`."""
    tables = {name: pd.DataFrame() for name in TABLES} if cohort is None else to_tables(cohort)
    data = [tables["people"], tables["visits"]]
    rows = [pd.util.hash_pandas_object(table).to_numpy() for table in data if len(table)]
    names = repr([list(table.columns) for table in data]).encode()
    lineage.add(**{fact: hashlib.sha256(b"".join([names, *rows])).hexdigest()})
    return {name: lineage.mark(table) for name, table in tables.items()}


def read_second(partitions: Partitions, lineage: Lineage) -> Cohort | None:
    """Read what `cohort_tables` returned, for a cohort that may be absent."""
    tables = {name: partitions[name]() for name in TABLES}
    lineage.take(*tables.values())
    return from_tables(tables) if len(tables["people"]) else None


def read_cohort(partitions: Partitions, lineage: Lineage) -> Cohort:
    """Read what `cohort_tables` returned, for a cohort that must be there."""
    cohort = read_second(partitions, lineage)
    assert cohort is not None
    return cohort


def folds_table(splits: Splits, schedule: Schedule) -> pd.DataFrame:
    """Return the fold in which each person is scored, or -1, with the design and the times."""
    table = pd.DataFrame({"fold": splits.assigned}, splits.cohort.y.index)
    table.attrs = {
        "design": [splits.description, splits.refitted],
        "schedule": [schedule.horizons.tolist(), schedule.times.tolist()],
    }
    return table


def read_splits(
    cohort: Partitions, second: Partitions, folds: pd.DataFrame, lineage: Lineage
) -> tuple[Splits, Schedule]:
    """Read the cohorts, and what `folds_table` returned."""
    people = read_cohort(cohort, lineage)
    other_people = read_second(second, lineage)
    lineage.take(folds)
    description, refitted = folds.attrs["design"]
    splits = Splits(people, folds["fold"].to_numpy(), description, refitted, other_people)
    return splits, Schedule(*map(np.array, folds.attrs["schedule"]))


def no_risks(why: NotFitted) -> pd.DataFrame:
    """Return the empty table of a model that was not fitted."""
    table = pd.DataFrame()
    table.attrs = {"reason": why.reason}
    return table


def risks_table(fitted: Fitted, schedule: Schedule) -> pd.DataFrame:
    """Return a row for each person at each landmark, and a column for each cause and time."""
    names = [f"{cause} by {time}" for cause in fitted.model.causes_ for time in schedule.times]
    table = pd.DataFrame(fitted.risk.reshape(len(fitted.risk), -1), fitted.ids, names)
    if len(fitted.log_likelihood):  # only the first landmark has it
        later_rows = len(table) - len(fitted.log_likelihood)
        table[_LOG_LIKELIHOOD] = np.append(fitted.log_likelihood, np.full(later_rows, np.nan))
    table.attrs = {"seconds": fitted.seconds, "shape": fitted.risk.shape}
    return table


def read_risks(table: pd.DataFrame) -> np.ndarray | NotFitted:
    """Read the risks (people, causes, times) of `risks_table`, or the reason of `no_risks`."""
    if "reason" in table.attrs:
        return NotFitted(table.attrs["reason"])
    risks = table.drop(columns=_LOG_LIKELIHOOD) if _LOG_LIKELIHOOD in table else table
    return np.ascontiguousarray(risks.to_numpy()).reshape(table.attrs["shape"])


def read_log_likelihood(table: pd.DataFrame, people: int) -> np.ndarray:
    """Read the log-likelihood in the first `people` rows of a `risks_table`, if it has one."""
    return table[_LOG_LIKELIHOOD].to_numpy()[:people] if _LOG_LIKELIHOOD in table else np.empty(0)


def read_fit_seconds(table: pd.DataFrame) -> float:
    """Read how long the model behind a `risks_table` took to fit."""
    return table.attrs["seconds"]


def to_json(record: Any) -> dict[str, Any]:
    """Return a dataclass of small tables and plain values as JSON, which keeps mixed labels."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: value.to_dict("list") if isinstance(value, pd.DataFrame) else value
        for name, value in values.items()
    }


def from_json(kind: type[Record], saved: Mapping[str, Any]) -> Record:
    """Read what `to_json` returned."""
    values = {
        name: table_from_json(saved[name]) if hint is pd.DataFrame else saved[name]
        for name, hint in get_type_hints(kind).items()
    }
    return kind(**values)


def table_from_json(columns: Mapping[str, list]) -> pd.DataFrame:
    """Read a table. A column of mixed types stays as it is, or cause 1 would become 1.0."""

    def column(cells: list) -> pd.Series:
        mixed = len(set(map(type, cells))) > 1
        return pd.Series(cells, dtype=object if mixed else None)

    return pd.DataFrame({name: column(cells) for name, cells in columns.items()})

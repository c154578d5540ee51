"""A cohort as tables that Parquet can hold, and back again without loss."""

import json
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.common.labels import StudyLabels
from hazardformer.io.text import TEXT

Schema = dict[str, list[dict[str, Any]]]  # for each part of a table, a description of each column

TABLES = ("people", "visits", "description")
_PLAIN_FIELDS = ("name", "notes", "stamp", "sources", "counted", "known_causes")  # JSON holds them
_SERIES_FIELDS = ("group", "entry_date", "own_landmark")


def to_tables(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Return the `TABLES`. The description is one cell of JSON, with all that is not a column."""
    parts = {"index": cohort.y.index.to_frame(), "y": cohort.y, "X": cohort.X}
    for name in _SERIES_FIELDS:
        if getattr(cohort, name) is not None:
            parts[name] = getattr(cohort, name).to_frame()
    if cohort.aside.shape[1]:
        parts["aside"] = cohort.aside
    truth = cohort.true_hazards
    if truth is not None:
        parts["truth"] = pd.DataFrame(truth.reshape(len(cohort), -1)).add_prefix("true hazard ")
    people, people_schema = _side_by_side(parts)
    visits, visits_schema = _side_by_side(
        {} if cohort.visits is None else {"visits": cohort.visits}
    )
    description = {name: getattr(cohort, name) for name in _PLAIN_FIELDS} | {
        "people": people_schema,
        "visits": visits_schema,
        "true_hazards": None if truth is None else list(truth.shape[1:]),
        "flow": None if cohort.flow is None else cohort.flow.to_dict("list"),
        # As literals, since JSON would turn the cause 1 into "1" where it is a key.
        "layout": repr(cohort.layout.model_dump(exclude_unset=True)),
        "labels": repr(cohort.labels.model_dump(exclude_unset=True)),
    }
    cell = pd.DataFrame({"json": [json.dumps(description)]})
    return {"people": people, "visits": visits, "description": cell}


def from_tables(tables: Mapping[str, pd.DataFrame]) -> Cohort:
    """Restore the cohort that gave these tables."""
    description = json.loads(tables["description"]["json"].iloc[0])
    parts = _taken_apart(tables["people"], description["people"])
    index = pd.Index(parts.pop("index").iloc[:, 0])
    parts = {name: part.set_axis(index) for name, part in parts.items()}
    shape = description["true_hazards"]
    fields = {name: description[name] for name in _PLAIN_FIELDS}
    fields |= {name: parts[name].iloc[:, 0] for name in _SERIES_FIELDS if name in parts}
    return Cohort(
        parts["X"],
        parts["y"],
        visits=_taken_apart(tables["visits"], description["visits"]).get("visits"),
        layout=Layout.checked(literal_eval(description["layout"])),
        aside=parts.get("aside", pd.DataFrame()),
        true_hazards=parts["truth"].to_numpy().reshape(-1, *shape) if shape else None,
        flow=None if description["flow"] is None else pd.DataFrame(description["flow"]),
        labels=StudyLabels.checked(literal_eval(description["labels"])),
        **fields,
    )


def _side_by_side(parts: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, Schema]:
    """Join frames of the same length. The schema says how to take them apart again."""
    columns: dict[str, Any] = {}
    schema: Schema = {part: [] for part in parts}
    for part, frame in parts.items():
        for name, column in frame.items():
            stored = f"{part}: {name}" if str(name) in columns else str(name)
            dtype = TEXT if column.dtype == TEXT else str(column.dtype)
            entry = {"name": name, "stored": stored, "dtype": dtype}
            # Parquet cannot hold a mixture such as 0 and "death", and it forgets unused levels.
            mixed = column.dtype == object and not is_string_dtype(column)
            if mixed or column.dtype == "category":
                labels = column.astype("category").cat
                entry["levels"] = [_as_python(label) for label in labels.categories]
                column = labels.rename_categories(_spellings(entry["levels"]))
            columns[stored] = column.array
            schema[part].append(entry)
    return pd.DataFrame(columns, copy=False), schema


def _taken_apart(table: pd.DataFrame, schema: Schema) -> dict[str, pd.DataFrame]:
    """Return the frames that `_side_by_side` joined, each indexed from 0."""
    table = pd.DataFrame(table)  # without the file's metadata, which pandas copies to each column
    return {
        part: pd.DataFrame(
            {entry["name"]: _restored(table[entry["stored"]], entry) for entry in entries},
            pd.RangeIndex(len(table)),
            copy=False,
        )
        for part, entries in schema.items()
    }


def _restored(column: pd.Series, entry: dict[str, Any]) -> Any:
    if "levels" in entry:
        codes = pd.Categorical(column, _spellings(entry["levels"])).codes
        column = pd.Series(pd.Categorical.from_codes(codes, entry["levels"]))
    return column.astype(entry["dtype"], copy=False).array


def _as_python(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _spellings(levels: list) -> list[str]:
    """Return distinct text for each level, even for both 1 and "1"."""
    plain = list(map(str, levels))
    return plain if len(set(plain)) == len(plain) else list(map(repr, levels))

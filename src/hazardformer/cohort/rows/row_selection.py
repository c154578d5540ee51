"""The rows to read, and the flow of people that counts those who are left out."""

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, label_key

Steps = dict[str, pd.Series]  # for each line of the flow, the rows that pass it


def selected_rows(table: FileTable, layout: Layout) -> Steps:
    """Return the rows that meet each condition of `where`, by a code or by its value label."""
    steps = {}
    for given, value in layout.where.items():
        (name,) = find_columns(table.frame, [given], "Check --where.")
        cells = table.frame[name]
        wanted = label_key(pd.Series([value], dtype=object))
        rows = label_key(cells).isin(wanted)
        if name in table.labels:
            rows |= label_key(table.labelled(cells, each=True)).isin(wanted)
        steps[f"With {name} = {value}"] = rows
    if steps and not passing(steps, len(table.frame)).any():
        raise InputError(f"There is no row {' and '.join(steps).lower()}. Check --where.")
    return steps


def passing(steps: Steps, rows: int) -> np.ndarray:
    """Mark which of so many rows pass all the steps."""
    return np.logical_and.reduce([np.ones(rows, bool), *steps.values()])


def flow_of_people(people: pd.Series, steps: Steps, sizes: pd.Series | None = None) -> pd.DataFrame:
    """Count the people who still have a row after each step.

    `people` labels each row, unless `sizes` says how many people each row stands for.
    """

    def count(rows: pd.Series) -> int:
        return rows.nunique() if sizes is None else sizes[rows.index].sum()

    counts = [count(people)]
    for passes in steps.values():
        people = people[passes.reindex(people.index, fill_value=False)]
        counts.append(count(people))
    excluded = -np.diff(counts, prepend=counts[0])
    return pd.DataFrame({"step": ["In the file", *steps], "excluded": excluded, "people": counts})

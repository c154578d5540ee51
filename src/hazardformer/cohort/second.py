"""Files about other people than a model was trained on: to validate it, or to predict for."""

from pathlib import Path

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.encoder import Encoder
from hazardformer.cohort.events import read_ids, read_outcomes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.preprocessor import Preprocessor, prepare
from hazardformer.cohort.risks import match_causes
from hazardformer.cohort.selection import typed_columns, with_decimal
from hazardformer.cohort.tables import Table, read_table
from hazardformer.cohort.text import find_columns
from hazardformer.cohort.visit_files import early_visits
from hazardformer.errors import InputError, in_file, listed, refuse


def read_people(
    path: Path, visits: Path | None, layout: Layout, fitted: Preprocessor, landmark: float | None
) -> tuple[Table, pd.DataFrame, pd.DataFrame | None]:
    """Return the table, and the covariates (by id) and visits that a fitted model needs."""
    remembered = {"id": layout.id or fitted.id_column, "missing": layout.missing or fitted.missing}
    layout = layout.model_copy(update=remembered)
    with in_file(path):
        names = [layout.id or "id", *fitted.baseline.names]
        only = [*names, *layout.outcome_columns] if fitted.baseline.names else None
        table = read_table(path, names, only, layout.sheet)
        X = _checked(table, layout, fitted.baseline)
        X.index = pd.Index(read_ids(table.frame, layout.id), name="id")
    if visits is None:
        return table, X, None
    with in_file(visits):
        if fitted.measurements is None or landmark is None:
            raise InputError("The model was trained without visits. Leave out --visits.")
        names = [layout.id or "id", layout.visit_time, *fitted.measurements.names]
        keys, rest = early_visits(
            read_table(visits, names, names, limit="rows"), layout, landmark, X.index
        )
        return table, X, keys.join(_checked(rest, layout, fitted.measurements))


def read_second(path: Path, visits: Path | None, first: Cohort) -> Cohort:
    """Read a cohort that is laid out like the first."""
    if (visits is None) != (first.visits is None):
        raise InputError(
            "Give visits for both cohorts (--visits, --validation-visits), or neither."
        )
    fitted = prepare(first.X, first.y, first.visits, first.layout.landmark).preprocessor
    table, X, measured = read_people(path, visits, first.layout, fitted, first.landmark)
    with in_file(path):
        y, notes = read_outcomes(table, with_decimal(first.layout, table))
        y = match_causes(y, first.causes)
        foreign = ~y["event"].isin([0, *first.causes]).rename(first.layout.event)
        refuse(foreign, "has a cause that the first cohort lacks", f"Use {listed(first.causes)}.")
    return Cohort(X, y.set_axis(X.index), path.name, measured, first.layout, notes)


def _checked(table: Table, layout: Layout, encoder: Encoder) -> pd.DataFrame:
    names = find_columns(table.frame, encoder.names, "The model needs it.")
    kinds = {name: column.kind for name, column in zip(names, encoder.columns, strict=True)}
    layout = with_decimal(layout, table).model_copy(
        update={"categorical": [n for n in names if kinds[n] == "category"]}
    )
    return encoder.check(
        typed_columns(table, layout, names, coded=[n for n in names if kinds[n] == "number"])
    )

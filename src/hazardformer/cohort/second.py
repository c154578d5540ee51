"""Files about other people than a model was trained on: to validate it, or to predict for."""

from pathlib import Path

import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.encoder import Encoder
from hazardformer.cohort.events import read_ids, read_outcomes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.preprocessor import Preprocessor, prepare
from hazardformer.cohort.reading import early_visits, typed_columns, with_decimal
from hazardformer.cohort.risks import match_causes
from hazardformer.cohort.tables import Table, read_table
from hazardformer.cohort.text import find_columns
from hazardformer.errors import InputError, in_file, listed, refuse


def read_people(
    path: Path, visits: Path | None, layout: Layout, fitted: Preprocessor, landmark: float | None
) -> tuple[Table, pd.DataFrame, pd.DataFrame | None]:
    """Return the table, and the covariates (by id) and visits that a fitted model needs."""
    layout = layout.model_copy(
        update={"id": layout.id or fitted.id_column, "missing": layout.missing or fitted.missing}
    )
    baseline, id_ = fitted.baseline, layout.id or "id"
    with in_file(path):
        table = read_table(
            path,
            [id_, *baseline.names],
            [id_, *baseline.names, *layout.outcome_columns],
            layout.sheet,
        )
        X = _checked(table, layout, baseline).set_axis(
            pd.Index(read_ids(table.frame, layout.id), name="id")
        )
        if not len(X):
            raise InputError(f"There is no column {id_!r}. Name the id column (--id).")
    if visits is None or fitted.measurements is None or landmark is None:
        return table, X, None if visits is None else pd.DataFrame()
    with in_file(visits):
        measured = read_table(
            visits,
            [id_, layout.visit_time],
            [id_, layout.visit_time, *fitted.measurements.names],
            limit="rows",
        )
        keys, early = early_visits(measured, layout, landmark)
        known = keys["id"].isin(X.index)
        if not known.any():
            raise InputError("No visit up to the landmark has the id of a person. Check the ids.")
        return (
            table,
            X,
            keys.join(
                _checked(Table(early.frame[known], early.labels), layout, fitted.measurements),
                how="inner",
            ),
        )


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

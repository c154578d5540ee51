"""The tables that an estimator is given: their forms, their pairing, and which are covariates."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hazardformer.common.errors import InputError
from hazardformer.common.frames import as_pandas
from hazardformer.io.text import RESERVED, check_distinct, identifier, name_key
from hazardformer.survival.outcomes import DESIGN, outcome_table
from hazardformer.survival.panel import PANEL_COLUMNS

# A column `weight` looks like body weight if it has many values, which vary little. Sampling
# weights mostly have one value for each stratum, or else vary widely.
_MOST_STRATA = 12
_BODY_WEIGHT_VARIATION = 0.7  # standard deviation over mean
_ROWS_TO_COMPARE_FIRST = 20  # they tell most columns apart, at next to no cost


def as_frame(X: Any) -> pd.DataFrame:
    """Return covariates as a pandas table with distinct names. A dict of values is one person."""
    if sparse.issparse(X):
        X = X.toarray()
    elif isinstance(X, Mapping) and not any(map(np.ndim, X.values())):
        X = [X]
    try:
        frame = as_pandas(X)
    except (TypeError, ValueError):
        raise InputError("X must be a table or an array, with one row a person.") from None
    if not all(isinstance(name, str) for name in frame.columns):
        frame = frame.rename(columns=str)
    if len(set(map(name_key, frame.columns))) < frame.shape[1]:
        check_distinct(frame)
    is_sparse = [isinstance(kind, pd.SparseDtype) for kind in frame.dtypes]
    return frame.assign(**frame.loc[:, is_sparse].sparse.to_dense()) if any(is_sparse) else frame


def like_training(X: Any, trained_on: list[str]) -> pd.DataFrame:
    """Return new people as a table. Where they or training had no names, match by position."""
    if isinstance(X, pd.Series) and (len(trained_on) > 1 or str(X.index[0]) in trained_on):
        X = X.to_frame().T.infer_objects()
    frame = as_frame(X)
    unnamed = [_is_unnamed(list(frame.columns)), _is_unnamed(trained_on)]
    if not trained_on or not any(unnamed):
        return frame
    if frame.shape[1] != len(trained_on):
        raise InputError(
            f"X has {frame.shape[1]:,} columns, but the model was trained on {len(trained_on):,}. "
            "Give the same columns, in the same order."
        )
    if not all(unnamed):
        warnings.warn("X is matched to the training columns by position.", stacklevel=4)
    return frame.set_axis(trained_on, axis=1)


def paired(X: pd.DataFrame, y: Any, sample_weight: Any = None) -> pd.DataFrame:
    """Return the outcomes in the order of X, with any `sample_weight` as their `weight`."""
    table = outcome_table(y)
    if len(X) != len(table):
        raise InputError(f"X has {len(X):,} rows but y has {len(table):,}. Give one row a person.")
    if sample_weight is None:
        _refuse_body_weight(X, table)
    ordered = table.iloc[_order(X, table)]
    if sample_weight is None:
        return ordered
    if "weight" in table and "weight" not in X:
        raise InputError("Give the weights once: as `sample_weight`, or as y's column 'weight'.")
    if np.shape(sample_weight) != (len(X),):
        raise InputError(f"`sample_weight` needs one weight for each of the {len(X):,} people.")
    if isinstance(sample_weight, pd.Series):
        indexed_like_y = sample_weight.index.equals(table.index)
        rows = _order(X, table if indexed_like_y else sample_weight.to_frame())
        sample_weight = sample_weight.iloc[rows]
    return ordered.assign(weight=np.asarray(sample_weight))


def covariates_of(X: pd.DataFrame, y: pd.DataFrame, declared: Collection[str] = ()) -> pd.DataFrame:
    """Leave out of X its `id`, `time` and `event`, and what repeats the `paired` outcomes.

    Columns that are `declared` as covariates may have any name.
    """

    def is_outcome(name: str) -> bool:
        key = name_key(name)
        # Under any name, the time gives the outcome away, and in a case-cohort so does the weight.
        roles = {"time", "weight", key} & {"time", "event", *DESIGN} & set(y.columns)
        if "last_well" in y:
            roles |= set(PANEL_COLUMNS) & set(y.columns)
        if any(_same(X[name], y[role]) for role in roles):
            return True
        if key not in RESERVED or name in declared:
            return False
        if key != "id":
            # It may be the outcome in another unit, or before follow-up was cut short.
            warnings.warn(
                f"Column {name!r} of X is left out, because it has the name of an outcome. If it "
                "is a covariate, rename it.",
                stacklevel=5,
            )
        return True

    return X[[name for name in X.columns if not is_outcome(name)]]


def ids_of(X: pd.DataFrame) -> pd.Series | None:
    """Return the column `id`, or else an index of that name."""
    named = [name for name in X.columns if name_key(name) == "id"]
    if named or name_key(X.index.name) == "id":
        return X[named[0]] if named else X.index.to_series()
    return None


def _order(X: pd.DataFrame, y: pd.DataFrame) -> slice | np.ndarray:
    """Return y's row for each row of X: by id or a named index if both have it, else in order."""
    as_they_stand = slice(None)
    x_ids = ids_of(X)
    y_ids = ids_of(y)
    if x_ids is None or y_ids is None:
        x_ids = X.index.to_flat_index().to_series()
        y_ids = y.index.to_flat_index().to_series()
        if X.index.name is None or X.index.name != y.index.name:
            if _same(x_ids, y_ids) or not x_ids.isin(y_ids).all():
                return as_they_stand
            raise InputError(
                "X and y have the same index in a different order. Pair them: y.loc[X.index]. "
                "If the rows already match by position, reset both indexes."
            )
    if _same(x_ids, y_ids):
        return as_they_stand
    x_index = pd.Index(identifier(x_ids))
    y_index = pd.Index(identifier(y_ids))
    if y_index.equals(x_index):
        return as_they_stand
    if not (y_index.is_unique and x_index.is_unique and x_index.isin(y_index).all()):
        raise InputError("X and y have different ids. Give both the same people, once each.")
    return y_index.get_indexer(x_index)


def _refuse_body_weight(X: pd.DataFrame, y: pd.DataFrame) -> None:
    """Stop where y is a whole table, whose `weight` is in X too and looks like body weight."""
    has_covariates = bool(set(y.columns) - {*RESERVED, *DESIGN})
    if not (has_covariates and "weight" in y and "weight" in X):
        return
    weight = pd.to_numeric(X["weight"], errors="coerce").astype(float)
    varies_little = weight.std() < _BODY_WEIGHT_VARIATION * weight.mean()
    if weight.hasnans or (weight.nunique() > _MOST_STRATA and varies_little):
        raise InputError(
            "Column 'weight' is in both X and y, so it is not clear whether it is a covariate "
            "or a sampling weight. For a covariate, give y without it, as in "
            "fit(data, data[['time', 'event']]). For a sampling weight, give X without it."
        )


def _same(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether two columns have the same values in the same order."""
    lengths = (_ROWS_TO_COMPARE_FIRST, len(first))
    return all(first.iloc[:n].tolist() == second.iloc[:n].tolist() for n in lengths)


def _is_unnamed(names: list[str]) -> bool:
    return bool(names) and names == list(map(str, range(len(names))))

"""The table of `predict --explain`: what each covariate and code adds to each risk."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.evaluation.risks import long_table
from hazardformer.models import DifferentiableModel
from hazardformer.models.query import Query

MOST_CODES = 20  # that are named for one risk. One more row holds the sum of the others.
OTHER_CODES = "(other codes)"


def explanations(
    model: DifferentiableModel, X: pd.DataFrame, times: np.ndarray, arguments: dict[str, Any]
) -> pd.DataFrame:
    """Return a row for each person, cause, time, and covariate or code that is named."""
    fitted = model.preprocessor_
    reference = fitted.reference({})
    tables = model.explanations_for(Query(X, **arguments), times)
    reference_risks = []
    parts = []
    for number, explained in enumerate(tables):
        reference_risks.append(np.broadcast_to(explained.attrs["reference_risk"], len(X)))
        part = _named(pd.DataFrame(explained), fitted.baseline.names, fitted.event_codes)
        parts.append(part.assign(risk=part.pop("person") * len(tables) + number))
    named = pd.concat(parts).sort_values("risk", kind="stable")
    risks = long_table(X.index, model.causes_, times, reference_risk=np.stack(reference_risks, 1))
    values = pd.Series(reference, dtype=None if reference else float)
    table = risks.iloc[named["risk"]].reset_index(drop=True)
    table.insert(3, "covariate", named["covariate"].array)
    table.insert(4, "reference", values.reindex(named["covariate"]).array)
    table.insert(5, "attribution", named["attribution"].array)
    return table


def _named(explained: pd.DataFrame, covariates: list[str], events: list[str]) -> pd.DataFrame:
    """Keep each person's covariates, and their codes with the largest contributions."""
    shares = explained.to_numpy()
    is_code = ~explained.columns.isin(covariates)
    size = np.where(is_code, np.nan_to_num(abs(shares)), -1)
    named = np.ones(shares.shape, bool)
    if is_code.sum() > MOST_CODES:
        named[:] = ~is_code
        np.put_along_axis(named, np.argpartition(-size, MOST_CODES)[:, :MOST_CODES], True, axis=1)
    named &= ~(explained.columns.isin(events) & (size == 0))
    others = np.where(named, 0, np.nan_to_num(shares)).sum(axis=1)
    person, column = np.nonzero(np.column_stack([named, others != 0]))
    return pd.DataFrame(
        {
            "person": person,
            "covariate": np.array([*explained.columns, OTHER_CODES], object)[column],
            "attribution": np.column_stack([shares, others])[person, column],
        }
    )

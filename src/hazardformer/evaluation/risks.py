"""Predicted risks, as arrays and as a long table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.survival.outcomes import Cause


@dataclass(frozen=True)
class Risks:
    """Each model's risks (people, causes, times), and the labels of the last two axes."""

    by_model: dict[str, np.ndarray]
    causes: list[Cause]
    times: np.ndarray


def long_table(
    ids: pd.Index, causes: list[Cause], times: np.ndarray, **columns: np.ndarray
) -> pd.DataFrame:
    """Return `id, cause, time` and a column for each array (people, causes, times)."""
    person, cause, time = np.indices((len(ids), len(causes), len(times)), np.int32).reshape(3, -1)
    keys = {
        "id": pd.Categorical.from_codes(person, ids),
        "cause": pd.Categorical.from_codes(cause, causes),
        "time": times[time],
    }
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

"""Checking what is to be scored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import as_pandas
from hazardformer.survival.censoring_choice import CensoringChoice, choose_censoring
from hazardformer.survival.outcomes import (
    Cause,
    Outcomes,
    check_horizons,
    outcome_table,
    remember_causes,
)


def checked(
    y: Any, risks: Mapping[str, Any], times: Any, causes: Sequence[Cause] | None
) -> tuple[Outcomes, dict[str, np.ndarray], np.ndarray]:
    """Return the outcomes, each model's risks (people, causes, times), and the times, rising."""
    if not risks:
        raise InputError("There are no risks to score.")
    try:
        arrays = {name: np.asarray(risk, float) for name, risk in risks.items()}
    except (TypeError, ValueError):
        raise InputError("Risks must be an array of numbers: (people, causes, times).") from None
    table = outcome_table(y).copy(deep=False)
    if next(iter(arrays.values())).shape[1:2] == (table["event"].nunique(),):
        remember_causes(table)  # labels that all have a risk are all causes
    outcomes = Outcomes.from_frame(table, causes)
    times = check_horizons(times, outcomes.since_entry().time.max())
    if len(np.unique(times)) < len(times):
        raise InputError("A time is given twice. Give each once.")
    if causes is not None and len(set(causes)) < len(causes):
        raise InputError("A cause is given twice. Give each once.")
    order = np.argsort(times) if (np.diff(times) < 0).any() else slice(None)
    shape = (len(outcomes), len(outcomes.causes if causes is None else causes), len(times))
    for name, risk in arrays.items():
        if risk.shape != shape:
            raise InputError(
                f"The risks of {name!r} have shape {risk.shape}, but (people, causes, times) is "
                f"{shape}. If the causes differ from those of y, name them with `causes`."
            )
        if not (risk.min() >= 0 and risk.max() <= 1):
            rows = np.flatnonzero(~((risk >= 0) & (risk <= 1)).all((1, 2)))
            raise InputError(
                f"The risks of {name!r} are missing or outside 0..1 in row {listed(rows)} "
                "(from 0). Give probabilities, not percentages or scores."
            )
        arrays[name] = risk[..., order]
        _check_rising(name, arrays[name])
    return outcomes, arrays, times[order]


def checked_censoring(censoring: Any, y: Any, outcomes: Outcomes, last: float) -> CensoringChoice:
    """Read the argument `censoring`: nothing, a choice already made, or covariates."""
    if censoring is None or isinstance(censoring, CensoringChoice):
        return censoring or CensoringChoice()
    try:
        X, table = as_pandas(censoring), outcome_table(y)
    except (TypeError, ValueError):
        raise InputError("`censoring` must be a table of the people's covariates.") from None
    if len(X) != len(table):
        raise InputError(
            f"`censoring` has {len(X):,} rows but y has {len(table):,}. Give one a person."
        )
    by_id = "id" in X and "id" in table
    ours, theirs = (pd.Index(own["id"]) if by_id else own.index for own in (X, table))
    labelled = by_id or (X is censoring and isinstance(y, pd.DataFrame))
    if labelled and not ours.equals(theirs) and ours.isin(theirs).all():
        raise InputError(
            "`censoring` and y have the same people in another order. Put them in the order of "
            "the risks. If their rows do go together as they stand, reset both indexes."
        )
    return choose_censoring(X, outcomes, last)


def _check_rising(name: str, risk: np.ndarray) -> None:
    """Refuse risks that fall overall. One person's may dip, if each time has a model of its own."""
    mean = risk.mean(0)
    if (mean[:, -1] < mean[:, 0] - 1e-6).any():
        raise InputError(
            f"The risks of {name!r} fall with time, which a risk cannot. If they are chances of "
            "survival, give 1 minus them. Otherwise check the order of the times."
        )

"""Checking the arguments of the public functions that score risks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import as_pandas
from hazardformer.evaluation.panel_terms import model_follow_up
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.times import last_seen
from hazardformer.survival.censoring_model import CensoringModel
from hazardformer.survival.outcomes import (
    Cause,
    Outcomes,
    check_horizons,
    outcome_table,
    with_declared_causes,
)

_ROUNDING = 1e-6  # a mean risk that falls by less than this has only been rounded


def checked_risks(
    y: Any, risks: Mapping[str, Any], times: Any, causes: Sequence[Cause] | None
) -> tuple[Outcomes, Risks]:
    """Return the outcomes, and the models' risks in order of time. `y` may be `Outcomes`."""
    if not risks:
        raise InputError("There are no risks to score.")
    try:
        arrays = {name: np.asarray(risk, float) for name, risk in risks.items()}
    except (TypeError, ValueError):
        raise InputError("Risks must be an array of numbers: (people, causes, times).") from None
    outcomes = _checked_outcomes(y, causes, next(iter(arrays.values())))
    times = check_horizons(times, last_seen(outcomes.since_entry()).max())
    if len(np.unique(times)) < len(times):
        raise InputError("A time is given twice. Give each once.")
    if causes is not None and len(set(causes)) < len(causes):
        raise InputError("A cause is given twice. Give each once.")
    scored_causes = outcomes.causes if causes is None else outcomes.causes[: len(causes)]
    order = np.argsort(times) if (np.diff(times) < 0).any() else slice(None)
    for name, risk in arrays.items():
        _check_probabilities(name, risk, (len(outcomes), len(scored_causes), len(times)))
        arrays[name] = risk[..., order]
        _check_rising(name, arrays[name])
    return outcomes, Risks(arrays, scored_causes, times[order])


def checked_censoring(
    censoring: Any, y: Any, outcomes: Outcomes, times: np.ndarray
) -> CensoringModel:
    """Read the argument `censoring`: nothing, a model that is already fitted, or covariates."""
    if censoring is None:
        return CensoringModel()
    if isinstance(censoring, CensoringModel):
        return censoring.up_to(times[-1])
    try:
        X = as_pandas(censoring)
    except (TypeError, ValueError):
        raise InputError("`censoring` must be a table of the people's covariates.") from None
    if len(X) != len(outcomes):
        raise InputError(
            f"`censoring` has {len(X):,} rows but y has {len(outcomes):,}. Give one row a person."
        )
    table = pd.DataFrame() if isinstance(y, Outcomes) else outcome_table(y)
    if "id" in X and "id" in table:
        _check_same_order(pd.Index(X["id"]), pd.Index(table["id"]))
    elif X is censoring and isinstance(y, pd.DataFrame):
        _check_same_order(X.index, table.index)
    return model_follow_up(X, outcomes, times, penalised=False)


def _checked_outcomes(y: Any, causes: Sequence[Cause] | None, risk: np.ndarray) -> Outcomes:
    if isinstance(y, Outcomes):
        return y if causes is None else y.with_causes(causes)
    table = outcome_table(y)
    every_label_has_a_risk = risk.shape[1:2] == (table["event"].nunique(),)
    if every_label_has_a_risk and table["event"].notna().all():  # so nobody is censored
        table = with_declared_causes(table)
    return Outcomes.from_frame(table, causes)


def _check_same_order(of_covariates: pd.Index, of_outcomes: pd.Index) -> None:
    if not of_covariates.equals(of_outcomes) and of_covariates.isin(of_outcomes).all():
        raise InputError(
            "`censoring` and y have the same people in a different order. Put them in the order "
            "of the risks. If the rows already match by position, reset both indexes."
        )


def _check_probabilities(name: str, risk: np.ndarray, shape: tuple[int, int, int]) -> None:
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


def _check_rising(name: str, risk: np.ndarray) -> None:
    """Refuse risks that fall overall. One person's may dip, if each time has a model of its own."""
    mean = risk.mean(0)
    if (mean[:, -1] < mean[:, 0] - _ROUNDING).any():
        raise InputError(
            f"The risks of {name!r} fall with time, which a risk cannot. If they are chances of "
            "survival, give 1 minus them. Otherwise check the order of the times."
        )

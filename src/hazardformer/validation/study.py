"""Fitting models to repeated simulations, and measuring their errors against the truth."""

from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hazardformer.cohort.simulation.draw import simulate
from hazardformer.cohort.simulation.families import t
from hazardformer.common.errors import FitError
from hazardformer.common.jobs import Compute, run_all
from hazardformer.evaluation.truth import errors
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.validation.checkpoints import Checkpoints

TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Trial:
    """One model on one simulated cohort. All models of a repeat get the same people."""

    model: str
    family: str
    people: int
    repeat: int
    seed: int = 0


def run_trial(trial: Trial, estimator: Any) -> pd.DataFrame:
    """Train on 80% and score the rest. Return `metric, cause, time, value` beside the trial."""
    cohort = simulate(trial.people, trial.family, [trial.seed, trial.people, trial.repeat])
    train, test = (
        cohort[rows]
        for rows in np.split(np.arange(len(cohort)), [int(TRAINING_SHARE * len(cohort))])
    )
    assert test.true_hazards is not None
    start, causes = perf_counter(), cohort.causes
    try:
        model = clone(estimator).fit(train.X, train.y, train.visits, train.landmark)
    except FitError:
        return pd.DataFrame(
            [asdict(trial) | {"metric": "failed", "cause": None, "time": np.nan, "value": 1.0}]
        )
    records: list[tuple] = [("seconds", None, np.nan, perf_counter() - start)]
    measured = errors(model.predict_risk(test.X, t, test.visits), test.true_hazards)
    if hasattr(model, "predict_risk_interval"):
        lower, upper = model.predict_risk_interval(test.X, t, test.visits)
        truth = risk_from_hazard(test.true_hazards)
        measured["coverage"] = (lower <= truth) & (truth <= upper)
    for metric, error in measured.items():
        records += [
            (metric, cause, np.nan, mean)
            for cause, mean in zip(causes, error.mean((0, 2)), strict=True)
        ]
    for cause, by_step in zip(causes, measured["hazard_mae"].mean(0), strict=True):
        records += [("hazard_mae", cause, *point) for point in zip(t, by_step, strict=True)]
    table = pd.DataFrame(records, columns=["metric", "cause", "time", "value"]).dropna(
        subset="value"
    )
    return table.assign(**asdict(trial))[[*asdict(trial), *table.columns]]


def run_study(
    jobs: list[tuple[Trial, Any]], compute: Compute, checkpoints: Checkpoints
) -> pd.DataFrame:
    """Run the trials that have no checkpoint yet, and return all of them."""
    names = [f"{trial} {sorted(estimator.get_params().items())}" for trial, estimator in jobs]
    tables = [checkpoints.get(name) for name in names]
    left = [number for number, table in enumerate(tables) if table is None]
    for place, table in run_all(run_trial, [jobs[number] for number in left], compute, "study"):
        checkpoints.put(names[left[place]], table)
        tables[left[place]] = table
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

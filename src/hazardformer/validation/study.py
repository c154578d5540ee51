"""Fitting models to repeated simulations, and measuring their errors against the truth."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.simulation.draw import simulate
from hazardformer.cohort.simulation.families import t
from hazardformer.common.errors import NotFitted
from hazardformer.common.jobs import Compute, run_all
from hazardformer.evaluation.truth import errors
from hazardformer.models import IntervalModel
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.held_out import fit_and_predict

TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Replicate:
    """One model on one simulated cohort. All models of a repeat get the same people."""

    model: str
    family: str
    people: int
    repeat: int
    seed: int = 0


def run_replicate(replicate: Replicate, estimator: Any) -> pd.DataFrame:
    """Train on 80% and score the rest. Return `metric, cause, time, value` beside the replicate."""
    cohort = simulate(
        replicate.people, replicate.family, [replicate.seed, replicate.people, replicate.repeat]
    )
    train, test = (
        cohort[rows]
        for rows in np.split(np.arange(len(cohort)), [int(TRAINING_SHARE * len(cohort))])
    )
    assert test.true_hazards is not None
    causes = cohort.causes
    if isinstance(fitted := fit_and_predict(estimator, train, test, causes, t), NotFitted):
        return pd.DataFrame(
            [asdict(replicate) | {"metric": "failed", "cause": None, "time": np.nan, "value": 1.0}]
        )
    records: list[tuple] = [("seconds", None, np.nan, fitted.seconds)]
    model, measured = fitted.model, errors(fitted.risk, test.true_hazards)
    if isinstance(model, IntervalModel) and model.has_intervals:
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
    return table.assign(**asdict(replicate))[[*asdict(replicate), *table.columns]]


def run_study(
    jobs: list[tuple[Replicate, Any]], compute: Compute, checkpoints: Checkpoints
) -> pd.DataFrame:
    """Run the replicates that have no checkpoint yet, and return all of them."""
    names = [
        f"{replicate} {sorted(estimator.get_params().items())}" for replicate, estimator in jobs
    ]
    tables = [checkpoints.get(name) for name in names]
    left = [number for number, table in enumerate(tables) if table is None]
    for place, table in run_all(run_replicate, [jobs[number] for number in left], compute, "study"):
        checkpoints.put(names[left[place]], table)
        tables[left[place]] = table
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

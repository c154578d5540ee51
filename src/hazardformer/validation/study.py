"""Fitting models to repeated simulations, and measuring their errors against the truth."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.simulation.draw import simulate
from hazardformer.common.errors import NotFitted
from hazardformer.common.jobs import Compute, run_all
from hazardformer.common.strict import Strict
from hazardformer.evaluation.truth import errors
from hazardformer.models import IntervalModel, RiskModel
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.held_out import Fitted, fit_and_predict

TRAINING_SHARE = 0.8  # of a simulated cohort; the rest is scored


class Variant(Strict):
    """A model that a study fits once more, with some other parameters."""

    model: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Replicate:
    """One model on one simulated cohort. All models of a repeat get the same people."""

    model: str
    family: str
    people: int
    repeat: int
    seed: int = 0


def run_replicate(replicate: Replicate, estimator: RiskModel) -> pd.DataFrame:
    """Train on some people and score the rest.

    Returns the replicate's fields, and then `metric`, `cause`, `time` and `value`.
    """
    seed = [replicate.seed, replicate.people, replicate.repeat]
    cohort = simulate(replicate.people, replicate.family, seed)
    first_test_row = int(TRAINING_SHARE * len(cohort))
    training = cohort[np.arange(first_test_row)]
    test = cohort[np.arange(first_test_row, len(cohort))]
    assert test.true_hazards is not None
    steps = np.arange(1.0, test.true_hazards.shape[-1] + 1)
    fitted = fit_and_predict(estimator, training, test, cohort.causes, steps)
    if isinstance(fitted, NotFitted):
        records = [("failed", None, np.nan, 1.0)]
    else:
        records = _measure(fitted, test, steps)
    table = pd.DataFrame(records, columns=["metric", "cause", "time", "value"])
    labels = asdict(replicate)
    return table.dropna(subset="value").assign(**labels)[[*labels, *table.columns]]


def _measure(fitted: Fitted, test: Cohort, steps: np.ndarray) -> list[tuple]:
    """Return rows of metric, cause, time and value: each mean error, and the hazard's by step."""
    assert test.true_hazards is not None
    model = fitted.model
    measured = errors(fitted.risk, test.true_hazards)
    if isinstance(model, IntervalModel) and model.has_intervals:
        lower, upper = model.predict_risk_interval(test.X, steps, test.visits)
        truth = risk_from_hazard(test.true_hazards)
        measured["coverage"] = (lower <= truth) & (truth <= upper)
    records: list[tuple] = [("seconds", None, np.nan, fitted.seconds)]
    for metric, error in measured.items():
        means = zip(model.causes_, error.mean((0, 2)), strict=True)
        records += [(metric, cause, np.nan, mean) for cause, mean in means]
    for cause, by_step in zip(model.causes_, measured["hazard_mae"].mean(0), strict=True):
        records += [("hazard_mae", cause, *point) for point in zip(steps, by_step, strict=True)]
    return records


def run_study(
    jobs: list[tuple[Replicate, RiskModel]], compute: Compute, checkpoints: Checkpoints
) -> pd.DataFrame:
    """Run the replicates that have no checkpoint yet, and return all of them."""
    names = [
        f"{replicate} {sorted(estimator.get_params().items())}" for replicate, estimator in jobs
    ]
    tables = [checkpoints.get(name) for name in names]
    to_run = [number for number, table in enumerate(tables) if table is None]
    finished = run_all(run_replicate, [jobs[number] for number in to_run], compute, "study")
    for place, table in finished:
        checkpoints.put(names[to_run[place]], table)
        tables[to_run[place]] = table
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

"""Summaries of simulations, in which the true hazards are known."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.simulation.families import t
from hazardformer.evaluation.assessment import Assessment
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.validation.study import TRAINING_SHARE

ALL_CAUSES = "all"
_ERRORS_AGAINST_TRUTH = ["hazard_mae", "risk_mae", "peak_time_mae"]
# These three follow Figures 2, 5 and 3 of Oliver et al. 2024.
_PEOPLE_WITH_TRUE_HAZARDS = 8
_PEOPLE_WITH_PREDICTIONS = 2
_SIZE_FOR_ERRORS_OVER_TIME = 10_000


@dataclass(frozen=True)
class SimulatedHazards:
    """The hazards (people, causes, steps) of a few simulated people.

    `true` is at all the simulation's `steps`. `predicted` holds each model's hazards for the
    first of these people, at the steps that were scored. `errors` are the models' scores
    against the truth, over everyone.
    """

    steps: np.ndarray
    true: np.ndarray
    predicted: dict[str, np.ndarray]
    errors: pd.DataFrame


@dataclass(frozen=True)
class StudySummary:
    """The errors of models over repeated simulations.

    `by_size` has the `mean` and `sd` over repeats of each metric, cause, number of people and
    model. `over_time` has the mean error of the hazard at each step, at one `size`. `failures`
    counts the `repeats` in which a model could not be fitted.
    """

    errors: pd.DataFrame
    repeats: int
    training_share: float
    by_size: pd.DataFrame
    size: int
    over_time: pd.DataFrame
    failures: pd.DataFrame


def simulated_hazards(
    first_fold: Cohort, assessment: Assessment, models: Iterable[str]
) -> SimulatedHazards | None:
    """Return the hazards of the first people scored, or None if the cohort is not simulated."""
    if first_fold.true_hazards is None:
        return None
    risks = assessment.risks
    whole_steps = risks.times % 1 == 0
    predicted = {
        name: hazard_from_risk(risks.by_model[name][:_PEOPLE_WITH_PREDICTIONS, :, whole_steps])
        for name in models
    }
    metrics = assessment.scores.metrics
    errors = metrics[metrics["metric"].isin(_ERRORS_AGAINST_TRUTH)]
    true = first_fold.true_hazards[:_PEOPLE_WITH_TRUE_HAZARDS]
    return SimulatedHazards(t, true, predicted, errors)


def summarise_study(errors: pd.DataFrame) -> StudySummary | None:
    """Average the table of `run_study` over its repeats. Return None if there was no study."""
    if errors.empty:
        return None
    size = min(errors["people"].unique(), key=lambda n: abs(n - _SIZE_FOR_ERRORS_OVER_TIME))
    by_step = errors[errors["time"].notna() & (errors["people"] == size)]
    over_time = by_step.groupby(["cause", "model", "time"])["value"].mean().reset_index()
    overall = errors[errors["time"].isna()].fillna({"cause": ALL_CAUSES})
    by_size = pd.concat(_over_repeats(rows) for _, rows in overall.groupby("metric"))
    failed = errors[errors["metric"] == "failed"].groupby(["model", "people"]).size()
    failures = failed.rename("repeats").reset_index()
    return StudySummary(
        errors, errors["repeat"].nunique(), TRAINING_SHARE, by_size, int(size), over_time, failures
    )


def _over_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Summarise one metric for each cause, and before that, averaged over the causes."""
    if rows["cause"].nunique() > 1:
        means = rows.groupby(["metric", "model", "people", "repeat"], sort=False)["value"].mean()
        rows = pd.concat([means.reset_index().assign(cause=ALL_CAUSES), rows])
    values = rows.groupby(["metric", "cause", "people", "model"], sort=False)["value"]
    return values.agg(mean="mean", sd="std").fillna({"sd": 0}).reset_index()

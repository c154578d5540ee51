"""Scoring held-out risks, and keeping the scores with the model."""

from collections.abc import Mapping
from copy import copy
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hazardformer.cohort.splits import Splits
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess, with_truth
from hazardformer.evaluation.censoring_predictors import censoring_predictors
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.refitting import with_final
from hazardformer.evaluation.risks import Risks, long_table
from hazardformer.evaluation.tabulation import Scores
from hazardformer.evaluation.times import Schedule
from hazardformer.io.csv_output import stack
from hazardformer.models import RiskModel
from hazardformer.models.parameters import SEED
from hazardformer.models.provenance import Score
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.held_out import held_out_risks

Model = TypeVar("Model", bound=RiskModel)


def plan_times(splits: Splits, horizons: list[float], unit: str | None = None) -> Schedule:
    """Check or choose horizons that the people scored, and those behind every model, reach."""
    causes = splits.cohort.causes
    trained = (Outcomes.from_frame(y, causes).since_entry() for y in splits.training_outcomes)
    return Schedule.plan(
        Outcomes.from_frame(splits.y, causes),
        horizons,
        min(outcomes.time.max() for outcomes in trained),
        unit or splits.cohort.labels.time_unit,
        predictors=_censoring_predictors(splits),
    )


def score(
    by_model: dict[str, np.ndarray],
    final: Mapping[str, RiskModel],
    splits: Splits,
    schedule: Schedule,
    options: Evaluation,
    seed: int,
    scores: Scores | None = None,
) -> Assessment:
    """Score all models on the same people and times. `scores` are those of an earlier call."""
    risks = Risks(by_model, splits.cohort.causes, schedule.times)
    refitting = refitting_of(risks, final, splits)
    X = _censoring_predictors(splits)
    assessment = assess(splits.y, risks, schedule.horizons, refitting, options, seed, X, scores)
    truth = [test.true_hazards for test in splits.tests if test.true_hazards is not None]
    if truth and scores is None:
        return with_truth(assessment, np.concatenate(truth))
    return assessment


def _censoring_predictors(splits: Splits) -> pd.DataFrame:
    return pd.concat([censoring_predictors(test) for test in splits.tests])


def refitting_of(risks: Risks, final: Mapping[str, RiskModel], splits: Splits) -> Refitting:
    """Describe how the folds' fits vary, which the scores' intervals must allow for.

    A fold's model is compared with the `final` one, unless its fit draws random numbers.
    """
    if not splits.refitted:
        return Refitting(splits.fold)
    training_size = float(np.mean([len(y) for y in splits.training_outcomes]))
    final_risks = {}
    for name, model in final.items():
        if len(splits.tests) > 1 and SEED not in model.get_params():
            by_fold = [held_out_risks(model, test, risks.times[-1:]) for test in splits.tests]
            final_risks[name] = np.concatenate(by_fold)[..., 0]
    return with_final(Refitting.of(splits.fold, training_size), risks, final_risks)


def predictions(assessment: Assessment) -> pd.DataFrame:
    """Return everyone's risks at the horizons, with any fold, so that they can be scored again."""
    axes = (assessment.y.index, assessment.risks.causes, assessment.horizons)
    fold = assessment.refitting.fold
    extra_columns: dict[str, Any] = {}
    if fold is not None and fold.any():
        extra_columns["fold"] = np.broadcast_to(fold[:, None, None] + 1, tuple(map(len, axes)))
    tables = {
        name: long_table(*axes, risk=risk, **extra_columns)
        for name, risk in assessment.at_horizons.items()
    }
    return stack(tables, "model")


def with_validation(
    model: Model, name: str, scores: Scores, splits: Splits, labels: StudyLabels
) -> Model:
    """Return a model that remembers its data and its scores, overall and at its horizons."""
    rows = scores.metrics[scores.metrics["model"] == name]
    rows = rows[rows["time"].isna() | rows["time"].isin(model.horizons_)]
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    found = {
        "data": splits.cohort.hashes(),
        "labels": labels,
        "design": splits.description,
        "scores": [Score(**record) for record in records],
    }
    model = copy(model)
    model.provenance_ = model.provenance_.model_copy(update=found)
    return model

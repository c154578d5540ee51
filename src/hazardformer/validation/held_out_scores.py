"""Scoring held-out risks, and keeping the scores with the model."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.splits import Splits
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess, with_truth
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.refitting import with_final
from hazardformer.evaluation.risks import Risks, long_table
from hazardformer.evaluation.tabulation import PooledScores, Scores
from hazardformer.evaluation.times import Schedule
from hazardformer.io.csv_output import stack
from hazardformer.models import RiskModel
from hazardformer.models.parameters import SEED
from hazardformer.models.provenance import Score
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.validation.held_out import Model, held_out_risks
from hazardformer.validation.landmarks import (
    ScoredLandmark,
    landmarks_of,
    score_together,
    unstacked,
)


def plan_times(splits: Splits, horizons: list[float], unit: str | None = None) -> Schedule:
    """Check or choose horizons that the people scored, and those behind every model, reach."""
    causes = splits.cohort.causes
    trained = (Outcomes.from_frame(y, causes).since_entry() for y in splits.training_outcomes)
    return Schedule.plan(
        Outcomes.from_frame(splits.y, causes),
        horizons,
        min(outcomes.time.max() for outcomes in trained),
        unit or splits.cohort.labels.time_unit,
        predictors=landmarks_of(splits, np.empty(0))[0].predictors,
    )


@dataclass(frozen=True)
class HeldOutScoring:
    """Scores the `stacked` risks of any models on the same people, landmarks and times."""

    splits: Splits
    schedule: Schedule
    options: Evaluation
    seed: int

    @cached_property
    def landmarks(self) -> list[ScoredLandmark]:
        """Who is scored at each landmark."""
        return landmarks_of(self.splits, self.schedule.times)

    def assess(
        self,
        by_model: dict[str, np.ndarray],
        final: Mapping[str, RiskModel],
        scores: Scores | None = None,
        pooled: PooledScores | None = None,
    ) -> Assessment:
        """Assess the first landmark fully, and pool all. An earlier call may give the scores."""
        splits = self.splits
        risks = self._by_landmark(by_model)[:1]
        assessment = assess(
            splits.y,
            risks[0],
            self.schedule.horizons,
            self._refitting(risks, final),
            self.options,
            self.seed,
            self.landmarks[0].predictors,
            scores,
        )
        truth = [test.true_hazards for test in splits.tests if test.true_hazards is not None]
        if truth and scores is None:
            assessment = with_truth(assessment, np.concatenate(truth))
        if len(self.landmarks) == 1:
            return assessment
        pooled = pooled or self.pool(by_model, final)
        return replace(assessment, known=assessment.scores, pooled=pooled)

    def pool(self, by_model: dict[str, np.ndarray], final: Mapping[str, RiskModel]) -> PooledScores:
        """Score all landmarks together."""
        risks = self._by_landmark(by_model)
        refitting = self._refitting(risks, final)
        return score_together(self.landmarks, risks, self.schedule, refitting, self.options)

    def _by_landmark(self, by_model: dict[str, np.ndarray]) -> list[Risks]:
        risks = Risks(by_model, self.splits.cohort.causes, self.schedule.times)
        return unstacked(risks, self.landmarks)

    def _refitting(self, risks: list[Risks], final: Mapping[str, RiskModel]) -> Refitting:
        """Describe how the folds' fits vary at the first landmarks, whose `risks` are given.

        A fold's model is compared with the `final` one, unless its fit draws random numbers.
        """
        splits = self.splits
        if not splits.refitted:
            return Refitting(splits.fold)
        training_size = float(np.mean([len(y) for y in splits.training_outcomes]))
        landmarks = self.landmarks[: len(risks)]
        held_out = {}
        final_risks = {}
        for name, model in final.items():
            if len(splits.tests) > 1 and SEED not in model.get_params():
                held_out[name] = np.concatenate([own.by_model[name][..., -1:] for own in risks])
                last = [held_out_risks(model, own.people, own.times[-1:]) for own in landmarks]
                final_risks[name] = np.concatenate(last)[..., 0]
        last_risks = Risks(held_out, splits.cohort.causes, self.schedule.times[-1:])
        return with_final(Refitting.of(splits.fold, training_size), last_risks, final_risks)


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
    scored = [test.outcomes.since_entry() for test in splits.tests]
    for record in records:
        if record["cause"] is not None and record["time"] is not None:
            record["events"] = sum(_events(own, record["cause"], record["time"]) for own in scored)
    found = {
        "data": splits.cohort.hashes(),
        "labels": labels,
        "design": splits.description,
        "scores": [Score(**record) for record in records],
    }
    model = copy(model)
    model.provenance_ = model.provenance_.model_copy(update=found)
    return model


def _events(outcomes: Outcomes, cause: Cause, time: float) -> int:
    """Count the people who have had a cause by a time."""
    has_cause = np.array([False, *(own == cause for own in outcomes.causes)])[outcomes.event]
    return int((has_cause & (outcomes.time <= time)).sum())

"""The outputs that do not pass the gate, and so must be kept as the cohort is kept."""

from collections.abc import Iterable

import pandas as pd

from hazardformer.evaluation import curves
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.tabulation import COLUMNS
from hazardformer.validation.further_analyses import ExistingScore


def complete_metrics(
    assessment: Assessment, existing: Iterable[ExistingScore] = ()
) -> pd.DataFrame:
    """Return every score of the models and of existing scores, however few events it rests on."""
    tables = [assessment.scores.metrics]
    for score in existing:
        metrics = score.scores.metrics
        tables.append(metrics[metrics["model"] == score.column])
    return pd.concat(tables, ignore_index=True)[COLUMNS]


def tables_of_people(assessment: Assessment) -> dict[str, pd.DataFrame]:
    """Return each person's outcome and fold, and their risks and weights in the scores."""
    outcomes = assessment.y
    if assessment.refitting.fold is not None:
        outcomes = outcomes.assign(fold=assessment.refitting.fold + 1)
    return {
        "outcomes": outcomes.reset_index(),
        "people": assessment.by_model(curves.people(outcomes.index)),
    }

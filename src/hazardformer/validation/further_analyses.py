"""Further analyses, beyond the scores: subgroups, added value, and existing scores."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import InputError, NotFitted, listed
from hazardformer.common.jobs import Compute
from hazardformer.common.strict import Strict
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.existing_score import is_risk, score_beside
from hazardformer.evaluation.tabulation import Scores
from hazardformer.evaluation.times import Schedule
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.held_out import validate
from hazardformer.validation.held_out_scores import refitting_of
from hazardformer.validation.subgroups import Subgroup, subgroups

WITHOUT = "without the added columns"


class FurtherAnalyses(Strict):
    """The further analyses that a run is asked for. `conf/base/parameters.yml` explains each."""

    added: list[str] = []
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]] = []
    recalibrate: bool = False

    def check(self, people: Cohort) -> None:
        """Refuse an analysis that this cohort does not allow, before anything is fitted."""
        unknown = [name for name in self.added if name_key(name) not in _predictors(people)]
        if unknown:
            raise InputError(f"There is no covariate {listed(map(repr, unknown))}. Check --added.")
        _scored_columns(people, people.causes)


@dataclass(frozen=True)
class ExistingScore:
    """The `scores` of a column that holds a prediction in use, beside those of the models.

    Its values are risks if `is_risk`, and else points. `missing` counts the people who have none.
    """

    column: str
    cause: Cause
    is_risk: bool
    missing: int
    scores: Scores


@dataclass(frozen=True)
class FurtherResults:
    """The results of the further analyses.

    `gain` compares a model with itself `WITHOUT` the added columns, and `tests` is the table of
    `added_value_tests`.
    """

    questions: FurtherAnalyses
    subgroups: list[Subgroup]
    existing: list[ExistingScore]
    gain: Scores | NotFitted | None = None
    tests: pd.DataFrame | None = None


def analyse_further(
    questions: FurtherAnalyses,
    assessment: Assessment,
    scored: list[Cohort],
    smallest: int,
    centre: str | None = None,
) -> FurtherResults:
    """Do the analyses that need no refitting. `scored` holds the assessment's people, in order."""
    aside = pd.concat([part.aside for part in scored])
    first = scored[0]
    columns = aside[list(dict.fromkeys(first.layout.by))]
    if centre and name_key(centre) not in map(name_key, columns):
        centres = pd.concat([part.group for part in scored])
        columns = pd.concat([columns, centres.astype("category").rename(centre)], axis=1)
    existing = []
    for cause, column in _scored_columns(first, assessment.risks.causes).items():
        values = aside[column].to_numpy(float)
        scores = score_beside(assessment, column, cause, values)
        missing = int(np.isnan(values).sum())
        existing.append(ExistingScore(column, cause, is_risk(values), missing, scores))
    return FurtherResults(questions, list(subgroups(assessment, columns, smallest)), existing)


def added_value(
    model: RiskModel, added: list[str], assessment: Assessment, splits: Splits, compute: Compute
) -> Scores | NotFitted:
    """Refit a model without some columns, on the same folds, and compare the two."""
    second = splits.second and _without(splits.second, added)
    reduced = replace(splits, cohort=_without(splits.cohort, added), second=second)
    risks = assessment.risks
    fitted = validate(model, reduced, Schedule(assessment.horizons, risks.times), compute)
    if isinstance(fitted, NotFitted):
        return fitted
    both = {model.name: risks.by_model[model.name], WITHOUT: fitted.risk}
    risks = replace(risks, by_model=both)
    refitting = refitting_of(risks, {model.name: model, WITHOUT: fitted.model}, splits)
    return replace(assessment, risks=risks, refitting=refitting, known=None).scores


def _predictors(people: Cohort) -> set[str]:
    """Return the keys of the names of the covariates and of any repeated measurements."""
    measured = set() if people.visits is None else set(people.visits) - {"id", "visit_time"}
    return set(map(name_key, [*people.X, *measured]))


def _without(people: Cohort, names: list[str]) -> Cohort:
    """Drop columns from the covariates and from any visits."""
    keys = set(map(name_key, names))

    def rest(table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns=[column for column in table if name_key(column) in keys])

    visits = None if people.visits is None else rest(people.visits)
    return replace(people, X=rest(people.X), visits=visits)


def _scored_columns(people: Cohort, causes: list[Cause]) -> dict[Cause, str]:
    """Return the column of each cause that has an existing score."""
    known = {str(cause).casefold(): cause for cause in causes}
    asked = people.layout.score
    unknown = [cause for cause in asked if str(cause).casefold() not in known]
    if unknown:
        raise InputError(
            f"There is no cause {listed(unknown)} (--score). The causes are {listed(causes, 20)}."
        )
    return {known[str(cause).casefold()]: column for cause, column in asked.items()}

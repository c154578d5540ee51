"""Further analyses, beyond the scores: subgroups, added value, and existing scores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import clone

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError, NotFitted, listed
from hazardformer.common.jobs import Compute
from hazardformer.common.strict import Strict
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.existing_score import is_risk, score_beside
from hazardformer.evaluation.tabulation import PooledScores, Scores
from hazardformer.io.text import name_key
from hazardformer.models import CauseSpecificCox, RiskModel
from hazardformer.preprocessing.records import RecordColumns
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.held_out import Fitted, validate
from hazardformer.validation.held_out_scores import HeldOutScoring
from hazardformer.validation.subgroups import Subgroup, subgroups

WITHOUT = "without the added columns"
NO_HISTORY = "without the history"
PLAIN_COX = "plain_cox"
MOST_PRINTED_TERMS = 60  # of an equation: nobody reads more on a page


class FurtherAnalyses(Strict):
    """The further analyses that a run is asked for. `conf/base/parameters.yml` explains each."""

    added: list[str] = []
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]] = []
    recalibrate: bool = False

    def check(self, people: Cohort) -> None:
        """Refuse an analysis that this cohort does not allow, before anything is fitted."""
        known = _predictors(people) if self.added else set()
        unknown = [name for name in self.added if name_key(name) not in known]
        if unknown:
            kind = "covariate" if people.visits is None else "covariate or code"
            raise InputError(f"There is no {kind} {listed(map(repr, unknown))}. Check --added.")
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

    `gain` compares a model with itself `WITHOUT` the added columns, as does `pooled_gain` over
    several landmarks. `tests` is the table of `added_value_tests`. `history` compares the model
    with itself on baseline covariates alone, which is called `NO_HISTORY`. `plain` compares Cox
    with its plain form, `PLAIN_COX`, as does `pooled_plain` over several landmarks.
    """

    questions: FurtherAnalyses
    subgroups: list[Subgroup]
    existing: list[ExistingScore]
    gain: Scores | NotFitted | None = None
    tests: pd.DataFrame | None = None
    pooled_gain: PooledScores | None = None
    history: PooledScores | None = None
    plain: Scores | None = None
    pooled_plain: PooledScores | None = None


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
    if first.own_landmark is not None:  # this shows accuracy against the time of prediction
        own = pd.concat([part.own_landmark for part in scored]).rename(first.layout.landmark_column)
        if name_key(own.name) not in map(name_key, columns):
            columns = pd.concat([columns, own], axis=1)
    existing = []
    for cause, column in _scored_columns(first, assessment.risks.causes).items():
        values = aside[column].to_numpy(float)
        scores = score_beside(assessment, column, cause, values)
        missing = int(np.isnan(values).sum())
        existing.append(ExistingScore(column, cause, is_risk(values), missing, scores))
    return FurtherResults(questions, list(subgroups(assessment, columns, smallest)), existing)


def added_value(
    model: RiskModel, risk: np.ndarray, added: list[str], scoring: HeldOutScoring, compute: Compute
) -> Assessment | NotFitted:
    """Compare a model, which has the held-out `risk`, with itself without some columns or codes."""
    fitted = _refitted(model, lambda people: _without(people, added), scoring, compute)
    if isinstance(fitted, NotFitted):
        return fitted
    risks = {model.name: risk, WITHOUT: fitted.risk}
    return scoring.assess(risks, {model.name: model, WITHOUT: fitted.model})


def value_of_history(
    model: RiskModel, risk: np.ndarray, scoring: HeldOutScoring, compute: Compute
) -> PooledScores | None:
    """Compare a model with itself on the baseline covariates, if that can be fitted."""
    fitted = _refitted(model, _without_history, scoring, compute)
    if isinstance(fitted, NotFitted):
        return None
    risks = {model.name: risk, NO_HISTORY: fitted.risk}
    return scoring.pool(risks, {model.name: model, NO_HISTORY: fitted.model})


def plain_form(model: RiskModel) -> CauseSpecificCox | NotFitted:
    """Return the plain form of a fitted Cox model, to be fitted, or say why it is not wanted."""
    encoder = model.preprocessor_.covariates
    if (
        not isinstance(model, CauseSpecificCox)
        or "shaped" not in encoder.roles
        or model.penalty == 0
    ):
        return NotFitted("is not needed: Cox has one term for each number")
    if encoder.parameters > MOST_PRINTED_TERMS:
        return NotFitted("is not fitted: its equation would be too long to print")
    return clone(model).set_params(plain=True)


def _refitted(
    model: RiskModel, reduced: Callable[[Cohort], Cohort], scoring: HeldOutScoring, compute: Compute
) -> Fitted | NotFitted:
    """Fit a model again to `reduced` cohorts, on the same folds and landmarks."""
    splits = scoring.splits
    second = splits.second and reduced(splits.second)
    splits = replace(splits, cohort=reduced(splits.cohort), second=second)
    return validate(model, splits, scoring.schedule, compute)


def _predictors(people: Cohort) -> set[str]:
    """Return the keys of the names of the covariates, and of any measurements or codes."""
    names = list(people.X)
    if people.visits is not None:
        columns = RecordColumns.of(people.visits)
        if columns.code is None:
            names += columns.measurements(people.visits)
        else:
            names += list(map(str, people.visits[columns.code].unique()))
    return set(map(name_key, names))


def _without(people: Cohort, names: list[str]) -> Cohort:
    """Drop columns from the covariates, and columns or codes from any history."""
    keys = set(map(name_key, names))

    def among(labels: Iterable) -> list:
        return [label for label in labels if name_key(str(label)) in keys]

    people = replace(people, X=people.X.drop(columns=among(people.X)))
    visits = people.visits
    if visits is None:
        return people
    columns = RecordColumns.of(visits)
    if columns.code is None:
        visits = visits.drop(columns=among(columns.measurements(visits)))
        is_left = bool(columns.measurements(visits))
    else:
        codes = visits[columns.code]
        visits = visits[~codes.isin(among(codes.unique()))]
        is_left = len(visits) > 0
    return replace(people, visits=visits) if is_left else _without_history(people)


def _without_history(people: Cohort) -> Cohort:
    """Give everyone one empty visit. A model then keeps its landmarks, and has no records."""
    visits = pd.DataFrame({"id": people.X.index, "visit_time": 0.0, "(no records)": np.nan})
    return replace(people, visits=visits)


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

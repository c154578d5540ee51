"""From a cohort to the people and terms of each cause's unpenalised regression."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError
from hazardformer.explanation.imputation import MOSTLY_EMPTY, enough_complete_cases, imputations
from hazardformer.explanation.terms import (
    Column,
    Term,
    choose_splines,
    level_columns,
    number_columns,
    typical_pair,
)
from hazardformer.preprocessing.encoder import Number
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.cox import independent_terms
from hazardformer.survival.outcomes import Cause, Outcomes

# A category with so many levels, such as a site, is kept only if there are two events a term.
_MANY_LEVELS = 10


@dataclass
class Remarks:
    """What an analysis left out or changed: rows of a cause or None, a note, and a term."""

    rows: list[tuple[Cause | None, str, str]] = field(default_factory=list)

    def add(self, note: str, terms: Iterable[str] = ("",), cause: Cause | None = None) -> None:
        """Make a note about each of these terms, or by default about none in particular."""
        self.rows += [(cause, note, term) for term in terms]

    def table(self) -> pd.DataFrame:
        """Return the rows as a table."""
        return pd.DataFrame(self.rows, columns=["cause", "note", "term"], dtype=object)


@dataclass(frozen=True)
class RegressionDesign:
    """The people and terms of the regressions of all causes.

    Attributes
    ----------
    x : ndarray
        (people, terms), with NaN for missing values.
    terms : DataFrame
        A `Term` for each column of `x`, numbered from 0. The splines come last.
    listed : DataFrame
        The terms other than splines, with those that others determine.
    splines : dict
        The numbers of the spline terms of each cause, by its code.
    imputed : list of ndarray
        Each imputation's values of the missing cells. Empty if there are none.
    """

    x: np.ndarray
    terms: pd.DataFrame
    listed: pd.DataFrame
    splines: dict[int, list[int]]
    imputed: list[np.ndarray]
    outcomes: Outcomes

    @classmethod
    def of(cls, training: TrainingSet, table: pd.DataFrame, textbook: bool, notes: Remarks) -> Self:
        """Code a `table` of the training rows' covariates. For `textbook`, see `cox_analysis`."""
        table = table.loc[:, table.nunique() > 1]
        codings = {
            column.name: column
            for column in training.preprocessor.covariates.columns
            if isinstance(column, Number) and column.outliers and not textbook
        }
        notes.add("Outliers are kept, but their influence is limited, in", codings)
        kept, outcomes = _choose_people(table, training.outcomes, notes)
        listed: list[Column] = []
        for name, column in kept.items():
            if column.dtype == "category":
                listed += level_columns(column, outcomes.event)
            else:
                coding = codings.get(str(name))
                listed += number_columns(column, typical_pair(table[name], coding), coding)
        columns = _independent(listed, len(kept))
        names = {term.term for term, _ in columns}
        redundant = [term.term for term, _ in listed if term.term not in names]
        notes.add("These have no ratio, as they are collinear with other terms", redundant)

        numbers = [column for column in columns if column[0].role == "number" and not textbook]
        chosen = {
            code: dict(choose_splines(numbers, outcomes, code, len(columns)))
            for code in range(1, len(outcomes.causes) + 1)
        }
        of_any_cause = {term: curve for own in chosen.values() for term, curve in own.items()}
        columns = _independent([*columns, *of_any_cause.items()], len(kept))
        splines = {
            code: [j for j, (term, _) in enumerate(columns) if term in own]
            for code, own in chosen.items()
        }
        x = _array(columns, len(kept))
        terms = _table(columns)
        imputed = imputations(x, terms, outcomes) if np.isnan(x).any() else []
        return cls(x, terms, _table(listed), splines, imputed, outcomes)

    def completed(self) -> Iterator[np.ndarray]:
        """Yield `x` as each imputation completes it, or once as it is."""
        for values in self.imputed or [np.empty(0)]:
            x = self.x.copy()
            x[np.isnan(x)] = values
            yield x

    def terms_for(self, code: int, notes: Remarks) -> pd.DataFrame:
        """Return the terms of one cause, without categories that are too wide for its events."""
        is_case = self.outcomes.event == code
        events = is_case.sum()
        terms = self.terms[self.terms["role"] != "spline"]
        levels = terms["variable"][terms["role"] == "level"].value_counts()
        for name, count in levels[levels > 1].items():
            if events <= len(terms) * (2 if count >= _MANY_LEVELS else 1):
                note = "these have too many levels for so few events, and are left out"
                notes.add(note, [str(name)], self.outcomes.causes[code - 1])
                terms = terms[terms["variable"] != name]
        if not 0 < len(terms) < events:
            raise FitError("it has too few events")
        cluster = self.outcomes.cluster
        if cluster is not None and len(np.unique(cluster[is_case])) < 2:
            raise FitError("all its events are in one cluster")
        return self.terms.loc[[*terms.index, *self.splines[code]]]


def covariate_table(training: TrainingSet, as_given: bool = False) -> pd.DataFrame:
    """Return the training rows' covariates in the user's units, winsorised unless `as_given`."""
    encoder = training.preprocessor.covariates
    values = encoder.read(training.table)[0]
    return encoder.table(
        values if as_given else encoder.winsorised(values), pd.RangeIndex(len(values))
    )


def _choose_people(
    table: pd.DataFrame, outcomes: Outcomes, notes: Remarks
) -> tuple[pd.DataFrame, Outcomes]:
    """Keep the complete cases if they are enough, if need be without mostly empty columns."""
    if not enough_complete_cases(table, outcomes):
        empty = table.columns[table.isna().mean() > MOSTLY_EMPTY]
        notes.add("The ratios are not adjusted for these, which are mostly empty", empty)
        table = table.drop(columns=empty)
        if not enough_complete_cases(table, outcomes):
            return table, outcomes
    complete = table.notna().all(axis=1).to_numpy()
    return table[complete], outcomes[complete]


def _independent(columns: list[Column], people: int) -> list[Column]:
    """Leave out the columns that are constant, or that earlier ones determine."""
    x = _array(columns, people)
    filled = np.where(np.isnan(x), pd.DataFrame(x).mean().fillna(0), x)
    return [column for column, kept in zip(columns, independent_terms(filled), strict=True) if kept]


def _array(columns: list[Column], people: int) -> np.ndarray:
    return np.array([values for _, values in columns], float).reshape(-1, people).T


def _table(columns: list[Column]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = [asdict(term) for term, _ in columns]
    table = pd.DataFrame(rows, columns=[part.name for part in fields(Term)], dtype=object)
    return table.astype({"per": float, "people": int, "order": int, "rise": float})

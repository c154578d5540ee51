"""Descriptive statistics of a cohort, and how it differs from the people who trained a model.

Nothing here hides small counts. The package `disclosure` does that, before a report shows them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.evaluation.sample import Sample
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.outcomes import Outcomes

LARGE_DIFFERENCE = 0.25  # of standardised means: a usual limit for balance (Rubin 2001)
_MANY_COVARIATES = 30  # a longer table does not fit on a page, so the important ones go first


class Quartiles(NamedTuple):
    """A median, and the lower and upper quartiles. A quartile that is not known is NaN."""

    median: float
    lower: float = np.nan
    upper: float = np.nan


@dataclass(frozen=True)
class NumberShift:
    """A numeric covariate in training and in a new cohort, where so many `people` have a value."""

    covariate: str
    training: Quartiles
    here: Quartiles
    people: int
    standardised_difference: float


@dataclass(frozen=True)
class ShareShift:
    """The shares of a covariate's `levels` in training and in a new cohort.

    The level None stands for a missing value. `counts` has the people here at each level, and
    then those at any other.
    """

    covariate: str
    levels: list[str | float | None]
    training: np.ndarray
    here: np.ndarray
    counts: np.ndarray

    @property
    def standardised_differences(self) -> np.ndarray:
        """Each difference in shares, over their pooled standard deviation. NaN if that is 0."""
        variance = (self.training * (1 - self.training) + self.here * (1 - self.here)) / 2
        return (self.here - self.training) / np.sqrt(np.where(variance > 0, variance, np.nan))


def covariates_in_use(people: Cohort, fitted: Preprocessor) -> pd.DataFrame:
    """Return the covariates that a model uses, in the user's units."""
    X, visits = fitted.blank_unseen(people.X, people.visits)
    return fitted.covariates.check(fitted.tabulate(X, visits, people.landmark)[0])


def main_covariates(
    people: Cohort, fitted: Preprocessor, by_importance: Sequence[str] = ()
) -> list[str]:
    """Name the covariates to describe: in the file's order, or if many, by importance.

    Of a history with many summaries, only the plainest kinds of the main codes are described.
    """
    origins = fitted.origins
    many = len(origins) > _MANY_COVARIATES
    order = by_importance if by_importance and many else people.X.columns
    positions = {name: position for position, name in enumerate(order)}
    names = sorted(origins, key=lambda name: positions.get(origins[name], len(positions)))
    kinds = {summary.name: summary.kind for summary in fitted.summaries}
    if len(kinds) <= _MANY_COVARIATES:
        return names
    plainest = [name for name in names if kinds.get(name) in ("last", "ever")][:_MANY_COVARIATES]
    return [name for name in names if name not in kinds or name in plainest]


def median_follow_up(outcomes: Outcomes) -> float:
    """Return the median follow-up since entry, by the reverse Kaplan-Meier method."""
    return Sample(outcomes.as_diagnosed(), errors=False).marginal.median


def is_measurement(column: pd.Series) -> bool:
    """Tell whether a column holds more than two different numbers."""
    # The first rows nearly always settle it, which saves time in a large cohort.
    return column.dtype.kind == "f" and (column.head(500).nunique() > 2 or column.nunique() > 2)


def quartiles(column: pd.Series, rows: np.ndarray, outcomes: Outcomes) -> Quartiles:
    """Return the quartiles in these rows (a mask), which have values, with any sampling weights."""
    values = column.to_numpy()[rows]
    probabilities = [0.5, 0.25, 0.75]
    if outcomes.weight is None:
        return Quartiles(*np.quantile(values, probabilities))
    weights = outcomes.weight[rows]
    return Quartiles(*np.quantile(values, probabilities, method="inverted_cdf", weights=weights))


def counts_and_shares(
    codes: np.ndarray, weights: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of people with each code from 0, and their weighted share."""
    counts = np.bincount(codes, minlength=levels)
    return counts, np.bincount(codes, weights, levels) / weights.sum()


def shifts_since_training(
    fitted: Preprocessor, people: Cohort, outcomes: Outcomes
) -> Iterator[NumberShift | ShareShift]:
    """Compare each covariate, and its share of missing values, with what a model remembers."""
    table = covariates_in_use(people, fitted)
    names = set(main_covariates(people, fitted))
    columns = [column for column in fitted.covariates.columns if column.name in names]
    for column in sorted(columns, key=lambda column: column.name.casefold()):
        values = table[column.name]
        if values.notna().any():
            yield _shift(column, values, outcomes)
        if column.missing is not None and (column.missing or values.hasnans):
            codes = values.notna().to_numpy(int)
            yield _share_shift(column.name, [None], [column.missing], codes, outcomes.weights)


def _shift(
    column: Number | Category, values: pd.Series, outcomes: Outcomes
) -> NumberShift | ShareShift:
    known = values.notna().to_numpy()
    weights = outcomes.weights[known]
    if column.kind == "category":
        codes = values.cat.codes.to_numpy()[known]
        return _share_shift(column.name, column.levels, column.shares, codes, weights)
    if column.binary:
        share_of_high = column.mean / (2 * column.sd)
        codes = (values[known] != column.high).to_numpy(int)
        return _share_shift(column.name, [column.high], [share_of_high], codes, weights)
    training = Quartiles(column.fill)
    if column.quartiles:
        lower, median, upper = column.quartiles
        training = Quartiles(median, lower, upper)
    # The coded column had a mean of 0 and a standard deviation of 1 in training.
    difference = np.average(column.encode(values.to_numpy()[known], False)[0], weights=weights)
    here = quartiles(values, known, outcomes)
    return NumberShift(column.name, training, here, int(known.sum()), float(difference))


def _share_shift(
    covariate: str, levels: Sequence, training: list[float], codes: np.ndarray, weights: np.ndarray
) -> ShareShift:
    counts, shares = counts_and_shares(codes, weights, len(levels) + 1)
    # A model of an old format may not remember its shares.
    known = min(len(levels), len(training))
    return ShareShift(covariate, list(levels[:known]), np.array(training), shares[:known], counts)

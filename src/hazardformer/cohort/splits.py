"""Splitting a cohort into the people that each model is trained on, and those it is scored on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError
from hazardformer.common.limits import check_limit
from hazardformer.common.strict import Strict

FEWEST_PEOPLE = 20  # with fewer, a fold has hardly anyone to score
_NOT_SCORED = -1
_ROUNDING = 1e-9  # so that a product such as 0.29 * 100 counts as the whole number that it is


class Validation(Strict):
    """The design of the validation. `conf/base/parameters.yml` explains each setting."""

    design: Literal["auto", "cross_validation", "holdout"] = "auto"
    folds: int = Field(default=5, ge=2, le=100)
    test_share: float = Field(default=0.2, gt=0, lt=1)
    large_cohort: int = 20_000
    centre: str | None = None
    later_entrants: str | None = None
    entrants_from: float | str | None = None

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        if self.centre and self.later_entrants:
            raise ValueError("choose one of centre and later_entrants")
        if self.entrants_from is not None and not self.later_entrants:
            raise ValueError("entrants_from needs the column later_entrants")
        return self


@dataclass(frozen=True)
class Splits:
    """A cohort in folds. If it has a landmark, the times of those who are scored count from it.

    Attributes
    ----------
    assigned : ndarray
        The fold in which each person is scored, or -1 if they only train.
    description : str
        The design in words.
    refitted : bool
        Whether the final model is a new fit to everyone.
    second : Cohort or None
        A second cohort, which is scored instead of any fold.
    """

    cohort: Cohort
    assigned: np.ndarray
    description: str
    refitted: bool = True
    second: Cohort | None = None

    def training(self, fold: int) -> Cohort:
        """Return the people who train the model that is scored in a fold."""
        return self.cohort[np.flatnonzero(self.assigned != fold)]

    @cached_property
    def tests(self) -> list[Cohort]:
        """The people who are scored in each fold."""
        if self.second is not None:
            return [self.second.at_landmark()]
        folds = range(self.assigned.max() + 1)
        return [self.cohort[np.flatnonzero(self.assigned == k)].at_landmark() for k in folds]

    @property
    def pairs(self) -> list[tuple[Cohort, Cohort]]:
        """Each fold's people to train on, and to score."""
        return [(self.training(fold), test) for fold, test in enumerate(self.tests)]

    @property
    def y(self) -> pd.DataFrame:
        """The outcomes of everyone who is scored, fold after fold."""
        return pd.concat([test.y for test in self.tests])

    @property
    def fold(self) -> np.ndarray:
        """The fold of each row of `y`."""
        return np.repeat(np.arange(len(self.tests)), [len(test) for test in self.tests])

    @cached_property
    def training_outcomes(self) -> list[pd.DataFrame]:
        """The outcomes that each fold's model is trained on, counted from the landmark if any."""
        return [self.training(fold).at_landmark().y for fold in range(len(self.tests))]


def split(
    cohort: Cohort, validation: Validation, seed: int, second: Cohort | None = None
) -> Splits:
    """Split a cohort by the chosen design, or pair it with a `second` one."""
    if len(cohort) < FEWEST_PEOPLE:
        raise InputError(
            f"There are {len(cohort)} people. Validating a model takes {FEWEST_PEOPLE} or more."
        )
    if second is not None:
        if cohort.group is not None:
            raise InputError("Validate on a second cohort, or by centre or entry, but not both.")
        assigned = np.full(len(cohort), _NOT_SCORED)
        description = f"a second cohort, {second.name}"
        return Splits(cohort, assigned, description, refitted=False, second=second)
    splits = Splits(cohort, *_assign(cohort, validation, np.random.default_rng(seed)))
    has_events = [(y["event"] != 0).any() for y in splits.training_outcomes]
    if not (has_events and all(has_events) and all(map(len, splits.tests))):
        raise InputError(
            f"With {splits.description}, a part has no people to score or no events to learn "
            "from. Choose another design."
        )
    return splits


def _assign(
    cohort: Cohort, validation: Validation, random: np.random.Generator
) -> tuple[np.ndarray, str]:
    """Return the fold in which each person is scored, and the design in words."""
    clustered = "cluster" in cohort.y
    cluster = pd.factorize(cohort.y["cluster"])[0] if clustered else np.arange(len(cohort))
    if cohort.group is None:
        assigned, design = _at_random(cohort.y["event"], cluster, validation, random)
    elif validation.centre:
        return _by_centre(cohort.group, cluster, validation.centre)
    else:
        assigned, design = _by_entry(cohort.group, cluster, validation)
    return assigned, f"{design}, each cluster kept whole" if clustered else design


def _at_random(
    event: pd.Series, cluster: np.ndarray, validation: Validation, random: np.random.Generator
) -> tuple[np.ndarray, str]:
    """Sort the clusters by size and events, and otherwise at random. Then deal them out in turn."""
    sizes = np.bincount(cluster)
    events = np.bincount(cluster, pd.factorize(event)[0])
    place = np.lexsort((random.random(len(sizes)), events, sizes)).argsort()[cluster]
    large = validation.design == "auto" and len(event) >= validation.large_cohort
    if large or validation.design == "holdout":
        share = validation.test_share
        # Hold out each place at which the running total of the share reaches a whole number.
        held_out = np.floor((place + 1) * share + _ROUNDING) > np.floor(place * share + _ROUNDING)
        return np.where(held_out, 0, _NOT_SCORED), f"a held-out {share:.0%}, stratified by event"
    folds = min(validation.folds, place.max() + 1)
    return place % folds, f"{folds}-fold cross-validation, stratified by event"


def _by_centre(centre: pd.Series, cluster: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    fold, centres = pd.factorize(centre, sort=True)
    check_limit("centres", len(centres), "Merge small centres.")
    if (pd.Series(fold).groupby(cluster).nunique() > 1).any():
        raise InputError(
            f"A cluster has people in several centres of {name!r}, and must stay in one fold. Give "
            "each cluster one centre, or leave out --centre."
        )
    return fold, f"each of the {len(centres)} centres in {name!r} left out in turn"


def _by_entry(
    entry: pd.Series, cluster: np.ndarray, validation: Validation
) -> tuple[np.ndarray, str]:
    """Score the clusters in which everyone entered late."""
    start = _first_scored_entry(entry, validation)
    shown = f"{start:%Y-%m-%d}" if isinstance(start, pd.Timestamp) else f"{start:g}"
    later = entry.groupby(cluster).transform("min") >= start
    design = f"later entrants ({validation.later_entrants!r} from {shown})"
    return np.where(later, 0, _NOT_SCORED), design


def _first_scored_entry(entry: pd.Series, validation: Validation) -> float | pd.Timestamp:
    if entry.dtype.kind not in "fM":
        raise InputError(
            f"Column {validation.later_entrants!r} must hold numbers or dates of entry."
        )
    if validation.entrants_from is None:
        return entry.quantile(1 - validation.test_share, interpolation="higher")
    try:
        start = str(validation.entrants_from).removesuffix(".0")
        return pd.to_datetime(start, format="ISO8601") if entry.dtype.kind == "M" else float(start)
    except ValueError:
        raise InputError("Give `entrants_from` as a number, or for dates as 2020-01-31.") from None

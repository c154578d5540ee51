"""Who trains each model and who scores it."""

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

FEWEST_PEOPLE = 20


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
    """A cohort in folds. `assigned` is the fold that scores each person, or -1 for none.

    With a `second` cohort, that is scored instead. `refitted` says whether the final model is a
    fresh fit to everyone. Scored times count from any landmark.
    """

    cohort: Cohort
    assigned: np.ndarray
    description: str
    refitted: bool = True
    second: Cohort | None = None

    def training(self, fold: int) -> Cohort:
        """Return those who train the model that a fold scores."""
        return self.cohort[np.flatnonzero(self.assigned != fold)]

    @cached_property
    def tests(self) -> list[Cohort]:
        """Those whom each fold scores."""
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
        """The outcomes of everyone scored, fold after fold."""
        return pd.concat([test.y for test in self.tests])

    @property
    def fold(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.tests)), [len(test) for test in self.tests])

    @property
    def training_outcomes(self) -> list[pd.DataFrame]:
        """The outcomes behind each fold's model, in time since any landmark."""
        return [self.training(k).at_landmark().y for k in range(len(self.tests))]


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
        nobody = np.full(len(cohort), -1)
        return Splits(cohort, nobody, f"a second cohort, {second.name}", False, second)
    splits = Splits(cohort, *_assign(cohort, validation, np.random.default_rng(seed)))
    taught = [(y["event"] != 0).any() for y in splits.training_outcomes]
    if not (taught and all(taught) and all(map(len, splits.tests))):
        raise InputError(
            f"With {splits.description}, a part has no people to score or no events to learn "
            "from. Choose another design."
        )
    return splits


def _assign(
    cohort: Cohort, validation: Validation, random: np.random.Generator
) -> tuple[np.ndarray, str]:
    """Return the fold that scores each person, or -1 for none, and the design in words."""
    clustered = "cluster" in cohort.y
    cluster = pd.factorize(cohort.y["cluster"])[0] if clustered else np.arange(len(cohort))
    if cohort.group is not None and validation.centre:
        fold, centres = pd.factorize(cohort.group, sort=True)
        check_limit("centres", len(centres), "Merge small centres.")
        if clustered and (pd.Series(fold).groupby(cluster).nunique() > 1).any():
            raise InputError(
                f"A cluster has people in several centres of {validation.centre!r}, and must stay "
                "in one fold. Give each cluster one centre, or leave out --centre."
            )
        return fold, f"each of the {len(centres)} centres in {validation.centre!r} left out in turn"
    whole = ", each cluster kept whole" * clustered
    if cohort.group is not None:
        start = _first_entry(cohort.group, validation)
        shown = f"{start:%Y-%m-%d}" if isinstance(start, pd.Timestamp) else f"{start:g}"
        later = cohort.group.groupby(cluster).transform("min") >= start
        words = f"later entrants ({validation.later_entrants!r} from {shown}){whole}"
        return np.where(later, 0, -1), words
    place = _stratified_places(cohort.y["event"], cluster, random)
    large = validation.design == "auto" and len(cohort) >= validation.large_cohort
    if large or validation.design == "holdout":
        share = validation.test_share
        held_out = np.floor((place + 1) * share + 1e-9) > np.floor(place * share + 1e-9)
        return np.where(held_out, 0, -1), f"a held-out {share:.0%}, stratified by event{whole}"
    folds = min(validation.folds, place.max() + 1)
    return place % folds, f"{folds}-fold cross-validation, stratified by event{whole}"


def _stratified_places(
    event: pd.Series, cluster: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Line the clusters up by size and events, and else at random. Return each person's place."""
    size, events = np.bincount(cluster), np.bincount(cluster, pd.factorize(event)[0])
    return np.lexsort((random.random(len(size)), events, size)).argsort()[cluster]


def _first_entry(entry: pd.Series, validation: Validation) -> float | pd.Timestamp:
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

"""Who trains each model and who scores it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError, in_file
from hazardformer.common.limits import check_limit
from hazardformer.common.strict import Strict
from hazardformer.preprocessing.preprocessor import TrainingSet, prepare

FEWEST_PEOPLE = 20


class Validation(Strict):
    """The design of the validation. `conf/base/parameters.yml` explains each setting."""

    design: Literal["auto", "cross_validation", "holdout"] = "auto"
    folds: int = Field(5, ge=2, le=100)
    test_share: float = Field(0.2, gt=0, lt=1)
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
    """Pairs of a training and a test cohort. Test times count from any landmark."""

    pairs: list[tuple[Cohort, Cohort]]
    description: str
    refitted: bool = True

    @property
    def y(self) -> pd.DataFrame:
        """The outcomes of everyone scored, fold after fold."""
        return pd.concat([test.y for _, test in self.pairs])

    @property
    def fold(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.pairs)), [len(test) for _, test in self.pairs])

    @property
    def inflation(self) -> float:
        """Nadeau and Bengio's factor on variances, where the final model is a fresh fit."""
        trained = np.mean([len(train.at_landmark()) for train, _ in self.pairs])
        return float(1 + self.refitted * len(self.fold) / trained)

    def training_sets(self, cohort: Cohort) -> list[TrainingSet]:
        """Fit one preprocessor to each fold's training rows. The last trains the final model."""
        parts, causes = [train for train, _ in self.pairs] + [cohort] * self.refitted, cohort.causes
        with in_file(cohort.name):
            sets = [prepare(p.X, p.y, p.visits, p.layout.landmark, causes) for p in parts]
        final = sets[-1].preprocessor
        final.id_column, final.missing = cohort.layout.id, cohort.layout.missing
        final.stamp = cohort.stamp
        return sets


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
        return Splits(
            [(cohort, second.at_landmark())], f"a second cohort, {second.name}", refitted=False
        )
    fold, description = _assign(cohort, validation, np.random.default_rng(seed))
    pairs = [
        (cohort[np.flatnonzero(fold != k)], cohort[np.flatnonzero(fold == k)].at_landmark())
        for k in range(fold.max() + 1)
    ]
    if not pairs or not all(len(test) and (train.y["event"] != 0).any() for train, test in pairs):
        raise InputError(
            f"With {description}, a part has no people to score or no events to learn from. "
            "Choose another design."
        )
    return Splits(pairs, description)


def _assign(
    cohort: Cohort, validation: Validation, random: np.random.Generator
) -> tuple[np.ndarray, str]:
    """Return the fold that scores each person, or -1 for none, and the design in words."""
    if cohort.group is not None and validation.centre:
        fold, centres = pd.factorize(cohort.group, sort=True)
        check_limit("centres", len(centres), "Merge small centres.")
        return fold, f"each of the {len(centres)} centres in {validation.centre!r} left out in turn"
    if cohort.group is not None:
        start = _first_entry(cohort.group, validation)
        shown = f"{start:%Y-%m-%d}" if isinstance(start, pd.Timestamp) else f"{start:g}"
        return np.where(
            cohort.group >= start, 0, -1
        ), f"later entrants ({validation.later_entrants!r} from {shown})"
    place = stratified_places(cohort.y["event"], random)
    large = validation.design == "auto" and len(cohort) >= validation.large_cohort
    if large or validation.design == "holdout":
        return np.where(
            held_out(place, validation.test_share), 0, -1
        ), f"a held-out {validation.test_share:.0%}, stratified by event"
    return (
        place % validation.folds,
        f"{validation.folds}-fold cross-validation, stratified by event",
    )


def stratified_places(event: pd.Series, random: np.random.Generator) -> np.ndarray:
    """Line people up by event, in random order within each. Return each one's place."""
    return np.lexsort((random.random(len(event)), pd.factorize(event)[0])).argsort()


def held_out(place: np.ndarray, share: float) -> np.ndarray:
    """Pick a share of the places, evenly along the line."""
    return np.floor((place + 1) * share + 1e-9) > np.floor(place * share + 1e-9)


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

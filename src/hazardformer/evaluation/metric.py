"""What a metric declares, and what it is computed from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

import numpy as np

from hazardformer.evaluation.intervals import Interval
from hazardformer.evaluation.sample import Estimate, Horizon

T = TypeVar("T")
_ROUNDING_ERROR = 1e-12


@dataclass
class _SharedWork:
    """Remembers results, so that several metrics can share them."""

    _done: dict[Callable, Any] = field(default_factory=dict, init=False)

    def once(self, work: Callable[[Self], T]) -> T:
        """Return `work(self)`, which is done only for the first metric that needs it."""
        if work not in self._done:
            self._done[work] = work(self)
        return self._done[work]


@dataclass
class Target(_SharedWork):
    """What is predicted: one cause, counted from 1, by one time."""

    at: Horizon
    cause: int

    @property
    def cases(self) -> np.ndarray:
        """Who is known to have had the cause by the time."""
        return self.at.cases(self.cause)

    @property
    def status(self) -> np.ndarray:
        """Each person's chance of being a case."""
        return self.at.status(self.cause)

    def weighted_rows(self, people: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, ...]:
        """Return the place among the `people`, the outcome (0 or 1) and the weight of each row.

        Someone who may or may not be a case has two rows, and someone who is censored has none.
        """
        weight = self.at.weight[people]
        as_case = weight * self.status[people]
        weights = np.column_stack([weight - as_case, as_case])
        place, outcome = np.nonzero(weights)
        return place, outcome, weights[place, outcome]


@dataclass
class Prediction(_SharedWork):
    """One model's risks of a target, in the sample's order."""

    target: Target
    risk: np.ndarray

    @property
    def varies(self) -> bool:
        """Whether the risks differ between people, and not only between folds."""
        folds = self.target.at.sample.folds
        return any(np.ptp(self.risk[rows]) > _ROUNDING_ERROR for rows in folds)


@dataclass(frozen=True)
class Metric:
    """A metric, by its name in the tables.

    Attributes
    ----------
    best : "lowest", "highest", a number or None
        What a good model has. None marks a description of the people, alike for all models.
    range : tuple
        The values that it can take.
    interval : function
        The kind of interval, from `intervals`.
    score : function, optional
        Its estimate, if it has one for each cause and time.
    ranks : bool
        Whether it is a share of pairs with a case, so that its error rests on the cases.
    bessel : bool
        Whether its variance in a simple sample divides by n - 1, as R's does, and not by n.
    digits : int
        The decimals worth showing.
    """

    name: str
    best: Literal["lowest", "highest"] | float | None
    range: tuple[float, float]
    interval: Interval
    score: Callable[[Prediction], Estimate] | None = None
    ranks: bool = False
    bessel: bool = False
    digits: int = 3

    @property
    def is_calibration(self) -> bool:
        """Whether it has an ideal value, and not merely a better direction."""
        return isinstance(self.best, int | float)

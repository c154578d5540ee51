"""The recalibration that stands between a model's hazards and its risks, and its uncertainty."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hazardformer.survival.hazards import Array

Kind = Literal["no events", "none", "level", "level and slope", "level over time and slope"]
_LEAST = 1e-12  # of a probability or odds, so that logarithms stay finite
_WIDEST = 1e4  # the slope acts on odds up to this many times above or below the typical ones
_NUDGE = 1e-4  # the step, in standard errors, of the delta method's numerical derivative


@dataclass(frozen=True)
class Update:
    """What the last recalibration did to one cause.

    Attributes
    ----------
    kind : str
        What the closed test chose to update: "none", "level", "level and slope" or "level over
        time and slope". It is "no events" for a cause that the new cohort did not record.
    events : int
        The cause's events in the new cohort.
    p : float or None
        The p-value of the test for any miscalibration.
    terms : list
        What each coefficient of the update adds to each step's shift, and then to the slope:
        (coefficients, steps + 1).
    errors : list
        Independent errors of the coefficients, whose cross product is their covariance.
    refits : list
        How the coefficients change if the update is fitted to one of the model's draws in place
        of its estimate: (draws, coefficients).
    """

    kind: Kind
    events: int
    p: float | None = None
    terms: list[list[float]] = field(default_factory=list, repr=False)
    errors: list[list[float]] = field(default_factory=list, repr=False)
    refits: list[list[float]] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Calibration:
    """An update of each cause's odds o against no event in each step::

        log o' = log c + shift + slope (log o - log c)

    Attributes
    ----------
    levels : list of float
        Each cause's mean shift at the times of its events. 0 changes nothing.
    slopes : list of float
        Each cause's slope. 1 changes nothing.
    shifts, centres : list
        The shifts, and the typical odds c: (causes, steps).
    updates : list of Update
        What was done to each cause. Models of format 3 have none, and so no uncertainty of it.
    """

    levels: list[float]
    slopes: list[float]
    shifts: list[list[float]] = field(repr=False)
    centres: list[list[float]] = field(repr=False)
    updates: list[Update] = field(default_factory=list)

    def apply(self, hazard: Array, as_array: Callable = np.asarray) -> Array:
        """Update hazards (..., causes, steps). `as_array` converts from NumPy to their library."""
        return self._apply(hazard, np.array(self.shifts), np.array(self.slopes), as_array)

    def apply_to_draws(self, draws: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Update each of a model's draws (draws, people, causes, steps) by its own refit.

        The update has replaced the model's level, so the error of that level no longer counts.
        """
        done = 0
        for hazard in draws:
            changes = self._no_changes(len(hazard))
            for cause, update in enumerate(self.updates):
                if update.refits:
                    refits = np.array(update.refits[done : done + len(hazard)])
                    changes[:, cause] = refits @ np.array(update.terms)
            done += len(hazard)
            yield self._apply_changed(hazard, changes)

    def variants(self, hazard: np.ndarray) -> np.ndarray:
        """Return the updated hazards, and then those after a nudge along each of the `errors`."""
        errors = [
            (cause, np.array(error) @ np.array(update.terms))
            for cause, update in enumerate(self.updates)
            for error in update.errors
        ]
        changes = self._no_changes(1 + len(errors))
        for row, (cause, error) in enumerate(errors, start=1):
            changes[row, cause] = _NUDGE * error
        return self._apply_changed(hazard[None], changes)

    @staticmethod
    def deviation(values: np.ndarray) -> np.ndarray:
        """Return the update's standard error of a quantity, from its value under the `variants`."""
        return np.linalg.norm(values - values[0], axis=0) / _NUDGE

    def distance_from_centre(self, hazard: np.ndarray) -> np.ndarray:
        """Return log o - log c, which the slope multiplies."""
        return np.log((odds_of(hazard) / np.array(self.centres)).clip(1 / _WIDEST, _WIDEST))

    def _no_changes(self, count: int) -> np.ndarray:
        return np.zeros((count, len(self.shifts), len(self.shifts[0]) + 1))

    def _apply_changed(self, hazard: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Apply the update with each of the `changes` (changes, causes, steps + 1) made to it."""
        shifts = np.array(self.shifts) + changes[:, None, :, :-1]
        slopes = np.array(self.slopes) + changes[:, None, :, -1]
        return self._apply(hazard, shifts, slopes, np.asarray)

    def _apply(
        self, hazard: Array, shifts: np.ndarray, slopes: np.ndarray, as_array: Callable
    ) -> Array:
        odds = odds_of(hazard)
        relative = (odds / as_array(np.array(self.centres))).clip(1 / _WIDEST, _WIDEST)
        odds = odds * as_array(np.exp(shifts)) * relative ** as_array(slopes[..., None] - 1)
        return odds / (1 + odds.sum(-2)[..., None, :])


def odds_of(hazard: Array) -> Array:
    """Return each cause's odds against no event, from hazards (..., causes, steps)."""
    return (hazard / (1 - hazard.sum(-2)[..., None, :]).clip(min=_LEAST)).clip(min=_LEAST)

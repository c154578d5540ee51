"""The baseline of an exported calculator: the published one, with more rows.

A model's causes compete step by step. With the published rows alone, a high risk would be off by
some tenths of a point. So the ends of the steps are added, under the same rule: where few events
lie between two rows, the hazard is interpolated.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from hazardformer.common.privacy import counts_to_keep, is_small
from hazardformer.disclosure.shared_equations import exact_rows
from hazardformer.explanation.contrasts import multiples, round_step
from hazardformer.explanation.equation import baseline, baseline_times
from hazardformer.models.linear import LinearModel
from hazardformer.production.calculator.form_fields import rounded_outwards
from hazardformer.survival.grid import TimeGrid

_ROUND_TIMES = 1000  # a step ends at someone's own time, so it moves to one of about so many
_ROUND_EXTREMES = 30
_FINE_ROWS = 100  # which follow the events within steps


@dataclass(frozen=True)
class SharedBaseline:
    """The reference person's cumulative `hazards` (causes, times).

    Some of the `times` are `step_ends`. Entries count from `first_time`, and the published rows
    end at `last_time`.
    """

    times: list[float]
    hazards: list[list[float]]
    step_ends: list[float]
    first_time: float
    last_time: float

    @classmethod
    def of(cls, model: LinearModel, smallest: int) -> Self:
        """Release a model's baseline. The published rows keep their values where they are exact."""
        grid = model.grid_
        published = baseline_times(model, model.horizons_)
        start, ends = _round_steps(model, smallest)
        fine = []
        if grid.shapes is not None and smallest == 1:  # disclosure control is off
            fine = [time for time in grid.shapes[0] if start <= time <= ends[-1]]
        elif grid.shapes is not None:
            fine = multiples(round_step((ends[-1] - start) / _FINE_ROWS), start, ends[-1])
        times = np.unique([start, *published, *ends, *fine])
        events = events_by(model, times)

        is_published, is_end = np.isin(times, published), np.isin(times, ends)
        exact = np.zeros(events.shape, bool)
        exact[:, is_published] = exact_rows(
            events[:, is_published], published, model.horizons_, smallest
        )
        exact[:, 0] |= events[:, 0] == 0
        exact |= smallest == 1
        if not grid.discrete:
            # The hazard is spread over a step. So an end between two steps that are not small
            # tells nothing about a few people, however near a published row is.
            in_step = np.diff(events[:, is_end], prepend=0, append=events[:, -1:])
            small = is_small(in_step.round(), smallest)
            exact[:, is_end] |= ~(small[:, :-1] | small[:, 1:])
        for rows in (is_end, ~is_end):
            for marks, counts in zip(exact, events, strict=True):
                marks[rows] |= counts_to_keep(smallest, counts[rows], [0, *counts[marks]])

        hazards = baseline(model, times, exact)["cumulative_hazard"].to_numpy().reshape(exact.shape)
        for own, marks in zip(hazards, exact, strict=True):  # go straight on after the last
            before, last = np.union1d(0, np.flatnonzero(marks))[-2:]
            rate = (own[last] - own[before]) / (times[last] - times[before])
            own[last:] += rate * (times[last:] - times[last])
        return cls(
            times=times.tolist(),
            hazards=hazards.tolist(),
            step_ends=(times if grid.discrete else np.union1d(ends, times[-1])).tolist(),
            first_time=float(start),
            last_time=float(published[-1]),
        )

    def put_into(self, model: LinearModel) -> LinearModel:
        """Return a copy of the model that has this baseline."""
        times, ends = np.array(self.times), np.array(self.step_ends)
        hazards = np.array(self.hazards)
        edges = np.pad(hazards[:, np.isin(times, ends)], [(0, 0), (1, 0)])
        by_step = np.diff(edges)
        step = np.searchsorted(ends, times)
        shares = (hazards - edges[:, step]) / np.where(by_step > 0, by_step, 1)[:, step]
        positions = step + np.where(np.isin(times, ends), 1, shares)

        # The model's own baseline is for coded values of 0, and not for the reference person.
        whole = baseline(model, model.time_grid_[-1:], np.ones((len(hazards), 1), bool))
        ratio = model.weights_["baseline"].sum(axis=1) / whole["cumulative_hazard"].to_numpy()
        changed = copy(model)
        changed.weights_ = model.weights_ | {"baseline": by_step * np.nan_to_num(ratio)[:, None]}
        shapes = np.vstack([times, positions[0], positions])
        changed.grid_ = TimeGrid(ends, model.grid_.discrete, times[0], shapes)
        return changed


def events_by(model: LinearModel, times: np.ndarray) -> np.ndarray:
    """Count each cause's events by each time, spread over the steps as the model spreads them."""
    assert model.counts_ is not None
    by_step = np.pad(np.cumsum(model.counts_.cases, axis=1), [(0, 0), (1, 0)])
    return np.array(
        [
            np.interp(model.grid_.position(times, cause), range(len(own)), own)
            for cause, own in enumerate(by_step, 1)
        ]
    )


def _round_steps(model: LinearModel, smallest: int) -> tuple[float, np.ndarray]:
    """Round the start and the ends of the steps in use, apart from waves, which people share."""
    assert model.counts_ is not None
    grid = model.grid_
    start, ends = grid.start, grid.ends
    if smallest > 1:
        step = round_step((ends[-1] - start) / _ROUND_TIMES)
        rounded = ((np.ceil if grid.discrete else np.round)(ends / step) * step).round(12)
        # The earliest entry and the latest exit could tell who someone is, so they move further.
        start, rounded[-1] = rounded_outwards(start, rounded[-1], _ROUND_EXTREMES)
        is_wave = grid.discrete & (np.sum(model.counts_.cases, axis=0) >= smallest)
        ends = np.unique(np.where(is_wave, ends, rounded))
    if not model.delayed_entry:
        ends = ends[: np.searchsorted(ends, max(model.horizons_)) + 1]
    return start, ends

"""The compiled gradient of a panel's likelihood, for a network with logits for each transition.

`network.cumulative_hazards` states how the logits become hazards.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.kernels import backward, clear, forward
from hazardformer.models.transformer.lanes import LANES, exp, inlined, load, log1p, repeated, store
from hazardformer.models.transformer.multinomial import NO_ROW
from hazardformer.survival.onset_kernel import Observations, expect_all

_kernel = compiled(nogil=True, error_model="numpy")


class PanelRows(NamedTuple):
    """Training rows. The kernels are fastest if they are in order of `step`."""

    x: ndarray  # (rows, columns)
    step: ndarray  # the last one in which the row was alive
    weight: ndarray
    seen: Observations


@_kernel
def likelihood_gradient(
    program: Program, rows: PanelRows, factor: ndarray, weights: ndarray, chosen: ndarray
) -> ndarray:
    """Differentiate minus the log-likelihood of each chain's chosen rows by its weights."""
    gradient = np.zeros(weights.shape, float32)
    values = np.zeros((program.rows, LANES), float32)
    by_value = np.zeros((program.rows, LANES), float32)
    hazard = np.zeros((len(program.logits), len(program.clock), LANES), float32)
    by_log_hazard = np.zeros_like(hazard)
    odds = np.zeros_like(hazard)
    # The transitions that leave a state lie between two neighbours of these.
    bounds = np.arange(len(hazard) - len(rows.seen.onsets) - 1, len(hazard) + 1)
    bounds[0] = 0
    for chain in range(len(weights)):
        for first in range(0, chosen.shape[1], LANES):
            tile = chosen[chain, first : first + LANES]
            steps = _load_tile(rows, tile, values)
            forward(program, weights[chain], values, steps)
            _set_hazards(program.logits, bounds, steps, values, odds, hazard)
            gradient_by_log_hazards(rows, factor, tile, hazard, by_log_hazard)
            clear(by_value)
            _to_logits(program.logits, bounds, steps, odds, hazard, by_log_hazard, by_value)
            backward(program, weights[chain], values, by_value, gradient[chain], steps)
    return gradient


@_kernel
def gradient_by_log_hazards(
    rows: PanelRows, factor: ndarray, chosen: ndarray, hazard: ndarray, gradient: ndarray
) -> None:
    """Write expected less posterior events. Both arrays are (transitions, steps, chosen rows)."""
    transitions, steps, _ = hazard.shape
    illnesses = len(rows.seen.onsets)
    lanes = np.flatnonzero(chosen != NO_ROW)
    people = chosen[lanes].astype(np.int64)
    own = np.empty((len(lanes), transitions, steps))
    for i, lane in enumerate(lanes):
        for k in range(transitions):
            for t in range(rows.step[people[i]] + 1):
                own[i, k, t] = hazard[k, t, lane]
    events = np.zeros(own.shape)
    exposure = np.zeros((len(lanes), 1 + illnesses, steps))
    expect_all(rows.seen, people, own, events, exposure)

    gradient[:] = 0
    for i, lane in enumerate(lanes):
        for k in range(transitions):
            state = max(k + 1 + illnesses - transitions, 0)
            weight = rows.weight[people[i]] * factor[k]
            for t in range(rows.step[people[i]] + 1):
                expected = own[i, k, t] * exposure[i, state, t]
                gradient[k, t, lane] = weight * (expected - events[i, k, t])


@inlined
def _load_tile(rows: PanelRows, tile: ndarray, values: ndarray) -> int:
    """Copy each row's columns into its lane. Return the steps reached."""
    steps = 0
    for lane, row in enumerate(tile):
        if row != NO_ROW:
            steps = max(steps, rows.step[row] + 1)
            for column in range(rows.x.shape[1]):
                values[column, lane] = rows.x[row, column]
    return steps


@inlined
def _set_hazards(
    logits: ndarray, bounds: ndarray, steps: int, values: ndarray, odds: ndarray, hazard: ndarray
) -> None:
    for state in range(len(bounds) - 1):
        for t in range(steps):
            total_odds = repeated(0)
            for k in range(bounds[state], bounds[state + 1]):
                own = exp(load(values, logits[k] + t))
                store(odds[k], t, own)
                total_odds = total_odds + own
            share = log1p(total_odds) / total_odds
            for k in range(bounds[state], bounds[state + 1]):
                store(hazard[k], t, share * load(odds[k], t))


@inlined
def _to_logits(
    logits: ndarray,
    bounds: ndarray,
    steps: int,
    odds: ndarray,
    hazard: ndarray,
    by_log_hazard: ndarray,
    by_value: ndarray,
) -> None:
    """Apply the chain rule to `_set_hazards`, and write to the rows of the logits."""
    for state in range(len(bounds) - 1):
        for t in range(steps):
            total_odds = total_hazard = total_gradient = repeated(0)
            for k in range(bounds[state], bounds[state + 1]):
                total_odds = total_odds + load(odds[k], t)
                total_hazard = total_hazard + load(hazard[k], t)
                total_gradient = total_gradient + load(by_log_hazard[k], t)
            shared = total_gradient * (1 / ((1 + total_odds) * total_hazard) - 1 / total_odds)
            for k in range(bounds[state], bounds[state + 1]):
                by_logit = load(by_log_hazard[k], t) + shared * load(odds[k], t)
                store(by_value, logits[k] + t, by_logit)

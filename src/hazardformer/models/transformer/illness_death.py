"""The gradient of a panel's likelihood, for a network with one set of logits for each transition.

The causes keep their multinomial odds o, so the network predicts as it does for exact times. The
constant rates that give the same chances have these integrals over the step::

    H[k] = log(1 + sum of o) * o[k] / sum of o

Death after an illness has no competitor, so its H is log(1 + o).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.kernels import backward, clear, forward
from hazardformer.models.transformer.lanes import LANES, exp, inlined, load, store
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
    odds = np.zeros((len(program.logits), len(program.clock), LANES), float32)
    for chain in range(len(weights)):
        for first in range(0, chosen.shape[1], LANES):
            tile = chosen[chain, first : first + LANES]
            steps = 0
            for lane, row in enumerate(tile):
                if row != NO_ROW:
                    steps = max(steps, rows.step[row] + 1)
                    for column in range(rows.x.shape[1]):
                        values[column, lane] = rows.x[row, column]
            forward(program, weights[chain], values, steps)
            for k, logits in enumerate(program.logits):
                for t in range(steps):
                    store(odds[k], t, exp(load(values, logits + t)))
            odds_to_gradient(rows, factor, tile, odds)
            clear(by_value)
            for k, logits in enumerate(program.logits):
                for t in range(steps):
                    store(by_value, logits + t, load(odds[k], t))
            backward(program, weights[chain], values, by_value, gradient[chain], steps)
    return gradient


@_kernel
def odds_to_gradient(rows: PanelRows, factor: ndarray, chosen: ndarray, odds: ndarray) -> None:
    """Replace the odds (transitions, steps, chosen rows) by the loss's gradient by their logs."""
    transitions, steps, _ = odds.shape
    illnesses = len(rows.seen.onsets)
    causes = transitions - illnesses
    lanes = np.flatnonzero(chosen != NO_ROW)
    people = np.empty(len(lanes), np.int64)
    hazard = np.empty((len(lanes), transitions, steps))
    for i, lane in enumerate(lanes):
        people[i] = chosen[lane]
        for t in range(rows.step[people[i]] + 1):
            _set_hazards(odds, hazard, i, t, lane, 0, causes)
            for k in range(causes, transitions):
                _set_hazards(odds, hazard, i, t, lane, k, k + 1)
    events = np.zeros(hazard.shape)
    exposure = np.zeros((len(lanes), 1 + illnesses, steps))
    expect_all(rows.seen, people, hazard, events, exposure)

    gradient = np.zeros(odds.shape, float32)
    for i, lane in enumerate(lanes):
        for t in range(rows.step[people[i]] + 1):
            for state in range(1 + illnesses):
                if not exposure[i, state, t] > 0:
                    continue
                first = causes + state - 1 if state else 0
                last = first + 1 if state else causes
                total_odds = total = residual = 0.0
                for k in range(first, last):
                    total_odds += odds[k, t, lane]
                    total += hazard[i, k, t]
                    residual += events[i, k, t] - hazard[i, k, t] * exposure[i, state, t]
                shared = residual * (1 / ((1 + total_odds) * total) - 1 / total_odds)
                for k in range(first, last):
                    own = events[i, k, t] - hazard[i, k, t] * exposure[i, state, t]
                    by_logit = own + shared * odds[k, t, lane]
                    gradient[k, t, lane] = -by_logit * rows.weight[people[i]] * factor[k]
    for k in range(transitions):
        for t in range(steps):
            for lane in range(odds.shape[2]):
                odds[k, t, lane] = gradient[k, t, lane]


@inlined
def _set_hazards(
    odds: ndarray, hazard: ndarray, i: int, t: int, lane: int, first: int, last: int
) -> None:
    """Turn the odds of the transitions that leave one state into their cumulative hazards."""
    total_odds = 0.0
    for k in range(first, last):
        total_odds += odds[k, t, lane]
    share = math.log1p(total_odds) / total_odds
    for k in range(first, last):
        hazard[i, k, t] = share * odds[k, t, lane]

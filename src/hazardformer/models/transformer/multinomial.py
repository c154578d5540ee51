"""The compiled gradient of `network.loss`.

The layers know nothing of the likelihood. Another one needs only its own rows and its own
`likelihood_gradient`, as in `illness_death`.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.kernels import backward, clear, forward
from hazardformer.models.transformer.lanes import LANES, exp, inlined, load, repeated, store

NO_ROW = -1  # fills a batch up, and counts for nothing


class Rows(NamedTuple):
    """Training rows. The kernels are fastest if they are in order of `step`."""

    x: ndarray  # (rows, columns)
    exposure: ndarray  # (rows, steps): the share of each step for which the row was at risk
    cause: ndarray  # of the event, counted from 1; 0 if censored
    step: ndarray  # the last one with any exposure
    weight: ndarray

    def events(self, causes: int) -> ndarray:
        """Return the weighted number of events of each cause."""
        return np.bincount(self.cause, self.weight, causes + 1)[1:]


@compiled(nogil=True, error_model="numpy")
def likelihood_gradient(
    program: Program, rows: Rows, cause_factor: ndarray, weights: ndarray, chosen: ndarray
) -> ndarray:
    """Differentiate minus the log-likelihood of each chain's chosen rows by its weights."""
    gradient = np.zeros(weights.shape, float32)
    values = np.zeros((program.rows, LANES), float32)
    by_value = np.zeros((program.rows, LANES), float32)
    exposure = np.zeros((len(program.clock), LANES), float32)
    for chain in range(len(weights)):
        for first in range(0, chosen.shape[1], LANES):
            tile = chosen[chain, first : first + LANES]
            steps = _load_tile(rows, tile, values, exposure)
            forward(program, weights[chain], values, steps)
            clear(by_value)
            _gradient_by_logits(
                program.logits, rows, tile, exposure[:steps], cause_factor, values, by_value
            )
            backward(program, weights[chain], values, by_value, gradient[chain], steps)
    return gradient


@inlined
def _load_tile(rows: Rows, tile: ndarray, values: ndarray, exposure: ndarray) -> int:
    """Copy each row's columns and weighted exposure into its lane. Return the steps reached."""
    clear(exposure)
    steps = 0
    for lane, row in enumerate(tile):
        if row == NO_ROW:
            continue
        for column in range(rows.x.shape[1]):
            values[column, lane] = rows.x[row, column]
        for t in range(rows.step[row] + 1):
            exposure[t, lane] = rows.exposure[row, t] * rows.weight[row]
        steps = max(steps, rows.step[row] + 1)
    return steps


@inlined
def _gradient_by_logits(
    first_logits: ndarray,
    rows: Rows,
    tile: ndarray,
    exposure: ndarray,
    cause_factor: ndarray,
    values: ndarray,
    by_value: ndarray,
) -> None:
    """Write expected less observed events, times the cause's factor, to the rows of the logits."""
    for t in range(len(exposure)):
        total_odds = repeated(1)
        for first in first_logits:
            odds = exp(load(values, first + t))
            store(by_value, first + t, odds)
            total_odds = total_odds + odds
        event_free = load(exposure, t) / total_odds
        for cause, first in enumerate(first_logits):
            expected = load(by_value, first + t) * event_free
            store(by_value, first + t, expected * cause_factor[cause])
    for lane, row in enumerate(tile):
        if row != NO_ROW and rows.cause[row]:
            cause = rows.cause[row] - 1
            observed = rows.weight[row] * cause_factor[cause]
            by_value[first_logits[cause] + rows.step[row], lane] -= observed

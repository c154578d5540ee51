"""Running the kernels over people to predict: logits, sums over draws, and their gradient.

`x` is (draws or 1, columns, people). The draws take turns with the `shifts` (encoders, causes,
people), which are added to the logits of every step.
"""

import math

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.kernels import add_to, backward, clear, forward
from hazardformer.models.transformer.lanes import (
    LANES,
    Lanes,
    at_least,
    at_most,
    exp_within,
    inlined,
    load,
    repeated,
    store,
)

LARGEST_LOGIT = 50 * math.log(2)  # keeps single precision from overflowing
LEAST_SURVIVAL = 1e-20  # keeps late hazards defined for those with no chance of getting there
_NEARLY_LARGEST_ODDS = 0.999 * math.exp(LARGEST_LOGIT)  # allows for rounding

_kernel = compiled(nogil=True, error_model="numpy")


@_kernel
def logits_of_draws(program: Program, weights: ndarray, x: ndarray) -> ndarray:
    """Return the logits (draws, causes, steps, people), without any shifts."""
    _, columns, people = x.shape
    steps = len(program.clock)
    values = np.zeros((program.rows, LANES), float32)
    logits = np.empty((len(weights), len(program.logits), steps, people), float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        for draw in range(len(weights)):
            if draw < len(x):
                _copy_people(x[draw], first, values[:columns], 0, count)
            forward(program, weights[draw], values, steps)
            for cause, row in enumerate(program.logits):
                _copy_people(values[row : row + steps], 0, logits[draw, cause], first, count)
    return logits


@_kernel
def summed_chances(program: Program, weights: ndarray, x: ndarray, shifts: ndarray) -> ndarray:
    """Sum over the draws the chance of each cause in each step, and of being event-free after it.

    The result is (causes + 1, steps, people), with the chance of being event-free last.
    """
    _, columns, people = x.shape
    causes = len(program.logits)
    steps = len(program.clock)
    values = np.zeros((program.rows, LANES), float32)
    shift = np.zeros((causes, LANES), float32)
    survival = np.zeros((steps, LANES), float32)
    no_event = np.zeros((steps, LANES), float32)
    sums = np.zeros(((causes + 1) * steps, LANES), float32)
    result = np.empty((len(sums), people), float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        clear(sums)
        for draw in range(len(weights)):
            if draw < len(x):
                _copy_people(x[draw], first, values[:columns], 0, count)
            _copy_people(shifts[draw % len(shifts)], first, shift, 0, count)
            forward(program, weights[draw], values, steps)
            _odds_and_survival(program.logits, shift, values, survival, no_event)
            for t in range(steps):
                event_free = load(survival, t) + LEAST_SURVIVAL
                add_to(sums, causes * steps + t, event_free)
                for cause, row in enumerate(program.logits):
                    add_to(sums, cause * steps + t, load(values, row + t) * event_free)
        _copy_people(sums, 0, result, first, count)
    return result.reshape(causes + 1, steps, people)


@_kernel
def pull_back(
    program: Program, weights: ndarray, x: ndarray, shifts: ndarray, by_chances: ndarray
) -> tuple[ndarray, ndarray]:
    """Turn the gradients of some risks by `summed_chances` into those by `x` and by the `shifts`.

    The risks are the first axis of `by_chances`, and of both results.
    """
    _, columns, people = x.shape
    risks, _, steps, _ = by_chances.shape
    causes = len(program.logits)
    by_sums = by_chances.reshape(risks, (causes + 1) * steps, people)
    by_x = np.zeros((risks, *x.shape), float32)
    by_shifts = np.zeros((risks, *shifts.shape), float32)
    values = np.zeros((program.rows, LANES), float32)
    shift = np.zeros((causes, LANES), float32)
    survival = np.zeros((steps, LANES), float32)
    no_event = np.zeros((steps, LANES), float32)
    by_sum = np.zeros((risks, (causes + 1) * steps, LANES), float32)
    by_value = np.zeros((program.rows, LANES), float32)
    by_shift = np.zeros((causes, LANES), float32)
    not_by_weights = np.zeros(0, float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        reached = _steps_reached(by_chances[..., first : first + count])
        for risk in range(risks):
            _copy_people(by_sums[risk], first, by_sum[risk], 0, count)
        for draw in range(len(weights)):
            own = min(draw, len(x) - 1)
            encoder = draw % len(shifts)
            _copy_people(x[own], first, values[:columns], 0, count)
            _copy_people(shifts[encoder], first, shift, 0, count)
            forward(program, weights[draw], values, reached.max())
            _odds_and_survival(program.logits, shift, values, survival[: reached.max()], no_event)
            for risk, until in enumerate(reached):
                if not until:
                    continue
                clear(by_value)
                _copy_people(by_x[risk, own], first, by_value[:columns], 0, count)
                _copy_people(by_shifts[risk, encoder], first, by_shift, 0, count)
                own_by_sum = by_sum[risk]
                later = repeated(0)  # what this step and the later ones add to the risk
                for t in range(until - 1, -1, -1):
                    by_survival = load(own_by_sum, causes * steps + t)
                    for cause, row in enumerate(program.logits):
                        by_odds = load(own_by_sum, cause * steps + t) * load(values, row + t)
                        store(by_value, row + t, by_odds)
                        by_survival = by_survival + by_odds
                    later = later + by_survival * load(survival, t)
                    event_free = load(survival, t) + LEAST_SURVIVAL
                    lost = later * load(no_event, t)
                    for cause, row in enumerate(program.logits):
                        odds = load(values, row + t)
                        by_logit = load(by_value, row + t) * event_free - lost * odds
                        by_logit = by_logit * _is_below_largest(odds)
                        store(by_value, row + t, by_logit)
                        add_to(by_shift, cause, by_logit)
                backward(program, weights[draw], values, by_value, not_by_weights, until)
                _copy_people(by_value[:columns], 0, by_x[risk, own], first, count)
                _copy_people(by_shift, 0, by_shifts[risk, encoder], first, count)
    return by_x, by_shifts


@inlined
def _odds_and_survival(
    first_logits: ndarray, shift: ndarray, values: ndarray, survival: ndarray, no_event: ndarray
) -> None:
    """Fill in the chance of no event in each step, and up to it.

    The odds replace the logits, which the backward pass of the last layer does not need.
    """
    so_far = repeated(1)
    for t in range(len(survival)):
        total_odds = repeated(1)
        for cause, row in enumerate(first_logits):
            odds = exp_within(load(values, row + t) + load(shift, cause), LARGEST_LOGIT)
            store(values, row + t, odds)
            total_odds = total_odds + odds
        store(no_event, t, 1 / total_odds)
        so_far = so_far * load(no_event, t)
        store(survival, t, so_far)


@inlined
def _is_below_largest(odds: Lanes) -> Lanes:
    """Return 1, or 0 where a logit was cut back to the largest, and so has no gradient."""
    return at_most(at_least(_NEARLY_LARGEST_ODDS - odds, 0), 1)


@inlined
def _steps_reached(by_chances: ndarray) -> ndarray:
    """Count the steps up to the last one that each risk depends on."""
    reached = np.zeros(len(by_chances), np.int64)
    for risk, cause, t, person in np.ndindex(by_chances.shape):
        if by_chances[risk, cause, t, person]:
            reached[risk] = max(reached[risk], t + 1)
    return reached


@_kernel
def _copy_people(source: ndarray, start: int, target: ndarray, to: int, count: int) -> None:
    """Do target[:, to : to + count] = source[:, start : start + count], without Numba's checks."""
    for row in range(len(source)):
        for k in range(count):
            target[row, np.uintp(to + k)] = source[row, np.uintp(start + k)]

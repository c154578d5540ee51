"""Running the kernels over people to predict: logits, their gradient, and sums over draws."""

import math
from typing import Any

import numpy as np
import torch
from numpy import float32, ndarray
from torch import Tensor

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.kernels import add_to, backward, clear, forward
from hazardformer.models.transformer.lanes import LANES, exp_within, load, repeated, store

LARGEST_LOGIT = 50 * math.log(2)  # keeps single precision from overflowing
LEAST_SURVIVAL = 1e-20  # keeps late hazards defined for those with no chance of getting there

_kernel = compiled(nogil=True, error_model="numpy")


class Logits(torch.autograd.Function):
    """From x (draws or 1, columns, people) to logits (draws, causes, steps, people).

    torch can differentiate the logits by x, which explanations need.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, program: Program, weights: ndarray) -> Tensor:
        context.arguments = (program, weights, x.detach().contiguous().numpy())
        logits = x.new_empty(len(weights), len(program.logits), len(program.clock), x.shape[2])
        _fill_logits(*context.arguments, logits.numpy())
        return logits

    @staticmethod
    def backward(context: Any, by_logit: Tensor) -> tuple[Tensor, None, None]:
        by_x = _gradient_by_columns(*context.arguments, by_logit.contiguous().numpy())
        return torch.from_numpy(by_x), None, None


@_kernel
def _fill_logits(program: Program, weights: ndarray, x: ndarray, logits: ndarray) -> None:
    _, columns, people = x.shape
    steps = len(program.clock)
    values = np.zeros((program.rows, LANES), float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        for draw in range(len(weights)):
            if draw < len(x):
                _copy_people(x[draw], first, values[:columns], 0, count)
            forward(program, weights[draw], values, steps)
            for cause, row in enumerate(program.logits):
                _copy_people(values[row : row + steps], 0, logits[draw, cause], first, count)


@_kernel
def summed_chances(program: Program, weights: ndarray, x: ndarray) -> ndarray:
    """Sum over the draws the chance of each cause in each step, and of being event-free after it.

    The result is (causes + 1, steps, people), with the chance of being event-free last.
    """
    _, columns, people = x.shape
    causes = len(program.logits)
    steps = len(program.clock)
    values = np.zeros((program.rows, LANES), float32)
    sums = np.zeros(((causes + 1) * steps, LANES), float32)
    result = np.empty((len(sums), people), float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        clear(sums)
        for draw in range(len(weights)):
            if draw < len(x):
                _copy_people(x[draw], first, values[:columns], 0, count)
            forward(program, weights[draw], values, steps)
            survival = repeated(1)
            for t in range(steps):
                total_odds = repeated(1)
                for row in program.logits:
                    odds = exp_within(load(values, row + t), LARGEST_LOGIT)
                    store(values, row + t, odds)
                    total_odds = total_odds + odds
                survival = survival / total_odds
                event_free = survival + LEAST_SURVIVAL
                add_to(sums, causes * steps + t, event_free)
                for cause, row in enumerate(program.logits):
                    add_to(sums, cause * steps + t, load(values, row + t) * event_free)
        _copy_people(sums, 0, result, first, count)
    return result.reshape(causes + 1, steps, people)


@_kernel
def _gradient_by_columns(
    program: Program, weights: ndarray, x: ndarray, by_logit: ndarray
) -> ndarray:
    _, columns, people = x.shape
    steps = len(program.clock)
    values = np.zeros((program.rows, LANES), float32)
    by_value = np.zeros((program.rows, LANES), float32)
    by_x = np.zeros(x.shape, float32)
    unused_by_weight = np.zeros(weights.shape[1], float32)
    for first in range(0, people, LANES):
        count = min(LANES, people - first)
        for draw in range(len(weights)):
            own = min(draw, len(x) - 1)
            _copy_people(x[own], first, values[:columns], 0, count)
            forward(program, weights[draw], values, steps)
            clear(by_value)
            _copy_people(by_x[own], first, by_value[:columns], 0, count)  # draws may share one x
            for cause, row in enumerate(program.logits):
                _copy_people(by_logit[draw, cause], first, by_value[row : row + steps], 0, count)
            backward(program, weights[draw], values, by_value, unused_by_weight, steps)
            _copy_people(by_value[:columns], 0, by_x[own], first, count)
    return by_x


@_kernel
def _copy_people(source: ndarray, start: int, target: ndarray, to: int, count: int) -> None:
    """Do target[:, to : to + count] = source[:, start : start + count], without Numba's checks."""
    for row in range(len(source)):
        for k in range(count):
            target[row, np.uintp(to + k)] = source[row, np.uintp(start + k)]

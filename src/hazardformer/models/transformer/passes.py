"""Running a graph over people: its logits, and the gradient of the likelihood."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import float32, ndarray
from torch import Tensor
from torch.nn import functional as F

from hazardformer.common.compiled import compiled
from hazardformer.models.transformer.graph import Graph, Program
from hazardformer.models.transformer.kernels import backward, forward
from hazardformer.models.transformer.lanes import LANES, exp, load, repeated, store

_kernel = compiled(nogil=True, error_model="numpy")


class Rows(NamedTuple):
    """Training rows. `cause` counts from 1, and `step` is the last that a row has a part in."""

    x: ndarray
    exposure: ndarray
    cause: ndarray
    step: ndarray
    weight: ndarray


@_kernel
def likelihood_gradient(
    program: Program, rows: Rows, worth: ndarray, weights: ndarray, chosen: ndarray
) -> ndarray:
    """Differentiate minus the log-likelihood of each chain's chosen rows by its weights.

    Each cause's part counts `worth` times. It is fastest with the rows in order of their steps.
    """
    gradient, logits = np.zeros(weights.shape, float32), program.logits
    v, g = np.zeros((program.rows, LANES), float32), np.zeros((program.rows, LANES), float32)
    exposure = np.zeros((len(program.clock), LANES), float32)
    for chain in range(len(weights)):
        for first in range(0, chosen.shape[1], LANES):
            tile, steps = chosen[chain, first : first + LANES], 0
            for t in range(len(exposure)):
                store(exposure, t, repeated(0))
            for lane, row in enumerate(tile):
                for column in range(rows.x.shape[1]):
                    v[column, lane] = rows.x[row, column]
                for t in range(rows.step[row] + 1):
                    exposure[t, lane] = rows.exposure[row, t] * rows.weight[row]
                steps = max(steps, rows.step[row] + 1)
            forward(program, weights[chain], v, steps)
            for k in range(program.rows):
                store(g, k, repeated(0))
            for t in range(steps):
                whole = repeated(1)
                for at in logits:
                    store(g, at + t, exp(load(v, at + t), 30))
                    whole = whole + load(g, at + t)
                share = load(exposure, t) / whole
                for cause, at in enumerate(logits):
                    store(g, at + t, load(g, at + t) * share * worth[cause])
            for lane, row in enumerate(tile):
                if rows.cause[row]:
                    own = rows.cause[row] - 1
                    g[logits[own] + rows.step[row], lane] -= rows.weight[row] * worth[own]
            backward(program, weights[chain], v, g, gradient[chain], steps)
    return gradient


def likelihood_gradient_in_torch(
    graph: Graph,
    device: torch.device,
    rows: Rows,
    worth: ndarray,
    weights: ndarray,
    chosen: ndarray,
) -> ndarray:
    """As `likelihood_gradient`, on any device."""
    x, exposure, cause, step, weight = (torch.as_tensor(a[chosen], device=device) for a in rows)
    own = torch.tensor(weights, device=device, requires_grad=True)
    logits = graph.evaluate(own, x)
    struck = F.one_hot(cause, len(worth) + 1)[..., 1:, None]
    events = struck * F.one_hot(step, len(graph.clock))[..., None, :]
    counts = weight[..., None, None] * torch.as_tensor(worth, device=device)[:, None]
    hazard = F.pad(logits.detach(), (0, 0, 1, 0)).softmax(-2)[..., 1:, :]
    by_logit = (hazard * exposure.unsqueeze(-2) - events) * counts
    return torch.autograd.grad(logits, own, by_logit)[0].cpu().numpy()


class Logits(torch.autograd.Function):
    """From x (draws or 1, columns, people) to (draws, causes, steps, people), with gradients."""

    @staticmethod
    def forward(context: Any, x: Tensor, program: Program, weights: ndarray) -> Tensor:
        context.arguments = program, weights, x.detach().contiguous().numpy()
        logits = x.new_empty(len(weights), len(program.logits), len(program.clock), x.shape[2])
        _logits(*context.arguments, logits.numpy())
        return logits

    @staticmethod
    def backward(context: Any, by_logit: Tensor) -> tuple[Tensor, None, None]:
        by_x = _input_gradient(*context.arguments, by_logit.contiguous().numpy())
        return torch.from_numpy(by_x), None, None


@_kernel
def _logits(program: Program, weights: ndarray, x: ndarray, logits: ndarray) -> None:
    v, steps = np.zeros((program.rows, LANES), float32), len(program.clock)
    for first in range(0, x.shape[2], LANES):
        people = min(LANES, x.shape[2] - first)
        for draw in range(len(weights)):
            if draw < len(x):
                _copy(x[draw], first, v[: x.shape[1]], 0, people)
            forward(program, weights[draw], v, steps)
            for cause, at in enumerate(program.logits):
                _copy(v[at : at + steps], 0, logits[draw, cause], first, people)


@_kernel
def _input_gradient(program: Program, weights: ndarray, x: ndarray, by_logit: ndarray) -> ndarray:
    v, g = np.zeros((program.rows, LANES), float32), np.zeros((program.rows, LANES), float32)
    by_x, unused = np.zeros(x.shape, float32), np.zeros(weights.shape[1], float32)
    steps = len(program.clock)
    for first in range(0, x.shape[2], LANES):
        people = min(LANES, x.shape[2] - first)
        for draw in range(len(weights)):
            own = min(draw, len(x) - 1)
            _copy(x[own], first, v[: x.shape[1]], 0, people)
            forward(program, weights[draw], v, steps)
            for k in range(program.rows):
                store(g, k, repeated(0))
            _copy(by_x[own], first, g[: x.shape[1]], 0, people)
            for cause, at in enumerate(program.logits):
                _copy(by_logit[draw, cause], first, g[at : at + steps], 0, people)
            backward(program, weights[draw], v, g, unused, steps)
            _copy(g[: x.shape[1]], 0, by_x[own], first, people)
    return by_x


@_kernel
def _copy(source: ndarray, start: int, target: ndarray, to: int, people: int) -> None:
    for row in range(len(source)):
        for k in range(people):
            target[row, np.uintp(to + k)] = source[row, np.uintp(start + k)]

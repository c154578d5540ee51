"""A network as a list of layers, each of one of seven kinds.

A layer reads rows of numbers for each person, and weights from one flat vector, and writes new
rows. `kernels` runs the list on a CPU, and `Graph.evaluate` in torch, on any device.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

NONE = range(-1, -1)


class Kind(IntEnum):
    """The kinds of layer. The methods of `Graph` give their formulas."""

    DENSE = 0
    SPARSE = 1
    PRODUCT = 2
    THRESHOLD = 3
    SILU = 4
    SOFTMAX = 5
    RAMPS = 6


class Layer(NamedTuple):
    """Where a layer finds its operands. Rows and weights are given by their first, or -1."""

    kind: int
    out: int
    outputs: int
    x: int
    inputs: int
    other: int  # a second operand's rows
    others: int
    weight: int
    bias: int
    link: int  # a sparse layer's links
    links: int
    timed: int  # whether its rows are the steps, so that those that nobody reached can be skipped


class Program(NamedTuple):
    """A graph as arrays, for compiled code. `logits` has the first row of each cause."""

    layers: np.ndarray
    links: np.ndarray
    logits: np.ndarray
    clock: np.ndarray
    rows: int


def clock(steps: int) -> np.ndarray:
    """Return evenly spaced numbers with a mean of 0 and a standard deviation of 2."""
    place = np.arange(steps) - (steps - 1) / 2
    return (2 * place / (place.std() or 1)).astype(np.float32)


class Graph:
    """Records layers. Rows are ranges, and weights are arrays of their successive places."""

    def __init__(self, columns: int, steps: int) -> None:
        self.columns, self.rows = range(columns), columns
        self.layers: list[Layer] = []
        self.links = np.empty((0, 2), np.int64)
        self.logits: list[range] = []
        self.clock = clock(steps)

    def dense(
        self,
        x: range,
        weight: np.ndarray,
        bias: np.ndarray | None = None,
        plus: range = NONE,
        timed: bool = False,
    ) -> range:
        """Return x @ weight + bias + plus, where `plus` may be one row for all outputs."""
        return self._add(Kind.DENSE, weight.shape[1], x, plus, weight, bias, timed=timed)

    def sparse(
        self,
        x: range,
        sources: np.ndarray,
        targets: np.ndarray | None = None,
        weight: np.ndarray | None = None,
        plus: range = NONE,
    ) -> range:
        """Add each x[source] times its weight to its target. By default, just take the sources.

        The first rows start from `plus`.
        """
        targets = np.arange(sources.size) if targets is None else targets
        links = np.column_stack([ends.ravel() for ends in np.broadcast_arrays(sources, targets)])
        outputs = max(targets.max(initial=-1) + 1, len(plus))
        rows = self._add(Kind.SPARSE, outputs, x, plus, weight, links=len(links))
        self.links = np.vstack([self.links, links])
        return rows

    def join(self, first: range, second: range) -> range:
        """Return the rows of both."""
        own = np.arange(len(second))
        return self.sparse(second, own, len(first) + own, plus=first)

    def product(self, x: range, other: range) -> range:
        """Return x * other."""
        return self._add(Kind.PRODUCT, len(x), x, other)

    def threshold(self, x: range, sharpness: np.ndarray, knot: np.ndarray) -> range:
        """Return tanh(exp(sharpness) (x + knot)) - tanh(knot)."""
        return self._add(Kind.THRESHOLD, len(x), x, NONE, sharpness, knot)

    def silu(self, x: range, bias: np.ndarray) -> range:
        """Return silu(x + bias) - silu(bias)."""
        return self._add(Kind.SILU, len(x), x, NONE, None, bias)

    def softmax(self, x: range, among: int) -> range:
        """Return the softmax of each run of `among` rows."""
        return self._add(Kind.SOFTMAX, len(x), x, NONE, links=among)

    def ramps(self, x: range, height: np.ndarray, bias_and_pace: np.ndarray, plus: range) -> range:
        """Return, for each step, plus + height @ (silu(x + bias + pace clock) - silu(bias))."""
        return self._add(Kind.RAMPS, len(plus), x, plus, height, bias_and_pace, timed=True)

    def program(self) -> Program:
        """Return the graph as arrays."""
        fields = np.dtype([(name, np.int64) for name in Layer._fields])
        firsts = np.array([rows.start for rows in self.logits])
        return Program(np.array(self.layers, fields), self.links, firsts, self.clock, self.rows)

    def evaluate(self, weights: Tensor, x: Tensor) -> Tensor:
        """Map weights and x (draws, people, columns) to logits (draws, people, causes, steps)."""
        found = {(0, len(self.columns)): x}
        for layer in self.layers:
            operands = found[layer.x, layer.inputs], found.get((layer.other, layer.others))
            found[layer.out, layer.outputs] = self._apply(layer, weights[:, None], *operands)
        return torch.stack([found[rows.start, len(rows)] for rows in self.logits], dim=2)

    def _apply(self, layer: Layer, weights: Tensor, x: Tensor, other: Tensor | None) -> Tensor:
        n, m = layer.inputs, layer.outputs
        weight, bias = weights[..., layer.weight :], weights[..., layer.bias :]
        plus = x.new_zeros(*x.shape[:2], 1) if other is None else other
        match layer.kind:
            case Kind.DENSE:
                y = x @ weight[:, 0, : n * m].reshape(len(weight), n, m) + plus
                return y if layer.bias < 0 else y + bias[..., :m]
            case Kind.SPARSE:
                links = self.links[layer.link : layer.link + layer.links]
                sources, targets = torch.as_tensor(links, device=x.device).T
                terms = x[..., sources] * (1 if layer.weight < 0 else weight[..., : len(links)])
                return F.pad(plus, (0, m - plus.shape[2])).index_add(2, targets, terms)
            case Kind.PRODUCT:
                return x * plus
            case Kind.THRESHOLD:
                return (weight[..., :n].exp() * (x + bias[..., :n])).tanh() - bias[..., :n].tanh()
            case Kind.SILU:
                return F.silu(x + bias[..., :n]) - F.silu(bias[..., :n])
            case Kind.SOFTMAX:
                return x.unflatten(2, (-1, layer.links)).softmax(3).flatten(2)
        ticks = torch.as_tensor(self.clock, device=x.device)
        start, pace = bias[..., :n, None], bias[..., n : 2 * n, None]
        units = F.silu(x[..., None] + start + pace * ticks) - F.silu(start)
        return plus + (weight[..., :n, None] * units).sum(2)

    def _add(
        self,
        kind: Kind,
        outputs: int,
        x: range,
        other: range,
        weight: np.ndarray | None = None,
        bias: np.ndarray | None = None,
        links: int = 0,
        timed: bool = False,
    ) -> range:
        rows = range(self.rows, self.rows + outputs)
        operands = (number for own in (rows, x, other) for number in (own.start, len(own)))
        firsts = (-1 if own is None or not own.size else own.flat[0] for own in (weight, bias))
        self.layers.append(Layer._make([kind, *operands, *firsts, len(self.links), links, timed]))
        self.rows = rows.stop
        return rows

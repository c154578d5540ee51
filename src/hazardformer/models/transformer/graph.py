"""A network as a list of layers, each of one of seven kinds.

A layer reads rows of numbers for each person, and weights from one flat vector, and writes new
rows. `kernels` runs the list. Softmax and SiLU layers are only in models of formats 1 and 2.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

# Where each named array of weights lies in the flat vector.
Places = dict[str, np.ndarray]

NONE = range(-1, -1)  # no rows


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
    out: int  # the first of the `outputs` rows that it writes
    outputs: int
    x: int  # the first of the `inputs` rows that it reads
    inputs: int
    other: int  # the first of the `others` rows of a second operand
    others: int
    weight: int
    bias: int
    link: int  # the first of a sparse layer's `links`
    links: int  # for a softmax, the length of each run
    timed: int  # whether it writes a row for each step. Steps that nobody reached are skipped


class Program(NamedTuple):
    """A graph as arrays, for compiled code. `logits` has the first row of each cause."""

    layers: np.ndarray
    links: np.ndarray
    logits: np.ndarray
    clock: np.ndarray
    rows: int


def clock(steps: int) -> np.ndarray:
    """Return the time of each step as ramps see it: evenly spaced, with mean 0 and deviation 2."""
    place = np.arange(steps) - (steps - 1) / 2
    return (2 * place / (place.std() or 1)).astype(np.float32)


class Graph:
    """Records layers. Rows are ranges, and weights are arrays of their successive places."""

    def __init__(self, columns: int, steps: int) -> None:
        self.columns = range(columns)
        self.rows = columns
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
        layer = Layer(
            kind=kind,
            out=rows.start,
            outputs=outputs,
            x=x.start,
            inputs=len(x),
            other=other.start,
            others=len(other),
            weight=_first_place(weight),
            bias=_first_place(bias),
            link=len(self.links),
            links=links,
            timed=timed,
        )
        self.layers.append(layer)
        self.rows = rows.stop
        return rows


def _first_place(places: np.ndarray | None) -> int:
    return -1 if places is None or not places.size else places.flat[0]

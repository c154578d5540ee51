"""Each kind of layer and its derivatives on a CPU, for a tile of 64 people at a time.

`v` holds the rows' values and `g` the gradients by them, both (rows, LANES). `w` is the vector of
weights, and `d` the gradient by it. Only the first `steps` steps are worked out.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, ndarray

from hazardformer.models.transformer.graph import Kind, Program
from hazardformer.models.transformer.lanes import (
    Lanes,
    at_least,
    exp,
    inlined,
    load,
    repeated,
    store,
    total,
)

_part = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_part
def forward(program: Program, w: ndarray, v: ndarray, steps: int) -> None:
    """Fill in the rows after the columns."""
    for layer in program.layers:
        out, x = layer.out, layer.x
        if layer.kind == Kind.DENSE:
            for i in range(steps if layer.timed else layer.outputs):
                y = repeated(w[layer.bias + i] if layer.bias >= 0 else float32(0))
                if layer.others:
                    y = y + load(v, layer.other + min(i, layer.others - 1))
                for j in range(layer.inputs):
                    y = y + w[np.uintp(layer.weight + j * layer.outputs + i)] * load(v, x + j)
                store(v, out + i, y)
        elif layer.kind == Kind.SPARSE:
            for i in range(layer.outputs):
                store(v, out + i, load(v, layer.other + i) if i < layer.others else repeated(0))
            for k in range(layer.links):
                j, i = program.links[layer.link + k, 0], program.links[layer.link + k, 1]
                weight = w[layer.weight + k] if layer.weight >= 0 else float32(1)
                _add(v, out + i, weight * load(v, x + j))
        elif layer.kind == Kind.PRODUCT:
            for i in range(layer.outputs):
                store(v, out + i, load(v, x + i) * load(v, layer.other + i))
        elif layer.kind == Kind.THRESHOLD:
            for i in range(layer.outputs):
                slope, knot = math.exp(w[layer.weight + i]), w[layer.bias + i]
                rising = _sigmoid(2 * slope * (load(v, x + i) + knot))
                store(v, out + i, 2 * rising - 2 * _logistic(knot + knot))
        elif layer.kind == Kind.SILU:
            for i in range(layer.outputs):
                bias = w[layer.bias + i]
                z = load(v, x + i) + bias
                store(v, out + i, z * _sigmoid(z) - bias * _logistic(bias))
        elif layer.kind == Kind.SOFTMAX:
            for first in range(0, layer.outputs, layer.links):
                highest, whole = load(v, x + first), repeated(0)
                for i in range(first, first + layer.links):
                    highest = at_least(highest, load(v, x + i))
                for i in range(first, first + layer.links):
                    store(v, out + i, exp(load(v, x + i) - highest, 30))
                    whole = whole + load(v, out + i)
                share = 1 / whole
                for i in range(first, first + layer.links):
                    store(v, out + i, load(v, out + i) * share)
        else:
            _ramps(layer, program.clock, w, v, steps)


@_part
def backward(program: Program, w: ndarray, v: ndarray, g: ndarray, d: ndarray, steps: int) -> None:
    """Pass the gradient from the logits' rows of `g` to its other rows, and add to `d`."""
    for layer in program.layers[::-1]:
        out, x = layer.out, layer.x
        if layer.kind == Kind.DENSE:
            outputs = steps if layer.timed else layer.outputs
            for i in range(outputs):
                if layer.bias >= 0:
                    d[layer.bias + i] += total(load(g, out + i))
                if layer.others:
                    _add(g, layer.other + min(i, layer.others - 1), load(g, out + i))
            for j in range(layer.inputs):
                first, own = layer.weight + j * layer.outputs, load(v, x + j)
                for i in range(outputs):
                    d[np.uintp(first + i)] += total(own * load(g, out + i))
                passed = load(g, x + j)
                for i in range(outputs):
                    passed = passed + w[np.uintp(first + i)] * load(g, out + i)
                store(g, x + j, passed)
        elif layer.kind == Kind.SPARSE:
            for i in range(layer.others):
                _add(g, layer.other + i, load(g, out + i))
            for k in range(layer.links):
                j, i = program.links[layer.link + k, 0], program.links[layer.link + k, 1]
                weight = float32(1)
                if layer.weight >= 0:
                    weight = w[layer.weight + k]
                    d[layer.weight + k] += total(load(v, x + j) * load(g, out + i))
                _add(g, x + j, weight * load(g, out + i))
        elif layer.kind == Kind.PRODUCT:
            for i in range(layer.outputs):
                _add(g, x + i, load(g, out + i) * load(v, layer.other + i))
                _add(g, layer.other + i, load(g, out + i) * load(v, x + i))
        elif layer.kind == Kind.THRESHOLD:
            for i in range(layer.outputs):
                slope, knot = math.exp(w[layer.weight + i]), w[layer.bias + i]
                centre = 2 * _logistic(knot + knot) - 1
                tanh = load(v, out + i) + centre
                passed = load(g, out + i) * (1 - tanh * tanh) * slope
                _add(g, x + i, passed)
                d[layer.weight + i] += total(passed * (load(v, x + i) + knot))
                d[layer.bias + i] += total(passed - load(g, out + i) * (1 - centre * centre))
        elif layer.kind == Kind.SILU:
            for i in range(layer.outputs):
                bias = w[layer.bias + i]
                z = load(v, x + i) + bias
                passed = load(g, out + i) * _silu_slope(z, _sigmoid(z))
                _add(g, x + i, passed)
                centre = _silu_slope(bias, _logistic(bias))
                d[layer.bias + i] += total(passed - load(g, out + i) * centre)
        elif layer.kind == Kind.SOFTMAX:
            for first in range(0, layer.outputs, layer.links):
                mean = repeated(0)
                for i in range(first, first + layer.links):
                    mean = mean + load(g, out + i) * load(v, out + i)
                for i in range(first, first + layer.links):
                    _add(g, x + i, load(v, out + i) * (load(g, out + i) - mean))
        else:
            _ramps_backward(layer, program.clock, w, v, g, d, steps)


@_part
def _ramps(layer: Any, clock: ndarray, w: ndarray, v: ndarray, steps: int) -> None:
    centre = 0.0
    for u in range(layer.inputs):
        centre += w[layer.weight + u] * w[layer.bias + u] * _logistic(w[layer.bias + u])
    for t in range(steps):
        store(v, layer.out + t, load(v, layer.other + t) - centre)
    for u in range(layer.inputs):
        height, pace = w[layer.weight + u], w[layer.bias + layer.inputs + u]
        shift = load(v, layer.x + u) + w[layer.bias + u]
        own, factor, ratio, steep = _factors(shift, pace, clock)
        for t in range(steps):
            z = shift + pace * clock[t]
            _add(v, layer.out + t, height * z / (1 + (exp(0 - z, 30) if steep else own * factor)))
            factor *= ratio


@_part
def _ramps_backward(
    layer: Any, clock: ndarray, w: ndarray, v: ndarray, g: ndarray, d: ndarray, steps: int
) -> None:
    whole = 0.0
    for t in range(steps):
        _add(g, layer.other + t, load(g, layer.out + t))
        whole += total(load(g, layer.out + t))
    for u in range(layer.inputs):
        height, bias = w[layer.weight + u], w[layer.bias + u]
        pace, shift = w[layer.bias + layer.inputs + u], load(v, layer.x + u) + bias
        own, factor, ratio, steep = _factors(shift, pace, clock)
        by_height = by_shift = by_pace = repeated(0)
        for t in range(steps):
            z = shift + pace * clock[t]
            sigmoid = 1 / (1 + (exp(0 - z, 30) if steep else own * factor))
            passed = load(g, layer.out + t) * sigmoid
            value = passed * z
            slope = passed + value - value * sigmoid
            by_height, by_shift = by_height + value, by_shift + slope
            by_pace = by_pace + slope * clock[t]
            factor *= ratio
        _add(g, layer.x + u, height * by_shift)
        centre = _logistic(bias)
        d[layer.weight + u] += total(by_height) - whole * bias * centre
        d[layer.bias + u] += height * (total(by_shift) - whole * _silu_slope(bias, centre))
        d[layer.bias + layer.inputs + u] += height * total(by_pace)


@inlined
def _factors(shift: Lanes, pace: float, clock: ndarray) -> tuple[Lanes, float, float, bool]:
    """Split exp(-shift - pace clock) into a person's factor and the first step's.

    Each later step's is the third result times the one before, so the loop over steps needs no
    exponential. The last result says that the ramp is too steep for float32 to hold the factors.
    """
    first, tick = 1.0 * pace * clock[0], 1.0 * pace * (clock[min(1, len(clock) - 1)] - clock[0])
    return exp(0 - shift, 87), math.exp(-first), math.exp(-tick), abs(first) > 60


@inlined
def _add(rows: ndarray, row: int, value: Lanes) -> None:
    store(rows, row, load(rows, row) + value)


@inlined
def _sigmoid(z: Lanes) -> Lanes:
    return 1 / (1 + exp(0 - z, 30))


@inlined
def _logistic(z: float32) -> float32:
    return float32(1) / (float32(1) + math.exp(-z))


@inlined
def _silu_slope(z: Lanes, sigmoid: Lanes) -> Lanes:
    return sigmoid * (1 + z * (1 - sigmoid))

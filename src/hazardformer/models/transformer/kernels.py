"""Each kind of layer and its derivatives on a CPU, for a tile of 64 people at a time.

The methods of `Graph` give the formulas. In all functions here:

=======  =====================================================================================
`v`      the values of all rows, (rows, LANES)
`g`      the gradient by those values, likewise
`w`      the flat vector of weights
`d`      the gradient by the weights, to which a backward pass adds; empty if it is not needed
`steps`  how many of the first steps to compute
=======  =====================================================================================

An index is made unsigned where Numba's test for a negative one would slow an inner loop.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, ndarray

from hazardformer.models.transformer.graph import Kind, Program
from hazardformer.models.transformer.lanes import (
    LARGEST_EXPONENT,
    Lanes,
    at_least,
    exp,
    exp_within,
    inlined,
    load,
    repeated,
    store,
    total,
)

_STEEP_RAMP = 60  # above this pace times clock, the two factors of a ramp could overflow a float32

# Only compiled code calls these functions, and leaving out the wrappers shortens compiling. They
# allocate nothing, so they need no reference counting, which would slow each call.
_internal = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


@_internal
def forward(program: Program, w: ndarray, v: ndarray, steps: int) -> None:
    """Fill in the rows after the input columns."""
    for layer in program.layers:
        if layer.kind == Kind.DENSE:
            _dense(layer, w, v, steps if layer.timed else layer.outputs)
        elif layer.kind == Kind.SPARSE:
            _sparse(layer, program.links, w, v)
        elif layer.kind == Kind.PRODUCT:
            _product(layer, v)
        elif layer.kind == Kind.THRESHOLD:
            _threshold(layer, w, v)
        elif layer.kind == Kind.SILU:
            _silu(layer, w, v)
        elif layer.kind == Kind.SOFTMAX:
            _softmax(layer, v)
        else:
            _ramps(layer, program.clock, w, v, steps)


@_internal
def backward(program: Program, w: ndarray, v: ndarray, g: ndarray, d: ndarray, steps: int) -> None:
    """Pass the gradient from the logits' rows of `g` to its other rows, and add to `d`."""
    for layer in program.layers[::-1]:
        if layer.kind == Kind.DENSE:
            _dense_backward(layer, w, v, g, d, steps if layer.timed else layer.outputs)
        elif layer.kind == Kind.SPARSE:
            _sparse_backward(layer, program.links, w, v, g, d)
        elif layer.kind == Kind.PRODUCT:
            _product_backward(layer, v, g)
        elif layer.kind == Kind.THRESHOLD:
            _threshold_backward(layer, w, v, g, d)
        elif layer.kind == Kind.SILU:
            _silu_backward(layer, w, v, g, d)
        elif layer.kind == Kind.SOFTMAX:
            _softmax_backward(layer, v, g)
        else:
            _ramps_backward(layer, program.clock, w, v, g, d, steps)


@inlined
def clear(rows: ndarray) -> None:
    """Set all rows to 0."""
    for row in range(len(rows)):
        store(rows, row, repeated(0))


@_internal
def _dense(layer: Any, w: ndarray, v: ndarray, outputs: int) -> None:
    for i in range(outputs):
        y = repeated(w[layer.bias + i] if layer.bias >= 0 else float32(0))
        if layer.others:
            y = y + load(v, layer.other + min(i, layer.others - 1))
        for j in range(layer.inputs):
            y = y + w[np.uintp(layer.weight + j * layer.outputs + i)] * load(v, layer.x + j)
        store(v, layer.out + i, y)


@_internal
def _dense_backward(
    layer: Any, w: ndarray, v: ndarray, g: ndarray, d: ndarray, outputs: int
) -> None:
    out = layer.out
    for i in range(outputs):
        if layer.bias >= 0 and len(d):
            d[layer.bias + i] += total(load(g, out + i))
        if layer.others:
            add_to(g, layer.other + min(i, layer.others - 1), load(g, out + i))
    for j in range(layer.inputs):
        first_weight = layer.weight + j * layer.outputs
        x = load(v, layer.x + j)
        for i in range(outputs if len(d) else 0):
            d[np.uintp(first_weight + i)] += total(x * load(g, out + i))
        by_x = load(g, layer.x + j)
        for i in range(outputs):
            by_x = by_x + w[np.uintp(first_weight + i)] * load(g, out + i)
        store(g, layer.x + j, by_x)


@_internal
def _sparse(layer: Any, links: ndarray, w: ndarray, v: ndarray) -> None:
    for i in range(layer.outputs):
        store(v, layer.out + i, load(v, layer.other + i) if i < layer.others else repeated(0))
    for k in range(layer.links):
        source = layer.x + links[layer.link + k, 0]
        target = layer.out + links[layer.link + k, 1]
        weight = w[layer.weight + k] if layer.weight >= 0 else float32(1)
        add_to(v, target, weight * load(v, source))


@_internal
def _sparse_backward(
    layer: Any, links: ndarray, w: ndarray, v: ndarray, g: ndarray, d: ndarray
) -> None:
    for i in range(layer.others):
        add_to(g, layer.other + i, load(g, layer.out + i))
    for k in range(layer.links):
        source = layer.x + links[layer.link + k, 0]
        target = layer.out + links[layer.link + k, 1]
        weight = float32(1)
        if layer.weight >= 0:
            weight = w[layer.weight + k]
            if len(d):
                d[layer.weight + k] += total(load(v, source) * load(g, target))
        add_to(g, source, weight * load(g, target))


@_internal
def _product(layer: Any, v: ndarray) -> None:
    for i in range(layer.outputs):
        store(v, layer.out + i, load(v, layer.x + i) * load(v, layer.other + i))


@_internal
def _product_backward(layer: Any, v: ndarray, g: ndarray) -> None:
    for i in range(layer.outputs):
        add_to(g, layer.x + i, load(g, layer.out + i) * load(v, layer.other + i))
        add_to(g, layer.other + i, load(g, layer.out + i) * load(v, layer.x + i))


@_internal
def _threshold(layer: Any, w: ndarray, v: ndarray) -> None:
    # tanh(z) = 2 sigmoid(2 z) - 1
    for i in range(layer.outputs):
        steepness = math.exp(w[layer.weight + i])
        knot = w[layer.bias + i]
        rising = _sigmoid(2 * steepness * (load(v, layer.x + i) + knot))
        store(v, layer.out + i, 2 * rising - 2 * _scalar_sigmoid(knot + knot))


@_internal
def _threshold_backward(layer: Any, w: ndarray, v: ndarray, g: ndarray, d: ndarray) -> None:
    for i in range(layer.outputs):
        steepness = math.exp(w[layer.weight + i])
        knot = w[layer.bias + i]
        centre = 2 * _scalar_sigmoid(knot + knot) - 1
        tanh = load(v, layer.out + i) + centre
        by_output = load(g, layer.out + i)
        by_x = by_output * (1 - tanh * tanh) * steepness
        add_to(g, layer.x + i, by_x)
        if len(d):
            d[layer.weight + i] += total(by_x * (load(v, layer.x + i) + knot))
            d[layer.bias + i] += total(by_x - by_output * (1 - centre * centre))


@_internal
def _silu(layer: Any, w: ndarray, v: ndarray) -> None:
    for i in range(layer.outputs):
        bias = w[layer.bias + i]
        z = load(v, layer.x + i) + bias
        store(v, layer.out + i, z * _sigmoid(z) - bias * _scalar_sigmoid(bias))


@_internal
def _silu_backward(layer: Any, w: ndarray, v: ndarray, g: ndarray, d: ndarray) -> None:
    for i in range(layer.outputs):
        bias = w[layer.bias + i]
        z = load(v, layer.x + i) + bias
        by_output = load(g, layer.out + i)
        by_x = by_output * _silu_slope(z, _sigmoid(z))
        add_to(g, layer.x + i, by_x)
        if len(d):
            by_centre = by_output * _silu_slope(bias, _scalar_sigmoid(bias))
            d[layer.bias + i] += total(by_x - by_centre)


@_internal
def _softmax(layer: Any, v: ndarray) -> None:
    for first in range(0, layer.outputs, layer.links):
        end = first + layer.links
        highest = load(v, layer.x + first)
        for i in range(first, end):
            highest = at_least(highest, load(v, layer.x + i))
        summed = repeated(0)
        for i in range(first, end):
            store(v, layer.out + i, exp(load(v, layer.x + i) - highest))
            summed = summed + load(v, layer.out + i)
        inverse = 1 / summed
        for i in range(first, end):
            store(v, layer.out + i, load(v, layer.out + i) * inverse)


@_internal
def _softmax_backward(layer: Any, v: ndarray, g: ndarray) -> None:
    for first in range(0, layer.outputs, layer.links):
        end = first + layer.links
        mean = repeated(0)
        for i in range(first, end):
            mean = mean + load(g, layer.out + i) * load(v, layer.out + i)
        for i in range(first, end):
            add_to(g, layer.x + i, load(v, layer.out + i) * (load(g, layer.out + i) - mean))


@_internal
def _ramps(layer: Any, clock: ndarray, w: ndarray, v: ndarray, steps: int) -> None:
    centre = 0.0
    for r in range(layer.inputs):
        bias = w[layer.bias + r]
        centre += w[layer.weight + r] * bias * _scalar_sigmoid(bias)
    for t in range(steps):
        store(v, layer.out + t, load(v, layer.other + t) - centre)
    for r in range(layer.inputs):
        height = w[layer.weight + r]
        pace = w[layer.bias + layer.inputs + r]
        onset = load(v, layer.x + r) + w[layer.bias + r]
        of_person, of_step, ratio, is_steep = _ramp_factors(onset, pace, clock)
        for t in range(steps):
            z = onset + pace * clock[t]
            exp_minus_z = exp(0 - z) if is_steep else of_person * of_step
            add_to(v, layer.out + t, height * z / (1 + exp_minus_z))
            of_step *= ratio


@_internal
def _ramps_backward(
    layer: Any, clock: ndarray, w: ndarray, v: ndarray, g: ndarray, d: ndarray, steps: int
) -> None:
    by_all_outputs = 0.0
    for t in range(steps):
        add_to(g, layer.other + t, load(g, layer.out + t))
        if len(d):
            by_all_outputs += total(load(g, layer.out + t))
    for r in range(layer.inputs):
        height = w[layer.weight + r]
        bias = w[layer.bias + r]
        pace = w[layer.bias + layer.inputs + r]
        onset = load(v, layer.x + r) + bias
        of_person, of_step, ratio, is_steep = _ramp_factors(onset, pace, clock)
        by_height = by_onset = by_pace = repeated(0)
        for t in range(steps):
            z = onset + pace * clock[t]
            sigmoid = 1 / (1 + (exp(0 - z) if is_steep else of_person * of_step))
            times_sigmoid = load(g, layer.out + t) * sigmoid
            times_silu = times_sigmoid * z
            by_z = times_sigmoid + times_silu - times_silu * sigmoid
            by_height = by_height + times_silu
            by_onset = by_onset + by_z
            by_pace = by_pace + by_z * clock[t]
            of_step *= ratio
        add_to(g, layer.x + r, height * by_onset)
        if not len(d):
            continue
        at_bias = _scalar_sigmoid(bias)
        by_centre = by_all_outputs * _silu_slope(bias, at_bias)
        d[layer.weight + r] += total(by_height) - by_all_outputs * bias * at_bias
        d[layer.bias + r] += height * (total(by_onset) - by_centre)
        d[layer.bias + layer.inputs + r] += height * total(by_pace)


@inlined
def _ramp_factors(onset: Lanes, pace: float, clock: ndarray) -> tuple[Lanes, float, float, bool]:
    """Split exp(-onset - pace clock) into each person's factor and the first step's factor.

    The third result is the ratio of each step's factor to the one before, so the loop over steps
    needs no exponential. The last says that the ramp is too steep for this.
    """
    first = np.float64(pace) * clock[0]
    tick = np.float64(pace) * (clock[min(1, len(clock) - 1)] - clock[0])
    of_person = exp_within(0 - onset, LARGEST_EXPONENT)
    return of_person, math.exp(-first), math.exp(-tick), abs(first) > _STEEP_RAMP


@inlined
def add_to(rows: ndarray, row: int, value: Lanes) -> None:
    """Add a value to one row."""
    store(rows, row, load(rows, row) + value)


@inlined
def _sigmoid(z: Lanes) -> Lanes:
    return 1 / (1 + exp(0 - z))


@inlined
def _scalar_sigmoid(z: float32) -> float32:
    return float32(1) / (float32(1) + math.exp(-z))


@inlined
def _silu_slope(z: Lanes, sigmoid: Lanes) -> Lanes:
    return sigmoid * (1 + z * (1 - sigmoid))

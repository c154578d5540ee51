"""A Numba type for one number from each of 64 people, which stays in vector registers.

Kernels do arithmetic on it as on a scalar. LLVM maps it to the vectors that the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64
Lanes = Any

inlined = njit(forceinline=True, error_model="numpy")
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)  # lets a multiplication and an addition become one instruction

# A float32 has 23 bits of fraction, and stores its exponent plus 127.
_FRACTION_BITS = 23
_EXPONENT_BIAS = 127
LARGEST_EXPONENT = 87  # exp of more than this overflows
_USUAL_EXPONENT = 30  # a sigmoid is 0 or 1 beyond it, and a product of two such is still finite


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    """Return a vector of the lanes with these numbers."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Repeat a scalar in every lane."""
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    return _pick(
        builder, builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0)), [0] * LANES
    )


def _define(function: Callable, emit: Callable) -> None:
    """Define a function of lanes and lanes, or of lanes and a scalar."""
    type_callable(function)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    for kinds in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
        lower_builtin(function, *kinds)(lower)


def at_most(a: Lanes, b: Lanes) -> Lanes:
    """Return the lesser in each lane. It exists only in compiled code."""


def at_least(a: Lanes, b: Lanes) -> Lanes:
    """Return the greater in each lane. It exists only in compiled code."""


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
_define(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point to a row of an array, which are the first two arguments. Bounds are not checked."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    rows = builder.bitcast(data, _FLOATS.as_pointer())
    return builder.gep(rows, [values[1]], source_etype=_FLOATS)


@intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    """Read a row of a float32 array (rows, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return _lanes(rows, types.intp), emit


@intrinsic
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    """Write a row of a float32 array (rows, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(rows, types.intp, _lanes), emit


@intrinsic
def repeated(_: Any, scalar: Any) -> Any:
    """Return a scalar in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], scalar)

    return _lanes(scalar), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Sum the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while vector.type.count > 1:
            half = vector.type.count // 2
            low = _pick(builder, vector, range(half))
            high = _pick(builder, vector, range(half, 2 * half))
            vector = builder.fadd(low, high, flags=_FUSE)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_lanes), emit


@intrinsic
def _low_bits_as_exponent(_: Any, value: Any) -> Any:
    """Return the power of 2 whose stored exponent is in the lowest bits of the value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.shl(
            builder.bitcast(values[0], _INTEGERS), _INTEGERS([_FRACTION_BITS] * LANES)
        )
        return builder.bitcast(bits, _FLOATS)

    return _lanes(_lanes), emit


@intrinsic
def _stored_exponent(_: Any, value: Any) -> Any:
    """Return the stored exponent of a positive value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _INTEGERS)
        return builder.sitofp(builder.lshr(bits, _INTEGERS([_FRACTION_BITS] * LANES)), _FLOATS)

    return _lanes(_lanes), emit


@inlined
def exp_within(z: Lanes, bound: float) -> Lanes:
    """Return exp(z) for z held within ±bound, as 2^k exp(r) with k whole and r small."""
    z = at_least(at_most(z, bound), -bound)
    # Adding this number rounds to a whole k, and leaves k's stored exponent in the lowest bits.
    rounder = 1.5 * 2**_FRACTION_BITS + _EXPONENT_BIAS
    rounded = z * (1 / math.log(2)) + rounder
    r = z - (rounded - rounder) * math.log(2)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _low_bits_as_exponent(rounded)


@inlined
def exp(z: Lanes) -> Lanes:
    """Return exp(z), held within a range in which sums and products stay finite."""
    return exp_within(z, _USUAL_EXPONENT)


@inlined
def log1p(x: Lanes) -> Lanes:
    """Return log(1 + x) for x from 0, as log(2^k) + 2 artanh(z) with k whole and z up to 1/3."""
    log_power = (_stored_exponent(1 + x) - _EXPONENT_BIAS) * math.log(2)
    power = exp_within(log_power, LARGEST_EXPONENT)
    z = (1 - power + x) / (1 + power + x)
    s = z * z
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11)))))
    return log_power + 2 * z * series

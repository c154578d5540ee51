"""The decoder's sum of shifted ramps, which would otherwise take half of a fit's time."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hazardformer.common.compiled import compiled

# exp(-(shift + ramp) / 4) splits into two factors, which float32 holds within these bounds.
_SHIFT, _RAMP = 340, 300
_ROOT = -math.log2(math.e) / 4
_kernel = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def sum_of_ramps(height: Tensor, shift: Tensor, ramp: Tensor) -> Tensor:
    """Sum height * silu(shift + ramp) over the units, to (..., steps, people).

    The arguments are (..., units), (..., units, people) and (..., units, steps).
    """
    if shift.is_cpu and shift.dtype == torch.float32 and ramp.abs().max() < _RAMP:
        flat = (height.flatten(0, -2), shift.flatten(0, -3), ramp.flatten(0, -3))
        return _Fused.apply(*flat).unflatten(0, height.shape[:-1])
    units = F.silu(shift[..., None, :] + ramp[..., None])
    return torch.einsum("...u,...utp->...tp", height, units)


class _Fused(torch.autograd.Function):
    """The same sum on a CPU, without the array of all its terms."""

    @staticmethod
    def forward(context: Any, height: Tensor, shift: Tensor, ramp: Tensor) -> Tensor:
        factors = shift.clamp(-_SHIFT, _SHIFT).mul_(_ROOT).exp2_(), (ramp * _ROOT).exp2_()
        context.arrays = [t.detach().contiguous().numpy() for t in (height, shift, ramp, *factors)]
        total = shift.new_zeros(len(shift), ramp.shape[2], shift.shape[2])
        _add_terms(total.numpy(), *context.arrays)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, _slopes(gradient.contiguous().numpy(), *context.arrays)))


@_kernel
def _sigmoid(root: np.float32) -> np.float32:
    """Return 1 / (1 + exp(-z)) from exp(-z / 4). The bounds keep slow denormal numbers away."""
    root = min(max(root, np.float32(1e-3)), np.float32(1e3))
    square = root * root
    return np.float32(1) / (np.float32(1) + square * square)


@_kernel
def _add_terms(
    total: np.ndarray,
    height: np.ndarray,
    shift: np.ndarray,
    ramp: np.ndarray,
    shift_factor: np.ndarray,
    ramp_factor: np.ndarray,
) -> None:
    for d, t, u in np.ndindex(len(ramp), ramp.shape[2], ramp.shape[1]):
        weight, start, factor = height[d, u], ramp[d, u, t], ramp_factor[d, u, t]
        row, shifts, factors = total[d, t], shift[d, u], shift_factor[d, u]
        for p in range(len(row)):
            row[p] += weight * (shifts[p] + start) * _sigmoid(factors[p] * factor)


@_kernel
def _slopes(
    gradient: np.ndarray,
    height: np.ndarray,
    shift: np.ndarray,
    ramp: np.ndarray,
    shift_factor: np.ndarray,
    ramp_factor: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    by_height, by_shift, by_ramp = np.zeros_like(height), np.zeros_like(shift), np.empty_like(ramp)
    one = np.float32(1)
    for d, u, t in np.ndindex(ramp.shape):
        weight, start, factor = height[d, u], ramp[d, u, t], ramp_factor[d, u, t]
        row, shifts, factors, own = gradient[d, t], shift[d, u], shift_factor[d, u], by_shift[d, u]
        values = slopes = np.float32(0)
        for p in range(len(row)):
            z, sigmoid = shifts[p] + start, _sigmoid(factors[p] * factor)
            passed = row[p] * sigmoid
            slope = weight * passed * (one + z * (one - sigmoid))
            own[p] += slope
            values, slopes = values + passed * z, slopes + slope
        by_height[d, u] += values
        by_ramp[d, u, t] = slopes
    return by_height, by_shift, by_ramp

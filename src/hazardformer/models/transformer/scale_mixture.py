"""Heavy-tailed priors: normal weights whose scales are learned together with them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled

_MOST_GROUPS = 4  # of one coefficient
NO_GROUP = 0  # the number of a group whose factor is always 1

# No scale exceeds its slab, as in the regularised horseshoe of Piironen and Vehtari 2017. This one
# is far above any real effect, and only keeps a chain from running away along a heavy tail.
_WIDE_SLAB = 5.0
_USUAL_START = 0.3  # chains start apart, but with small effects


class _Tables(NamedTuple):
    """A prior as arrays. Compiled code takes them one by one, which is faster than as a tuple."""

    median: ndarray  # of each coefficient's scale
    mean: ndarray  # of each weight
    members: ndarray  # each coefficient's groups
    inverse_slab: ndarray  # of each coefficient
    spread: ndarray  # of each group
    inverse_ceiling: ndarray  # of each group
    basis: ndarray
    curves: int


class ScaleMixture:
    """Maps a vector of standard normal coordinates to the flat vector of a network's weights.

    With z the coordinate of a coefficient, and u that of a group::

        factor      = 1 / (exp(-spread u) + 1 / ceiling)
        scale       = 1 / (1 / (median * product of its groups' factors) + 1 / slab)
        coefficient = scale z

    So the data can switch a whole group off, or let one effect stand out. A weight is its mean
    plus its coefficient. The exception is a curve over the steps, which is its mean plus a sum of
    the functions in `basis` (functions, steps), each with a coefficient.

    `places` says where each named array of weights lies in the flat vector.
    """

    def __init__(self, basis: ndarray) -> None:
        self.places: dict[str, ndarray] = {}
        self.size = 0
        self._basis = np.asfortranarray(basis, float32)
        self._curves = 0
        # The first groups only pad. Each slot has its own, which the processor sums faster.
        self._spreads = [0.0] * _MOST_GROUPS
        self._ceilings = [math.inf] * _MOST_GROUPS
        self._medians: list[ndarray] = []
        self._members: list[ndarray] = []
        self._slabs: list[ndarray] = []
        self._starts: list[ndarray] = []
        self._means: list[ndarray] = []

    def groups(self, *shape: int, spread: float = 1.0, ceiling: float = math.inf) -> ndarray:
        """Create an array of groups, and return their numbers."""
        first = len(self._spreads)
        self._spreads += [spread] * math.prod(shape)
        self._ceilings += [ceiling] * math.prod(shape)
        return np.arange(first, len(self._spreads)).reshape(shape)

    def add(
        self,
        name: str,
        shape: tuple[int, ...],
        log_scale: float | ndarray,
        groups: Sequence[ndarray] = (),
        mean: float | ndarray = 0.0,
        slab: float | ndarray = _WIDE_SLAB,
        start: float | ndarray = _USUAL_START,
        curves: bool = False,
    ) -> ndarray:
        """Declare an array of weights, and return their places. Curves must come first.

        Chains start at `start` times a draw from the prior with its median scales.
        """
        coefficients = shape
        if curves:
            coefficients = (*shape[:-1], len(self._basis))
            self._curves += math.prod(shape[:-1])

        def flat(values: float | ndarray) -> ndarray:
            return np.broadcast_to(values, coefficients).ravel()

        padded: list = [*groups, *range(len(groups), _MOST_GROUPS)]
        self._medians.append(flat(np.exp(log_scale)))
        self._members.append(np.column_stack([flat(group) for group in padded]))
        self._slabs.append(flat(slab))
        self._starts.append(flat(start))
        self._means.append(np.broadcast_to(mean, shape).ravel())
        self.places[name] = self.size + np.arange(math.prod(shape)).reshape(shape)
        self.size += math.prod(shape)
        return self.places[name]

    def initial(self, chains: int, random: np.random.Generator) -> ndarray:
        """Return starting coordinates (chains, coefficients + groups)."""
        start = np.concatenate([*self._starts, np.zeros(len(self._spreads))])
        return (random.normal(size=(chains, len(start))) * start).astype(float32)

    def weights(self, coordinates: ndarray) -> tuple[ndarray, ndarray]:
        """Return the weights (chains, size), and the scales and factors for `pull_back`."""
        return _weights(coordinates, *self._tables)

    def pull_back(self, gradient: ndarray, coordinates: ndarray, scales: ndarray) -> ndarray:
        """Turn a gradient by the weights into one by the coordinates, by the chain rule."""
        return _pull_back(gradient, coordinates, scales, *self._tables)

    @cached_property
    def _tables(self) -> _Tables:
        return _Tables(
            median=np.concatenate(self._medians).astype(float32),
            mean=np.concatenate(self._means).astype(float32),
            members=np.concatenate(self._members).astype(np.uint32),
            inverse_slab=1 / np.concatenate(self._slabs).astype(float32),
            spread=np.array(self._spreads, float32),
            inverse_ceiling=1 / np.array(self._ceilings, float32),
            basis=self._basis,
            curves=self._curves,
        )


# Unsigned indices spare these loops a test for negative ones, so that they can be vectorised.
_kernel = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_kernel
def _weights(
    coordinates: ndarray,
    median: ndarray,
    mean: ndarray,
    members: ndarray,
    inverse_slab: ndarray,
    spread: ndarray,
    inverse_ceiling: ndarray,
    basis: ndarray,
    curves: int,
) -> tuple[ndarray, ndarray]:
    functions, steps = basis.shape
    count = len(median)
    weights = np.empty((len(coordinates), len(mean)), float32)
    scales = np.empty(coordinates.shape, float32)
    coefficient = np.empty(count, float32)
    for chain in range(len(coordinates)):
        z = coordinates[chain]
        weight = weights[chain]
        scale = scales[chain, :count]
        factor = scales[chain, count:]
        for g in range(len(spread)):
            factor[g] = float32(1) / (math.exp(-spread[g] * z[count + g]) + inverse_ceiling[g])
        for k in range(count):
            product = median[k]
            for slot in range(_MOST_GROUPS):
                product *= factor[members[k, slot]]
            scale[k] = product
        for k in range(count):
            scale[k] /= float32(1) + scale[k] * inverse_slab[k]
            coefficient[k] = scale[k] * z[k]
        for curve in range(curves):
            for t in range(steps):
                value = mean[curve * steps + t]
                for f in range(functions):
                    value += coefficient[np.uintp(curve * functions + f)] * basis[f, t]
                weight[curve * steps + t] = value
        for k in range(len(mean) - curves * steps):
            place = np.uintp(curves * steps + k)
            weight[place] = mean[place] + coefficient[np.uintp(curves * functions + k)]
    return weights, scales


@_kernel
def _pull_back(
    gradient: ndarray,
    coordinates: ndarray,
    scales: ndarray,
    _median: ndarray,
    _mean: ndarray,
    members: ndarray,
    inverse_slab: ndarray,
    spread: ndarray,
    inverse_ceiling: ndarray,
    basis: ndarray,
    curves: int,
) -> ndarray:
    functions, steps = basis.shape
    count = len(members)
    result = np.zeros(coordinates.shape, float32)
    for chain in range(len(coordinates)):
        z = coordinates[chain]
        scale = scales[chain, :count]
        factor = scales[chain, count:]
        by_weight = gradient[chain]
        by_own = result[chain, :count]  # by each coefficient, and then by its coordinate
        by_group = result[chain, count:]
        for curve in range(curves):
            for t in range(steps):
                slope = by_weight[curve * steps + t]
                for f in range(functions):
                    by_own[np.uintp(curve * functions + f)] += slope * basis[f, t]
        for k in range(len(by_weight) - curves * steps):
            by_own[np.uintp(curves * functions + k)] = by_weight[np.uintp(curves * steps + k)]
        for k in range(count):
            by_own[k] *= scale[k]
            by_log_factor = by_own[k] * z[k] * (float32(1) - scale[k] * inverse_slab[k])
            for slot in range(_MOST_GROUPS):
                by_group[members[k, slot]] += by_log_factor
        for g in range(len(spread)):
            by_group[g] *= spread[g] * (float32(1) - factor[g] * inverse_ceiling[g])
    return result

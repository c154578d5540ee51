"""Weights whose prior scales are learned together with them."""

import math
from functools import cached_property

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled

_MOST_GROUPS = 4


class Prior:
    """Maps a vector of standard normal coordinates to the vector of a network's weights.

    A coefficient is its own coordinate times a log-normal scale, the product of the scales of the
    groups that it is in: its part, its covariate, its hidden unit, its function of time. So the
    data can switch a whole group off. A weight is its mean plus its coefficient, but for curves
    over the steps, whose coefficients are those of the functions in `basis` (functions, steps).
    """

    def __init__(self, basis: ndarray) -> None:
        self.places: dict[str, ndarray] = {}
        self.size, self._basis, self._curves = 0, np.asfortranarray(basis, float32), 0
        self._spread = [0.0] * _MOST_GROUPS  # groups that only pad
        self._declared: list[tuple[ndarray, ndarray, ndarray, ndarray]] = []

    def groups(self, *shape: int, spread: float = 1.0) -> ndarray:
        """Create groups whose log scales have this standard deviation. Return their numbers."""
        first = len(self._spread)
        self._spread += [spread] * math.prod(shape)
        return np.arange(first, len(self._spread)).reshape(shape)

    def add(
        self,
        name: str,
        shape: tuple[int, ...],
        log_scale: float | ndarray,
        *groups: ndarray,
        mean: float | ndarray = 0.0,
        start: float | ndarray = 0.3,
        curves: bool = False,
    ) -> ndarray:
        """Declare weights, and return their places. Curves come before all others.

        They start at `start` times a draw from their median prior.
        """
        own = (*shape[:-1], len(self._basis)) if curves else shape
        self._curves += curves * math.prod(shape[:-1])
        padded = (*groups, *range(len(groups), _MOST_GROUPS))
        scale, starts, *members = (
            np.broadcast_to(values, own).ravel() for values in (np.exp(log_scale), start, *padded)
        )
        means = np.broadcast_to(mean, shape).ravel()
        self._declared.append((scale, np.column_stack(members), starts, means))
        self.places[name] = self.size + np.arange(len(means)).reshape(shape)
        self.size += len(means)
        return self.places[name]

    def initial(self, chains: int, random: np.random.Generator) -> ndarray:
        """Return starting coordinates (chains, coefficients + groups)."""
        start = np.concatenate([*(own[2] for own in self._declared), np.zeros(len(self._spread))])
        return (random.normal(size=(chains, len(start))) * start).astype(float32)

    def weights(self, coordinates: ndarray) -> tuple[ndarray, ndarray]:
        """Return the weights (chains, size), and the coefficients' scales for `pull_back`."""
        return _weights(coordinates, *self._arrays, self._basis, self._curves)

    def pull_back(self, gradient: ndarray, coordinates: ndarray, scales: ndarray) -> ndarray:
        """Turn a gradient by the weights into one by the coordinates."""
        _, members, spread, _ = self._arrays
        return _pull_back(gradient, coordinates, scales, members, spread, self._basis, self._curves)

    @cached_property
    def _arrays(self) -> tuple[ndarray, ...]:
        scale, members, _, mean = map(np.concatenate, zip(*self._declared, strict=True))
        spread = np.array(self._spread, float32)
        return scale.astype(float32), members.astype(np.uint32), spread, mean.astype(float32)


_kernel = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_kernel
def _weights(
    coordinates: ndarray,
    median: ndarray,
    members: ndarray,
    spread: ndarray,
    mean: ndarray,
    basis: ndarray,
    curves: int,
) -> tuple[ndarray, ndarray]:
    chains, (functions, steps) = len(coordinates), basis.shape
    weights, scales = (
        np.empty((chains, len(mean)), float32),
        np.empty((chains, len(median)), float32),
    )
    shared, own = np.empty(len(spread), float32), np.empty(len(median), float32)
    for chain in range(chains):
        z, scale, w = coordinates[chain], scales[chain], weights[chain]
        for k in range(len(spread)):
            shared[k] = math.exp(spread[k] * z[len(median) + k])
        for k in range(len(median)):
            product = median[k]
            for slot in range(_MOST_GROUPS):
                product *= shared[members[k, slot]]
            scale[k], own[k] = product, product * z[k]
        for curve in range(curves):
            for t in range(steps):
                value = mean[curve * steps + t]
                for f in range(functions):
                    value += own[np.uintp(curve * functions + f)] * basis[f, t]
                w[curve * steps + t] = value
        for k in range(len(mean) - curves * steps):
            at = np.uintp(curves * steps + k)
            w[at] = mean[at] + own[np.uintp(curves * functions + k)]
    return weights, scales


@_kernel
def _pull_back(
    gradient: ndarray,
    coordinates: ndarray,
    scales: ndarray,
    members: ndarray,
    spread: ndarray,
    basis: ndarray,
    curves: int,
) -> ndarray:
    functions, steps = basis.shape
    pulled = np.zeros(coordinates.shape, float32)
    for chain in range(len(coordinates)):
        z, scale, by_weight, own = coordinates[chain], scales[chain], gradient[chain], pulled[chain]
        for curve in range(curves):
            for t in range(steps):
                slope = by_weight[curve * steps + t]
                for f in range(functions):
                    own[np.uintp(curve * functions + f)] += slope * basis[f, t]
        for k in range(len(by_weight) - curves * steps):
            own[np.uintp(curves * functions + k)] = by_weight[np.uintp(curves * steps + k)]
        shared = own[len(scale) :]
        for k in range(len(scale)):
            own[k] *= scale[k]
            by_log_scale = own[k] * z[k]
            for slot in range(_MOST_GROUPS):
                shared[members[k, slot]] += by_log_scale
        for k in range(len(spread)):
            shared[k] *= spread[k]
    return pulled

"""Drawing weights from their posterior with noisy gradients."""

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled

MOMENTUM = 0.9
_SHIFTS = 1 << 16


class Langevin:
    """Stochastic-gradient Hamiltonian Monte Carlo under a standard normal prior.

    Each coordinate's step is scaled by the size of its gradient, as in Adam. Chains come in
    pairs with opposite noise, which cancels much of the sampling error in their mean.
    """

    def __init__(self, coordinates: ndarray, random: np.random.Generator) -> None:
        self.coordinates, self._random, self._updates = coordinates, random, 0
        self._velocity, self._square = np.zeros_like(coordinates), np.ones_like(coordinates)
        # Each update reads its noise from a random place in here, which is faster than drawing it.
        self._noise = random.standard_normal(coordinates.shape[1] + _SHIFTS, float32)
        self._noise -= self._noise.mean()

    def step(self, gradient: ndarray, rate: float, temperature: float) -> None:
        """Move every chain, given the gradient of its negative log-likelihood."""
        self._updates += 1
        places = self._random.random((len(gradient) + 1) // 2)
        state = self.coordinates, self._velocity, self._square
        _step(*state, gradient, self._noise, places, rate, temperature, self._updates)


@compiled(nogil=True, error_model="numpy", fastmath={"contract"})
def _step(
    coordinates: ndarray,
    velocity: ndarray,
    square: ndarray,
    gradient: ndarray,
    noise: ndarray,
    places: ndarray,
    rate: float,
    temperature: float,
    updates: int,
) -> None:
    newness, size = float32(max(0.01, 1 / updates)), float32(rate * (1 - MOMENTUM))
    heat = float32(2 * (1 - MOMENTUM) * temperature)
    for chain in range(len(coordinates)):
        z, speed, mean, slope = coordinates[chain], velocity[chain], square[chain], gradient[chain]
        own = noise[int(places[chain // 2] * (len(noise) - len(z))) :]
        sign = float32(1 - 2 * (chain % 2))
        for k in range(len(z)):
            mean[k] += newness * (float32(1) + slope[k] * slope[k] - mean[k])
            step = size / np.sqrt(mean[k])
            kick = sign * own[k] * np.sqrt(heat * step)
            speed[k] = float32(MOMENTUM) * speed[k] - step * (slope[k] + z[k]) + kick
            z[k] += speed[k]

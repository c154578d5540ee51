"""One update of the chains that draw the weights from their posterior."""

import numpy as np
from numpy import float32, ndarray

from hazardformer.common.compiled import compiled

_FRICTION = 0.1  # the share of its velocity that a chain loses in each update
# Step sizes follow the gradients of this many past updates. They must change slowly, since a step
# that follows the chain's position biases the draws.
_MEMORY = 250
_NOISE_OFFSETS = 1 << 16


class Chains:
    """Stochastic-gradient Hamiltonian Monte Carlo (Chen et al. 2014) with a standard normal prior.

    With g the gradient of minus the log-likelihood, and T the temperature, an update is::

        step     = friction rate / sqrt(1 + recent mean of g²)
        velocity = (1 - friction) velocity - step (g + z) + Normal(0, 2 friction step T)
        z        = z + velocity

    Chains come in pairs with opposite noise, which cancels much of the error in their mean.
    """

    def __init__(self, coordinates: ndarray, random: np.random.Generator) -> None:
        self.coordinates = coordinates
        self._velocity = np.zeros_like(coordinates)
        self._mean_square = np.ones_like(coordinates)
        self._random = random
        self._updates = 0
        # Each update reads its noise from a random place in here, which is faster than drawing it.
        self._noise = random.standard_normal(coordinates.shape[1] + _NOISE_OFFSETS, float32)
        self._noise -= self._noise.mean()

    def update(self, gradient: ndarray, rate: float, temperature: float) -> None:
        """Move every chain, given the gradient of minus its log-likelihood."""
        self._updates += 1
        pairs = (len(gradient) + 1) // 2
        _update(
            self.coordinates,
            self._velocity,
            self._mean_square,
            gradient,
            self._noise,
            self._random.random(pairs),
            rate,
            temperature,
            max(1 / _MEMORY, 1 / self._updates),
        )


@compiled(nogil=True, error_model="numpy", fastmath={"contract"})
def _update(
    coordinates: ndarray,
    velocities: ndarray,
    mean_squares: ndarray,
    gradients: ndarray,
    all_noise: ndarray,
    noise_places: ndarray,
    rate: float,
    temperature: float,
    share_of_latest: float,
) -> None:
    share = float32(share_of_latest)
    largest_step = float32(_FRICTION * rate)
    heat = float32(2 * _FRICTION * temperature)
    momentum = float32(1 - _FRICTION)
    for chain in range(len(coordinates)):
        z = coordinates[chain]
        velocity = velocities[chain]
        mean_square = mean_squares[chain]
        gradient = gradients[chain]
        noise = all_noise[int(noise_places[chain // 2] * _NOISE_OFFSETS) :]
        sign = float32(-1 if chain % 2 else 1)
        for k in range(len(z)):
            mean_square[k] += share * (float32(1) + gradient[k] * gradient[k] - mean_square[k])
            step = largest_step / np.sqrt(mean_square[k])
            kick = sign * noise[k] * np.sqrt(heat * step)
            velocity[k] = momentum * velocity[k] - step * (gradient[k] + z[k]) + kick
            z[k] += velocity[k]

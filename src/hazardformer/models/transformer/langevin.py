"""Drawing weights from their posterior with noisy gradients."""

import torch
from torch import Tensor

MOMENTUM = 0.9


class Langevin:
    """Stochastic-gradient Hamiltonian Monte Carlo under a standard normal prior.

    Each coordinate's step is scaled by the size of its gradient, as in Adam. Chains come in
    pairs with opposite noise, which cancels much of the sampling error in their mean.
    """

    def __init__(self, coordinates: Tensor) -> None:
        self.coordinates = coordinates
        self.rate, self.temperature = 0.0, 0.0
        self._velocity, self._square = torch.zeros_like(coordinates), torch.zeros_like(coordinates)
        self._updates = 0

    def step(self, gradient: Tensor) -> None:
        """Move every chain, given the gradient of its negative log-likelihood."""
        self._updates += 1
        self._square.lerp_(gradient.square(), max(0.01, 1 / self._updates))
        step = self.rate * (1 - MOMENTUM) / (self._square + 1).sqrt()
        half = torch.randn_like(gradient[::2])
        noise = torch.cat([half, -half])[: len(gradient)]
        self._velocity.mul_(MOMENTUM).addcmul_(step, gradient + self.coordinates, value=-1)
        self._velocity.addcmul_(noise, (2 * (1 - MOMENTUM) * self.temperature * step).sqrt())
        self.coordinates += self._velocity

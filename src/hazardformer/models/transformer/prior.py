"""Weights whose prior scales are learned together with them."""

import math

import torch
from torch import Tensor

_MOST_GROUPS = 4


class Prior:
    """Maps a vector of standard normal coordinates to a network's named weights.

    A weight is its own coordinate times a log-normal scale, the product of the scales of the
    groups that it is in: its covariate, its hidden unit, its function of time. So the data can
    switch a whole group off. One flat vector keeps an update to a few tensor operations.
    """

    def __init__(self) -> None:
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._log_scale, self._start, self._spread = torch.zeros(0), torch.zeros(0), torch.zeros(1)
        self._groups = torch.zeros(_MOST_GROUPS, 0, dtype=torch.long)

    def groups(self, *shape: int, spread: float = 1.0) -> Tensor:
        """Create groups whose log scales have this standard deviation. Return their numbers."""
        first = len(self._spread)
        self._spread = torch.cat([self._spread, torch.full((math.prod(shape),), spread)])
        return torch.arange(first, len(self._spread)).reshape(shape)

    def add(
        self,
        name: str,
        shape: tuple[int, ...],
        log_scale: float | Tensor,
        *groups: Tensor,
        start: float = 0.3,
    ) -> None:
        """Declare weights. They start at `start` times a draw from their median prior."""
        self._shapes[name] = shape
        padded = [*groups, *[torch.tensor(0)] * (_MOST_GROUPS - len(groups))]
        members = torch.stack([group.expand(shape).flatten() for group in padded])
        self._groups = torch.cat([self._groups, members], dim=1)
        self._log_scale = torch.cat(
            [self._log_scale, torch.as_tensor(log_scale).expand(shape).flatten()]
        )
        self._start = torch.cat([self._start, torch.full((math.prod(shape),), start)])

    def initial(self, chains: int, device: torch.device) -> Tensor:
        """Move to the device, and return starting coordinates (chains, weights + groups)."""
        self._log_scale, self._spread, self._groups = (
            tensor.to(device) for tensor in (self._log_scale, self._spread, self._groups)
        )
        start = torch.cat([self._start, torch.zeros(len(self._spread))])
        return (torch.randn(chains, len(start)) * start).to(device)

    def weights(self, coordinates: Tensor) -> dict[str, Tensor]:
        """Return each weight, with the chains on its first axis."""
        own, groups = coordinates.split([len(self._log_scale), len(self._spread)], dim=1)
        shared = (groups * self._spread).index_select(1, self._groups.flatten())
        flat = own * (self._log_scale + shared.unflatten(1, self._groups.shape).sum(1)).exp()
        parts = flat.split([math.prod(shape) for shape in self._shapes.values()], dim=1)
        return {
            name: part.view(len(flat), *shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

"""DeepHit as Oliver et al. 2024 have it."""

import torch
from torch import Tensor, nn

from hazardformer.models.neural import EarlyStopped, zero_linear
from hazardformer.models.parameters import Count, Device, Rate, Seed, Steps


class DeepHit(EarlyStopped):
    """One hidden layer for each cause. The parameters are those of `EarlyStopped`."""

    name = "deephit"

    def __init__(
        self,
        width: Count = 64,
        learning_rate: Rate = 0.01,
        batch_size: Count = 128,
        epochs: Count = 200,
        patience: Count = 10,
        steps: Steps = 30,
        device: Device = "auto",
        random_state: Seed = 0,
    ) -> None:
        super().__init__(
            width, learning_rate, batch_size, epochs, patience, steps, device, random_state
        )

    def describe(self) -> str:
        return f"one hidden layer of {self.width} units for each cause, {self._training}."

    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        return _Network(covariates, causes, steps, self.width)


class _Network(nn.Module):
    def __init__(self, covariates: int, causes: int, steps: int, width: int) -> None:
        super().__init__()
        self.causes = nn.ModuleList(
            nn.Sequential(nn.Linear(covariates, width), nn.ReLU(), zero_linear(width, steps))
            for _ in range(causes)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([cause(x) for cause in self.causes], dim=1)

"""The base of the neural models, and the early stopping of the two published ones."""

from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hazardformer.common.errors import FitError
from hazardformer.models.base import EVERY_DESIGN, Weights
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.parameters import Count, Device, Rate, Seed, Steps
from hazardformer.models.threads import reproducible
from hazardformer.models.training import batches, collapsed_loss, hazard_from_logits, pick_device
from hazardformer.preprocessing.design_effect import many_clusters
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet


class NeuralModel(DifferentiableModel):
    """A network in single precision."""

    designs = EVERY_DESIGN

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        return (torch.as_tensor(inputs.x, dtype=torch.float32),)

    @property
    def _block(self) -> int:
        columns = len(self.preprocessor_.covariates.sources) + 4 * len(self.preprocessor_.channels)
        # An odd multiple of 16 fills the vector registers, and keeps rows off one cache set.
        return 16 * (min(1060 // max(columns, 1), 53) | 1)

    def _targets(self, training: TrainingSet, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return the exposure and the events, each times any sampling weight."""
        tally = self.grid_.tally(training.outcomes)
        exposure, events = torch.as_tensor(tally[0], dtype=torch.float32), torch.as_tensor(tally[1])
        if training.outcomes.weight is not None:
            weight = torch.as_tensor(training.outcomes.weight, dtype=torch.float32)[:, None]
            exposure, events = exposure * weight, events * weight[..., None]
        return exposure.to(device), events.to(device)


class EarlyStopped(NeuralModel):
    """Trained by Adam on the paper's loss, until a held-out part of the rows stops improving.

    Parameters
    ----------
    width : int
        Size of the hidden layers.
    learning_rate, batch_size, epochs
        Adam's settings, and the most passes over the rows.
    patience : int
        Checks without improvement before stopping. A check follows each epoch or 50 updates.
    steps : int
        Steps to cut continuous times into.
    device : str
        Where to train: "auto" takes a GPU if there is one.
    random_state : int, optional
        The seed.
    """

    def __init__(
        self,
        width: Count = 64,
        learning_rate: Rate = 0.003,
        batch_size: Count = 128,
        epochs: Count = 200,
        patience: Count = 10,
        steps: Steps = 30,
        device: Device = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.width = width
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.steps = steps
        self.device = device
        self.random_state = random_state

    @abstractmethod
    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        """Build a network from covariates to logits (people, causes, steps) that start at 0."""

    @property
    def _training(self) -> str:
        return (
            f"trained by Adam (learning rate {self.learning_rate:g}, batches of {self.batch_size}) "
            "and stopped early on training rows set aside"
        )

    def _build(self) -> nn.Module:
        covariates = len(self.preprocessor_.covariates.sources)
        return self._network(covariates, len(self.causes_), len(self.time_grid_))

    def _fit(self, training: TrainingSet) -> Weights:
        if not training.inputs.x.shape[1] or len(training.inputs) < 10:
            raise FitError("it needs a covariate that varies, and ten people")
        device = pick_device(self.device)
        x = self.tensors(training.inputs)[0].to(device)
        exposure, events = self._targets(training, device)
        start = torch.zeros(events.shape[1:], device=device)

        def loss(network: nn.Module, rows: Tensor) -> Tensor:
            return collapsed_loss(network(x[rows]) + start, exposure[rows], events[rows].float())

        with reproducible(self.random_state, device):
            held_out, kept = _set_aside(len(x), many_clusters(training.outcomes))
            # Start from the hazards without covariates, with a little of each cause's mean.
            seen, lived = events[kept].sum(0), exposure[kept].sum(0)
            mean = (seen.sum(1, keepdim=True) + 0.1) / lived.sum()
            start += ((seen + 0.5) / (lived - seen.sum(0) + 0.5 / mean)).log()
            network = self._build().to(device)
            network.load_state_dict(self._best_state(network, loss, kept, held_out))
            with torch.no_grad():
                logits = torch.cat([network(part) for part in x.split(self._block)])
        start += _recalibration(logits + start, exposure, events)
        state = network.state_dict() | {"start": start}
        return {name: array.cpu().numpy() for name, array in state.items()}

    def _best_state(
        self,
        network: nn.Module,
        loss: Callable[[nn.Module, Tensor], Tensor],
        kept: Tensor,
        held_out: Tensor,
    ) -> dict[str, Tensor]:
        """Return the moving average of the weights at its best on the held-out rows."""
        update = _adam(list(network.parameters()), self.learning_rate)
        per_epoch = max(1, len(kept) // self.batch_size)
        chosen = islice(batches(len(kept), self.batch_size), self.epochs * per_epoch)
        average, between = deepcopy(network), min(per_epoch, 50)
        lowest, best, waited = np.inf, deepcopy(network.state_dict()), 0
        for done, rows in enumerate(chosen, start=1):
            update(loss(network, kept[rows]))
            with torch.no_grad():
                for mean, weight in zip(average.parameters(), network.parameters(), strict=True):
                    mean.lerp_(weight, max(1 / done, 0.5 / between))
                if done % between:
                    continue
                current = sum(float(loss(average, part)) for part in held_out.split(512))
            waited = 0 if current < lowest else waited + 1
            if not waited:
                lowest, best = current, deepcopy(average.state_dict())
            if waited >= self.patience:
                break
        return best

    def hazard_function(self) -> Callable[..., Tensor]:
        state = {name: torch.tensor(array) for name, array in self.weights_.items()}
        start = state.pop("start")
        with reproducible(0):
            network = self._build()
        network.requires_grad_(False).load_state_dict(state)
        return lambda x: hazard_from_logits((network(x) + start).double())


def _set_aside(rows: int, cluster: np.ndarray | None) -> tuple[Tensor, ...]:
    """Split the rows at random into about a sixth and the rest, keeping clusters whole."""
    count = min(rows // 6, 4000)
    if cluster is None:
        return torch.randperm(rows).tensor_split([count])
    drawn, order = torch.randperm(cluster.max() + 1)[cluster].sort(stable=True)
    return order.tensor_split([int((drawn < drawn[count].clamp(min=1)).sum())])


def _adam(weights: list[Any], rate: float) -> Callable[[Tensor], None]:
    """Return Adam's step on a loss. `torch.optim.Adam` would start CUDA even for a CPU's fit."""
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [weight.new_zeros(()) for weight in weights]
    defaults: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
    defaults |= {"amsgrad": False, "maximize": False, "fused": True}

    def update(loss: Tensor) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(weights, gradients, means, squares, [], counts, lr=rate, **defaults)

    return update


def _recalibration(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return each cause's shift that makes its expected events those seen.

    Stopping early can leave a rare cause far too low.
    """
    shift, seen = torch.zeros_like(logits[0, :, :1]), events.sum((0, 2)) + 0.01
    for _ in range(5):
        expected = (hazard_from_logits(logits + shift) * exposure[:, None]).sum((0, 2))
        shift += (seen / expected).log()[:, None]
    return shift


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a linear layer that starts at 0."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer

"""How the two published networks are trained: by Adam, until held-out rows stop improving."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hazardformer.common.errors import FitError
from hazardformer.models.base import Weights
from hazardformer.models.neural import NeuralModel, hazard_from_logits, pick_device
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps
from hazardformer.models.threads import reproducible
from hazardformer.preprocessing.training_set import TrainingSet

_FEWEST_PEOPLE = 10  # with fewer, hardly anyone can be held out
_HOLD_OUT_ONE_IN = 6
_MOST_HELD_OUT = 4000  # more rows make each check slower, and hardly more precise
_FEWEST_HELD_OUT_CLUSTERS = 5  # fewer, such as a few hospitals, would not represent the rest
_MOST_UPDATES_BETWEEN_CHECKS = 50  # a large cohort can overfit within one epoch
_ROWS_IN_A_CHECK = 512  # at a time, to limit the memory
_RECALIBRATION_ROUNDS = 5  # each round cuts the error by about the size of a hazard

# Added to counts of events, so that a cause or a step without any has a finite logit.
_EXTRA_EVENTS_OF_A_CAUSE = 0.1
_EXTRA_EVENTS_OF_A_STEP = 0.5
_EXTRA_EVENTS_TO_RECALIBRATE = 0.01

Loss = Callable[[nn.Module, Tensor], Tensor]


class EarlyStopped(NeuralModel):
    """The base of `DeepHit` and `PaperTransformer`, which document its parameters."""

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
        horizon: Horizon = None,
    ) -> None:
        self.width = width
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.steps = steps
        self.device = device
        self.random_state = random_state
        self.horizon = horizon

    @abstractmethod
    def _network(self, covariates: int, causes: int, steps: int) -> nn.Module:
        """Build a network from `tensors` to logits (people, causes, steps) that start at 0."""

    def hazard_function(self) -> Callable[..., Tensor]:
        state = {name: torch.tensor(array) for name, array in self.weights_.items()}
        offset = state.pop("start")
        with reproducible(0):  # building a network must not disturb the user's random numbers
            network = self._new_network()
        network.requires_grad_(False).load_state_dict(state)
        return lambda *tensors: hazard_from_logits((network(*tensors) + offset).double())

    def _describe_training(self) -> str:
        return (
            f"trained by Adam (learning rate {self.learning_rate:g}, batches of {self.batch_size}) "
            "and stopped early on training rows set aside"
        )

    @property
    def _block(self) -> int:
        # About 17,000 cells stay in the processor's cache. An odd multiple of 16 people fills the
        # vector registers, and keeps the rows off one cache set.
        columns = len(self.preprocessor_.covariates.sources) + 4 * len(self.preprocessor_.channels)
        sixteens = min(1060 // max(columns, 1), 53)
        return 16 * (sixteens | 1)

    def _new_network(self) -> nn.Module:
        covariates = len(self.preprocessor_.covariates.sources)
        return self._network(covariates, len(self.causes_), len(self.time_grid_))

    def _fit(self, training: TrainingSet) -> Weights:
        if not training.inputs.x.shape[1] or len(training.inputs) < _FEWEST_PEOPLE:
            raise FitError("it needs a covariate that varies, and ten people")
        device = pick_device(self.device)
        tensors = [tensor.to(device) for tensor in self.tensors(training.inputs)]
        exposure, events = self._targets(training, device)

        with reproducible(self.random_state, device):
            held_out, kept = set_aside(len(exposure), training.outcomes.cluster)
            offset = _logits_without_covariates(exposure[kept], events[kept])

            def loss(network: nn.Module, rows: Tensor) -> Tensor:
                logits = network(*(tensor[rows] for tensor in tensors))
                return _binary_loss(logits + offset, exposure[rows], events[rows].float())

            network = self._new_network().to(device)
            network.load_state_dict(self._best_state(network, loss, kept, held_out))
            with torch.no_grad():
                blocks = zip(*(tensor.split(self._block) for tensor in tensors), strict=True)
                logits = torch.cat([network(*block) for block in blocks])
        offset += _recalibration(logits + offset, exposure, events)
        state = network.state_dict() | {"start": offset}
        return {name: array.cpu().numpy() for name, array in state.items()}

    def _targets(self, training: TrainingSet, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return the exposure and the events, each times any sampling weight."""
        tally = self.grid_.tally(training.outcomes)
        exposure = torch.as_tensor(tally[0], dtype=torch.float32)
        events = torch.as_tensor(tally[1])
        if training.outcomes.weight is not None:
            weight = torch.as_tensor(training.outcomes.weight, dtype=torch.float32)
            exposure = exposure * weight[:, None]
            events = events * weight[:, None, None]
        return exposure.to(device), events.to(device)

    def _best_state(
        self, network: nn.Module, loss: Loss, kept: Tensor, held_out: Tensor
    ) -> dict[str, Tensor]:
        """Train, and return the moving average of the weights at its best on the held-out rows."""
        update = adam_update(list(network.parameters()), self.learning_rate)
        updates_per_epoch = max(1, len(kept) // self.batch_size)
        between_checks = min(updates_per_epoch, _MOST_UPDATES_BETWEEN_CHECKS)
        batches = islice(
            shuffled_batches(len(kept), updates_per_epoch), self.epochs * updates_per_epoch
        )

        average = deepcopy(network)
        best_state = deepcopy(network.state_dict())
        lowest_loss = np.inf
        checks_since_best = 0
        for done, rows in enumerate(batches, start=1):
            update(loss(network, kept[rows]))
            with torch.no_grad():
                share = max(1 / done, 0.5 / between_checks)  # it remembers about two checks
                for mean, weight in zip(average.parameters(), network.parameters(), strict=True):
                    mean.lerp_(weight, share)
                if done % between_checks:
                    continue
                parts = held_out.split(_ROWS_IN_A_CHECK)
                held_out_loss = sum(float(loss(average, part)) for part in parts)
            checks_since_best += 1
            if held_out_loss < lowest_loss:
                lowest_loss = held_out_loss
                best_state = deepcopy(average.state_dict())
                checks_since_best = 0
            if checks_since_best >= self.patience:
                break
        return best_state


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a linear layer that starts at 0."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _binary_loss(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return minus equation 5 of Oliver et al. 2024: each cause is a yes or no of its own."""
    hazard = hazard_from_logits(logits).clamp(1e-9, 1 - 1e-6)  # keeps both logarithms finite
    without_event = exposure[..., None, :] - events
    return -(events * hazard.log() + without_event * (-hazard).log1p()).sum()


def _logits_without_covariates(exposure: Tensor, events: Tensor) -> Tensor:
    """Return each step's log odds (causes, steps), drawn a little towards the cause's mean."""
    observed = events.sum(0)
    at_risk = exposure.sum(0)
    mean_hazard = (observed.sum(1, keepdim=True) + _EXTRA_EVENTS_OF_A_CAUSE) / at_risk.sum()
    event_free = at_risk - observed.sum(0) + _EXTRA_EVENTS_OF_A_STEP / mean_hazard
    return ((observed + _EXTRA_EVENTS_OF_A_STEP) / event_free).log()


def shuffled_batches(rows: int, batches_per_epoch: int) -> Iterator[Tensor]:
    """Yield batches of shuffled row numbers without end."""
    while True:
        yield from torch.randperm(rows).tensor_split(batches_per_epoch)


def set_aside(rows: int, cluster: np.ndarray | None) -> tuple[Tensor, ...]:
    """Split the rows at random into those held out and the rest, keeping clusters whole."""
    count = min(rows // _HOLD_OUT_ONE_IN, _MOST_HELD_OUT)
    if cluster is not None:
        clusters, codes = np.unique(cluster, return_inverse=True)
        if len(clusters) // _HOLD_OUT_ONE_IN >= _FEWEST_HELD_OUT_CLUSTERS:
            rank, order = torch.randperm(len(clusters))[codes].sort(stable=True)
            first_kept = rank[count].clamp(min=1)
            return order.tensor_split([int((rank < first_kept).sum())])
    return torch.randperm(rows).tensor_split([count])


def adam_update(weights: list[Any], rate: float) -> Callable[[Tensor], None]:
    """Return Adam's step on a loss. `torch.optim.Adam` would start CUDA even for a CPU's fit."""
    means = [torch.zeros_like(weight) for weight in weights]
    squares = [torch.zeros_like(weight) for weight in weights]
    counts = [weight.new_zeros(()) for weight in weights]
    defaults: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
    defaults |= {"amsgrad": False, "maximize": False, "fused": True}

    def update(loss: Tensor) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(weights, gradients, means, squares, [], counts, lr=rate, **defaults)

    return update


def _recalibration(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return each cause's shift of the logits that makes its expected events equal the observed.

    Stopping early can leave a rare cause far too low.
    """
    shift = torch.zeros_like(logits[0, :, :1])
    observed = events.sum((0, 2)) + _EXTRA_EVENTS_TO_RECALIBRATE
    for _ in range(_RECALIBRATION_ROUNDS):
        expected = (hazard_from_logits(logits + shift) * exposure[:, None]).sum((0, 2))
        shift += (observed / expected).log()[:, None]
    return shift

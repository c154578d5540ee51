"""The estimator: sampling the posterior, and averaging over it."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit, ndtri
from torch import Tensor

from hazardformer.cohort.preprocessor import Inputs, TrainingSet
from hazardformer.errors import InputError
from hazardformer.models.attributions import survival_before
from hazardformer.models.base import Weights
from hazardformer.models.neural import NeuralModel
from hazardformer.models.training import (
    hazard_from_logits,
    multinomial_loss,
    pick_device,
    reproducible,
    train,
)
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.network import Network

DRAWS_PER_CHAIN = 16
LARGE = 20_000


class HazardTransformer(NeuralModel):
    """A Transformer over the covariates, averaged over the posterior of its weights.

    It learns from the data how far to leave proportional hazards, so it needs no tuning and
    sets no rows aside.

    Parameters
    ----------
    width : int, optional
        Size of each cause's state. By default 4, or 6 above 20,000 rows.
    hidden : int, optional
        Units in the feed-forward layer, and ramps in the decoder. By default 8, or 12.
    chains : int
        Independent samplers, run as one batch.
    updates : int, optional
        Updates of each chain. By default they grow with the cohort.
    learning_rate : float
        The samplers' first step size.
    steps : int
        Steps to cut continuous times into.
    device : str
        Where to train: "auto" takes a GPU if there is one.
    random_state : int, optional
        The seed.
    """

    def __init__(
        self,
        width: int | None = None,
        hidden: int | None = None,
        chains: int = 4,
        updates: int | None = None,
        learning_rate: float = 0.04,
        steps: int = 30,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.width = width
        self.hidden = hidden
        self.chains = chains
        self.updates = updates
        self.learning_rate = learning_rate
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def predict_risk_interval(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: float | None = None,
        level: float = 0.95,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper credible limits of `predict_risk`, each of its shape."""
        if not 0 < level < 1:
            raise InputError("The level must lie between 0 and 1, such as 0.95.")
        times, limits = self._horizons(times, landmark), []
        for part in self._batches(X, visits, landmark):
            hazards = torch.cat(list(self._draws(*self.tensors(part)))).numpy()
            draws = self._risk(hazards, times)
            reach = ndtri((1 + level) / 2) * logit(draws.clip(1e-12, 1 - 1e-12)).std(0)
            limits.append(expit(logit(draws.mean(0)) + np.stack([-reach, reach])))
        lower, upper = np.concatenate(limits, axis=1)
        return lower, upper

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        history = () if inputs.history is None else inputs.history.padded()
        return tuple(torch.as_tensor(array, dtype=torch.float32) for array in (inputs.x, *history))

    def hazard_function(self) -> Callable[..., Tensor]:
        def predictive(*tensors: Tensor) -> Tensor:
            """Weigh each draw by its chance of reaching the step, so that risks are their mean.

            The plain mean of hazards would overstate risks wherever the draws disagree.
            """
            struck = reached = torch.zeros(())
            for hazards in self._draws(*tensors):
                weight = survival_before(hazards) + 1e-300
                struck, reached = struck + (weight * hazards).sum(0), reached + weight.sum(0)
            return struck / reached

        return predictive

    def _draws(self, *tensors: Tensor) -> Iterator[Tensor]:
        """Yield the hazards under a few posterior draws at a time."""
        weights = {name: torch.tensor(array) for name, array in self.weights_.items()}
        _, _, hidden, width = weights["expand"].shape
        network, level = self._network(hidden, width, torch.device("cpu")), weights.pop("level")
        for chosen in torch.arange(len(weights["baseline"])).split(2):
            drawn = {name: weight[chosen] for name, weight in weights.items()}
            yield hazard_from_logits(
                network.logits(drawn, level, *(t[None] for t in tensors)).double()
            )

    def _network(self, hidden: int, width: int, device: torch.device) -> Network:
        covariates, measured = self.preprocessor_.covariates, self.preprocessor_.measurements
        channels = 0 if measured is None else len(measured.sources)
        sizes = (len(covariates.sources), channels, len(self.causes_), width, hidden)
        return Network(self.grid_, *sizes, device)

    def _fit(self, training: TrainingSet) -> Weights:
        device, rows = pick_device(self.device), len(training.inputs)
        # A larger cohort has a sharper posterior: it takes more, larger batches and finer steps.
        growth = min(max(rows / 4000, 1) ** 0.5, 6)
        updates, batch = self.updates or int(2000 * growth**0.75), int(128 * growth)
        hidden, width = (12, 6) if rows > LARGE else (8, 4)
        network = self._network(self.hidden or hidden, self.width or width, device)
        prior = network.prior()
        exposure, events = self._targets(training, device)
        person_time = (exposure.sum(0) * network.log_width[:, 0].exp()).sum()
        level = ((events.sum((0, 2)) + 0.1) / person_time).log()

        def loss(chosen: Tensor) -> Tensor:
            tensors = (t.to(device) for t in self.tensors(training.inputs[chosen.numpy()]))
            logits = network.logits(prior.weights(sampler.coordinates), level, *tensors)
            seen = (_like(logits[:, :, 0], exposure[chosen]), _like(logits, events[chosen]))
            return multinomial_loss(logits, *seen) * (training.weight * rows / chosen.shape[1])

        kept, draws = set(np.linspace(updates // 2, updates, DRAWS_PER_CHAIN, dtype=int)), []
        with reproducible(self.random_state):
            sampler = Langevin(prior.initial(self.chains, device))
            steps = islice(train(loss, sampler, rows, batch, self.chains), updates)
            for done, _ in enumerate(steps, start=1):
                # Heat up and slow down over the first half, then sample.
                settled = min(2 * done / updates, 1)
                slowing = (1.3 * growth**1.15) ** settled
                sampler.rate = self.learning_rate * min(done / 30, 1) / slowing
                sampler.temperature = min(settled / 0.6, 1)
                if done in kept:
                    draws.append(sampler.coordinates.detach().clone())
        weights = prior.weights(torch.cat(draws)) | {"level": level}
        return {name: weight.contiguous().cpu().numpy() for name, weight in weights.items()}


def _like(model: Tensor, values: Tensor) -> Tensor:
    """Copy values into the memory layout of `model`, which makes their product much faster."""
    return torch.empty_like(model).copy_(values)

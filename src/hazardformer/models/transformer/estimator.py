"""The estimator: sampling the posterior, and averaging over it."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from scipy.special import expit, logit, ndtri
from torch import Tensor

from hazardformer.common.errors import InputError
from hazardformer.models.base import Weights
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.neural import NeuralModel
from hazardformer.models.parameters import Count, Device, Rate, Seed, Steps
from hazardformer.models.threads import reproducible
from hazardformer.models.training import (
    batches,
    hazard_from_logits,
    multinomial_gradient,
    pick_device,
)
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.posterior import Posterior
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet
from hazardformer.survival.hazards import risk_from_hazard

DRAWS_PER_CHAIN = 16
BLEND_TOLERANCE = 0.025
SMALL, LARGE = 2000, 20_000
# From this many values in a batch, two halves of the chains are worth a thread each.
WORTH_THREADS = 5000


class HazardTransformer(NeuralModel, IntervalModel):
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

    name = "transformer"

    def __init__(
        self,
        width: Count | None = None,
        hidden: Count | None = None,
        chains: Count = 4,
        updates: Count | None = None,
        learning_rate: Rate = 0.04,
        steps: Steps = 30,
        device: Device = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.width = width
        self.hidden = hidden
        self.chains = chains
        self.updates = updates
        self.learning_rate = learning_rate
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def _limits(
        self, inputs: Inputs, quantity: Callable[[np.ndarray, slice], np.ndarray], level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Put a probability that follows from hazards within its spread over the draws."""
        if not 0 < level < 1:
            raise InputError("The level must lie between 0 and 1, such as 0.95.")
        predictive, draws = self.hazard_function(), self._posterior(self.weights_).members()

        def limits(tensors: tuple[Tensor, ...], rows: slice) -> np.ndarray:
            hazards = (hazard_from_logits(logits(*tensors).double()).numpy() for logits in draws)
            drawn = np.concatenate([quantity(hazard, rows) for hazard in hazards])
            reach = ndtri((1 + level) / 2) * logit(drawn.clip(1e-12, 1 - 1e-12)).std(0)
            centre = logit(quantity(predictive(*tensors).numpy(), rows))
            return expit(np.stack([centre - reach, centre + reach], axis=1))

        lower, upper = self._each_block(inputs, limits).swapaxes(0, 1)
        return lower, upper

    def describe(self) -> str:
        _, _, hidden, width = self.weights_["expand"].shape
        updates = self._schedule(self.provenance_.rows or 0)[1]
        return (
            f"attention over the predictors (state size {width}, {hidden} hidden units) with "
            "hierarchical shrinkage priors and no tuning; risks were averaged over the posterior, "
            f"sampled by {self.chains} chains of stochastic-gradient Hamiltonian Monte Carlo with "
            f"{updates:,} updates each."
        )

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        history = () if inputs.history is None else inputs.history.padded()
        return tuple(torch.as_tensor(array, dtype=torch.float32) for array in (inputs.x, *history))

    def hazard_function(self) -> Callable[..., Tensor]:
        return self._posterior(self.weights_).predictive(self.weights_["blend"].item())

    def _posterior(self, arrays: Weights) -> Posterior:
        _, _, hidden, width = arrays["expand"].shape
        return Posterior(self._network(hidden, width, torch.device("cpu")), arrays, self.chains)

    def _network(self, hidden: int, width: int, device: torch.device) -> Network:
        covariates, measured = self.preprocessor_.covariates, self.preprocessor_.measurements
        channels = 0 if measured is None else len(measured.sources)
        sizes = (len(covariates.sources), channels, len(self.causes_), width, hidden)
        return Network(self.grid_, *sizes, device)

    def _schedule(self, rows: int) -> tuple[float, int, int]:
        """Return how much finer the steps are, the updates and the batch: all grow with size."""
        growth = min(max(rows / 4000, 1) ** 0.5, 6)
        return growth, self.updates or int(2000 * growth**0.75), int(128 * growth)

    def _fit(self, training: TrainingSet) -> Weights:
        device, rows = pick_device(self.device), len(training.inputs)
        growth, updates, batch = self._schedule(rows)
        hidden, width = (12, 6) if rows > LARGE else (8, 4)
        network = self._network(self.hidden or hidden, self.width or width, device)
        prior = network.prior()
        exposure, events = self._targets(training, device)
        person_time = (exposure.sum(0) * network.log_width[:, 0].exp()).sum()
        level = ((events.sum((0, 2)) + 0.1) / person_time).log()
        worth = torch.tensor(training.worth[:, None], dtype=torch.float32, device=device)

        def gradient(part: tuple[Tensor, Tensor]) -> Tensor:
            coordinates, chosen = part[0].detach().requires_grad_(), part[1]
            tensors = (t.to(device) for t in self.tensors(training.inputs[chosen.numpy()]))
            logits = network.logits(prior.weights(coordinates), level, *tensors)
            by_logit = multinomial_gradient(logits, _rows(exposure, chosen), _rows(events, chosen))
            total = torch.autograd.grad(logits, coordinates, by_logit.mul_(worth))[0]
            return total * (rows / chosen.shape[1])

        heavy = device.type == "cpu" and batch * network.covariates >= WORTH_THREADS
        halves = 2 if heavy else 1
        kept, draws = set(np.linspace(updates // 2, updates, DRAWS_PER_CHAIN, dtype=int)), []
        with reproducible(self.random_state, device) as spread:
            sampler = Langevin(prior.initial(self.chains, device))
            for done, chosen in enumerate(islice(batches(rows, batch, self.chains), updates), 1):
                parts = zip(sampler.coordinates.chunk(halves), chosen.chunk(halves), strict=True)
                sampler.step(torch.cat(spread(gradient, list(parts))))
                # Heat up and slow down over the first half, then sample.
                settled = min(2 * done / updates, 1)
                slowing = (1.3 * growth**1.15) ** settled
                sampler.rate = self.learning_rate * min(done / 30, 1) / slowing
                sampler.temperature = min(settled / 0.6, 1)
                if done in kept:
                    draws.append(sampler.coordinates.clone())
        weights = prior.weights(torch.cat(draws)) | {"level": level}
        arrays = {name: weight.contiguous().cpu().numpy() for name, weight in weights.items()}
        return arrays | {"blend": np.array([self._widest_blend(arrays, training.inputs)])}

    def _widest_blend(self, arrays: Weights, inputs: Inputs) -> int:
        """Return how many draws can merge into one network, which predicts that much faster.

        Merging costs no accuracy where the posterior is narrow. Where it is wide it lowers risks,
        so small cohorts merge nothing, and in others each cause's mean risk in a sample of the
        training rows must stay all but the same.
        """
        if len(inputs) < SMALL:
            return 1
        sample = inputs[:: -(-len(inputs) // 512)]

        def mean_risk(blend: int) -> np.ndarray:
            predictive = self._posterior(arrays).predictive(blend)
            hazard = self._each_block(sample, lambda tensors, _: predictive(*tensors))
            return risk_from_hazard(hazard).mean(0)

        exact = mean_risk(1)
        for blend in (8, 4, 2):
            if (abs(mean_risk(blend) - exact).sum(1) <= BLEND_TOLERANCE * exact.sum(1)).all():
                return blend
        return 1


def _rows(values: Tensor, chosen: Tensor) -> Tensor:
    """Take rows (chains, people), stored with people last as logits are, which is much faster."""
    taken = values.index_select(0, chosen.flatten().to(values.device)).unflatten(0, chosen.shape)
    return taken.movedim(1, -1).contiguous().float().movedim(-1, 1)

"""The estimator: sampling the posterior, and averaging over it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.neural import NeuralModel
from hazardformer.models.parameters import Count, Device, Rate, Seed, Steps
from hazardformer.models.threads import cores
from hazardformer.models.training import odds_from_logits, pick_device
from hazardformer.models.transformer import legacy
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.passes import (
    Rows,
    likelihood_gradient,
    likelihood_gradient_in_torch,
)
from hazardformer.models.transformer.posterior import Posterior
from hazardformer.models.transformer.sampling import Schedule, sample
from hazardformer.models.transformer.shrinkage import Size, declare
from hazardformer.models.transformer.tokens import VISIT_HEADS, Tokens, columns
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet
from hazardformer.survival.hazards import risk_from_hazard

BLEND_TOLERANCE = 0.025
SMALL, LARGE = 2000, 20_000
# From this many weights times rows in a batch, two halves of the chains are worth a thread each.
WORTH_THREADS = 1_000_000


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
        Where to work out gradients: "cpu", "cuda", or "auto" for a GPU if there is one.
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
        device: Device = "cpu",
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

    def describe(self) -> str:
        """Say what this fitted model is, in a sentence for the methods of a paper."""
        pooling = "attention" if legacy.is_legacy(self.weights_) else "a learned sum"
        return (
            f"a token for each predictor, pooled by {pooling} without self-attention, with "
            "hierarchical shrinkage priors and no tuning; risks were averaged over the posterior, "
            f"sampled by {self.chains} chains of stochastic-gradient Hamiltonian Monte Carlo."
        )

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        history = () if inputs.history is None else inputs.history.padded()
        return tuple(torch.as_tensor(array, dtype=torch.float32) for array in (inputs.x, *history))

    def hazard_function(self) -> Callable[..., Tensor]:
        return self._posterior(self.weights_, self.weights_["blend"].item())

    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        for logits in cast(Posterior, self._function).unblended.logits(*self.tensors(inputs)):
            odds = odds_from_logits(logits).double()
            yield (odds / (1 + odds.sum(1, keepdim=True))).movedim(3, 1).numpy()

    @property
    def _block(self) -> int:
        return 512

    def _network(self) -> Network:
        return Network(Tokens.of(self.preprocessor_))

    def _posterior(self, saved: Weights, blend: int = 1) -> Posterior:
        return Posterior(self._network(), self.grid_, saved, self.chains, blend)

    def _fit(self, training: TrainingSet) -> Weights:
        device, network, rows = pick_device(self.device), self._network(), self._rows(training)
        people, causes = len(rows.x), len(self.causes_)
        hidden, width = (12, 6) if people > LARGE else (8, 4)
        size = Size(self.width or width, self.hidden or hidden, 2)
        events = np.bincount(rows.cause, rows.weight, causes + 1)[1:]
        rates = (events + 0.1) / (rows.weight @ rows.exposure @ self.grid_.widths)
        prior = declare(network.tokens, size, self.grid_, rates)
        graph = network.graph(prior.places)
        schedule = Schedule.of(people, self.updates, self.learning_rate)
        worth = (training.worth * people / schedule.batch).astype(np.float32)
        if device.type == "cpu":
            of_chains = partial(likelihood_gradient, graph.program(), rows, worth)
        else:
            of_chains = partial(likelihood_gradient_in_torch, graph, device, rows, worth)
        random = np.random.default_rng(self.random_state)

        with cores() as spread:

            def in_halves(weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
                halves = [slice(self.chains // 2), slice(self.chains // 2, None)]
                return np.vstack(spread(lambda own: of_chains(weights[own], chosen[own]), halves))

            heavy = device.type == "cpu" and prior.size * schedule.batch >= WORTH_THREADS
            gradient = in_halves if heavy else of_chains
            draws, _ = sample(prior, gradient, people, self.chains, schedule, random)
        saved = {name: draws[:, places] for name, places in prior.places.items()}
        return saved | {"blend": np.array([self._widest_blend(saved, training.inputs)])}

    def _rows(self, training: TrainingSet) -> Rows:
        """Return the training rows, in order of the last step that each has a part in."""
        outcomes, queries = training.outcomes, torch.tensor(VISIT_HEADS[None, None])
        x = self._each_block(training.inputs, lambda tensors, _: columns(queries, *tensors)[0].T)
        exposure = self.grid_.tally(outcomes)[0].astype(np.float32)
        step = exposure.shape[1] - 1 - (exposure[:, ::-1] > 0).argmax(1)
        own = x, exposure, outcomes.event.astype(int), step, outcomes.weights.astype(np.float32)
        order = np.argsort(step, kind="stable")
        return Rows(*(np.ascontiguousarray(array[order]) for array in own))

    def _widest_blend(self, saved: Weights, inputs: Inputs) -> int:
        """Return how many draws can merge into one network, which predicts that much faster.

        Merging costs no accuracy where the posterior is narrow. Where it is wide it lowers risks,
        so small cohorts merge nothing, and in others each cause's mean risk in a sample of the
        training rows must stay all but the same.
        """
        if len(inputs) < SMALL:
            return 1
        some = inputs[:: -(-len(inputs) // 512)]

        def mean_risk(blend: int) -> np.ndarray:
            predictive = self._posterior(saved, blend)
            hazard = self._each_block(some, lambda tensors, _: predictive(*tensors))
            return risk_from_hazard(hazard).mean(0)

        exact = mean_risk(1)
        for blend in (8, 4, 2):
            if (abs(mean_risk(blend) - exact).sum(1) <= BLEND_TOLERANCE * exact.sum(1)).all():
                return blend
        return 1

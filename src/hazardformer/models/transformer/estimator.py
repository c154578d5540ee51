"""The estimator: sampling the posterior, and averaging over it."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
import torch
from scipy.special import erf, erfinv
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.interval_limits import most_deviation
from hazardformer.models.neural import NeuralModel, pick_device
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps
from hazardformer.models.threads import cores
from hazardformer.models.transformer import legacy
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.likelihood import gradient_function, probe_function
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.passes import Rows
from hazardformer.models.transformer.posterior import Posterior, odds_from_logits
from hazardformer.models.transformer.prior import Prior
from hazardformer.models.transformer.sampling import Schedule, sample, shuffled
from hazardformer.models.transformer.shrinkage import declare
from hazardformer.models.transformer.size import Size, attending
from hazardformer.models.transformer.tokens import VISIT_HEADS, Tokens, columns
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet
from hazardformer.survival.hazards import risk_from_hazard

BLEND_TOLERANCE = 0.025
SMALL = 2000


class HazardTransformer(NeuralModel, IntervalModel):
    """A token for each covariate, linear attention between tokens, and a decoder over time.

    The attention has a learned score for each pair of tokens, and no softmax or dot product.
    A repeated measurement's visits are pooled into four more tokens.
    Risks are averaged over the posterior of the weights, whose priors learn from the data how far
    to leave proportional hazards. So it needs no tuning, and sets no rows aside.

    Parameters
    ----------
    width : int, optional
        Size of each cause's state. By default 4, or 6 above 12,000 events.
    hidden : int, optional
        Ramps in each cause's decoder. By default 8, or 12.
    chains : int
        Samplers, whose draws are pooled.
    updates : int, optional
        The most updates of each chain, which stop sooner if the chains agree. By default they
        grow with the cohort.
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
    label = "Transformer"
    label_in_sentence = "the Transformer"
    colour = "#d55e00"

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
        horizon: Horizon = None,
    ) -> None:
        self.width = width
        self.hidden = hidden
        self.chains = chains
        self.updates = updates
        self.learning_rate = learning_rate
        self.steps = steps
        self.device = device
        self.random_state = random_state
        self.horizon = horizon

    def describe(self) -> str:
        """Say what this fitted model is, in a sentence for the methods of a paper."""
        saved, updates = self.weights_, ""
        if legacy.is_legacy(saved):
            network = "attention pooling over the coded predictors, without self-attention"
        else:
            count = len(saved["attending"])
            network = "one token for each predictor, " + (
                f"linear attention between {count} tokens (a learned score for each pair, without "
                "softmax or dot-product self-attention)"
                if count
                else "no attention between tokens (it needs 300 events and two predictors)"
            )
            if self.preprocessor_.landmarks:
                network += ", four tokens for each measurement's visits (softmax pooling)"
            updates = f" with {saved['updates'].item():,} updates each"
        return (
            f"{network}, and a decoder over time, with hierarchical shrinkage priors and no "
            f"tuning; risks were averaged over the posterior, sampled by {self.chains} chains of "
            f"stochastic-gradient Hamiltonian Monte Carlo{updates}."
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

    def _limits(
        self, inputs: Inputs, quantity: Callable[[np.ndarray, slice], np.ndarray], level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        factor, margin = self.weights_.get("widening", (1, 0))
        if 0 < level < 1:
            level = min(erf(factor * erfinv(level)), 1 - 1e-15)
        lower, upper = super()._limits(inputs, quantity, level)
        risks = upper > 0  # what cannot have happened yet keeps limits of 0
        return (lower - margin).clip(min=0), (upper + margin * risks).clip(max=1)

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        plain = super()._deviation(drawn)
        return np.minimum(plain, most_deviation(drawn)) if "widening" in self.weights_ else plain

    @property
    def _block(self) -> int:
        return 512

    def _network(self, attending: np.ndarray | None) -> Network:
        return Network(Tokens.of(self.preprocessor_, attending))

    def _prior(self, tokens: Tokens, size: Size, rows: Rows) -> Prior:
        events = np.bincount(rows.cause, rows.weight, len(self.causes_) + 1)[1:]
        rates = (events + 0.1) / (rows.weight @ rows.exposure @ self.grid_.widths)
        return declare(tokens, size, self.grid_, rates)

    def _posterior(self, saved: Weights, blend: int = 1) -> Posterior:
        network = self._network(saved.get("attending"))
        return Posterior(network, self.grid_, saved, self.chains, blend)

    def _fit(self, training: TrainingSet) -> Weights:
        device, rows = pick_device(self.device), self._rows(training)
        people, random = len(rows.x), _generator(self.random_state)
        # As many events of independent, unweighted rows would tell as much.
        events = float(np.append(0, training.worth)[rows.cause] @ rows.weight)
        network = self._network(attending(Tokens.of(self.preprocessor_), rows, events))
        size = Size.of(events, len(self.causes_), self.width, self.hidden)
        prior = self._prior(network.tokens, size, rows)
        graph = network.graph(prior.places)
        schedule = Schedule.of(people, events, self.updates, self.learning_rate)
        worth = (training.worth * people / schedule.batch).astype(np.float32)
        with cores() as spread:
            draws, updates, r_hat = sample(
                prior,
                gradient_function(graph, rows, worth, device, spread),
                probe_function(graph, rows),
                shuffled(people, schedule.batch, self.chains, random),
                Langevin(prior.initial(self.chains, random), random),
                schedule,
            )
        saved = {name: draws[:, places] for name, places in prior.places.items()}
        saved["attending"] = network.tokens.attending
        return saved | {
            "blend": np.array([self._widest_blend(saved, training.inputs)]),
            "updates": np.array([updates]),
            "r_hat": np.array([r_hat]),
            "widening": _widening(r_hat, events, people * training.worth.min()),
        }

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


def _generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31 - 1))
    return np.random.default_rng(None if seed is None else int(seed) % 2**64)


def _widening(r_hat: float, events: float, people: float) -> np.ndarray:
    """Return a factor on a person's posterior deviation, and a margin to add to each limit.

    The factor is fitted to simulations. Noisy gradients spread the draws of a large cohort too
    far, and chains that disagree have missed part of the posterior. The margin is half a person.
    """
    return np.array([min(max(0.6 * r_hat**4, 1 - events / 3000), 1.2), 0.5 / people])

"""The estimator: it samples the posterior of the network's weights, and averages over it."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.interval_limits import most_deviation
from hazardformer.models.neural import NeuralModel, pick_device
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps
from hazardformer.models.threads import cores
from hazardformer.models.transformer import legacy
from hazardformer.models.transformer.dynamics import Chains
from hazardformer.models.transformer.gradients import compiled_gradient, torch_gradient
from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.layers import Layers
from hazardformer.models.transformer.multinomial import Rows
from hazardformer.models.transformer.posterior import Posterior, quantile_limits
from hazardformer.models.transformer.priors import Priors
from hazardformer.models.transformer.sampling import (
    BatchGradients,
    SamplerSchedule,
    sample,
    split_r_hat,
)
from hazardformer.models.transformer.scale_mixture import ScaleMixture
from hazardformer.models.transformer.size import NetworkSize, paired_tokens
from hazardformer.models.transformer.tokens import VISIT_HEADS, Tokens, input_columns
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet

# The entries of `weights_` that are not draws. The last three are only in older formats.
NOT_DRAWN = ("paired", "updates", "r_hat", "least_risk", "blend", "level", "widening")

# A cohort cannot tell a risk from 0 if it would give fewer events than this. The network's log
# odds never reach a risk of 0, so a lower limit under such a risk is set to 0.
_LEAST_EVENTS = 0.5


class HazardTransformer(NeuralModel, IntervalModel):
    """A small Bayesian neural network for the hazards of competing events.

    It can learn nonlinear effects, interactions, and effects that change with time. Its priors
    shrink each of those away unless the data support it, so it needs no tuning and sets no rows
    aside. Despite its name, it has no self-attention between covariates.

    Parameters
    ----------
    width : int, optional
        The size of each cause's state. By default 4, or 6 above 12,000 events.
    hidden : int, optional
        The number of ramps in each cause's decoder. By default 8, or 12 above 12,000 events.
    chains : int, default 4
        The number of Markov chains. Each gives 16 draws of the weights.
    updates : int, optional
        The updates of each chain. By default 2,000, rising to about 4,100 on a large cohort.
    learning_rate : float, default 0.04
        The chains' first step size.
    steps : int, default 30
        The number of steps to cut continuous times into.
    device : str, default "cpu"
        Where to compute gradients: "cpu", "cuda", or "auto" for a GPU if there is one.
    random_state : int, RandomState or None, default 0
        The seed.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.

    Notes
    -----
    Each covariate gives a few features: its coded columns, and learned soft thresholds of a
    number or an embedding of a large category. From 300 events, a factorised pairwise layer adds
    products of two covariates' features. Weighted sums of all these give each cause k a shift
    and a small state. The logit and the hazard of cause k in step t are then::

        f[k, t] = baseline[k, t] + shift[k] + state[k] . profile[k, t] + ramps(state[k], t)
        h[k, t] = exp(f[k, t]) / (1 + sum over causes j of exp(f[j, t]))

    The likelihood is multinomial in each step. Every weight has a normal prior whose scale is
    itself learned, which gives heavy tails. A risk is the mean of the risks under the draws from
    the posterior, and its interval lies between their quantiles.

    Hazards need not be proportional. Censoring and entry must be independent of the events, given
    the covariates. An effect that the cohort is too small to reveal is shrunk towards 0.

    References
    ----------
    Chen T, Fox EB, Guestrin C (2014). Stochastic gradient Hamiltonian Monte Carlo. ICML.

    Dubey A, Reddi SJ, Poczos B, Smola AJ, Xing EP, Williamson SA (2016). Variance reduction in
    stochastic gradient Langevin dynamics. NeurIPS 29.

    Piironen J, Vehtari A (2017). Sparsity information and regularization in the horseshoe and
    other shrinkage priors. Electronic Journal of Statistics 11:5018-5051.

    Examples
    --------
    >>> from hazardformer import HazardTransformer, simulate
    >>> cohort = simulate(500)
    >>> model = HazardTransformer().fit(cohort.X, cohort.y)
    >>> risk = model.predict_risk(cohort.X[:4], times=[10, 20])
    >>> risk.shape  # people, causes, times
    (4, 3, 2)
    >>> lower, upper = model.predict_risk_interval(cohort.X[:4], times=[10, 20])
    >>> bool(((lower < risk) & (risk < upper)).all())
    True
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
        """Say what this fit is, for the methods of a paper. It names only the parts that it has.

        Returns
        -------
        str
            The end of a sentence.
        """
        saved = legacy.with_present_names(self.weights_)
        sampler = f"{self.chains} chains of stochastic-gradient Hamiltonian Monte Carlo"
        if legacy.is_format_1_or_2(saved):
            parts = ["attention pooling over the coded predictors"]
        else:
            parts = self._describe_parts(Tokens.of(self.preprocessor_, saved["paired"]))
            sampler += f" with {saved['updates'].item():,} updates each"
        network = "a smooth baseline hazard"
        if parts:
            network = f"{', '.join(parts)}, and a decoder that lets effects change with time"
        return (
            f"a Bayesian neural network for discrete-time hazards, with {network}. It had "
            "hierarchical shrinkage priors and no tuning. Risks were averaged over the posterior, "
            f"which was sampled by {sampler}."
        )

    def _describe_parts(self, tokens: Tokens) -> list[str]:
        paired = len(tokens.paired)
        is_present = {
            "linear terms": len(tokens),
            "learned soft thresholds of numeric predictors": len(tokens.numbers),
            "learned embeddings of large categories": len(tokens.embedded),
            "four weighted means of each measurement's visits": self.preprocessor_.channels,
            f"factorised pairwise interactions between {paired} inputs": paired,
        }
        return [part for part, present in is_present.items() if present]

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        history = () if inputs.history is None else inputs.history.padded()
        return tuple(torch.as_tensor(array, dtype=torch.float32) for array in (inputs.x, *history))

    def hazard_function(self) -> Callable[..., Tensor]:
        blend = self.weights_["blend"].item() if legacy.is_format_1_to_3(self.weights_) else 1
        return self._posterior(self.weights_, blend)

    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        posterior = self._function
        if legacy.is_format_1_to_3(self.weights_):  # intervals take every draw, unmerged
            posterior = self._posterior(self.weights_)
        assert isinstance(posterior, Posterior)
        return posterior.hazards_of_draws(*self.tensors(inputs))

    def _posterior(self, saved: Weights, blend: int = 1) -> Posterior:
        saved = legacy.with_present_names(saved)
        draws = {name: array for name, array in saved.items() if name not in NOT_DRAWN}
        draws = legacy.merged(draws, self.chains, blend)
        tokens = Tokens.of(self.preprocessor_, saved.get("paired"))
        if legacy.is_format_1_or_2(saved):
            draws = legacy.from_format_1_or_2(draws, saved["level"], self.grid_)
            return Posterior(legacy.AttentionPooling(tokens), draws)
        return Posterior(self._layers(tokens), draws)

    def _limits_from_draws(
        self, estimate: np.ndarray, drawn: np.ndarray, other_error: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if not legacy.is_format_1_to_3(self.weights_):
            lower, upper = quantile_limits(estimate, drawn, other_error, level)
            return np.where(lower < self.weights_["least_risk"], 0, lower), upper
        factor, margin = self.weights_.get("widening", (1, 0))
        level = legacy.widened_level(level, factor)
        lower, upper = super()._limits_from_draws(estimate, drawn, other_error, level)
        is_possible = upper > 0  # what cannot have happened yet keeps limits of 0
        return (lower - margin).clip(min=0), (upper + margin * is_possible).clip(max=1)

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        plain = super()._deviation(drawn)
        return np.minimum(plain, most_deviation(drawn)) if "widening" in self.weights_ else plain

    @property
    def _block(self) -> int:
        return 8 * LANES

    def _fit(self, training: TrainingSet) -> Weights:
        rows = self._rows(training)
        causes = len(self.causes_)
        # This many events in independent, unweighted rows would tell as much.
        events = float(training.worth @ rows.events(causes))
        paired = paired_tokens(Tokens.of(self.preprocessor_), rows, events)
        tokens = Tokens.of(self.preprocessor_, paired)
        size = NetworkSize.of(events, causes, self.width, self.hidden)
        prior = self._prior(Priors(tokens, size, self.grid_, rows, training.worth))
        schedule = SamplerSchedule.of(len(rows.x), events, self.updates, self.learning_rate)

        rounds = self._sample(tokens, prior, rows, training.worth, schedule)
        draws = np.concatenate(rounds)
        saved = {name: draws[:, places] for name, places in prior.places.items()}
        saved["paired"] = paired
        saved["updates"] = np.array([schedule.updates])
        saved["r_hat"] = np.array([_r_hat(self._posterior(saved), rows, self.chains)])
        saved["least_risk"] = np.array([_LEAST_EVENTS / (len(rows.x) * training.worth.min())])
        return saved

    def _layers(self, tokens: Tokens) -> Layers:
        """Return the network. A subclass can try another, with `_prior` for its weights."""
        return Layers(tokens)

    def _prior(self, priors: Priors) -> ScaleMixture:
        return priors.mixture()

    def _sample(
        self,
        tokens: Tokens,
        prior: ScaleMixture,
        rows: Rows,
        worth: np.ndarray,
        schedule: SamplerSchedule,
    ) -> np.ndarray:
        """Return draws of the weights from their posterior: (rounds, chains, weights)."""
        device = pick_device(self.device)
        random = _generator(self.random_state)
        chains = Chains(prior.initial(self.chains, random), random)
        with cores() as spread:
            if device.type == "cpu":
                program = self._layers(tokens).graph(prior.places).program()
                gradient = compiled_gradient(program, rows, worth, spread)
            else:
                gradient = torch_gradient(tokens, prior.places, rows, worth, device)
            gradients = BatchGradients(gradient, len(rows.x), schedule.batches, random)
            return sample(prior, gradients, chains, schedule)

    def _rows(self, training: TrainingSet) -> Rows:
        """Return the training rows, in order of the last step in which each is at risk."""
        outcomes = training.outcomes
        heads = torch.tensor(VISIT_HEADS[None, None])
        x = self._each_block(
            training.inputs, lambda tensors, _: input_columns(heads, *tensors)[0].T
        )
        exposure = self.grid_.tally(outcomes)[0].astype(np.float32)
        step = exposure.shape[1] - 1 - (exposure[:, ::-1] > 0).argmax(1)
        weight = outcomes.weights.astype(np.float32)
        rows = Rows(x, exposure, outcomes.event.astype(int), step, weight)
        order = np.argsort(step, kind="stable")
        return Rows(*(np.ascontiguousarray(array[order]) for array in rows))


def _r_hat(posterior: Posterior, rows: Rows, chains: int) -> float:
    """Return the split R-hat of a few rows' log odds, summed over the mean follow-up."""
    x = torch.tensor(rows.x[np.linspace(0, len(rows.x) - 1, LANES, dtype=int)].T[None])
    with cores():
        odds = torch.cat(list(posterior.odds(x))).numpy()
    log_odds = np.log(rows.exposure.mean(0) @ odds)
    return split_r_hat(log_odds.reshape(-1, chains, *log_odds.shape[1:]))


def _generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31 - 1))
    return np.random.default_rng(None if seed is None else int(seed) % 2**64)

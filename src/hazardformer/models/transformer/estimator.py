"""The estimator: it samples the posterior of the network's weights, and averages over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.base import Weights
from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.interval_limits import most_deviation
from hazardformer.models.neural import NeuralModel, pick_device
from hazardformer.models.panel_cox import shrunk_fit
from hazardformer.models.panel_model import WITH_PANELS, PanelModel
from hazardformer.models.parameters import Count, Device, Horizon, Rate, Seed, Steps
from hazardformer.models.threads import cores, reproducible
from hazardformer.models.transformer import legacy
from hazardformer.models.transformer.dynamics import Chains
from hazardformer.models.transformer.gradients import compiled_gradient, torch_gradient
from hazardformer.models.transformer.history_reader import PREFIX, HistoryReader
from hazardformer.models.transformer.illness_death import PanelRows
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
from hazardformer.models.transformer.sequence_encoder import Vocabulary
from hazardformer.models.transformer.sequence_training import Residuals, train_encoders
from hazardformer.models.transformer.size import NetworkSize, paired_tokens
from hazardformer.models.transformer.tokens import VISIT_HEADS, Tokens
from hazardformer.models.window import Window
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.screening import rows_to_test
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.hazards import cumulative_from_hazard
from hazardformer.survival.transition_regression import without_covariates

# The entries of `weights_` that are not draws. The last three are only in older formats.
NOT_DRAWN = ("paired", "updates", "r_hat", "least_risk", "blend", "level", "widening")

# A cohort cannot tell a risk from 0 if it would give fewer events than this. The network's log
# odds never reach a risk of 0, so a lower limit under such a risk is set to 0.
_LEAST_EVENTS = 0.5
_FEWEST_EVENTS_FOR_ATTENTION = 1000  # fewer cannot both train an encoder and show that it pays
_ROWS_AT_A_TIME = 10_000  # whose histories are summarised, which bounds the memory


class HazardTransformer(NeuralModel, IntervalModel, PanelModel):
    """A small Bayesian neural network for the hazards of competing events.

    It can learn nonlinear effects, interactions, and effects that change with time. Its priors
    shrink each of those away unless the data support it, so it needs no tuning. Despite its
    name, it has no self-attention between covariates. From a log of records it learns groups of
    codes, and it attends over the records where held-out people show that this pays.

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

    A panel adds an output for death after each illness, and the draws come from the illness-death
    likelihood of what was seen. So intervals allow for the unseen onsets.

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
    designs = WITH_PANELS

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
            parts = self._describe_parts(self._tokens(self._reader, saved["paired"]))
            sampler += f" with {saved['updates'].item():,} updates each"
        network = "a smooth baseline hazard"
        if parts:
            network = f"{', '.join(parts)}, and a decoder that lets effects change with time"
        hazards = "discrete-time hazards"
        if self.is_panel:
            hazards = "the hazards of an illness-death model with onsets between visits"
        return (
            f"a Bayesian neural network for {hazards}, with {network}. It had "
            "hierarchical shrinkage priors and no tuning. Risks were averaged over the posterior, "
            f"which was sampled by {sampler}."
        )

    def _describe_parts(self, tokens: Tokens) -> list[str]:
        paired = len(tokens.paired)
        has_heads = self._reader is None and self.preprocessor_.channels
        is_present = {
            "linear terms": len(tokens),
            "learned soft thresholds of numeric predictors": len(tokens.numbers),
            "learned embeddings of large categories": len(tokens.embedded),
            "four weighted means of each measurement's visits": has_heads,
            f"factorised pairwise interactions between {paired} inputs": paired,
        }
        parts = [part for part, present in is_present.items() if present]
        return parts + (self._reader.describe() if self._reader else [])

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        (x,) = super().tensors(inputs)
        if inputs.history is None:
            return (x,)
        if self._reader is not None:
            return x, self._reader.features(inputs.history)[..., None]
        return x, *(torch.as_tensor(own, dtype=torch.float32) for own in inputs.history.padded())

    @property
    def _reader(self) -> HistoryReader | None:
        """None without visits, and in formats 1 to 3."""
        return cast(Posterior, self._function).reader

    @property
    def _codes_read(self) -> list[str]:
        measurements = self.preprocessor_.measurements
        if self._reader is None or measurements is None:
            return super()._codes_read
        return [*measurements.names, *self.preprocessor_.event_codes]

    def _contributions(
        self, inputs: Inputs, reference: Inputs | None, causes: list[int], window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        contributions, reference_risks = super()._contributions(inputs, reference, causes, window)
        if self._reader is None or inputs.history is None or not len(inputs):
            return contributions, reference_risks
        of_covariates, of_features = np.split(contributions, [inputs.x.shape[1]], axis=2)
        start = None if reference is None else reference.history
        of_codes = self._reader.among_codes(of_features, inputs.history, start)
        return np.dstack([of_covariates, of_codes]), reference_risks

    def _gradients(
        self, risks: Callable[[Tensor], Tensor], moving: Sequence[Tensor], fixed: Sequence[Tensor]
    ) -> list[Tensor]:
        if isinstance(self._function, Posterior):  # which a subclass may have replaced
            return self._function.gradients(risks, moving, fixed)
        return super()._gradients(risks, moving, fixed)

    def hazard_function(self) -> Callable[..., Tensor]:
        blend = self.weights_["blend"].item() if legacy.is_format_1_to_3(self.weights_) else 1
        return self._posterior(self.weights_, blend)

    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        posterior = self._function
        if legacy.is_format_1_to_3(self.weights_):  # intervals take every draw, unmerged
            posterior = self._posterior(self.weights_)
        assert isinstance(posterior, Posterior)
        return posterior.hazards_of_draws(*self.tensors(inputs))

    def _hazard_when_ill(self, inputs: Inputs) -> np.ndarray:
        def after(output: int) -> np.ndarray:
            posterior = self._posterior(self.weights_, outputs=slice(output, output + 1))
            hazard = self._each_block(inputs, lambda tensors, _: posterior(*tensors))
            return cumulative_from_hazard(hazard)

        return np.hstack([after(k) for k in range(len(self.causes_), len(self.transitions_))])

    def _posterior(self, saved: Weights, blend: int = 1, outputs: slice | None = None) -> Posterior:
        """Return the posterior of some of the network's outputs, by default the causes."""
        reader = None
        if self.preprocessor_.measurements is not None and not legacy.is_format_1_to_3(saved):
            reader = HistoryReader.saved(self.preprocessor_, saved, len(self.causes_))
        saved = legacy.with_present_names(saved)
        names = [name for name in saved if name not in NOT_DRAWN and not name.startswith(PREFIX)]
        draws = legacy.merged({name: saved[name] for name in names}, self.chains, blend)
        tokens = self._tokens(reader, saved.get("paired"))
        if legacy.is_format_1_or_2(saved):
            draws = legacy.from_format_1_or_2(draws, saved["level"], self.grid_)
            return Posterior(legacy.AttentionPooling(tokens), draws)
        return Posterior(self._layers(tokens), draws, reader, outputs or slice(len(self.causes_)))

    def _tokens(self, reader: HistoryReader | None, paired: np.ndarray | None = None) -> Tokens:
        if reader is not None:
            return Tokens.of(reader.roles, paired)
        roles = [column.roles for column in self.preprocessor_.covariates.columns]
        heads = len(self.preprocessor_.channels) * len(VISIT_HEADS)
        return Tokens.of(roles + [["linear"]] * heads, paired)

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
        reader = None if training.inputs.history is None else self._fit_reader(training)
        rows = self._rows(training, reader)
        causes = len(self.causes_)
        # This many events in independent, unweighted rows would tell as much.
        events = float(training.inverse_design_effect @ rows.events(causes))
        paired = paired_tokens(self._tokens(reader), rows, events)
        tokens = self._tokens(reader, paired)
        size = NetworkSize.of(events, causes, self.width, self.hidden)
        schedule = SamplerSchedule.of(len(rows.x), events, self.updates, self.learning_rate)

        factor = training.inverse_design_effect
        sampled: Rows | PanelRows = rows
        rates = None
        if self.is_panel:  # whose transitions share one likelihood, and so one factor on it
            factor = np.full(len(self.transitions_), factor.mean())
            sampled, rates = self._panel_rows(training, reader)
        prior = self._prior(Priors(tokens, size, self.grid_, rows, factor, rates))
        rounds = self._sample(tokens, prior, sampled, factor, schedule)
        draws = np.concatenate(rounds)
        saved = {name: draws[:, places] for name, places in prior.places.items()}
        saved["paired"] = paired
        saved["updates"] = np.array([schedule.updates])
        saved |= reader.weights() if reader else {}
        posterior = self._posterior(saved)
        saved["r_hat"] = np.array([_r_hat(posterior, rows, self.chains)])
        saved["least_risk"] = np.array(
            [_LEAST_EVENTS / (len(rows.x) * training.inverse_design_effect.min())]
        )
        has_records = training.inputs.history is not None and training.inputs.history.end.nnz
        can_attend = has_records and not self.is_panel  # encoders are trained on exact times
        if reader is not None and can_attend and events >= _FEWEST_EVENTS_FOR_ATTENTION:
            saved |= self._with_encoders(reader, posterior, training).weights()
        return saved

    def _fit_reader(self, training: TrainingSet) -> HistoryReader:
        """Choose what to take from a history. A subclass can leave a part out."""
        return HistoryReader.fit(training)

    def _with_encoders(
        self, reader: HistoryReader, posterior: Posterior, training: TrainingSet
    ) -> HistoryReader:
        """Add self-attention over the records, if it improves on the `posterior`."""
        rows = rows_to_test(len(training.inputs))
        inputs = training.inputs[rows]
        assert inputs.history is not None
        groups = None if reader.groups is None else reader.groups.groups
        vocabulary = Vocabulary.of(inputs.history, groups, self.preprocessor_.typical_age)
        device = pick_device(self.device)
        with reproducible(self.random_state, device):
            x, features = _with_features(inputs, reader)
            blocks = zip(x.split(self._block), features[..., None].split(self._block), strict=True)
            residuals = Residuals.of(
                vocabulary.read(inputs.history)[0],
                torch.cat([posterior(*block) for block in blocks]),
                self.grid_,
                training.outcomes[rows],
                device,
            )
            encoders = train_encoders(residuals, vocabulary.symbols.max())
        return replace(reader, vocabulary=vocabulary, encoders=encoders) if encoders else reader

    def _layers(self, tokens: Tokens) -> Layers:
        """Return the network. A subclass can try another, with `_prior` for its weights."""
        return Layers(tokens)

    def _prior(self, priors: Priors) -> ScaleMixture:
        return priors.mixture()

    def _sample(
        self,
        tokens: Tokens,
        prior: ScaleMixture,
        rows: Rows | PanelRows,
        inverse_design_effect: np.ndarray,
        schedule: SamplerSchedule,
    ) -> np.ndarray:
        """Return draws of the weights from their posterior: (rounds, chains, weights)."""
        device = pick_device(self.device)
        random = _generator(self.random_state)
        chains = Chains(prior.initial(self.chains, random), random)
        with cores() as spread:
            if device.type == "cpu":
                program = self._layers(tokens).graph(prior.places).program()
                gradient = compiled_gradient(program, rows, inverse_design_effect, spread)
            else:
                gradient = torch_gradient(tokens, prior.places, rows, inverse_design_effect, device)
            gradients = BatchGradients(gradient, len(rows.x), schedule.batches, random)
            return sample(prior, gradients, chains, schedule)

    def _rows(self, training: TrainingSet, reader: HistoryReader | None) -> Rows:
        """Return the training rows, in order of the last step in which each is at risk."""
        outcomes = training.outcomes
        x = _columns(training.inputs, reader)
        exposure = self.grid_.tally(outcomes)[0].astype(np.float32)
        step = exposure.shape[1] - 1 - (exposure[:, ::-1] > 0).argmax(1)
        weight = outcomes.weights.astype(np.float32)
        rows = Rows(x, exposure, outcomes.event.astype(int), step, weight)
        order = np.argsort(step, kind="stable")
        return Rows(*(np.ascontiguousarray(array[order]) for array in rows))

    def _panel_rows(
        self, training: TrainingSet, reader: HistoryReader | None
    ) -> tuple[PanelRows, np.ndarray]:
        """Return a panel's rows in order of their last step, and each transition's typical rate.

        Who may be ill already at a landmark is taken from Cox's model.
        """
        outcomes = training.outcomes
        assert outcomes.panel is not None
        plain = without_covariates(outcomes, self.grid_.limits)
        likelihood = plain.likelihood
        if likelihood.unknown_at_entry.any():
            likelihood = shrunk_fit(training, self.grid_.limits, None)[0].likelihood
        order = np.argsort(outcomes.panel.end, kind="stable")
        seen = likelihood.observations.of(order)
        step = (np.ceil(seen.times[:, -1]).astype(int) - 1).clip(0, len(self.time_grid_) - 1)
        x = np.ascontiguousarray(_columns(training.inputs, reader)[order])
        rows = PanelRows(x, step, outcomes.weights[order].astype(np.float32), seen)
        return rows, np.exp(np.log(plain.baseline).mean(1))


def _columns(inputs: Inputs, reader: HistoryReader | None) -> np.ndarray:
    """Return the network's columns of the training rows."""
    if reader is None:
        return inputs.x.astype(np.float32)
    return reader.network_inputs(*_with_features(inputs, reader))[0].numpy()


def _with_features(inputs: Inputs, reader: HistoryReader) -> tuple[Tensor, Tensor]:
    """Return the coded covariates of the training rows, and the features of their histories."""
    assert inputs.history is not None
    features = [reader.features(inputs.history[rows]) for rows in inputs.blocks(_ROWS_AT_A_TIME)]
    return torch.as_tensor(inputs.x, dtype=torch.float32), torch.cat(features)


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

"""The prior of every weight of the network.

A weight is normal, with a scale that is a median times the factors of the groups that it is in
(see `scale_mixture`). Each part of the network is a group whose factor can be near 0, so the part
is off unless the data call for it. With all parts off, the model has proportional effects.

A `_SCALE` is the logarithm of a median scale. A `_SPREAD` is the standard deviation of the
logarithm of a group's factor. The reasons below give the order of size. The values were then
chosen on simulations and real cohorts that are not those of the reported results.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hazardformer.models.transformer.multinomial import Rows
from hazardformer.models.transformer.scale_mixture import NO_GROUP, ScaleMixture
from hazardformer.models.transformer.size import NetworkSize
from hazardformer.models.transformer.tokens import NUMBER_ROLES, Tokens
from hazardformer.survival.grid import TimeGrid

# Groups. Those without a spread of their own have 1: they differ by a factor of about 3.
PART_SPREAD = 2.5  # wide enough to switch a whole part off
PART_CEILING = 7.0  # a part cannot grow without limit, and so fit the noise of a small cohort
_RELEVANCE_SPREAD = 1.2  # a token matters, or does not, in all its nonlinear and varying effects
_INDICATOR_SPREAD = 2.0  # a heavy tail: a rare exposure can have a far larger ratio than the rest
_PAIR_SPREAD = 1.5  # a few pairs interact, and most do not
_SPIKE_SPREAD = 2.0  # a few steps stand out, and most do not
_ALIKE_SPREAD = 0.5  # for groups that should be of about one size

# Effects of covariates.
_PROPORTIONAL_SCALE = -2.3  # a hazard ratio of about 1.1 for each standard deviation
_PROPORTIONAL_SLAB = 1.0  # an indicator is coded 2, so a hazard ratio of 7 is then no surprise
_LINEAR_TO_STATE_SCALE = -1.8  # larger, since a profile below 1 then multiplies it
_THRESHOLD_EFFECT_SCALE = -2.5  # nonlinear effects are about half the size of linear ones
_EMBEDDING_SCALE = -0.7  # a level is coded 2, so its features are about 1
_KNOT_SCALE = -0.5  # a knot moves about as far as its neighbour
_SHARPNESS_SCALE = 0.0  # a threshold can be anything from nearly a line to nearly a step
_SHARPNESS_PER_KNOT = 0.5  # more knots lie closer together, so each must be steeper
_SHARPNESS_OF_ONE_KNOT = 0.7  # it then rises over about one standard deviation
_OUTERMOST_KNOT = {2: 0.6, 3: 1.0, 4: 1.0}  # in standard deviations, by the number of knots

# Pairwise interactions. The pair's own weight sets their size, so the other weights are near 1.
_PAIR_SCALE = -3.0  # interactions are smaller than main effects
_FACTOR_MEAN = 0.5  # thresholds that are summed with like signs rise with their number
_FACTOR_SCALE = -0.7  # as large as the mean, so a factor can also be U-shaped
_PAIRS_TO_SHIFT_SCALE = -1.5  # around 1: an interaction is proportional unless shown otherwise
_PAIRS_TO_STATE_SCALE = -1.0  # around 0, for the same reason

# Ramps. Their inputs are of the order of 1, where a ramp bends. The height sets their size.
_ONSET_SCALE = -0.5
_RAMP_SCALE = 0.0
_HEIGHT_SCALE = -1.0

# Functions of time. The baseline is on all people, so it can be more detailed than a profile.
_LEVEL_SCALE = 0.0  # covariates move the mean log hazard by up to about 1
_TREND_SCALE = -1.5  # hazards commonly halve or double over the follow-up
_WAVE_SCALE = -1.5  # of the slowest cosine. The m-th has 1/m of it, as in Brownian motion
_SPIKE_SCALE = -5.5  # spikes and changes of level are rare in continuous time
_DISCRETE_SPIKE_SCALE = -4.0  # and less rare at waves, where the protocol can change
_DISCRETE_CHANGE_SCALE = -4.5  # a change lasts, so it counts for more than a spike
_FIRST_STEP_SCALE = -2.0  # hazards are often far higher just after entry, as after surgery
_BASELINE_EXTRA_SCALE = 0.5  # added to each of the scales above
_EXTRA_EVENTS = 0.1  # gives a cause without events a finite overall rate

# How the scales follow the cohort.
_FEW_TOKENS = 5  # with more tokens, each effect is smaller, so that their sum does not grow
_AMPLE_EVENTS = 800  # with fewer events, nonlinear and varying effects shrink in proportion
_FEWEST_EVENTS = 100  # below this, they shrink no further
_MISSING_FOR_HALF_SCALE = 100  # a few missing values are mostly accidents, and many have a cause

# Where chains start, as a multiple of a draw from the median prior. A product of two weights has
# no gradient while both are 0, so one of each such pair starts well away from it.
_AT_MEAN = 0.0  # for weights that the data pin down at once
_NEAR_MEAN = 0.1  # for weights that would disturb the first updates
_AWAY = 0.7


class _Family(NamedTuple):
    """Functions of time that switch on together: their log scales, and two spreads."""

    scales: np.ndarray
    joint_spread: float
    own_spread: float


def time_basis(grid: TimeGrid) -> np.ndarray:
    """Return a level, two trends, cosines, spikes and changes of level: (functions, steps)."""
    steps = len(grid.ends)
    position = (np.arange(steps) + 0.5) / steps
    log_time = np.log(grid.widths.cumsum() - grid.widths / 2)
    trends = np.stack([position, log_time])
    trends = (trends - trends.mean(1, keepdims=True)) / (trends.std(1, keepdims=True) + 1e-9)
    cosines = math.sqrt(2) * np.cos(np.pi * np.arange(1, steps)[:, None] * position)
    changes = np.tri(steps).T
    changes -= changes.mean(1, keepdims=True)
    return np.vstack([np.ones(steps), trends, cosines, np.eye(steps), changes])


@dataclass(frozen=True)
class Priors:
    """Declares the priors for one cohort.

    A panel's rows do not show each transition's overall rate, so it gives these `rates`.
    """

    tokens: Tokens
    size: NetworkSize
    grid: TimeGrid
    rows: Rows
    inverse_design_effect: np.ndarray
    rates: np.ndarray | None = None

    def mixture(self) -> ScaleMixture:
        """Return the joint prior of all weights."""
        first_step = np.eye(1, len(self.grid.ends))
        prior = ScaleMixture(np.vstack([time_basis(self.grid), first_step]))
        self._add_curves(prior)
        relevance = prior.groups(self.causes, len(self.tokens), 1, spread=_RELEVANCE_SPREAD)
        self._add_features(prior)
        self._add_proportional_effects(prior)
        self._add_other_effects(prior, relevance)
        self._add_pairs(prior, relevance[:, self.tokens.paired])
        self._add_ramps(prior)
        return prior

    @property
    def causes(self) -> int:
        return len(self.inverse_design_effect)

    def _add_curves(self, prior: ScaleMixture) -> None:
        """Declare the profiles and the baseline, which is centred on each cause's overall rate."""
        causes = self.causes
        steps = len(self.grid.ends)
        discrete = self.grid.discrete
        cosines = _WAVE_SCALE + self._few_events_offset() / 2 - np.log(np.arange(1, steps))
        spikes = np.full(steps, _DISCRETE_SPIKE_SCALE if discrete else _SPIKE_SCALE)
        changes = np.full(steps, _DISCRETE_CHANGE_SCALE if discrete else _SPIKE_SCALE)
        families = [
            _Family(np.array([_LEVEL_SCALE, _TREND_SCALE, _TREND_SCALE]), _ALIKE_SPREAD, 1.0),
            _Family(cosines, PART_SPREAD, 1.0),
            _Family(spikes, PART_SPREAD, _SPIKE_SPREAD),
            _Family(changes, PART_SPREAD, _SPIKE_SPREAD),
            _Family(np.array([_FIRST_STEP_SCALE]), 1.0, _SPIKE_SPREAD),
        ]
        scales = np.concatenate([family.scales for family in families])
        joint_groups = []
        own_groups = []
        for family in families:
            count = len(family.scales)
            joint = prior.groups(causes, 1, 1, spread=family.joint_spread, ceiling=PART_CEILING)
            joint_groups.append(joint.repeat(count, axis=2))
            own_groups.append(prior.groups(causes, 1, count, spread=family.own_spread))
        shared = [np.dstack(joint_groups), np.dstack(own_groups)]

        prior.add(
            "profile",
            (causes, self.size.width, steps),
            np.append(scales[:-1], -np.inf),  # the first step is special only in the baseline
            [*shared, prior.groups(causes, self.size.width, 1)],
            start=2 * _NEAR_MEAN,
            curves=True,
        )
        rates = self.rates
        if rates is None:
            time_at_risk = self.rows.weight @ self.rows.exposure @ self.grid.widths
            rates = (self.rows.events(causes) + _EXTRA_EVENTS) / time_at_risk
        prior.add(
            "baseline",
            (causes, 1, steps),
            scales + _BASELINE_EXTRA_SCALE,
            [*shared, prior.groups(causes, 1, 1)],
            mean=np.log(rates[:, None, None] * self.grid.widths),
            start=_AT_MEAN,
            curves=True,
        )

    def _add_features(self, prior: ScaleMixture) -> None:
        """Declare the embeddings and the thresholds, which all causes share."""
        levels = len(self.tokens.embedded)
        by_level = prior.groups(levels, 1, spread=_ALIKE_SPREAD)
        prior.add("embedding", (levels, self.size.embedding), _EMBEDDING_SCALE, [by_level])

        knots = self.size.knots
        shape = (len(self.tokens.numbers), knots)
        sharpness = _SHARPNESS_OF_ONE_KNOT + _SHARPNESS_PER_KNOT * (knots - 1)
        prior.add("sharpness", shape, _SHARPNESS_SCALE, mean=sharpness, start=_NEAR_MEAN)
        evenly_spaced = np.linspace(-1, 1, knots) * _OUTERMOST_KNOT[knots]
        prior.add("knot", shape, _KNOT_SCALE, mean=evenly_spaced)

    def _add_proportional_effects(self, prior: ScaleMixture) -> None:
        """Declare each column's log hazard ratio, under a global and a local scale.

        Numbers and indicators each have their own global scale, since their units differ.
        """
        tokens = self.tokens
        by_token = prior.groups(self.causes, len(tokens), 1)[:, tokens.of_column]
        indicators = np.flatnonzero(np.isin(tokens.role, ["binary", "level", "outlier"]))
        by_indicator = np.full(by_token.shape, NO_GROUP)
        by_indicator[:, indicators] = prior.groups(
            self.causes, len(indicators), 1, spread=_INDICATOR_SPREAD
        )
        is_number = np.isin(tokens.role, NUMBER_ROLES)
        by_kind = part_groups(prior, self.causes, 2, 1)[:, is_number.astype(int)]
        groups = [by_kind, by_token, by_indicator]
        missing_offsets = self._missing_offsets()
        scales = _PROPORTIONAL_SCALE + _many_tokens_offset(len(tokens)) + missing_offsets
        slabs = _PROPORTIONAL_SLAB * np.exp(missing_offsets)
        prior.add("proportional", by_token.shape, scales, groups, slab=slabs, start=_AT_MEAN)

    def _add_other_effects(self, prior: ScaleMixture, relevance: np.ndarray) -> None:
        """Declare the weights from all features to the state, and from thresholds to the shift."""
        causes = self.causes
        tokens = self.tokens
        width = self.size.width
        features = tokens.features(self.size.embedding, self.size.knots)
        is_threshold = features.is_threshold
        form = is_threshold.astype(int)  # linear features and thresholds shrink separately
        part = part_groups(prior, causes, 2, 1)[:, form]
        # The outputs are the elements of the state, and then the shift.
        by_output = prior.groups(causes, 2, width + 1)[:, form]
        by_token_and_output = prior.groups(causes, 2, len(tokens), width + 1)
        by_token_and_output = by_token_and_output[:, form, features.token]
        groups = [part, relevance[:, features.token], by_output, by_token_and_output]

        scales = np.where(is_threshold, _THRESHOLD_EFFECT_SCALE, _LINEAR_TO_STATE_SCALE)[:, None]
        scales += self._few_events_offset() + _many_tokens_offset(len(tokens))
        scales[: len(tokens.direct)] += self._missing_offsets()[tokens.direct]
        start = np.where(is_threshold, _AWAY / 2, _AWAY)[:, None]
        to_state = [group[..., :width] for group in groups]
        prior.add("pool", (causes, len(form), width), scales, to_state, start=start)
        to_shift = [group[:, is_threshold, -1:] for group in groups]
        prior.add("nonlinear", (causes, is_threshold.sum(), 1), scales[is_threshold], to_shift)

    def _add_pairs(self, prior: ScaleMixture, relevance: np.ndarray) -> None:
        """Declare the pairwise layer. A pair's scale includes the relevance of both its tokens."""
        causes, paired, _ = relevance.shape
        width = self.size.width
        inputs = len(self.tokens.features(self.size.embedding, self.size.knots).pair_inputs)
        for name in ("left", "right"):
            prior.add(name, (causes, inputs), _FACTOR_SCALE, mean=_FACTOR_MEAN, start=_AWAY)

        scales = np.full((paired, paired), _PAIR_SCALE + 2 * _many_tokens_offset(paired))
        np.fill_diagonal(scales, -np.inf)  # a token is not paired with itself
        by_pair = prior.groups(causes, paired, paired, spread=_PAIR_SPREAD)
        groups = [part_groups(prior, causes, 1, 1), relevance, relevance.mT, by_pair]
        prior.add("pair", by_pair.shape, scales, groups, start=_NEAR_MEAN)

        prior.add("pairs_to_shift", (causes, paired, 1), _PAIRS_TO_SHIFT_SCALE, mean=1.0)
        by_cell = prior.groups(causes, paired, width, spread=_ALIKE_SPREAD)
        groups = [prior.groups(causes, 1, width), by_cell]
        prior.add("pairs_to_state", by_cell.shape, _PAIRS_TO_STATE_SCALE, groups)

    def _add_ramps(self, prior: ScaleMixture) -> None:
        """Declare each ramp's onset, its bias and pace, and its height."""
        causes = self.causes
        ramps = self.size.ramps
        width = self.size.width
        by_ramp = prior.groups(causes, 1, ramps)
        groups = [by_ramp, prior.groups(causes, width, 1)]
        prior.add("onset", (causes, width, ramps), _ONSET_SCALE, groups, start=_AWAY)
        prior.add("ramp", (causes, 2, ramps), _RAMP_SCALE, [by_ramp], start=_AWAY)
        scale = _HEIGHT_SCALE + self._few_events_offset()
        prior.add("height", by_ramp.shape, scale, [part_groups(prior, causes, 1, 1), by_ramp])

    def _few_events_offset(self) -> float:
        """Return what to add to the log scales of effects that are not linear and proportional."""
        events = self.inverse_design_effect @ self.rows.events(self.causes)
        return math.log(np.clip(events, _FEWEST_EVENTS, _AMPLE_EVENTS) / _AMPLE_EVENTS)

    def _missing_offsets(self) -> np.ndarray:
        """Return what to add to each column's log scale (columns, 1): 0 but for missing values.

        A missing-value indicator gets m / (m + 100) of the usual scale, where m is the number of
        people with a missing value, or of those without one if they are fewer.
        """
        is_indicator = self.tokens.role == "missing"
        weight = self.rows.weight * self.inverse_design_effect.mean()
        missing = weight @ (self.rows.x[:, is_indicator] > 0)
        people = np.minimum(missing, weight.sum() - missing).clip(min=1)
        offsets = np.zeros((len(is_indicator), 1))
        offsets[is_indicator, 0] = np.log(people / (people + _MISSING_FOR_HALF_SCALE))
        return offsets


def part_groups(prior: ScaleMixture, *shape: int) -> np.ndarray:
    """Create groups that can each switch a part of the network off."""
    return prior.groups(*shape, spread=PART_SPREAD, ceiling=PART_CEILING)


def _many_tokens_offset(tokens: int) -> float:
    """Return what to add to each token's log scale, to keep the variance of their sum the same."""
    return -math.log(max(tokens / _FEW_TOKENS, 1)) / 2

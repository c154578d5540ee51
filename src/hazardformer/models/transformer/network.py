"""The network: attention over visits, attention over covariates, and a decoder over time.

It is a function of named weights, which carry a first axis of chains or posterior draws. People
are on the last axis inside, so that every operation runs along the longest one.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hazardformer.models.transformer.prior import Prior
from hazardformer.models.transformer.ramps import sum_of_ramps
from hazardformer.survival.grid import TimeGrid

# Where the heads over visits start, as scores for (value, age): highest, lowest, early, late.
VISIT_HEADS = ((5.0, 0.0), (-5.0, 0.0), (0.0, 3.0), (0.0, -3.0))
WIDE = 2.5

Weights = dict[str, Tensor]


@dataclass
class Network:
    """The sizes of the network, and its fixed functions of time."""

    grid: TimeGrid
    covariates: int
    channels: int
    causes: int
    width: int
    hidden: int
    device: torch.device

    def __post_init__(self) -> None:
        steps = len(self.grid.ends)
        place = (np.arange(steps) + 0.5) / steps
        trends = np.stack([place, np.log(self.grid.widths.cumsum() - self.grid.widths / 2)])
        trends = (trends - trends.mean(1, keepdims=True)) / (trends.std(1, keepdims=True) + 1e-9)
        waves = math.sqrt(2) * np.cos(np.pi * np.arange(1, steps)[:, None] * place)
        changes = np.tri(steps).T - np.tri(steps).T.mean(1, keepdims=True)
        self.basis = self._tensor(
            np.vstack([np.ones(steps), trends, waves, np.eye(steps), changes]).T
        )
        self.clock = self._tensor(2 * trends[0])
        self.log_width = self._tensor(np.log(self.grid.widths)[:, None])
        self.knots = self._tensor([[-0.6], [0.6]])
        self.visit_heads = self._tensor(VISIT_HEADS)

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def prior(self) -> Prior:
        """Declare the weights, each with its median log scale and the groups that share a scale.

        Each part of the network is a group with a wide spread, so it is off unless the data
        call for it. With all of them off, the model has proportional effects and a baseline.
        """
        prior = Prior()
        c, q, h, knots = self.causes, self.width, self.hidden, len(self.knots)
        p = self.covariates + self.channels * len(VISIT_HEADS)
        group, crowd = prior.groups, math.log(max(p, 5) / 5) / 2

        def part() -> Tensor:
            return group(c, 1, 1, spread=WIDE)

        prior.add("visit_query", (self.channels, len(VISIT_HEADS), 2), 0.7)
        prior.add("sharpness", (p, knots, 1), 0.0, start=0.1)
        prior.add("knot", (p, knots, 1), -0.5)
        prior.add("query", (c, p, knots, 1), -2.0, part()[..., None], group(c, p, 1, 1))

        prior.add("proportional", (c, 1, p), -2.0, part(), group(c, 1, p, spread=0.5), start=0.0)
        relevance = group(c, 1, p, spread=1.2)
        straight = (part(), relevance, group(c, q, 1), group(c, q, p))
        curved = (part(), relevance, group(c, q + 1, 1), group(c, q + 1, p))
        prior.add("straight", (c, q, p), -1.5 - crowd, *straight, start=0.6)
        prior.add("curved", (c, q + 1, p, knots), -3.5 - crowd, *(g[..., None] for g in curved))

        unit = group(c, h, 1)
        prior.add("expand", (c, h, q), -0.5, unit, start=0.8)
        prior.add("expand_bias", (c, h, 1), -0.5, unit, start=0.8)
        prior.add("gate", (c, h, q), -0.5, unit)
        prior.add("contract", (c, q + 1, h), -1.5, part(), unit.mT, group(c, q + 1, 1))

        unit = group(c, h, 1)
        prior.add("onset", (c, h, q), -0.5, unit, group(c, 1, q), start=0.8)
        prior.add("onset_bias", (c, h, 1), 0.0, unit, start=1.0)
        prior.add("pace", (c, h, 1), 0.0, unit, start=0.7)
        prior.add("height", (c, 1, h), -1.0, part(), unit.mT)

        steps = len(self.clock)
        # Each kind of time function: its log scales, and their spreads together and one by one.
        kinds = [
            (torch.tensor([0.0, -1.5, -1.5]), 0.5, 1.0),  # a level and two trends
            (-1.5 - torch.arange(1, steps).log(), WIDE, 1.0),  # waves
            (torch.full((steps,), -4.0), WIDE, 2.0),  # spikes
            (torch.full((steps,), -4.5), WIDE, 2.0),  # changes of level
        ]
        scale = torch.cat([scales for scales, _, _ in kinds])
        kind = torch.cat([group(c, 1, 1, spread=s).expand(c, 1, len(k)) for k, s, _ in kinds], 2)
        each = torch.cat([group(c, 1, len(k), spread=s) for k, _, s in kinds], 2)
        prior.add("profile", (c, q, len(scale)), scale, kind, each, group(c, q, 1), start=0.2)
        prior.add("baseline", (c, 1, len(scale)), scale + 0.5, kind, each, group(c, 1, 1), start=0)
        return prior

    def logits(self, w: Weights, level: Tensor, x: Tensor, *history: Tensor) -> Tensor:
        """Map x (draws or 1, people, covariates) to logits (draws, people, causes, steps)."""
        x = x.mT.contiguous()
        if history:
            pooled = self._attend_over_visits(w, *history)
            x = torch.cat([x.expand(len(pooled), -1, -1), pooled], dim=1)
        state = self._feed_forward(w, self._attend_over_covariates(w, x))
        proportional = w["proportional"] @ x[:, None] + state[:, :, -1:] + level[:, None, None]
        return self._decode(w, state[:, :, :-1], proportional).permute(0, 3, 1, 2)

    def _attend_over_visits(self, w: Weights, value: Tensor, age: Tensor, real: Tensor) -> Tensor:
        """Pool each measurement's tokens, a value and its time, into one number for each head."""
        value, age, real = (
            t.permute(0, 2, 3, 1).contiguous()[:, :, None] for t in (value, age, real)
        )
        by_value, by_age = (self.visit_heads + w["visit_query"])[..., None, None].unbind(3)
        attention = (by_value * value + by_age * age - 1e4 * (1 - real)).softmax(3)
        return (attention * value).sum(3).flatten(1, 2)

    def _attend_over_covariates(self, w: Weights, x: Tensor) -> Tensor:
        """Embed each covariate as a token, and let each cause's query attend over the tokens."""
        knot = w["knot"] + self.knots
        # tanh(z) is 2 sigmoid(2 z) - 1, which a CPU finds ten times as fast.
        slope = 2 * (w["sharpness"] + 0.5).exp()
        rising = torch.addcmul(knot * slope, x[:, :, None], slope).sigmoid()
        tokens = torch.add(-1 - knot.tanh(), rising, alpha=2)
        # Even attention gives every token a weight of 1, which is an additive model.
        (low, high), (to_low, to_high) = tokens[:, None].unbind(3), w["query"].unbind(3)
        attention = torch.addcmul(low * to_low, high, to_high).softmax(2)
        straight = (w["straight"] * x.shape[1]) @ (attention * x[:, None])
        of_low, of_high = (w["curved"] * x.shape[1]).movedim(4, 0).contiguous()
        curved = of_low @ (attention * low) + of_high @ (attention * high)
        return F.pad(straight, (0, 0, 0, 1)) + curved

    def _feed_forward(self, w: Weights, state: Tensor) -> Tensor:
        """Add a gated layer to the state, whose last row only shifts the hazard at all times."""
        inner = state[:, :, :-1]
        units = F.silu(w["expand"] @ inner + w["expand_bias"]) - F.silu(w["expand_bias"])
        return state + w["contract"] @ (units * (1 + w["gate"] @ inner))

    def _decode(self, w: Weights, state: Tensor, proportional: Tensor) -> Tensor:
        """Let the state scale learned profiles over time, and shift learned ramps along it."""
        profiles = self.basis @ torch.cat([w["baseline"], w["profile"]], dim=2).mT
        ramp = w["onset_bias"] + w["pace"] * self.clock
        ramps = sum_of_ramps(w["height"][:, :, 0], w["onset"] @ state, ramp)
        centre = w["height"] @ F.silu(ramp).mean(-1, keepdim=True)
        baseline = profiles[..., :1] + self.log_width - centre
        over_time = torch.cat([baseline, profiles[..., 1:], torch.ones_like(baseline)], dim=3)
        by_person = torch.cat([torch.ones_like(proportional), state, proportional], dim=2)
        return (over_time @ by_person).add_(ramps)

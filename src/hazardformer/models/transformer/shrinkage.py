"""The network's weights, each with its median log scale and the groups that share a scale.

Each part of the network is a group with a wide spread, so it is off unless the data call for it.
With all of them off, the model has proportional effects and a baseline.
"""

import math
from dataclasses import dataclass

import numpy as np

from hazardformer.models.transformer.prior import Prior
from hazardformer.models.transformer.tokens import Tokens
from hazardformer.survival.grid import TimeGrid

WIDE = 2.5
RAMPS = 8


@dataclass(frozen=True)
class Size:
    """The numbers in a cause's state, the feed-forward units, and the thresholds of a number."""

    width: int
    hidden: int
    knots: int


def time_basis(grid: TimeGrid) -> np.ndarray:
    """Return a level, two trends, waves, spikes and changes of level: (functions, steps)."""
    steps = len(grid.ends)
    place = (np.arange(steps) + 0.5) / steps
    trends = np.stack([place, np.log(grid.widths.cumsum() - grid.widths / 2)])
    trends = (trends - trends.mean(1, keepdims=True)) / (trends.std(1, keepdims=True) + 1e-9)
    waves = math.sqrt(2) * np.cos(np.pi * np.arange(1, steps)[:, None] * place)
    changes = np.tri(steps).T - np.tri(steps).T.mean(1, keepdims=True)
    return np.vstack([np.ones(steps), trends, waves, np.eye(steps), changes])


def declare(tokens: Tokens, size: Size, grid: TimeGrid, rates: np.ndarray) -> Prior:
    """Return the prior of all weights. Each cause's baseline is centred on its overall rate."""
    prior, causes = Prior(time_basis(grid)), len(rates)
    _curves(prior, size, np.log(rates[:, None, None] * grid.widths))
    _tokens(prior, causes, size, tokens)
    _feed_forward(prior, causes, size)
    _ramps(prior, causes, size)
    return prior


def _curves(prior: Prior, size: Size, level: np.ndarray) -> None:
    (c, _, steps), q, group = level.shape, size.width, prior.groups
    # Each kind of function in the basis: its log scales, and their spreads together and one by one.
    kinds = [
        (np.array([0.0, -1.5, -1.5]), 0.5, 1.0),
        (-1.5 - np.log(np.arange(1, steps)), WIDE, 1.0),
        (np.full(steps, -4.0), WIDE, 2.0),
        (np.full(steps, -4.5), WIDE, 2.0),
    ]
    scale = np.concatenate([scales for scales, _, _ in kinds])
    kind = np.dstack([group(c, 1, 1, spread=s).repeat(len(k), 2) for k, s, _ in kinds])
    shared = kind, np.dstack([group(c, 1, len(k), spread=s) for k, _, s in kinds])
    prior.add("profile", (c, q, steps), scale, *shared, group(c, q, 1), start=0.2, curves=True)
    own = (*shared, group(c, 1, 1))
    prior.add("baseline", level.shape, scale + 0.5, *own, mean=level, start=0, curves=True)


def _tokens(prior: Prior, c: int, size: Size, tokens: Tokens) -> None:
    p, q, group = len(tokens), size.width, prior.groups
    levels, numbers = len(tokens.embedded), (len(tokens.numbers), size.knots)
    prior.add("embedding", (levels, 2 * c), -0.7, group(levels, 1, spread=0.5))
    prior.add("sharpness", numbers, 0.0, mean=0.5, start=0.1)
    prior.add("knot", numbers, -0.5, mean=np.linspace(-0.6, 0.6, size.knots))

    each = group(c, p, 1, spread=0.5)[:, tokens.owner]
    prior.add("proportional", each.shape, -2.0, group(c, 1, 1, spread=WIDE), each, start=0)

    owner, crowd = tokens.owners(2 * c, size.knots), math.log(max(p, 5) / 5) / 2
    bent = np.arange(len(owner)) >= len(owner) - math.prod(numbers)
    form = bent.astype(int)  # straight and bent features shrink apart
    part, relevance = group(c, 2, 1, spread=WIDE)[:, form], group(c, p, 1, spread=1.2)[:, owner]
    output, cell = group(c, 2, q + 1)[:, form], group(c, 2, p, q + 1)[:, form, owner]
    scale, start = np.array([[-1.5], [-3.5]])[form] - crowd, np.array([[0.6], [0.3]])[form]
    to_state = part, relevance, output[..., :q], cell[..., :q]
    prior.add("pool", (c, len(owner), q), scale, *to_state, start=start)
    to_shift = (own[:, bent, -1:] for own in (part, relevance, output, cell))
    prior.add("bend", (c, bent.sum(), 1), scale[bent], *to_shift)


def _feed_forward(prior: Prior, c: int, size: Size) -> None:
    q, h, group = size.width, size.hidden, prior.groups
    unit, part = group(c, 1, h), group(c, 1, 1, spread=WIDE)
    prior.add("expand", (c, q, h), -0.5, unit, start=0.8)
    prior.add("expand_bias", (c, 1, h), -0.5, unit, start=0.8)
    prior.add("gate", (c, q, h), -0.5, unit)
    prior.add("gate_bias", (c, 1, h), -np.inf, mean=1)
    prior.add("contract", (c, h, q), -1.5, part, unit.mT, group(c, 1, q))
    prior.add("contract_shift", (c, h, 1), -1.5, part, unit.mT, group(c, 1, 1))


def _ramps(prior: Prior, c: int, size: Size) -> None:
    q, group = size.width, prior.groups
    unit = group(c, 1, RAMPS)
    prior.add("onset", (c, q, RAMPS), -0.5, unit, group(c, q, 1), start=0.8)
    prior.add("ramp", (c, 2, RAMPS), 0.0, unit, start=np.array([[1.0], [0.7]]))
    prior.add("height", (c, 1, RAMPS), -1.0, group(c, 1, 1, spread=WIDE), unit)

"""The network's weights, each with its median log scale and the groups that share a scale.

Each part of the network is a group with a wide spread, so it is off unless the data call for it.
With all of them off, the model has proportional effects and a baseline.
"""

import math

import numpy as np

from hazardformer.models.transformer.prior import Prior
from hazardformer.models.transformer.size import Size
from hazardformer.models.transformer.tokens import Tokens
from hazardformer.survival.grid import TimeGrid

WIDE = 2.5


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
    _curves(prior, size, np.log(rates[:, None, None] * grid.widths), grid.discrete)
    relevance = prior.groups(causes, len(tokens), 1, spread=1.2)
    _tokens(prior, size, tokens, relevance)
    _attention(prior, size, tokens, relevance[:, tokens.attending])
    _ramps(prior, causes, size)
    return prior


def _curves(prior: Prior, size: Size, level: np.ndarray, discrete: bool) -> None:
    (c, _, steps), q, group = level.shape, size.width, prior.groups
    # Each kind of function in the basis: its log scales, and their spreads together and one by one.
    kinds = [
        (np.array([0.0, -1.5, -1.5]), 0.5, 1.0),
        (-1.5 + size.boldness / 2 - np.log(np.arange(1, steps)), WIDE, 1.0),
        (np.full(steps, -4.0 if discrete else -5.5), WIDE, 2.0),
        (np.full(steps, -4.5 if discrete else -5.5), WIDE, 2.0),
    ]
    scale = np.concatenate([scales for scales, _, _ in kinds])
    kind = np.dstack([group(c, 1, 1, spread=s).repeat(len(k), 2) for k, s, _ in kinds])
    shared = kind, np.dstack([group(c, 1, len(k), spread=s) for k, _, s in kinds])
    prior.add("profile", (c, q, steps), scale, *shared, group(c, q, 1), start=0.2, curves=True)
    own = (*shared, group(c, 1, 1))
    prior.add("baseline", level.shape, scale + 0.5, *own, mean=level, start=0, curves=True)


def _tokens(prior: Prior, size: Size, tokens: Tokens, relevance: np.ndarray) -> None:
    (c, p, _), q, group = relevance.shape, size.width, prior.groups
    levels, numbers = len(tokens.embedded), (len(tokens.numbers), size.knots)
    prior.add("embedding", (levels, size.embedding), -0.7, group(levels, 1, spread=0.5))
    prior.add("sharpness", numbers, 0.0, mean=0.5 * (size.knots - 1), start=0.1)
    prior.add("knot", numbers, -0.5, mean=np.linspace(-1, 1, size.knots) * min(size.knots - 1.4, 1))

    each = group(c, p, 1)[:, tokens.owner]
    prior.add("proportional", each.shape, -2.3, group(c, 1, 1, spread=WIDE), each, start=0)

    owner, bent, _, _ = tokens.features(size.embedding, size.knots)
    form = bent.astype(int)  # straight and bent features shrink apart
    shared = group(c, 2, 1, spread=WIDE)[:, form], relevance[:, owner]
    output, cell = group(c, 2, q + 1)[:, form], group(c, 2, p, q + 1)[:, form, owner]
    scale = np.array([[-1.8], [-2.5]])[form] + size.boldness - _crowd(p)
    to_state = *shared, output[..., :q], cell[..., :q]
    prior.add("pool", (c, len(owner), q), scale, *to_state, start=np.array([[0.6], [0.3]])[form])
    to_shift = (own[:, bent, -1:] for own in (*shared, output, cell))
    prior.add("bend", (c, bent.sum(), 1), scale[bent], *to_shift)


def _attention(prior: Prior, size: Size, tokens: Tokens, relevance: np.ndarray) -> None:
    """A pair's scale has both tokens' relevance in it, and a wide spread of its own."""
    (c, p, _), q, group = relevance.shape, size.width, prior.groups
    heard = len(tokens.features(size.embedding, size.knots).heard)
    for name in ("query", "value"):
        prior.add(name, (c, heard), -0.7, mean=0.5, start=0.5)
    scale = np.where(np.eye(p), -np.inf, -3.5 - 2 * _crowd(p))
    shared = group(c, 1, 1, spread=WIDE), relevance, relevance.mT
    prior.add("pair", (c, p, p), scale, *shared, group(c, p, p, spread=1.5), start=0.1)
    prior.add("attended_to_shift", (c, p, 1), -1.5, mean=1.0)
    prior.add("attended_to_state", (c, p, q), -1.0, group(c, 1, q), group(c, p, q, spread=0.5))


def _ramps(prior: Prior, c: int, size: Size) -> None:
    q, group = size.width, prior.groups
    unit = group(c, 1, size.ramps)
    prior.add("onset", (c, q, size.ramps), -0.5, unit, group(c, q, 1), start=0.8)
    prior.add("ramp", (c, 2, size.ramps), 0.0, unit, start=np.array([[1.0], [0.7]]))
    prior.add("height", (c, 1, size.ramps), -1.0 + size.boldness, group(c, 1, 1, spread=WIDE), unit)


def _crowd(tokens: int) -> float:
    """Return how much to lower each token's log scale, so that their sum does not grow."""
    return math.log(max(tokens, 5) / 5) / 2

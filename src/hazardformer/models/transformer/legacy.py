"""Bringing the weights of formats 1 and 2 to today's network.

Their decoder is today's, in another layout. What comes before it is not: each coded column was a
token, each cause's query attended over the tokens, and a gated feed-forward layer followed.
"""

import numpy as np
from scipy.special import expit

from hazardformer.models.model_file import Weights
from hazardformer.models.transformer.graph import Graph, clock
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.shrinkage import time_basis
from hazardformer.models.transformer.tokens import VISIT_HEADS
from hazardformer.survival.grid import TimeGrid


def is_legacy(weights: Weights) -> bool:
    """Tell whether these weights are of format 1 or 2."""
    return "straight" in weights


def migrated(old: Weights, level: np.ndarray, grid: TimeGrid) -> Weights:
    """Convert draws of the weights for `AttentionPooling`."""
    draws, causes, width, tokens = old["straight"].shape
    basis, bias, height = time_basis(grid), old["onset_bias"], old["height"]
    # The ramps were centred on their mean over the steps, and now are on their middle.
    ramp = bias + old["pace"] * clock(len(grid.ends))
    recentred = height @ (bias * expit(bias) - (ramp * expit(ramp)).mean(-1, keepdims=True))
    curved = tokens * old["curved"].reshape(draws, causes, width + 1, -1).mT
    return {
        "visit_query": old["visit_query"] + VISIT_HEADS,
        "sharpness": old["sharpness"][..., 0] + 0.5,
        "knot": old["knot"][..., 0] + [-0.6, 0.6],
        "query": old["query"],
        "proportional": old["proportional"].mT,
        "pool": np.concatenate([tokens * old["straight"].mT, curved[..., :-1]], axis=2),
        "bend": curved[..., -1:],
        "expand": old["expand"].mT,
        "expand_bias": old["expand_bias"].mT,
        "gate": old["gate"].mT,
        "gate_bias": np.ones_like(old["expand_bias"].mT),
        "contract": old["contract"].mT[..., :-1],
        "contract_shift": old["contract"].mT[..., -1:],
        "onset": old["onset"].mT,
        "ramp": np.concatenate([bias.mT, old["pace"].mT], axis=2),
        "height": height,
        "profile": old["profile"] @ basis,
        "baseline": old["baseline"] @ basis
        + level[:, None, None]
        + np.log(grid.widths)
        + recentred,
    }


class AttentionPooling(Network):
    """The network of formats 1 and 2."""

    def states(self, graph: Graph, w: Weights) -> list[tuple[range, range]]:
        x, own = graph.columns, np.arange(len(graph.columns))
        twice = own.repeat(2)
        bent = graph.threshold(graph.sparse(x, twice), w["sharpness"], w["knot"])
        found = []
        for k in range(len(w["pool"])):
            scores = graph.sparse(bent, np.arange(len(bent)), twice, w["query"][k])
            attention = graph.softmax(scores, len(x) or 1)
            curved = graph.product(bent, graph.sparse(attention, twice))
            state = graph.dense(graph.join(graph.product(x, attention), curved), w["pool"][k])
            shift = graph.dense(curved, w["bend"][k], plus=graph.dense(x, w["proportional"][k]))
            found.append(feed_forward(graph, w, k, state, shift))
        return found


def feed_forward(
    graph: Graph, w: Weights, k: int, state: range, shift: range
) -> tuple[range, range]:
    """Add a gated layer of a cause's state to its state and its shift."""
    units = graph.silu(graph.dense(state, w["expand"][k]), w["expand_bias"][k])
    gated = graph.product(units, graph.dense(state, w["gate"][k], w["gate_bias"][k]))
    return (
        graph.dense(gated, w["contract"][k], plus=state),
        graph.dense(gated, w["contract_shift"][k], plus=shift),
    )

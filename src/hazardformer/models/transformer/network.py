"""The network: a token for each covariate, a state for each cause, and a decoder over time."""

from dataclasses import dataclass

import numpy as np

from hazardformer.models.model_file import Weights
from hazardformer.models.transformer.graph import Graph
from hazardformer.models.transformer.tokens import Tokens


@dataclass(frozen=True)
class Network:
    """Lays out the layers, given the places `w` of the named weights in their vector.

    Each cause has a state, which can change the hazard's course, and a shift, which moves its
    logit alike at all times.
    """

    tokens: Tokens

    def graph(self, w: Weights) -> Graph:
        """Return the layers from the coded columns to each cause's logits."""
        graph = Graph(len(self.tokens.owner), w["baseline"].shape[-1])
        for cause, (state, shift) in enumerate(self.states(graph, w)):
            own = {name: w[name][cause] for name in _DECODER}
            graph.logits.append(_decode(graph, own, *_feed_forward(graph, own, state, shift)))
        return graph

    def states(self, graph: Graph, w: Weights) -> list[tuple[range, range]]:
        """Pool the tokens into each cause's state and shift."""
        features, bent = self.features(graph, w)
        return [
            (
                graph.dense(features, pool),
                graph.dense(bent, bend, plus=graph.dense(graph.columns, proportional)),
            )
            for pool, bend, proportional in zip(
                w["pool"], w["bend"], w["proportional"], strict=True
            )
        ]

    def features(self, graph: Graph, w: Weights) -> tuple[range, range]:
        """Return all that the tokens hold, and the soft thresholds among that."""
        tokens, x = self.tokens, graph.columns
        width, knots = w["embedding"].shape[1], w["knot"].shape[1]
        direct, levels = graph.sparse(x, tokens.direct), tokens.embedded
        category = np.unique(tokens.owner[levels], return_inverse=True)[1]
        targets = len(direct) + width * category[:, None] + np.arange(width)
        straight = graph.sparse(x, levels[:, None], targets, w["embedding"], plus=direct)
        numbers = graph.sparse(x, tokens.numbers.repeat(knots))
        bent = graph.threshold(numbers, w["sharpness"], w["knot"])
        return graph.join(straight, bent), bent


_DECODER = (
    *("expand", "expand_bias", "gate", "gate_bias", "contract", "contract_shift"),
    *("baseline", "profile", "onset", "ramp", "height"),
)


def _feed_forward(graph: Graph, w: Weights, state: range, shift: range) -> tuple[range, range]:
    """Add a gated layer of the state to both."""
    units = graph.silu(graph.dense(state, w["expand"]), w["expand_bias"])
    gated = graph.product(units, graph.dense(state, w["gate"], w["gate_bias"]))
    return (
        graph.dense(gated, w["contract"], plus=state),
        graph.dense(gated, w["contract_shift"], plus=shift),
    )


def _decode(graph: Graph, w: Weights, state: range, shift: range) -> range:
    """Let the state scale learned profiles over time, and move learned ramps along it."""
    scaled = graph.dense(state, w["profile"], w["baseline"], plus=shift, timed=True)
    return graph.ramps(graph.dense(state, w["onset"]), w["height"], w["ramp"], plus=scaled)

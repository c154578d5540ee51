"""The network: a token for each covariate, attention between them, and a decoder over time."""

from dataclasses import dataclass

import numpy as np

from hazardformer.models.model_file import Weights
from hazardformer.models.transformer.graph import Graph
from hazardformer.models.transformer.tokens import Tokens


@dataclass(frozen=True)
class Network:
    """Lays out the layers, given the places `w` of the named weights in their vector.

    Each cause has a state, which can change the course of its hazard, and a shift, which moves
    its logit alike at all times.
    """

    tokens: Tokens

    def graph(self, w: Weights) -> Graph:
        """Return the layers from the coded columns to each cause's logits."""
        graph = Graph(len(self.tokens.owner), w["baseline"].shape[-1])
        for k, (state, shift) in enumerate(self.states(graph, w)):
            # The state scales learned profiles over time, and moves learned ramps along it.
            scaled = graph.dense(state, w["profile"][k], w["baseline"][k], shift, timed=True)
            onset = graph.dense(state, w["onset"][k])
            graph.logits.append(graph.ramps(onset, w["height"][k], w["ramp"][k], plus=scaled))
        return graph

    def states(self, graph: Graph, w: Weights) -> list[tuple[range, range]]:
        """Return each cause's state and shift."""
        embedded = self.embed(graph, w)
        return [self.pool(graph, w, k, *embedded) for k in range(len(w["pool"]))]

    def pool(
        self, graph: Graph, w: Weights, k: int, features: range, bent: range
    ) -> tuple[range, range]:
        """Sum the tokens' features, and what attention adds, into cause k's state and shift."""
        state = graph.dense(features, w["pool"][k])
        shift = graph.dense(
            bent, w["bend"][k], plus=graph.dense(graph.columns, w["proportional"][k])
        )
        attended = self.attend(graph, w, k, features)
        return (
            graph.dense(attended, w["attended_to_state"][k], plus=state),
            graph.dense(attended, w["attended_to_shift"][k], plus=shift),
        )

    def embed(self, graph: Graph, w: Weights) -> tuple[range, range]:
        """Return all the tokens' features, and the soft thresholds among them."""
        tokens, x, width = self.tokens, graph.columns, w["embedding"].shape[1]
        direct, levels = graph.sparse(x, tokens.direct), tokens.embedded
        category = np.unique(tokens.owner[levels], return_inverse=True)[1]
        targets = len(direct) + width * category[:, None] + np.arange(width)
        straight = graph.sparse(x, levels[:, None], targets, w["embedding"], plus=direct)
        numbers = graph.sparse(x, tokens.numbers.repeat(w["knot"].shape[1]))
        bent = graph.threshold(numbers, w["sharpness"], w["knot"])
        return graph.join(straight, bent), bent

    def attend(self, graph: Graph, w: Weights, k: int, features: range) -> range:
        """Return, for each attending token i, query_i times the sum over j of pair_ji value_j."""
        query, value = (self.project(graph, w, features, w[name][k]) for name in ("query", "value"))
        return graph.product(query, graph.dense(value, w["pair"][k]))

    def project(self, graph: Graph, w: Weights, features: range, weight: np.ndarray) -> range:
        """Return one number for each attending token: a weighted sum of its own features."""
        own = self.tokens.features(w["embedding"].shape[1], w["knot"].shape[1])
        return graph.sparse(features, own.heard, own.speaker, weight)

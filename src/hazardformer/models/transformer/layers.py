"""The network of `network.py` as a graph of layers, which the kernels can run."""

from dataclasses import dataclass

import numpy as np

from hazardformer.models.transformer.graph import Graph, Places
from hazardformer.models.transformer.tokens import Tokens


@dataclass(frozen=True)
class Layers:
    """Builds the graph, given the places `w` of the named weights in their flat vector."""

    tokens: Tokens

    def graph(self, w: Places) -> Graph:
        """Return the layers from the coded columns to each cause's logits."""
        graph = Graph(len(self.tokens.of_column), steps=w["baseline"].shape[-1])
        for k, (state, shift) in enumerate(self.states_and_shifts(graph, w)):
            profiles = graph.dense(state, w["profile"][k], w["baseline"][k], shift, timed=True)
            onset = graph.dense(state, w["onset"][k])
            graph.logits.append(graph.ramps(onset, w["height"][k], w["ramp"][k], plus=profiles))
        return graph

    def states_and_shifts(self, graph: Graph, w: Places) -> list[tuple[range, range]]:
        """Return each cause's state and shift."""
        features, thresholds = self.features(graph, w)
        return [self.pool(graph, w, k, features, thresholds) for k in range(len(w["pool"]))]

    def features(self, graph: Graph, w: Places) -> tuple[range, range]:
        """Return all the tokens' features, and the soft thresholds among them."""
        tokens = self.tokens
        x = graph.columns
        direct = graph.sparse(x, tokens.direct)
        width = w["embedding"].shape[1]
        targets = len(direct) + width * tokens.embedded_category[:, None] + np.arange(width)
        linear = graph.sparse(x, tokens.embedded[:, None], targets, w["embedding"], plus=direct)
        numbers = graph.sparse(x, tokens.numbers.repeat(w["knot"].shape[1]))
        thresholds = graph.threshold(numbers, w["sharpness"], w["knot"])
        return graph.join(linear, thresholds), thresholds

    def pool(
        self, graph: Graph, w: Places, k: int, features: range, thresholds: range
    ) -> tuple[range, range]:
        """Sum the features and their pairwise interactions into cause k's state and shift."""
        state = graph.dense(features, w["pool"][k])
        proportional = graph.dense(graph.columns, w["proportional"][k])
        shift = graph.dense(thresholds, w["nonlinear"][k], plus=proportional)
        pairs = self.pairs(graph, w, k, features)
        return (
            graph.dense(pairs, w["pairs_to_state"][k], plus=state),
            graph.dense(pairs, w["pairs_to_shift"][k], plus=shift),
        )

    def pairs(self, graph: Graph, w: Places, k: int, features: range) -> range:
        """Return, for each paired token i, left[i] times the sum over j of pair[j, i] right[j]."""
        left = self.factor(graph, w, features, w["left"][k])
        right = self.factor(graph, w, features, w["right"][k])
        return graph.product(left, graph.dense(right, w["pair"][k]))

    def factor(self, graph: Graph, w: Places, features: range, weight: np.ndarray) -> range:
        """Return one number for each paired token: a weighted sum of its own features."""
        index = self.tokens.features(w["embedding"].shape[1], w["knot"].shape[1])
        return graph.sparse(features, index.pair_inputs, index.pair_tokens, weight)

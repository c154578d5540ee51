"""What each part of the Transformer buys: its error without it, and with parts that it lacks.

Usage: python benchmarks/parts.py
"""

import numpy as np
from resuming import CHECKPOINTS

from hazardformer import HazardTransformer
from hazardformer.common.jobs import Compute
from hazardformer.models.transformer.legacy import feed_forward
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.shrinkage import WIDE
from hazardformer.models.transformer.tokens import Tokens
from hazardformer.validation.study import Replicate, run_study

FAMILIES = ["paper", "interactions", "periodic", "spikes", "irrelevant", "registry"]
PEOPLE, REPEATS, SEED = 10_000, 2, 1


class Changed(Network):
    """A network with more weights, which `declare` adds for c causes."""

    def declare(self, prior, c, size):
        pass


def without(name, value=0.0):
    """Return a network in which these weights are fixed."""

    class Without(Changed):
        def declare(self, prior, c, size):
            prior.add("fixed", prior.places[name].shape, -np.inf, mean=value)

        def graph(self, w):
            return super().graph(w | {name: w["fixed"]})

    return Without


class FeedForward(Changed):
    """A gated feed-forward layer after the pooling."""

    def declare(self, prior, c, size):
        q, h, group = size.width, 8, prior.groups
        unit, part = group(c, 1, h), group(c, 1, 1, spread=WIDE)
        prior.add("expand", (c, q, h), -0.5, unit, start=0.8)
        prior.add("expand_bias", (c, 1, h), -0.5, unit, start=0.8)
        prior.add("gate", (c, q, h), -0.5, unit)
        prior.add("gate_bias", (c, 1, h), -np.inf, mean=1)
        prior.add("contract", (c, h, q), -1.5, part, unit.mT, group(c, 1, q))
        prior.add("contract_shift", (c, h, 1), -1.5, part, unit.mT, group(c, 1, 1))

    def pool(self, graph, w, k, features, bent):
        return feed_forward(graph, w, k, *super().pool(graph, w, k, features, bent))


class SoftmaxPooling(Changed):
    """Each cause's query weighs the tokens, by a softmax of scores that each has on its own."""

    def declare(self, prior, c, size):
        p, own = len(self.tokens), self.tokens.features(size.embedding, size.knots)
        each = prior.groups(c, p)[:, own.owner[own.heard]]
        prior.add("score", each.shape, -2.0, prior.groups(c, 1, spread=WIDE), each)
        prior.add("count", own.owner.shape, -np.inf, mean=p)

    def pool(self, graph, w, k, features, bent):
        own = self.tokens.features(w["embedding"].shape[1], w["knot"].shape[1])
        shares = graph.softmax(self.project(graph, w, features, w["score"][k]), len(self.tokens))
        weighed = graph.product(features, graph.sparse(shares, own.owner, weight=w["count"]))
        return super().pool(graph, w, k, weighed, graph.sparse(weighed, np.flatnonzero(own.bent)))


class DotProduct(Changed):
    """Self-attention as usual: a softmax over the dot products of queries and keys, two wide."""

    def declare(self, prior, c, size):
        p, heard = len(self.tokens), prior.places["query"].shape[1]
        speaker = self.tokens.features(size.embedding, size.knots).speaker
        each = prior.groups(c, 2, 1, p, spread=1.2)[..., speaker]
        prior.add("query_and_key", (c, 2, 2, heard), -0.7, each, start=0.5)
        prior.add("gain", (c, p), -1.0, prior.groups(c, 1, spread=WIDE), prior.groups(c, p))

    def attend(self, graph, w, k, features):
        p = len(self.tokens)
        i, j = np.divmod(np.arange(p * p), p)
        first, second = (
            graph.product(
                graph.sparse(self.project(graph, w, features, query), i),
                graph.sparse(self.project(graph, w, features, key), j),
            )
            for query, key in w["query_and_key"][k].swapaxes(0, 1)
        )
        attention = graph.softmax(graph.sparse(second, np.arange(p * p), plus=first), p)
        values = graph.sparse(self.project(graph, w, features, w["value"][k]), j)
        attended = graph.sparse(graph.product(attention, values), np.arange(p * p), i)
        return graph.sparse(attended, np.arange(p), weight=w["gain"][k])


class SoftmaxOfPairs(Changed):
    """Our scores through a softmax, scaled so that it equals our attention where they are small."""

    def declare(self, prior, c, size):
        p = len(self.tokens)
        prior.add("count", (p, p), -np.inf, mean=p)
        prior.add("minus", (p, p), -np.inf, mean=-1)

    def attend(self, graph, w, k, features):
        p = len(self.tokens)
        i, j = np.divmod(np.arange(p * p), p)
        query, value = (self.project(graph, w, features, w[name][k]) for name in ("query", "value"))
        attention = graph.softmax(graph.sparse(query, i, weight=w["pair"][k]), p)
        terms, even = (
            graph.product(attention, graph.sparse(value, j)),
            graph.dense(value, w["minus"]),
        )
        return graph.sparse(terms, np.arange(p * p), i, w["count"], plus=even)


def transformer(kind):
    class Variant(HazardTransformer):
        def _network(self, attending):
            return kind(Tokens.of(self.preprocessor_, attending))

        def _prior(self, tokens, size, rows):
            prior = super()._prior(tokens, size, rows)
            kind(tokens).declare(prior, len(self.causes_), size)
            return prior

    return Variant()


VARIANTS = {
    "as it is": Changed,
    "without attention": without("pair"),
    "without thresholds": without("sharpness", -20),
    "without profiles": without("profile"),
    "without ramps": without("height"),
    "with a feed-forward layer": FeedForward,
    "with softmax pooling": SoftmaxPooling,
    "softmax over the pair scores": SoftmaxOfPairs,
    "dot-product self-attention": DotProduct,
}

if __name__ == "__main__":
    jobs = [
        (Replicate(name, family, PEOPLE, repeat, SEED), transformer(kind))
        for name, kind in VARIANTS.items()
        for family in FAMILIES
        for repeat in range(REPEATS)
    ]
    errors = run_study(jobs, Compute(), CHECKPOINTS).query("time.isna()")
    for metric in ("risk_mae", "hazard_mae"):
        own = errors[errors["metric"] == metric]
        table = own.pivot_table("value", "model", "family", sort=False)
        ratios = table / table.loc["as it is"]
        ratios["mean"] = np.exp(np.log(ratios).mean(axis=1))
        print(f"\n{metric}, over that of the network as it is\n{ratios.round(2).to_string()}")

"""What each part of the Transformer buys: its error without it, and with parts that it lacks.

The added parts have priors of the same kind as the network's own.

Usage: python benchmarks/parts.py
"""

import numpy as np
from resuming import CHECKPOINTS

from hazardformer import HazardTransformer
from hazardformer.common.jobs import Compute
from hazardformer.models.transformer.layers import Layers
from hazardformer.models.transformer.legacy import feed_forward
from hazardformer.models.transformer.priors import part_groups
from hazardformer.validation.study import Replicate, run_study

FAMILIES = ["paper", "interactions", "periodic", "spikes", "irrelevant", "registry"]
PEOPLE = 10_000
REPEATS = 2
SEED = 1
FIXED = -np.inf  # the log scale of a weight that stays at its mean


class Changed(Layers):
    """A network with more weights, which `declare` adds to the prior."""

    def declare(self, prior, causes, size):
        pass


def without(name, value=0.0):
    """Return a network in which these weights are fixed."""

    class Without(Changed):
        def declare(self, prior, causes, size):
            prior.add("fixed", prior.places[name].shape, FIXED, mean=value)

        def graph(self, w):
            return super().graph(w | {name: w["fixed"]})

    return Without


class FeedForward(Changed):
    """A gated feed-forward layer after the pooling."""

    units = 8

    def declare(self, prior, causes, size):
        by_unit = prior.groups(causes, 1, self.units)
        inward = (causes, size.width, self.units)
        prior.add("expand", inward, -0.5, [by_unit], start=0.8)
        prior.add("expand_bias", by_unit.shape, -0.5, [by_unit], start=0.8)
        prior.add("gate", inward, -0.5, [by_unit])
        prior.add("gate_bias", by_unit.shape, FIXED, mean=1)
        shared = [part_groups(prior, causes, 1, 1), by_unit.mT]
        for name, outputs in {"contract": size.width, "contract_shift": 1}.items():
            groups = [*shared, prior.groups(causes, 1, outputs)]
            prior.add(name, (causes, self.units, outputs), -1.5, groups)

    def pool(self, graph, w, k, features, thresholds):
        return feed_forward(graph, w, k, *super().pool(graph, w, k, features, thresholds))


class SoftmaxPooling(Changed):
    """Each cause weighs the tokens, by a softmax of scores that each token has on its own."""

    def declare(self, prior, causes, size):
        count = len(self.tokens)
        index = self.tokens.features(size.embedding, size.knots)
        by_token = prior.groups(causes, count)[:, index.token[index.pair_inputs]]
        prior.add("score", by_token.shape, -2.0, [part_groups(prior, causes, 1), by_token])
        prior.add("count", index.token.shape, FIXED, mean=count)

    def pool(self, graph, w, k, features, thresholds):
        index = self.tokens.features(w["embedding"].shape[1], w["knot"].shape[1])
        shares = graph.softmax(self.factor(graph, w, features, w["score"][k]), len(self.tokens))
        weighted = graph.product(features, graph.sparse(shares, index.token, weight=w["count"]))
        thresholds = graph.sparse(weighted, np.flatnonzero(index.is_threshold))
        return super().pool(graph, w, k, weighted, thresholds)


class DotProduct(Changed):
    """Self-attention as usual: a softmax over the dot products of queries and keys, two wide."""

    def declare(self, prior, causes, size):
        count = len(self.tokens)
        tokens = self.tokens.features(size.embedding, size.knots).pair_tokens
        by_token = prior.groups(causes, 2, 1, count, spread=1.2)[..., tokens]
        prior.add("query_and_key", (causes, 2, 2, len(tokens)), -0.7, [by_token], start=0.5)
        groups = [part_groups(prior, causes, 1), prior.groups(causes, count)]
        prior.add("gain", (causes, count), -1.0, groups)

    def pairs(self, graph, w, k, features):
        count = len(self.tokens)
        cells = np.arange(count**2)
        i, j = np.divmod(cells, count)
        first, second = (
            graph.product(
                graph.sparse(self.factor(graph, w, features, query), i),
                graph.sparse(self.factor(graph, w, features, key), j),
            )
            for query, key in w["query_and_key"][k].swapaxes(0, 1)
        )
        attention = graph.softmax(graph.sparse(second, cells, plus=first), count)
        values = graph.sparse(self.factor(graph, w, features, w["right"][k]), j)
        attended = graph.sparse(graph.product(attention, values), cells, i)
        return graph.sparse(attended, np.arange(count), weight=w["gain"][k])


class SoftmaxOfPairs(Changed):
    """The pairs' scores through a softmax, scaled to equal the pairwise layer if they are small."""

    def declare(self, prior, causes, size):
        count = len(self.tokens)
        prior.add("count", (count, count), FIXED, mean=count)
        prior.add("minus", (count, count), FIXED, mean=-1)

    def pairs(self, graph, w, k, features):
        count = len(self.tokens)
        cells = np.arange(count**2)
        i, j = np.divmod(cells, count)
        left = self.factor(graph, w, features, w["left"][k])
        right = self.factor(graph, w, features, w["right"][k])
        attention = graph.softmax(graph.sparse(left, i, weight=w["pair"][k]), count)
        terms = graph.product(attention, graph.sparse(right, j))
        return graph.sparse(terms, cells, i, w["count"], plus=graph.dense(right, w["minus"]))


def transformer(changed):
    class Variant(HazardTransformer):
        def _layers(self, tokens):
            return changed(tokens)

        def _prior(self, priors):
            prior = priors.mixture()
            changed(priors.tokens).declare(prior, priors.causes, priors.size)
            return prior

    return Variant()


VARIANTS = {
    "as it is": Changed,
    "without pairwise interactions": without("pair"),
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

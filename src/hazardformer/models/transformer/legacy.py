"""Reading the saved models of formats 1 to 3, so that they predict as they did.

Format 3 has the present network, under other names for some weights. Formats 1 and 2 have the
present decoder in another layout. Before it, each coded column was a token, a softmax over the
tokens pooled them, and a gated feed-forward layer followed.

All three may merge their draws to predict faster. Their limits are symmetric in the log odds, and
format 3 widens them by a saved factor and margin.
"""

import numpy as np
from scipy.special import erf, erfinv, expit

from hazardformer.models.model_file import Weights
from hazardformer.models.transformer.graph import Graph, Places, clock
from hazardformer.models.transformer.layers import Layers
from hazardformer.models.transformer.priors import time_basis
from hazardformer.models.transformer.tokens import VISIT_HEADS
from hazardformer.survival.grid import TimeGrid

_NAMES_OF_FORMAT_3 = {
    "attending": "paired",
    "query": "left",
    "value": "right",
    "attended_to_shift": "pairs_to_shift",
    "attended_to_state": "pairs_to_state",
    "bend": "nonlinear",
}
# Formats 1 and 2 saved these weights less their prior means.
_MEAN_SHARPNESS = 0.5
_MEAN_KNOTS = [-0.6, 0.6]


def is_format_1_to_3(saved: Weights) -> bool:
    """Tell whether these weights are of any older format."""
    return "blend" in saved


def is_format_1_or_2(saved: Weights) -> bool:
    """Tell whether these weights are those of `AttentionPooling`."""
    return "straight" in saved


def with_present_names(saved: Weights) -> Weights:
    """Rename the weights of format 3. Those of other formats are returned as they are."""
    if "attending" not in saved:
        return saved
    return {_NAMES_OF_FORMAT_3.get(name, name): array for name, array in saved.items()}


def merged(draws: Weights, chains: int, blend: int) -> Weights:
    """Average each `blend` successive draws of a chain. The draws are saved round by round."""
    if blend == 1:
        return draws
    result = {}
    for name, array in draws.items():
        rounds = array.reshape(len(array) // chains, chains, *array.shape[1:])
        means = [rounds[first : first + blend].mean(0) for first in range(0, len(rounds), blend)]
        result[name] = np.concatenate(means)
    return result


def widened_level(level: float, factor: float) -> float:
    """Return the level whose normal limits are `factor` times as far out."""
    if not 0 < level < 1:
        return level  # which is refused later
    return min(erf(factor * erfinv(level)), 1 - 1e-15)


def from_format_1_or_2(old: Weights, log_rate: np.ndarray, grid: TimeGrid) -> Weights:
    """Convert draws of the weights to those that `AttentionPooling` reads."""
    draws, causes, width, tokens = old["straight"].shape
    basis = time_basis(grid)
    bias = old["onset_bias"]
    # These ramps were centred on their mean over the steps. The kernels centre them on the middle.
    ramp = bias + old["pace"] * clock(len(grid.ends))
    mean_of_ramp = (ramp * expit(ramp)).mean(-1, keepdims=True)
    recentring = old["height"] @ (bias * expit(bias) - mean_of_ramp)
    baseline = old["baseline"] @ basis + log_rate[:, None, None] + np.log(grid.widths) + recentring
    curved = tokens * old["curved"].reshape(draws, causes, width + 1, -1).mT
    return {
        "visit_query": old["visit_query"] + VISIT_HEADS,
        "sharpness": old["sharpness"][..., 0] + _MEAN_SHARPNESS,
        "knot": old["knot"][..., 0] + _MEAN_KNOTS,
        "query": old["query"],
        "proportional": old["proportional"].mT,
        "pool": np.concatenate([tokens * old["straight"].mT, curved[..., :-1]], axis=2),
        "nonlinear": curved[..., -1:],
        "expand": old["expand"].mT,
        "expand_bias": old["expand_bias"].mT,
        "gate": old["gate"].mT,
        "gate_bias": np.ones_like(old["expand_bias"].mT),
        "contract": old["contract"].mT[..., :-1],
        "contract_shift": old["contract"].mT[..., -1:],
        "onset": old["onset"].mT,
        "ramp": np.concatenate([bias.mT, old["pace"].mT], axis=2),
        "height": old["height"],
        "profile": old["profile"] @ basis,
        "baseline": baseline,
    }


class AttentionPooling(Layers):
    """The network of formats 1 and 2."""

    def states_and_shifts(self, graph: Graph, w: Places) -> list[tuple[range, range]]:
        x = graph.columns
        each_twice = np.arange(len(x)).repeat(2)
        thresholds = graph.threshold(graph.sparse(x, each_twice), w["sharpness"], w["knot"])
        results = []
        for k in range(len(w["pool"])):
            scores = graph.sparse(thresholds, np.arange(len(thresholds)), each_twice, w["query"][k])
            attention = graph.softmax(scores, len(x) or 1)
            nonlinear = graph.product(thresholds, graph.sparse(attention, each_twice))
            state = graph.dense(graph.join(graph.product(x, attention), nonlinear), w["pool"][k])
            proportional = graph.dense(x, w["proportional"][k])
            shift = graph.dense(nonlinear, w["nonlinear"][k], plus=proportional)
            results.append(feed_forward(graph, w, k, state, shift))
        return results


def feed_forward(
    graph: Graph, w: Places, k: int, state: range, shift: range
) -> tuple[range, range]:
    """Add a gated layer of cause k's state to its state and its shift."""
    units = graph.silu(graph.dense(state, w["expand"][k]), w["expand_bias"][k])
    gated = graph.product(units, graph.dense(state, w["gate"][k], w["gate_bias"][k]))
    return (
        graph.dense(gated, w["contract"][k], plus=state),
        graph.dense(gated, w["contract_shift"][k], plus=shift),
    )

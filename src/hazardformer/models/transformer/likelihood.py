"""What the chains need of a graph on the training rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from hazardformer.models.threads import Spread
from hazardformer.models.transformer.graph import Graph
from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.passes import (
    Logits,
    Rows,
    likelihood_gradient,
    likelihood_gradient_in_torch,
)

# From this many weights times rows in a batch, two halves of the chains are worth a thread each.
_WORTH_THREADS = 1_000_000


def gradient_function(
    graph: Graph, rows: Rows, worth: np.ndarray, device: torch.device, spread: Spread
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return the function from each chain's weights and chosen rows to its gradient."""
    if device.type != "cpu":
        return partial(likelihood_gradient_in_torch, graph, device, rows, worth)
    of_chains = partial(likelihood_gradient, graph.program(), rows, worth)

    def gradient(weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        if weights.shape[1] * chosen.shape[1] < _WORTH_THREADS:
            return of_chains(weights, chosen)
        halves = [slice(len(weights) // 2), slice(len(weights) // 2, None)]
        return np.vstack(spread(lambda own: of_chains(weights[own], chosen[own]), halves))

    return gradient


def probe_function(graph: Graph, rows: Rows) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function from weights to a few rows' log odds over the mean follow-up."""
    x = torch.tensor(rows.x[np.linspace(0, len(rows.x) - 1, LANES, dtype=int)].T[None])
    program, exposure = graph.program(), rows.exposure.mean(0)

    def log_odds(weights: np.ndarray) -> np.ndarray:
        return np.log(exposure @ np.exp(Logits.apply(x, program, weights).numpy().clip(-30, 30)))

    return log_odds

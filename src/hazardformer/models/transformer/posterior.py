"""Predicting from a sample of the weights' posterior."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.model_file import Weights
from hazardformer.models.transformer import legacy
from hazardformer.models.transformer.network import Network
from hazardformer.models.transformer.passes import Logits
from hazardformer.models.transformer.tokens import VISIT_HEADS, columns
from hazardformer.survival.grid import TimeGrid

NOT_DRAWN = ("attending", "blend", "level", "r_hat", "updates", "widening")
_AT_A_TIME = 4096  # draws times people, whose logits stay in the cache


class Posterior:
    """A network under each saved draw, or the mean of each `blend` successive ones of a chain.

    The draws come round by round, one from each chain.
    """

    def __init__(
        self, network: Network, grid: TimeGrid, saved: Weights, chains: int, blend: int = 1
    ) -> None:
        self._arguments = network, grid, saved, chains
        weights = {
            name: _merged(draws, chains, blend)
            for name, draws in saved.items()
            if name not in NOT_DRAWN
        }
        if legacy.is_legacy(saved):
            network = legacy.AttentionPooling(network.tokens)
            weights = legacy.migrated(weights, saved["level"], grid)
        self._queries = torch.tensor(weights.pop("visit_query", VISIT_HEADS[None, None]))
        places, size = {}, 0
        for name, (first, *_) in weights.items():
            places[name], size = (
                size + np.arange(first.size).reshape(first.shape),
                size + first.size,
            )
        flat = [draws.reshape(len(draws), -1) for draws in weights.values()]
        self._weights = np.ascontiguousarray(np.hstack(flat), np.float32)
        self._program = network.graph(places).program()

    @cached_property
    def unblended(self) -> "Posterior":
        """The network under each draw."""
        return Posterior(*self._arguments)

    def logits(self, *tensors: Tensor) -> Iterator[Tensor]:
        """Yield the logits (draws, causes, steps, people), for some draws at a time."""
        x, count = columns(self._queries, *tensors), max(_AT_A_TIME // max(len(tensors[0]), 1), 1)
        for first in range(0, len(self._weights), count):
            some = slice(first, first + count)
            yield Logits.apply(x[some] if len(x) > 1 else x, self._program, self._weights[some])

    def __call__(self, *tensors: Tensor) -> Tensor:
        """Return the hazards (people, causes, steps) whose risks are the mean of the draws' risks.

        The plain mean of hazards would overstate risks wherever the draws disagree.
        """
        struck = spared = torch.zeros((), dtype=torch.float64)
        for logits in self.logits(*tensors):
            odds = odds_from_logits(logits)
            # The floor keeps late hazards defined for those with no chance of getting there.
            survival = (1 + odds.sum(1, keepdim=True)).reciprocal().cumprod(2) + 1e-20
            struck = struck + (odds * survival).sum(0).double()
            spared = spared + survival.sum(0).double()
        return (struck / (struck.sum(0) + spared)).movedim(2, 0).contiguous()


def _merged(draws: np.ndarray, chains: int, blend: int) -> np.ndarray:
    if blend == 1:
        return draws
    rounds = draws.reshape(len(draws) // chains, chains, *draws.shape[1:])
    return np.concatenate([rounds[at : at + blend].mean(0) for at in range(0, len(rounds), blend)])


def odds_from_logits(logits: Tensor) -> Tensor:
    """Return each cause's odds against "no event". On a CPU `exp` is slow, most of all near 0."""
    return (logits * math.log2(math.e)).clamp_(-50, 50).exp2_()

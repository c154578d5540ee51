"""Predicting from a sample of the weights' posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.training import odds_from_logits
from hazardformer.models.transformer.network import Network, Weights

_AT_A_TIME = 8  # sets of weights


@dataclass(frozen=True)
class Posterior:
    """A network and its saved arrays, whose draws come round by round, one from each chain."""

    network: Network
    arrays: dict[str, np.ndarray]
    chains: int

    def members(self, blend: int = 1) -> list[Callable[..., Tensor]]:
        """Return functions from inputs to logits, each under a few sets of weights.

        Each set is the mean of `blend` successive draws of one chain.
        """
        weights = {name: torch.tensor(a) for name, a in self.arrays.items() if name != "blend"}
        level = weights.pop("level")
        if blend > 1:
            weights = {name: self._merged(draws, blend) for name, draws in weights.items()}

        def logits(chosen: Weights, *tensors: Tensor) -> Tensor:
            return self.network.logits(chosen, level, *(tensor[None] for tensor in tensors))

        return [
            partial(logits, {name: weight[some] for name, weight in weights.items()})
            for some in torch.arange(len(weights["baseline"])).split(_AT_A_TIME)
        ]

    def predictive(self, blend: int) -> Callable[..., Tensor]:
        """Return the function to the hazards whose risks are the mean of the members' risks.

        The plain mean of hazards would overstate risks wherever the members disagree.
        """
        members = self.members(blend)

        def hazards(*tensors: Tensor) -> Tensor:
            struck = spared = torch.zeros(())
            for logits in members:
                odds = odds_from_logits(logits(*tensors).movedim(1, 3))
                # The floor keeps late hazards defined for those with no chance of getting there.
                survival = (1 + odds.sum(1, keepdim=True)).reciprocal().cumprod(2) + 1e-20
                struck, spared = struck + (odds * survival).sum(0), spared + survival.sum(0)
            struck = struck.double()
            return (struck / (struck.sum(0) + spared)).movedim(2, 0).contiguous()

        return hazards

    def _merged(self, draws: Tensor, blend: int) -> Tensor:
        rounds = draws.unflatten(0, (len(draws) // self.chains, self.chains))
        return torch.cat([run.mean(0) for run in rounds.split(blend)])

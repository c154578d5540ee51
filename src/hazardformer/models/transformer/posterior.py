"""Predicting from draws of the weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from hazardformer.models.attributions import gradient_of_each
from hazardformer.models.interval_limits import log_odds, normal_limits
from hazardformer.models.model_file import Weights
from hazardformer.models.transformer.graph import Program
from hazardformer.models.transformer.history_reader import HistoryReader
from hazardformer.models.transformer.layers import Layers
from hazardformer.models.transformer.passes import (
    LARGEST_LOGIT,
    logits_of_draws,
    pull_back,
    summed_chances,
)
from hazardformer.models.transformer.tokens import VISIT_HEADS, input_columns

_AT_A_TIME = 4096  # draws times people, whose logits stay in the processor's cache
_HIGHEST_DRAWN_LEVEL = 0.95  # 64 draws are too few to show the quantiles of a higher level


class Posterior:
    """A network under each of some draws of its weights, which are named arrays (draws, ...).

    Its causes are the network's `outputs`, which must compete with each other.
    """

    def __init__(
        self,
        layers: Layers,
        draws: Weights,
        reader: HistoryReader | None = None,
        outputs: slice = slice(None),
    ) -> None:
        self.reader = reader
        draws = dict(draws)
        self._visit_heads = torch.tensor(draws.pop("visit_query", VISIT_HEADS[None, None]))
        places = {}
        size = 0
        for name, array in draws.items():
            places[name] = size + np.arange(array[0].size).reshape(array.shape[1:])
            size += array[0].size
        flat = [array.reshape(len(array), -1) for array in draws.values()]
        self._weights = np.ascontiguousarray(np.hstack(flat), np.float32)
        program = layers.graph(places).program()
        self._program = program._replace(logits=program.logits[outputs])

    def __call__(self, *tensors: Tensor) -> Tensor:
        """Return the hazards (people, causes, steps) whose risks are the mean of the draws' risks.

        The plain mean of the hazards would overstate risks wherever the draws disagree.
        """
        return _hazards(SummedChances.apply(self._program, self._weights, *self._inputs(*tensors)))

    def gradients(
        self, risks: Callable[[Tensor], Tensor], moving: Sequence[Tensor], fixed: Sequence[Tensor]
    ) -> list[Tensor]:
        """Differentiate the `risks` of the hazards by each moving tensor: (risks, people, ...).

        torch would run the network again for each risk. Here one run serves them all.
        """
        moving = [tensor.requires_grad_() for tensor in moving]
        inputs = self._inputs(*moving, *fixed)
        arguments = (self._program, self._weights, *map(_array, inputs))
        chances = torch.from_numpy(summed_chances(*arguments)).requires_grad_()
        (by_chances,) = gradient_of_each(risks(_hazards(chances)), [chances])
        by_inputs = map(torch.from_numpy, pull_back(*arguments, _array(by_chances)))
        # These sums have the gradients of the risks, so torch can do the rest of the chain rule.
        terms = [(by * own).sum((1, 2)) for by, own in zip(by_inputs, inputs, strict=True)]
        return gradient_of_each(torch.add(*terms).T, moving)

    def hazards_of_draws(self, *tensors: Tensor) -> Iterator[np.ndarray]:
        """Yield the hazards (draws, people, causes, steps), for some draws at a time."""
        for odds in self.odds(*self._inputs(*tensors)):
            odds = odds.double()
            yield (odds / (1 + odds.sum(1, keepdim=True))).movedim(3, 1).numpy()

    def odds(self, x: Tensor, shifts: Tensor | None = None) -> Iterator[Tensor]:
        """Yield each cause's odds against no event (draws, causes, steps, people), likewise.

        `x` is (draws or 1, columns, people). The draws take turns with the encoders' `shifts`
        (encoders, causes, people), so that intervals show their disagreement too.
        """
        count = max(_AT_A_TIME // max(x.shape[2], 1), 1)
        for first in range(0, len(self._weights), count):
            some = slice(first, first + count)
            own = _array(x[some] if len(x) > 1 else x)
            logits = torch.from_numpy(logits_of_draws(self._program, self._weights[some], own))
            if shifts is not None:
                logits = logits + shifts[(first + torch.arange(len(logits))) % len(shifts), :, None]
            bounded = logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT)
            yield bounded.mul_(math.log2(math.e)).exp2_()  # on a CPU, exp2 is faster than exp

    def _inputs(self, x: Tensor, *history: Tensor) -> tuple[Tensor, Tensor]:
        """Return the network's columns, and the encoders' shifts, which are 0 without encoders."""
        shifts = None
        if self.reader is None:
            columns = input_columns(self._visit_heads, x, *history)
        else:
            columns, shifts = self.reader.network_inputs(x, history[0][..., 0])
            columns = columns.T[None]
        if shifts is None:
            shifts = columns.new_zeros(1, len(self._program.logits), len(x))
        return columns, shifts


class SummedChances(torch.autograd.Function):
    """`summed_chances`, which torch can differentiate by the columns and the shifts."""

    @staticmethod
    def forward(
        context: Any, program: Program, weights: np.ndarray, x: Tensor, shifts: Tensor
    ) -> Tensor:
        context.arguments = (program, weights, _array(x), _array(shifts))
        return torch.from_numpy(summed_chances(*context.arguments))

    @staticmethod
    def backward(context: Any, by_chances: Tensor) -> tuple[None, None, Tensor, Tensor]:
        by_x, by_shifts = pull_back(*context.arguments, _array(by_chances[None]))
        return None, None, torch.from_numpy(by_x[0]), torch.from_numpy(by_shifts[0])


def _hazards(chances: Tensor) -> Tensor:
    """Return the hazards (people, causes, steps) that follow from `summed_chances`."""
    chances = chances.double()
    return (chances[:-1] / chances.sum(0)).movedim(2, 0).contiguous()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def quantile_limits(
    estimate: np.ndarray, drawn: np.ndarray, other_error: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the equal-tailed posterior interval of a probability, from draws of its log odds.

    Each limit's distance from the estimate is treated as that of a normal distribution. So it can
    be combined with an independent standard error, and extended to the highest levels.
    """
    drawn_level = level if 0 < level < _HIGHEST_DRAWN_LEVEL else _HIGHEST_DRAWN_LEVEL
    tail = (1 - drawn_level) / 2
    low, high = np.quantile(drawn, [tail, 1 - tail], axis=0) - log_odds(estimate)
    z = ndtri(1 - tail)
    lower, _ = normal_limits(estimate, np.hypot(low.clip(max=0) / z, other_error), level)
    _, upper = normal_limits(estimate, np.hypot(high.clip(min=0) / z, other_error), level)
    return lower, upper

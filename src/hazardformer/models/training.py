"""The batches and the likelihoods of the neural models."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from hazardformer.common.errors import FitError
from hazardformer.models.threads import CPU


def pick_device(name: str) -> torch.device:
    """Resolve "auto" to the GPU where there is one that works."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    try:
        return torch.ones(1, device="cuda" if name == "auto" else name).device
    except (AssertionError, RuntimeError) as error:  # no CUDA in this torch; a broken driver
        if name == "auto":
            return CPU
        raise FitError(f"the device {name} cannot be used: {error}") from error


def batches(rows: int, batch: int) -> Iterator[Tensor]:
    """Yield batches of shuffled row numbers without end."""
    while True:
        yield from torch.randperm(rows).tensor_split(max(1, rows // batch))


def hazard_from_logits(logits: Tensor) -> Tensor:
    """Take a softmax over the causes and "no event": (..., causes, steps) to the same shape."""
    return F.pad(logits, (0, 0, 1, 0)).softmax(-2)[..., 1:, :]


def odds_from_logits(logits: Tensor) -> Tensor:
    """Return each cause's odds against "no event". On a CPU `exp` is slow, most of all near 0."""
    return (logits * math.log2(math.e)).clamp_(-50, 50).exp2_()


@torch.no_grad()
def multinomial_gradient(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Differentiate minus the log-likelihood of which cause, if any, struck in each step lived."""
    odds = odds_from_logits(logits)
    return odds.mul_(exposure.unsqueeze(-2) / (1 + odds.sum(-2, keepdim=True))).sub_(events)


def collapsed_loss(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return minus the paper's equation 5, which takes each cause as a yes or no of its own."""
    hazard = hazard_from_logits(logits).clamp(1e-9, 1 - 1e-6)
    return -(events * hazard.log() + (exposure[..., None, :] - events) * (-hazard).log1p()).sum()

"""The training loop and the likelihoods of the neural models."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

_TORCH_STATE = threading.RLock()


class Optimiser(Protocol):
    def zero_grad(self) -> None: ...

    def step(self) -> object: ...


@contextmanager
def reproducible(seed: int | None) -> Iterator[None]:
    """Seed torch and hold it to one thread, so the machine's core count changes no result."""
    with _TORCH_STATE, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.seed() if seed is None else torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def pick_device(name: str) -> torch.device:
    """Resolve "auto" to the GPU where there is one."""
    return torch.device(name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu")


def train(
    loss: Callable[[Tensor], Tensor], optimiser: Optimiser, rows: int, batch: int, members: int = 1
) -> Iterator[None]:
    """Update on shuffled batches without end, yielding after each update.

    `loss` takes row numbers of shape (members, batch): each member has its own order.
    """
    # Freeing one large block teaches glibc to keep an update's memory rather than return it to
    # the system each time, which can otherwise take a third of the time.
    torch.empty(31 << 20, dtype=torch.uint8)
    while True:
        order = torch.stack([torch.randperm(rows) for _ in range(members)])
        for chosen in order.tensor_split(max(1, rows // batch), dim=1):
            optimiser.zero_grad()
            loss(chosen).backward()
            optimiser.step()
            yield


def hazard_from_logits(logits: Tensor) -> Tensor:
    """Take a softmax over the causes and "no event": (..., causes, steps) to the same shape."""
    return F.pad(logits, (0, 0, 1, 0)).softmax(-2)[..., 1:, :]


def multinomial_loss(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return minus the log-likelihood of which cause, if any, struck in each step lived."""
    logits = logits.clamp(max=30)
    return (logits.exp().sum(-2).log1p() * exposure).sum() - (logits * events).sum()


def collapsed_loss(logits: Tensor, exposure: Tensor, events: Tensor) -> Tensor:
    """Return minus the paper's equation 5, which takes each cause as a yes or no of its own."""
    hazard = hazard_from_logits(logits).clamp(1e-9, 1 - 1e-6)
    return -(events * hazard.log() + (exposure[..., None, :] - events) * (-hazard).log1p()).sum()

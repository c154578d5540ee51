"""Running the chains: their batches, their schedule, and when they stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.prior import Prior

DRAWS_PER_CHAIN = 16


@dataclass(frozen=True)
class Schedule:
    """The most updates, the rows in a batch, and the first and the settled step size."""

    updates: int
    batch: int
    first_rate: float
    rate: float

    @classmethod
    def of(cls, rows: int, updates: int | None, rate: float) -> Self:
        """Take more and finer steps on larger batches as the cohort grows."""
        growth = min(max(rows / 4000, 1) ** 0.5, 6)
        batch = min(LANES * round(2 * growth), rows)
        return cls(updates or int(2000 * growth**0.75), batch, rate, rate / 1.3 / growth**1.15)


def sample(
    prior: Prior,
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: int,
    chains: int,
    schedule: Schedule,
    random: np.random.Generator,
) -> tuple[np.ndarray, int]:
    """Return draws of the weights, round by round, and the updates that they took."""
    sampler, updates = Langevin(prior.initial(chains, random), random), schedule.updates
    kept, draws = set(np.linspace(updates // 2, updates, DRAWS_PER_CHAIN, dtype=int)), []
    for done, chosen in enumerate(
        islice(_batches(rows, schedule.batch, chains, random), updates), 1
    ):
        weights, scales = prior.weights(sampler.coordinates)
        if done in kept:
            draws.append(weights)
        # Heat up and slow down over the first half, then sample.
        settled = min(2 * done / updates, 1)
        rate = schedule.first_rate * (schedule.rate / schedule.first_rate) ** settled
        pulled = prior.pull_back(gradient(weights, chosen), sampler.coordinates, scales)
        sampler.step(pulled, rate * min(done / 30, 1), min(settled / 0.6, 1))
    return np.concatenate(draws), updates


def _batches(
    rows: int, batch: int, chains: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield sorted row numbers (chains, batch) without end. Each chain has its own shuffles."""
    passes = -(-32 * batch // rows)
    numbers = np.tile(np.arange(rows, dtype=np.int32), (chains, passes, 1))
    while True:
        order = random.permuted(numbers, axis=2).reshape(chains, -1)
        whole = order[:, : order.shape[1] // batch * batch].reshape(chains, -1, batch)
        yield from np.sort(whole.swapaxes(0, 1).copy())

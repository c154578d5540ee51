"""Running the chains: their batches, their schedule, and when they stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.prior import Prior

DRAWS_PER_CHAIN = 16
AGREED = 1.06  # split R-hat
_ROUNDS, _CHECKS = 48, (16, 24, 32, 40)


@dataclass(frozen=True)
class Schedule:
    """The most updates, the rows in a batch, the first and the settled step size.

    The chains settle over the first half of the updates, and heat up over a share `cool` of those.
    """

    updates: int
    batch: int
    first_rate: float
    rate: float
    cool: float

    @classmethod
    def of(cls, rows: int, events: float, updates: int | None, rate: float) -> Self:
        """Take more and finer steps on larger batches as the cohort grows.

        A cool chain finds weak effects, and on few events also effects that are not there.
        """
        growth = min(max(rows / 4000, 1) ** 0.5, 6)
        batch, cool = min(LANES * round(2 * growth), rows), min(max(events / 1500, 0.25), 0.8)
        updates = updates or int(2000 * growth**0.4)
        return cls(updates, batch, rate, rate / 1.3 / growth**1.15, cool)

    def at(self, done: int) -> tuple[float, float]:
        """Return the step size and the temperature of an update."""
        settled = min(2 * done / self.updates, 1)
        rate = self.first_rate * (self.rate / self.first_rate) ** settled
        return rate * min(done / 30, 1), min(settled / self.cool, 1)


class Sample(NamedTuple):
    """Draws of the weights, round by round, the updates that they took, and their split R-hat."""

    draws: np.ndarray
    updates: int
    r_hat: float


def sample(
    prior: Prior,
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray],
    predict: Callable[[np.ndarray], np.ndarray],
    batches: Iterator[np.ndarray],
    sampler: Langevin,
    schedule: Schedule,
) -> Sample:
    """Run until the chains agree on what they `predict`, (draws, causes, people), or to the end."""
    kept = set(np.linspace(schedule.updates // 2, schedule.updates, _ROUNDS, dtype=int))
    rounds, predicted = [], []
    for done in range(1, schedule.updates + 1):
        weights, scales = prior.weights(sampler.coordinates)
        if done in kept:
            rounds.append(weights)
            predicted.append(predict(weights))
            if len(rounds) in _CHECKS and split_r_hat(np.array(predicted)) < AGREED:
                break
        pulled = prior.pull_back(gradient(weights, next(batches)), sampler.coordinates, scales)
        sampler.step(pulled, *schedule.at(done))
    chosen = np.unique(np.linspace(0, len(rounds) - 1, DRAWS_PER_CHAIN).round().astype(int))
    return Sample(np.vstack([rounds[k] for k in chosen]), done, split_r_hat(np.array(predicted)))


def split_r_hat(predicted: np.ndarray) -> float:
    """Return the spread of all draws over that within half a chain, for the worst cause.

    `predicted` is (rounds, chains, causes, people), and variances are averaged over the people.
    """
    half = max(len(predicted) // 2, 1)
    halves = np.concatenate([predicted[:half], predicted[-half:]], axis=1)
    within = halves.var(0).mean((0, 2)) + 1e-12
    return float(np.sqrt(1 + halves.mean(0).var(0).mean(1) / within).max())


def shuffled(
    rows: int, batch: int, chains: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield sorted row numbers (chains, batch) without end. Each chain has its own shuffles."""
    passes = -(-32 * batch // rows)
    numbers = np.tile(np.arange(rows, dtype=np.int32), (chains, passes, 1))
    while True:
        order = random.permuted(numbers, axis=2).reshape(chains, -1)
        whole = order[:, : order.shape[1] // batch * batch].reshape(chains, -1, batch)
        yield from np.sort(whole.swapaxes(0, 1).copy())

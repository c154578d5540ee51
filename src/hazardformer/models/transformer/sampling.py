"""Running the chains: their schedule, their batches, and how well they agree."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hazardformer.models.transformer.dynamics import Chains
from hazardformer.models.transformer.gradients import Gradient
from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.multinomial import NO_ROW
from hazardformer.models.transformer.scale_mixture import ScaleMixture

DRAWS_PER_CHAIN = 16  # each draw costs time at every prediction, and more hardly lower the error

# Above this many rows, growth = sqrt(rows / _SMALL_COHORT). The posterior then narrows, so it
# takes more and finer steps, on larger batches. The powers were chosen on simulations.
_SMALL_COHORT = 4000
_MOST_GROWTH = 6  # limits the time of a fit on a very large cohort
_UPDATES = 2000
_UPDATES_POWER = 0.4
_ROWS_IN_A_BATCH = 2 * LANES
_BATCH_POWER = 0.8
_SETTLED_RATE = 0.77  # as a share of the first
_RATE_POWER = -1.15

_RAMP_UP = 30  # updates over which the rate rises from 0, while the step sizes are still unknown
# The temperature rises to 1 over a share events / _EVENTS_TO_STAY_COOL of the warm-up, within
# these limits. A cool chain finds weak effects, but on few events also effects that are not there.
_EVENTS_TO_STAY_COOL = 1500
_COOL_SHARE = (0.25, 0.8)

_VARIANCE_REDUCED_FROM = 0.8  # of the warm-up. Before that, chains move too fast for it to help
_PASSES_PER_SHUFFLE = 2  # so the extra pass of variance reduction costs half as much again
_FEWEST_UPDATES_PER_SHUFFLE = 64  # and less on a small cohort


@dataclass(frozen=True)
class SamplerSchedule:
    """How the chains run. The first half of the updates is a warm-up, and the rest gives draws."""

    updates: int
    batches: int
    first_rate: float
    settled_rate: float
    cool_share: float

    @classmethod
    def of(cls, rows: int, events: float, updates: int | None, rate: float) -> Self:
        """Choose a schedule for a cohort of this size."""
        growth = float(np.clip(math.sqrt(rows / _SMALL_COHORT), 1, _MOST_GROWTH))
        batch_size = LANES * int(_ROWS_IN_A_BATCH * growth**_BATCH_POWER / LANES)
        return cls(
            updates=updates or int(_UPDATES * growth**_UPDATES_POWER),
            batches=math.ceil(rows / batch_size),
            first_rate=rate,
            settled_rate=rate * _SETTLED_RATE * growth**_RATE_POWER,
            cool_share=float(np.clip(events / _EVENTS_TO_STAY_COOL, *_COOL_SHARE)),
        )

    def warmed_up(self, update: int) -> float:
        """Return the share of the warm-up that is done."""
        return min(2 * update / self.updates, 1)

    def rate(self, update: int) -> float:
        """Return the rate, which falls geometrically over the warm-up."""
        fall = (self.settled_rate / self.first_rate) ** self.warmed_up(update)
        return self.first_rate * fall * min(update / _RAMP_UP, 1)

    def temperature(self, update: int) -> float:
        """Return the temperature. At 1, the chains draw from the posterior."""
        return min(self.warmed_up(update) / self.cool_share, 1)


class BatchGradients:
    """Estimates each chain's gradient on all rows from one batch of them.

    The noise of such estimates would spread the draws of a large cohort too far. Stochastic
    variance reduction (SVRG; Johnson and Zhang 2013, Dubey et al. 2016) removes most of it. When
    the rows are shuffled into batches, each batch's gradient is taken at the weights of that
    moment, the anchor. Then::

        estimate = batches * (the batch's gradient - its gradient at the anchor)
                   + the gradient on all rows at the anchor
    """

    def __init__(
        self, gradient: Gradient, rows: int, batches: int, random: np.random.Generator
    ) -> None:
        self._gradient = gradient
        self._batch_count = batches
        self._random = random
        self._rows = np.append(np.arange(rows), [NO_ROW] * (-rows % batches)).astype(np.int32)
        self._batches = np.empty((0, 0, 0), np.int32)  # (batches, chains, rows in a batch)
        self._waiting: list[int] = []
        self._noise_at_anchor: np.ndarray | None = None

    def __call__(self, weights: np.ndarray, reduce_variance: bool) -> np.ndarray:
        """Return the estimate from the next batch: (chains, weights)."""
        if not self._waiting or (reduce_variance and self._noise_at_anchor is None):
            self._shuffle(chains=len(weights))
            self._noise_at_anchor = self._noise_of_batches(weights) if reduce_variance else None
        batch = self._waiting.pop()
        estimate = self._gradient(weights, self._batches[batch])
        if self._noise_at_anchor is not None:
            estimate -= self._noise_at_anchor[batch]
        estimate *= self._batch_count
        return estimate

    def _shuffle(self, chains: int) -> None:
        """Give each chain its own batches, with sorted rows, and queue a few passes over them."""
        count = self._batch_count
        shuffled = self._random.permuted(np.tile(self._rows, (chains, 1)), axis=1)
        self._batches = np.sort(shuffled.reshape(chains, count, -1).swapaxes(0, 1).copy())
        passes = max(_PASSES_PER_SHUFFLE, _FEWEST_UPDATES_PER_SHUFFLE // count)
        order = self._random.permuted(np.tile(np.arange(count), (passes, 1)), axis=1)
        self._waiting = order.ravel().tolist()

    def _noise_of_batches(self, weights: np.ndarray) -> np.ndarray:
        """Return how far each batch's gradient lies from the mean of all."""
        gradients = np.empty((self._batch_count, *weights.shape), np.float32)
        for batch, rows in enumerate(self._batches):
            gradients[batch] = self._gradient(weights, rows)
        gradients -= gradients.mean(0)
        return gradients


def sample(
    prior: ScaleMixture, gradients: BatchGradients, chains: Chains, schedule: SamplerSchedule
) -> np.ndarray:
    """Return draws of the weights (rounds, chains, weights), evenly spaced after the warm-up."""
    kept = set(np.linspace(schedule.updates / 2, schedule.updates, DRAWS_PER_CHAIN).astype(int))
    rounds = []
    for update in range(1, schedule.updates + 1):
        weights, scales = prior.weights(chains.coordinates)
        if update in kept:
            rounds.append(weights)
        by_weight = gradients(weights, schedule.warmed_up(update) >= _VARIANCE_REDUCED_FROM)
        by_coordinate = prior.pull_back(by_weight, chains.coordinates, scales)
        chains.update(by_coordinate, schedule.rate(update), schedule.temperature(update))
    return np.array(rounds)


def split_r_hat(predicted: np.ndarray) -> float:
    """Return the split R-hat (Gelman et al. 2013) of the worst cause. Chains agree if it is near 1.

    `predicted` is (rounds, chains, causes, people). Variances are averaged over the people.
    """
    half = len(predicted) // 2
    if half < 2:
        return 1.0  # too few draws to tell
    halves = np.concatenate([predicted[:half], predicted[-half:]], axis=1)
    within = halves.var(0, ddof=1).mean((0, 2)) + 1e-12
    between = halves.mean(0).var(0, ddof=1).mean(1)
    return float(np.sqrt((half - 1) / half + between / within).max())

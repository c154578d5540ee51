"""Training the sequence encoder on what the rest of the network leaves unexplained."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor

from hazardformer.models.early_stopping import adam_update, set_aside, shuffled_batches
from hazardformer.models.transformer.sequence_encoder import Records, SequenceEncoder
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Outcomes

_MEMBERS = 3  # encoders, each stopped by other held-out people; their spread widens the intervals
_EVIDENCE = 2.0  # standard errors, by which the first member must improve the held-out likelihood
_LEARNING_RATE = 0.005
_BATCH = 128
_MOST_UPDATES = 3_000  # so that the time is bounded on a large cohort
_CHECKS_IN_AN_EPOCH = 4
_BETWEEN_CHECKS = (50, 150)  # the fewest and the most updates
_PATIENCE = 4  # checks without improvement; a pattern of order takes some 150 updates to show
_LARGEST_SHIFT = 10  # keeps the loss finite in single precision
_ROWS_IN_A_CHECK = 256  # at a time, which stay in the processor's cache


@dataclass(frozen=True)
class Residuals:
    """Training rows, with the `hazard` (rows, causes, steps) that the network gives them.

    `exposure` (rows, steps) and `events` (rows, causes) are multiplied by any sampling weight.
    """

    records: Records
    hazard: Tensor
    exposure: Tensor
    events: Tensor
    cluster: np.ndarray | None

    @classmethod
    def of(
        cls,
        records: Records,
        hazard: Tensor,
        grid: TimeGrid,
        outcomes: Outcomes,
        device: torch.device,
    ) -> Self:
        """Put the rows on a device."""
        exposure, events = grid.tally(outcomes)
        weight = outcomes.weights[:, None]
        on_device = partial(torch.as_tensor, dtype=torch.float32, device=device)
        return cls(
            Records(*(tensor.to(device) for tensor in records)),
            on_device(hazard),
            on_device(weight * exposure),
            on_device(weight * events.sum(2)),
            outcomes.cluster,
        )

    def losses(self, encoder: SequenceEncoder, rows: Tensor) -> Tensor:
        """Return how far the encoder's shifts lower each row's log-likelihood."""
        shift = encoder(*(tensor[rows] for tensor in self.records)).sum(1)
        shift = shift.clamp(-_LARGEST_SHIFT, _LARGEST_SHIFT)
        by_step = (self.hazard[rows] * shift.expm1()[..., None]).sum(1).log1p()
        return (self.exposure[rows] * by_step).sum(1) - (self.events[rows] * shift).sum(1)


def train_encoders(data: Residuals, symbols: int) -> list[SequenceEncoder]:
    """Return the members, or none unless held-out people show that the first one pays.

    Those people took part in fitting the network, which makes this test cautious.
    """
    first, evidence = _train(data, symbols)
    if evidence < _EVIDENCE:
        return []
    return [first] + [_train(data, symbols)[0] for _ in range(_MEMBERS - 1)]


def _train(data: Residuals, symbols: int) -> tuple[SequenceEncoder, float]:
    """Return the moving average of the weights at its best, and its gain in standard errors."""
    held_out, kept = set_aside(len(data.hazard), data.cluster)
    encoder = SequenceEncoder(symbols, data.events.shape[1]).to(data.hazard.device)
    update = adam_update(list(encoder.parameters()), _LEARNING_RATE)
    per_epoch = max(len(kept) // _BATCH, 1)
    between_checks = int(np.clip(per_epoch // _CHECKS_IN_AN_EPOCH, *_BETWEEN_CHECKS))
    batches = shuffled_batches(len(kept), per_epoch)

    average = deepcopy(encoder)
    best = deepcopy(encoder)
    best_gains: np.ndarray = np.zeros(len(held_out))
    checks_since_best = 0
    for done, rows in enumerate(islice(batches, _MOST_UPDATES), start=1):
        update(data.losses(encoder, kept[rows]).sum())
        with torch.no_grad():
            for mean, weight in zip(average.parameters(), encoder.parameters(), strict=True):
                mean.lerp_(weight, max(1 / done, 1 / between_checks))
            if done % between_checks:
                continue
            losses = [data.losses(average, part) for part in held_out.split(_ROWS_IN_A_CHECK)]
        gains = -torch.cat(losses).cpu().numpy()
        checks_since_best += 1
        if gains.sum() > best_gains.sum():
            best = deepcopy(average)
            best_gains = gains
            checks_since_best = 0
        if checks_since_best == _PATIENCE:
            break
    if data.cluster is not None:
        best_gains = np.bincount(data.cluster[held_out.numpy()], best_gains)
    return best.cpu(), float(best_gains.sum() / (np.linalg.norm(best_gains) or 1))

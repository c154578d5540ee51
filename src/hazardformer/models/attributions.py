"""Integrated gradients (Sundararajan et al. 2017), refined until they add up."""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

_POINTS = (6, 16, 48, 160, 512)  # of the integral, tried in turn
_TOLERANCE = 0.005  # of a person's difference in risk from the reference
_CANCELLING = 0.1  # of the terms' total size, which stands in for a difference near 0
_ROUNDING = 1e-7  # a risk in single precision is no more exact


def integrated_gradients(
    risk: Callable[..., Tensor],
    inputs: tuple[Tensor, ...],
    references: tuple[Tensor, ...],
    fixed: tuple[Tensor, ...],
    batch_size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input's contribution (people, inputs) to the risk, and the reference's risk.

    `risk` takes `inputs`, then `fixed`, with people on the first axis. A person's integral takes
    more points until their contributions add up to their risk less the reference's. The small
    remainder is spread in proportion to the contributions, so the sum is exact.
    """
    with torch.no_grad():
        reference_risk = risk(*references, *fixed).numpy()
        difference = risk(*inputs, *fixed).numpy() - reference_risk
    contributions = np.zeros((len(difference), sum(tensor.shape[1] for tensor in inputs)))
    unfinished = np.arange(len(contributions))
    for points in _POINTS:
        of_covariates, *of_visits = IntegratedGradients(risk).attribute(
            _rows_of(inputs, unfinished),
            baselines=_rows_of(references, unfinished),
            additional_forward_args=_rows_of(fixed, unfinished),
            n_steps=points,
            internal_batch_size=max(batch_size, len(unfinished)),
        )
        by_input = [of_covariates, *(by_visit.sum(-1) for by_visit in of_visits)]
        contributions[unfinished] = torch.cat(by_input, dim=1).detach().numpy()
        remainder = difference - contributions.sum(1)
        total_size = abs(contributions).sum(1)
        allowed = _TOLERANCE * np.maximum(abs(difference), _CANCELLING * total_size) + _ROUNDING
        unfinished = np.flatnonzero(abs(remainder) > allowed)
        if not len(unfinished):
            break
    correction = np.divide(remainder, total_size, np.zeros_like(total_size), where=total_size > 0)
    return contributions + abs(contributions) * correction[:, None], reference_risk


def _rows_of(tensors: tuple[Tensor, ...], rows: np.ndarray) -> tuple[Tensor, ...]:
    return tuple(tensor[rows] for tensor in tensors)

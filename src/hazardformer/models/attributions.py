"""Integrated gradients (Sundararajan et al. 2017), refined until they add up."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_POINTS = (6, 16, 48, 160, 512)
_TOLERANCE = 0.005


def integrated_gradients(
    risk: Callable[..., Tensor],
    inputs: tuple[Tensor, ...],
    references: tuple[Tensor, ...],
    fixed: tuple[Tensor, ...],
    block: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input's share (people, inputs) of the risk above the reference's, and that risk.

    `risk` takes `inputs`, then `fixed`, with people on the first axis, `block` rows at a time.
    A person's integral takes more points until it is within 0.5% of the difference in risk, or
    0.05% of its terms where these cancel. What is left is spread in proportion to the terms.
    """
    from captum.attr import IntegratedGradients

    with torch.no_grad():
        base = risk(*references, *fixed).numpy()
        difference = risk(*inputs, *fixed).numpy() - base
    shares = np.zeros((len(difference), sum(tensor.shape[1] for tensor in inputs)))
    rough = np.arange(len(shares))
    for points in _POINTS:
        own, reference, rest = (tuple(t[rough] for t in ts) for ts in (inputs, references, fixed))
        found = IntegratedGradients(risk).attribute(
            own, reference, None, rest, points, internal_batch_size=max(block, len(rough))
        )
        by_input = [found[0], *(history.sum(-1) for history in found[1:])]
        shares[rough] = torch.cat(by_input, dim=1).detach().numpy()
        gap, size = difference - shares.sum(1), abs(shares).sum(1)
        allowed = _TOLERANCE * np.maximum(abs(difference), size / 10) + 1e-7
        if not len(rough := np.flatnonzero(abs(gap) > allowed)):
            break
    return shares + abs(shares) * (gap / np.maximum(size, 1e-300))[:, None], base

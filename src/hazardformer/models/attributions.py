"""Which covariates move a neural model's risks: integrated gradients (Sundararajan et al. 2017)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def survival_before(hazards: Tensor) -> Tensor:
    """Return the chance of reaching each step event-free: (..., 1, steps)."""
    survival = (1 - hazards.sum(-2, keepdim=True)).clamp(min=0).cumprod(-1)
    return torch.nn.functional.pad(survival[..., :-1], (1, 0), value=1)


def integrated_gradients(
    hazard: Callable[..., Tensor], tensors: tuple[Tensor, ...], reach: np.ndarray, causes: int
) -> np.ndarray:
    """Share out each person's risk above that of the average person, who is all zeros.

    `tensors` are the covariates, then any values, ages and mask of a history. `reach` is the
    share of each step that lies before the horizon. Returns (people, causes, inputs), with one
    input for each covariate and then one for each history.
    """
    from captum.attr import IntegratedGradients

    def risk(*inputs: Tensor) -> Tensor:
        hazards = hazard(*inputs)
        return (hazards * survival_before(hazards)) @ torch.as_tensor(reach)

    explainer, by_cause = IntegratedGradients(risk), []
    for cause in range(causes):
        shares = explainer.attribute(
            tensors[:2],
            target=cause,
            additional_forward_args=tensors[2:] or None,
            n_steps=12,
            internal_batch_size=max(len(tensors[0]), 200),
        )
        by_cause.append(torch.cat([shares[0], *(history.sum(-1) for history in shares[1:])], dim=1))
    return torch.stack(by_cause, dim=1).detach().numpy()

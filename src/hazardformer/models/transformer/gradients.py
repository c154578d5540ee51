"""The gradient of the loss by the weights: from the kernels on a CPU, or from torch on a GPU."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

from hazardformer.models.threads import Spread
from hazardformer.models.transformer import illness_death, multinomial
from hazardformer.models.transformer.graph import Places, Program
from hazardformer.models.transformer.illness_death import PanelRows, gradient_by_log_hazards
from hazardformer.models.transformer.multinomial import NO_ROW, Rows
from hazardformer.models.transformer.network import Network, cumulative_hazards, loss
from hazardformer.models.transformer.tokens import Tokens
from hazardformer.survival.illness_death import LEAST_HAZARD

# From each chain's weights (chains, weights) and chosen rows (chains, rows) to its gradient.
Gradient = Callable[[np.ndarray, np.ndarray], np.ndarray]

# From this many weights times rows, two threads save more time than starting them costs.
_LEAST_WORK_FOR_THREADS = 1_000_000


def compiled_gradient(
    program: Program, rows: Rows | PanelRows, inverse_design_effect: np.ndarray, spread: Spread
) -> Gradient:
    """Return the gradient by the kernels."""
    likelihood = illness_death if isinstance(rows, PanelRows) else multinomial
    of_chains = partial(
        likelihood.likelihood_gradient, program, rows, inverse_design_effect.astype(np.float32)
    )

    def gradient(weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        if weights.shape[1] * chosen.shape[1] < _LEAST_WORK_FOR_THREADS:
            return of_chains(weights, chosen)
        middle = len(weights) // 2
        halves = [slice(middle), slice(middle, None)]
        return np.vstack(spread(lambda half: of_chains(weights[half], chosen[half]), halves))

    return gradient


def torch_gradient(
    tokens: Tokens,
    places: Places,
    rows: Rows | PanelRows,
    inverse_design_effect: np.ndarray,
    device: torch.device,
) -> Gradient:
    """Return the same gradient by automatic differentiation, on any device."""
    steps = places["baseline"].shape[-1]
    network = Network(tokens, places["embedding"].shape[1], places["knot"].shape[1], steps)
    network.to(device)
    if isinstance(rows, PanelRows):
        return partial(_panel_gradient, network, places, rows, inverse_design_effect, device)
    on_device = [torch.as_tensor(array, device=device) for array in rows]
    cause_factor = torch.as_tensor(inverse_design_effect, dtype=torch.float32, device=device)

    def gradient(weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        index = torch.as_tensor(chosen, device=device)
        x, exposure, cause, step, weight = (tensor[index] for tensor in on_device)
        weight = (weight * (index != NO_ROW))[..., None]
        is_cause = F.one_hot(cause, len(inverse_design_effect) + 1)[..., 1:]
        events = (weight * is_cause)[..., None] * F.one_hot(step, steps)[..., None, :]

        flat = torch.tensor(weights, device=device, requires_grad=True)
        total = loss(network(named(flat, places), x), weight * exposure, events, cause_factor).sum()
        return torch.autograd.grad(total, flat)[0].cpu().numpy()

    return gradient


def _panel_gradient(
    network: Network,
    places: Places,
    rows: PanelRows,
    inverse_design_effect: np.ndarray,
    device: torch.device,
    weights: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """Run the network on the device, and a panel's likelihood on the CPU."""
    flat = torch.tensor(weights, device=device, requires_grad=True)
    x = torch.as_tensor(rows.x[chosen], device=device)
    hazard = cumulative_hazards(network(named(flat, places), x), len(rows.seen.onsets))
    hazard = hazard.clamp(min=LEAST_HAZARD).permute(0, 2, 3, 1)
    on_cpu = hazard.detach().contiguous().cpu().numpy()
    by_log_hazard = np.empty_like(on_cpu)
    for own in zip(chosen, on_cpu, by_log_hazard, strict=True):
        gradient_by_log_hazards(rows, inverse_design_effect.astype(np.float32), *own)
    by_log = torch.as_tensor(by_log_hazard, device=device)
    return torch.autograd.grad(hazard.log(), flat, by_log)[0].cpu().numpy()


def named(flat: torch.Tensor, places: Places) -> dict[str, torch.Tensor]:
    """Split flat vectors of weights (draws, weights) into their named arrays (draws, ...)."""
    parts = flat.split([place.size for place in places.values()], dim=1)
    return {
        name: part.reshape(len(flat), *place.shape)
        for (name, place), part in zip(places.items(), parts, strict=True)
    }

"""What the neural models share: single precision, the choice of device, and softmax hazards."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hazardformer.common.errors import FitError
from hazardformer.models.base import EVERY_DESIGN
from hazardformer.models.differentiable import DifferentiableModel
from hazardformer.models.threads import CPU
from hazardformer.preprocessing.preprocessor import Inputs


class NeuralModel(DifferentiableModel):
    """A network in single precision."""

    designs = EVERY_DESIGN
    effects_vary_with_time = True

    def tensors(self, inputs: Inputs) -> tuple[Tensor, ...]:
        return (torch.as_tensor(inputs.x, dtype=torch.float32),)


def pick_device(name: str) -> torch.device:
    """Return the device of this name. "auto" is the GPU, where there is one that works."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    try:
        return torch.ones(1, device="cuda" if name == "auto" else name).device
    except (AssertionError, RuntimeError) as error:  # no CUDA in this torch, or a broken driver
        if name == "auto":
            return CPU
        raise FitError(f"the device {name} cannot be used: {error}") from error


def hazard_from_logits(logits: Tensor) -> Tensor:
    """Take a softmax over the causes and "no event": (..., causes, steps) to the same shape."""
    return F.pad(logits, (0, 0, 1, 0)).softmax(-2)[..., 1:, :]

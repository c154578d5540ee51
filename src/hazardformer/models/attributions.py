"""Integrated gradients (Sundararajan et al. 2017), refined until they add up."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

Tensors = Sequence[Tensor]

_POINTS = (7, 15, 31, 63, 127, 255, 511)  # of the integral, tried in turn; each has those before
_TOLERANCE = 0.005  # of a person's difference in risk from the reference
_CANCELLING = 0.1  # of the terms' total size, which stands in for a difference near 0
_ROUNDING = 1e-7  # a risk in single precision is no more exact


def integrated_gradients(
    gradients: Callable[[Tensors, np.ndarray, Tensor], Tensors],
    inputs: Tensors,
    references: Tensors,
    difference: np.ndarray,
    batch_size: int,
) -> np.ndarray:
    """Divide each `difference` (people, risks) from the reference's risk among the inputs.

    `gradients` takes points between the `references` and the `inputs`, the person of each, and
    which risks are needed there. It returns the gradient (risks, points, ...) by each input.

    An integral takes more points until its contributions add up to the difference. The small
    remainder is spread in proportion to them, so the sums of the result (people, risks, inputs)
    are exact.
    """
    changes = [end - start for end, start in zip(inputs, references, strict=True)]
    places, weights = _fejer_rules()
    shape = (*difference.shape, sum(tensor.shape[1] for tensor in inputs))
    by_rule = np.zeros((len(_POINTS), *shape))
    contributions = np.zeros(shape)
    unfinished = np.ones(difference.shape, bool)

    def integrand(people: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Return gradient times change at the `new` places: (people, places, risks, inputs)."""
        rows = people.repeat(len(new))
        along = torch.from_numpy(np.tile(places[new], len(people)))
        own = [change[rows] for change in changes]
        points = [
            start[rows] + torch.einsum("n,n...->n...", along.to(change.dtype), change)
            for start, change in zip(references, own, strict=True)
        ]
        slopes = gradients(points, rows, torch.from_numpy(unfinished[rows]))
        of_covariates, *of_visits = map(torch.mul, slopes, own)
        terms = torch.cat([of_covariates, *(by_visit.sum(-1) for by_visit in of_visits)], dim=2)
        return terms.movedim(0, 1).unflatten(0, (len(people), -1)).numpy()

    for rule, (done, points) in enumerate(zip((0, *_POINTS), _POINTS, strict=False)):
        for new in _batches(np.arange(done, points), batch_size):
            for people in _batches(np.flatnonzero(unfinished.any(1)), batch_size // len(new)):
                terms = integrand(people, new)
                by_rule[rule:, people] += np.tensordot(weights[rule:, new], terms, (1, 1))
        # A finished integral stays, so no result depends on which other risks were asked for.
        contributions[unfinished] = by_rule[rule, unfinished]
        remainder = difference - contributions.sum(2)
        total_size = abs(contributions).sum(2)
        allowed = _TOLERANCE * np.maximum(abs(difference), _CANCELLING * total_size) + _ROUNDING
        unfinished = abs(remainder) > allowed
        if not unfinished.any():
            break
    correction = np.divide(remainder, total_size, np.zeros_like(total_size), where=total_size > 0)
    return contributions + abs(contributions) * correction[..., None]


def gradient_of_each(risks: Tensor, inputs: Tensors) -> list[Tensor]:
    """Differentiate risks (people, risks) by each of the inputs: (risks, people, ...)."""
    by_risk = [
        torch.autograd.grad(risk, inputs, retain_graph=True, materialize_grads=True)
        for risk in risks.sum(0)
    ]
    return [torch.stack(by_input) for by_input in zip(*by_risk, strict=True)]


def _batches(numbers: np.ndarray, size: int) -> list[np.ndarray]:
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]


@cache
def _fejer_rules() -> tuple[np.ndarray, np.ndarray]:
    """Return the places from 0 to 1, and each rule's weights, of Fejér's second quadrature rule.

    It is about as exact as Gauss's (Trefethen 2008), and a finer rule reuses all earlier places.
    """
    angles = np.concatenate(
        [np.arange(1, n + 1, 1 if n == _POINTS[0] else 2) * np.pi / (n + 1) for n in _POINTS]
    )
    weights = np.zeros((len(_POINTS), len(angles)))
    for rule, n in enumerate(_POINTS):
        odd = np.arange(1, n + 1, 2)
        series = np.sin(np.outer(angles[:n], odd)) @ (1 / odd)
        weights[rule, :n] = 2 * np.sin(angles[:n]) * series / (n + 1)
    return (1 - np.cos(angles)) / 2, weights

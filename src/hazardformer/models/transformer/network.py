"""The network and its loss, in plain torch.

This file is the specification, and docs/methods/transformer.md has its equations. A GPU runs it as
it is. A CPU runs the much faster `kernels`, and the tests check that they agree with this file.

The letters of the axes are: d draws of the weights, n people, k causes, t time steps,
c coded columns, f features, i and j paired tokens, s elements of a state, r ramps,
g large categories, and e elements of an embedding.

The weights, by their names here and their symbols in the manual, are:

    embedding        A few numbers for each level of a large category
    knot, sharpness  c, s: where a number's soft thresholds lie, and how steep they are
    left, right      The two factors l and r of each token
    pair             a: the strength of the interaction of each pair of tokens
    proportional     beta: from the columns to the shift, as in a regression
    nonlinear        gamma: from the thresholds to the shift
    pairs_to_shift   delta
    pool             W: from the features to the state
    pairs_to_state   V
    profile          P: the function of time that each element of the state multiplies
    onset            o: how the state moves each ramp earlier or later
    ramp             d, v: each ramp's bias and pace. A ramp is a smooth hinge over time
    height           g: the size of each ramp
    baseline         b
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, einsum, nn
from torch.nn import functional as F

from hazardformer.models.transformer.graph import clock
from hazardformer.models.transformer.tokens import Tokens


class Network(nn.Module):
    """From coded columns to each cause's logit in each step, under several draws of the weights."""

    def __init__(self, tokens: Tokens, embedding: int, knots: int, steps: int) -> None:
        super().__init__()
        features = tokens.features(embedding, knots)
        self.direct = _buffer(tokens.direct)
        self.levels = _buffer(tokens.embedded)
        self.numbers = _buffer(tokens.numbers)
        self.pair_inputs = _buffer(features.pair_inputs)
        self.clock = _buffer(clock(steps))
        # Matrices of 0 and 1, which add up the levels of a category and the features of a token.
        self.category_of_level = _membership(tokens.embedded_category, tokens.embedded_count)
        self.token_of_input = _membership(features.pair_tokens, len(tokens.paired))

    def forward(self, w: Mapping[str, Tensor], x: Tensor) -> Tensor:
        """Map the named weights (d, ...) and the columns (d, n, c) to logits (d, n, k, t)."""
        # Features: the columns, embeddings of large categories, and soft thresholds of numbers.
        levels = x[..., self.levels]
        embeddings = einsum("dnc,dce,cg->dnge", levels, w["embedding"], self.category_of_level)
        knot = w["knot"][:, None]
        steepness = w["sharpness"][:, None].exp()
        thresholds = (steepness * (x[..., self.numbers, None] + knot)).tanh() - knot.tanh()
        thresholds = thresholds.flatten(2)
        features = torch.cat([x[..., self.direct], embeddings.flatten(2), thresholds], dim=2)

        # Factorised pairwise interactions: left[i] times the sum over j of pair[j, i] right[j].
        inputs = features[:, :, None, self.pair_inputs]
        left = (inputs * w["left"][:, None]) @ self.token_of_input
        right = (inputs * w["right"][:, None]) @ self.token_of_input
        pairs = left * einsum("dnkj,dkji->dnki", right, w["pair"])

        # The shift adds the same to the logit at all times. The state lets effects vary with time.
        # The shift's axis s has length 1, so it is broadcast over the steps.
        shift = (
            einsum("dnc,dkcs->dnks", x, w["proportional"])
            + einsum("dnf,dkfs->dnks", thresholds, w["nonlinear"])
            + einsum("dnki,dkis->dnks", pairs, w["pairs_to_shift"])
        )
        state = einsum("dnf,dkfs->dnks", features, w["pool"])
        state = state + einsum("dnki,dkis->dnks", pairs, w["pairs_to_state"])

        # The decoder: the state multiplies functions of time, and moves the onsets of ramps.
        profiles = einsum("dnks,dkst->dnkt", state, w["profile"])
        onset = einsum("dnks,dksr->dnkr", state, w["onset"])[..., None]
        bias, pace = w["ramp"][:, None, ..., None].unbind(3)
        ramps = F.silu(onset + bias + pace * self.clock) - F.silu(bias)
        height = w["height"][:, None, :, 0, :, None]
        return w["baseline"][:, None, :, 0] + shift + profiles + (height * ramps).sum(3)


def loss(logits: Tensor, exposure: Tensor, events: Tensor, cause_factor: Tensor) -> Tensor:
    """Return minus the multinomial log-likelihood of each step's outcome, for each draw.

    `exposure` (d, n, t) is the share of each step for which a person was at risk. `events`
    (d, n, k, t) is 1 at their event. Both are multiplied by any sampling weight.

    Each cause's `cause_factor`, such as its inverse design effect, multiplies the gradient with
    respect to that cause's logits. It does not change the value of the loss.
    """
    logits = logits.detach() + cause_factor[:, None] * (logits - logits.detach())
    minus_log_event_free = F.pad(logits, (0, 0, 1, 0)).logsumexp(2)  # log(1 + sum of the odds)
    return (exposure * minus_log_event_free).sum((1, 2)) - (events * logits).sum((1, 2, 3))


def cumulative_hazards(logits: Tensor, illnesses: int) -> Tensor:
    """Return, for a panel, each transition's hazard summed over each step: (d, n, k, t).

    These constant rates give the causes the same chances as the multinomial odds o do, so the
    network predicts as it does for exact times::

        H[k] = log(1 + sum of o) o[k] / sum of o

    The last outputs are death after each of the `illnesses`, where nothing competes.
    """
    states = logits.split([logits.shape[2] - illnesses, *[1] * illnesses], dim=2)
    return torch.cat([F.softplus(f.logsumexp(2, keepdim=True)) * f.softmax(2) for f in states], 2)


def _buffer(array: np.ndarray) -> Tensor:
    return nn.parameter.Buffer(torch.tensor(array))


def _membership(group: np.ndarray, groups: int) -> Tensor:
    return _buffer(np.eye(groups, dtype=np.float32)[group])

"""Which coded columns make up each token, and the tokens of repeated measurements.

A token is one covariate: all its coded columns, and the features that the network makes of them.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

# Only formats 1 to 3 have heads, whose work the summaries of a history now do.
# Each head takes a softmax-weighted mean of a measurement's visits. Its scores are these numbers
# times the visit's (value, age), so the heads give the highest, lowest, early and late values.
VISIT_HEADS = np.array([(5, 0), (-5, 0), (0, 3), (0, -3)], np.float32)
_PADDING_PENALTY = 1e4  # taken off the score of a visit that only pads, so that it has no weight
_MOST_DIRECT_LEVELS = 8  # a category with more levels is cheaper as an embedding
NUMBER_ROLES = ["linear", "shaped"]


class Features(NamedTuple):
    """The `token` of each feature, and whether the feature `is_threshold`.

    The pairwise layer reads the features numbered `pair_inputs`. For each of those, `pair_tokens`
    has the place of its token among the paired tokens.
    """

    token: np.ndarray
    is_threshold: np.ndarray
    pair_inputs: np.ndarray
    pair_tokens: np.ndarray


@dataclass(frozen=True)
class Tokens:
    """The token and the role of each column, and the tokens that are `paired` to interact."""

    of_column: np.ndarray
    role: np.ndarray
    paired: np.ndarray

    @classmethod
    def of(cls, roles: list[list[str]], paired: np.ndarray | None = None) -> Self:
        """Make a token for each list of `roles`, which has an entry for each of its columns."""
        of_column = np.array([token for token, own in enumerate(roles) for _ in own], int)
        role = np.array([role for own in roles for role in own], str)
        return cls(of_column, role, np.arange(0) if paired is None else paired)

    def __len__(self) -> int:
        return int(self.of_column.max(initial=-1)) + 1

    @property
    def numbers(self) -> np.ndarray:
        """The main column of each covariate that is a number with more than two values."""
        is_first = np.diff(self.of_column, prepend=-1) > 0
        return np.flatnonzero(is_first & np.isin(self.role, NUMBER_ROLES))

    @property
    def embedded(self) -> np.ndarray:
        """The columns that are levels of a large category."""
        is_level = self.role == "level"
        is_large = np.bincount(self.of_column, is_level) > _MOST_DIRECT_LEVELS
        return np.flatnonzero(is_level & is_large[self.of_column])

    @property
    def embedded_category(self) -> np.ndarray:
        """The category of each `embedded` column, numbered from 0."""
        return np.unique(self.of_column[self.embedded], return_inverse=True)[1]

    @property
    def embedded_count(self) -> int:
        """The number of large categories."""
        return int(self.embedded_category.max(initial=-1)) + 1

    @property
    def direct(self) -> np.ndarray:
        """The columns that are features as they are."""
        return np.setdiff1d(np.arange(len(self.of_column)), self.embedded)

    def features(self, embedding: int, knots: int) -> Features:
        """List the features: direct columns, then embeddings, then thresholds.

        The pairwise layer reads only bounded ones, so that two outliers are never multiplied.
        """
        of_embeddings = np.unique(self.of_column[self.embedded]).repeat(embedding)
        of_thresholds = self.of_column[self.numbers].repeat(knots)
        token = np.concatenate([self.of_column[self.direct], of_embeddings, of_thresholds])
        is_threshold = np.arange(len(token)) >= len(token) - len(of_thresholds)
        unbounded = np.flatnonzero(np.isin(self.role[self.direct], NUMBER_ROLES))
        inputs = np.setdiff1d(np.flatnonzero(np.isin(token, self.paired)), unbounded)
        return Features(token, is_threshold, inputs, np.searchsorted(self.paired, token[inputs]))


def input_columns(heads: Tensor, x: Tensor, *history: Tensor) -> Tensor:
    """Return (draws or 1, columns, people): x, and then each head's mean of each measurement.

    `heads` is (draws or 1, measurements or 1, heads, 2). Only formats 1 and 2 learned them.
    """
    if not history:
        return x.T[None]
    value, age, is_real = (tensor.permute(1, 2, 0).contiguous()[:, None] for tensor in history)
    by_value, by_age = heads[..., None, None].unbind(3)
    scores = by_value * value + by_age * age - _PADDING_PENALTY * (1 - is_real)
    pooled = (scores.softmax(3) * value).sum(3).flatten(1, 2)
    return torch.cat([x.T.expand(len(pooled), -1, -1), pooled], dim=1)

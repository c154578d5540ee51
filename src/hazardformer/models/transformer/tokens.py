"""Which of the coded columns make up each token, and the tokens of repeated measurements."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from hazardformer.preprocessing.preprocessor import Preprocessor

# The queries over visits, as scores for (value, age): highest, lowest, early, late.
VISIT_HEADS = np.array([(5, 0), (-5, 0), (0, 3), (0, -3)], np.float32)
_FEW_LEVELS = 8
_UNBOUNDED = ["linear", "shaped"]


class Features(NamedTuple):
    """The token of each feature, and whether it is a threshold.

    Attention reads those `heard`, whose `speaker` is their token's place among those that attend.
    """

    owner: np.ndarray
    bent: np.ndarray
    heard: np.ndarray
    speaker: np.ndarray


@dataclass(frozen=True)
class Tokens:
    """The token and the role of each column that the network reads, and the tokens that attend."""

    owner: np.ndarray
    role: np.ndarray
    attending: np.ndarray

    @classmethod
    def of(cls, preprocessor: Preprocessor, attending: np.ndarray | None = None) -> Self:
        """Give one to each covariate, and one to each head over each measurement's visits."""
        pooled = len(preprocessor.channels) * len(VISIT_HEADS)
        roles = [column.roles for column in preprocessor.covariates.columns] + [["linear"]] * pooled
        owner = [token for token, own in enumerate(roles) for _ in own]
        role = np.array([role for own in roles for role in own], str)
        return cls(np.array(owner, int), role, np.arange(0) if attending is None else attending)

    def __len__(self) -> int:
        return int(self.owner.max(initial=-1)) + 1

    @property
    def numbers(self) -> np.ndarray:
        """The main column of each covariate that is a number with more than two values."""
        first = np.diff(self.owner, prepend=-1) > 0
        return np.flatnonzero(first & np.isin(self.role, _UNBOUNDED))

    @property
    def embedded(self) -> np.ndarray:
        """The columns of levels that are many enough to be embedded in fewer numbers."""
        level = self.role == "level"
        return np.flatnonzero(level & (np.bincount(self.owner, level) > _FEW_LEVELS)[self.owner])

    @property
    def direct(self) -> np.ndarray:
        """The columns that their tokens hold as they are."""
        return np.setdiff1d(np.arange(len(self.owner)), self.embedded)

    def features(self, embedding: int, knots: int) -> Features:
        """List the features: direct columns, then embeddings, then thresholds.

        Attention reads only bounded ones, so that two outlying values are never multiplied.
        """
        large, numbers = np.unique(self.owner[self.embedded]), self.owner[self.numbers]
        owner = np.r_[self.owner[self.direct], large.repeat(embedding), numbers.repeat(knots)]
        bent = np.arange(len(owner)) >= len(owner) - knots * len(numbers)
        unbounded = np.flatnonzero(np.isin(self.role[self.direct], _UNBOUNDED))
        heard = np.setdiff1d(np.flatnonzero(np.isin(owner, self.attending)), unbounded)
        return Features(owner, bent, heard, np.searchsorted(self.attending, owner[heard]))


def columns(queries: Tensor, x: Tensor, *history: Tensor) -> Tensor:
    """Return (draws or 1, columns, people): x, and each head's pooling of each measurement.

    A visit's score is its value and age times a query: (draws or 1, channels or 1, heads, 2).
    """
    if not history:
        return x.T[None]
    value, age, real = (tensor.permute(1, 2, 0).contiguous()[:, None] for tensor in history)
    by_value, by_age = queries[..., None, None].unbind(3)
    attention = (by_value * value + by_age * age - 1e4 * (1 - real)).softmax(3)
    pooled = (attention * value).sum(3).flatten(1, 2)
    return torch.cat([x.T.expand(len(pooled), -1, -1), pooled], dim=1)

"""Which of the coded columns make up each token, and the tokens of repeated measurements."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from hazardformer.preprocessing.preprocessor import Preprocessor

# The queries over visits, as scores for (value, age): highest, lowest, early, late.
VISIT_HEADS = np.array([(5, 0), (-5, 0), (0, 3), (0, -3)], np.float32)
_FEW_LEVELS = 8


@dataclass(frozen=True)
class Tokens:
    """The token and the role of each column that the network reads. A token's are adjacent."""

    owner: np.ndarray
    role: np.ndarray

    @classmethod
    def of(cls, preprocessor: Preprocessor) -> Self:
        """Give one to each covariate, and one to each head over each measurement's visits."""
        pooled = len(preprocessor.channels) * len(VISIT_HEADS)
        roles = [column.roles for column in preprocessor.covariates.columns] + [["linear"]] * pooled
        owner = [token for token, own in enumerate(roles) for _ in own]
        return cls(np.array(owner, int), np.array([role for own in roles for role in own], str))

    def __len__(self) -> int:
        return int(self.owner.max(initial=-1)) + 1

    @property
    def numbers(self) -> np.ndarray:
        """The main column of each covariate that is a number with more than two values."""
        first = np.diff(self.owner, prepend=-1) > 0
        return np.flatnonzero(first & np.isin(self.role, ["linear", "shaped"]))

    @property
    def embedded(self) -> np.ndarray:
        """The columns of levels that are many enough to be embedded in fewer numbers."""
        level = self.role == "level"
        return np.flatnonzero(level & (np.bincount(self.owner, level) > _FEW_LEVELS)[self.owner])

    @property
    def direct(self) -> np.ndarray:
        """The columns that their tokens hold as they are."""
        return np.setdiff1d(np.arange(len(self.owner)), self.embedded)

    def owners(self, embedding: int, knots: int) -> np.ndarray:
        """Return the token of each feature: direct columns, then embeddings, then thresholds."""
        large = np.unique(self.owner[self.embedded])
        numbers = self.owner[self.numbers]
        return np.r_[self.owner[self.direct], large.repeat(embedding), numbers.repeat(knots)]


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

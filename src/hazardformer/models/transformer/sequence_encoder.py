"""Self-attention over a person's latest records, which corrects each cause's logit."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from hazardformer.models.attention import encoder_layer
from hazardformer.models.early_stopping import zero_linear
from hazardformer.preprocessing.code_groups import NO_GROUP
from hazardformer.preprocessing.history import NO_RECORD, History

_LONGEST = 32  # records; the time of attention grows as the square
_COVERED_SHARE = 0.95  # of the training rows, all of whose records a shorter length must hold
_WIDTH = 32
# A head's attention fades with the time between two records, at these rates per typical age
# (as in Press et al. 2022). So the first reads the whole history, and the last only neighbours.
_FADING = (0.0, 2.0, 6.0, 18.0)
_AGE_SCALES = (0.05, 0.2, 1.0, 5.0)  # in typical ages, over which a feature of age decays
_LARGEST_VALUE = 3  # standard deviations
_HIDDEN = -1e4  # as a score of attention, it gives no weight
_ITSELF = -3.0  # a record's score for itself, which would else drown its neighbours
_EMBEDDING_SD = 0.5


class Records(NamedTuple):
    """Each row's records (rows, length), from the latest. Symbol 0 only fills a row up."""

    symbol: Tensor
    value: Tensor
    age: Tensor


@dataclass(frozen=True)
class Vocabulary:
    """Turns a history into `Records`. The codes of one group share a symbol."""

    symbols: np.ndarray
    length: int
    typical_age: float

    @classmethod
    def of(cls, history: History, groups: np.ndarray | None, typical_age: float) -> Self:
        """Number the groups from 1, and then the codes that have none."""
        if groups is None:
            groups = np.full(len(history.codes), NO_GROUP)
        alone = groups == NO_GROUP
        symbols = 1 + np.where(alone, groups.max() + alone.cumsum(), groups)
        enough = np.quantile(history.counts().sum(1), _COVERED_SHARE)
        return cls(symbols, int(np.clip(enough, 1, _LONGEST)), typical_age)

    def read(self, history: History) -> tuple[Records, np.ndarray]:
        """Return the latest records, and their codes."""
        code, value, age = history.latest_records(self.length)
        coded = np.zeros(value.shape, np.float32)
        for number, measurement in enumerate(history.measurements.columns):
            own = (code == number) & ~np.isnan(value)
            # A category gives the indicator of one level. Its other levels are in the summaries.
            coded[own] = measurement.encode(value[own])[0]
        records = Records(
            torch.as_tensor(np.where(code == NO_RECORD, 0, self.symbols[code])),
            torch.as_tensor(coded.clip(-_LARGEST_VALUE, _LARGEST_VALUE)),
            torch.as_tensor(age / self.typical_age, dtype=torch.float32),
        )
        return records, code


class SequenceEncoder(nn.Module):
    """One encoder layer. Each record attends to itself and to those before it.

    With a record's symbol s, its standardised value v and its age a::

        token = meaning[s] + v * per_value[s] + W exp(-a / scales)
        shift = sum over the records of B (gate[s] * encoder(tokens))

    It stays in training mode, since torch's fast path would read the bias of attention as a mask.
    The gate lets a record's effect depend on what came before it from the first update on.
    """

    def __init__(self, symbols: int, causes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols + 1, 3 * _WIDTH)
        nn.init.normal_(self.embedding.weight, std=_EMBEDDING_SD)
        self.of_age = nn.Linear(len(_AGE_SCALES), _WIDTH)
        self.encoder = encoder_layer(_WIDTH, len(_FADING))
        self.decoder = zero_linear(_WIDTH, causes)

    def forward(self, symbol: Tensor, value: Tensor, age: Tensor) -> Tensor:
        """Return each record's part in the shift of each cause's logit: (rows, length, causes)."""
        meaning, per_value, gate = self.embedding(symbol).chunk(3, dim=-1)
        ages = (-age[..., None] / age.new_tensor(_AGE_SCALES)).exp()
        tokens = meaning + value[..., None] * per_value + self.of_age(ages)
        is_real = symbol > 0
        if len(tokens):  # torch cannot shape a bias for no rows
            tokens = self.encoder(tokens, _attention_bias(age, is_real).flatten(0, 1))
        return self.decoder(gate * tokens) * is_real[..., None]


def _attention_bias(age: Tensor, is_real: Tensor) -> Tensor:
    """Return what is added to the scores of attention: (rows, heads, record, attended record)."""
    earlier_by = age[:, None, :] - age[:, :, None]
    is_hidden = (earlier_by < 0) | ~is_real[:, None, :]
    bias = _HIDDEN * is_hidden + _ITSELF * torch.eye(age.shape[1], device=age.device)
    return bias[:, None] - age.new_tensor(_FADING)[:, None, None] * earlier_by.abs()[:, None]

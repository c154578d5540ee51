"""How the network's size, and the choice of tokens that interact, follow the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hazardformer.models.transformer.multinomial import Rows
from hazardformer.models.transformer.tokens import Tokens

# More events can support a larger network. On fewer, it would only be slower.
_MEDIUM_EVENTS = 2000
_LARGE_EVENTS = 12_000
_WIDEST_EMBEDDING = 8  # below it, two numbers for each cause: one for its shift, one for its state

_FEWEST_EVENTS_FOR_PAIRS = 300  # fewer events cannot reveal an interaction
_MOST_PAIRED_TOKENS = 64  # the time of the pairwise layer grows as their square
_MOST_ROWS_TO_SCREEN = 50_000  # enough to rank the tokens
_TINY = 1e-9


@dataclass(frozen=True)
class NetworkSize:
    """The width of a cause's state, its ramps, a number's thresholds, and an embedding's width."""

    width: int
    ramps: int
    knots: int
    embedding: int

    @classmethod
    def of(cls, events: float, causes: int, width: int | None, ramps: int | None) -> Self:
        """Choose by the number of events whatever is not given."""
        embedding = min(2 * causes, _WIDEST_EMBEDDING)
        if events > _LARGE_EVENTS:
            return cls(width or 6, ramps or 12, knots=4, embedding=embedding)
        knots = 3 if events > _MEDIUM_EVENTS else 2
        return cls(width or 4, ramps or 8, knots, embedding)


def paired_tokens(tokens: Tokens, rows: Rows, events: float) -> np.ndarray:
    """Choose the tokens of the pairwise layer: none on few events, and never too many.

    Of too many, those are taken whose columns show most of an effect, linear or U-shaped, in
    score tests on the martingale residuals of a model without covariates.
    """
    if events < _FEWEST_EVENTS_FOR_PAIRS or len(tokens) < 2:
        return np.arange(0)
    if len(tokens) <= _MOST_PAIRED_TOKENS:
        return np.arange(len(tokens))
    stride = -(-len(rows.x) // _MOST_ROWS_TO_SCREEN)
    rows = Rows(*(array[::stride] for array in rows))
    residuals = _martingale_residuals(rows)
    chi_squared = np.maximum(_score_tests(rows.x, residuals), _score_tests(abs(rows.x), residuals))
    excess = np.bincount(tokens.of_column, chi_squared - residuals.shape[1])
    strength = excess / np.sqrt(np.bincount(tokens.of_column))
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_PAIRED_TOKENS])


def _martingale_residuals(rows: Rows) -> np.ndarray:
    """Return observed less expected events (rows, causes), if everyone had the same hazards."""
    weight = rows.weight[:, None]
    observed = weight * (rows.cause[:, None] == np.arange(1, rows.cause.max() + 1))
    by_step = np.zeros((rows.exposure.shape[1], observed.shape[1]))
    np.add.at(by_step, rows.step, observed)
    hazard = by_step / (rows.weight @ rows.exposure + _TINY)[:, None]
    return (observed - weight * (rows.exposure @ hazard)).astype(np.float32)


def _score_tests(x: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return each column's chi-squared statistic, summed over the causes."""
    centred = (x - x.mean(0)).T
    return ((centred @ residuals) ** 2 / (centred**2 @ residuals**2 + _TINY)).sum(1)

"""How the network's size, and the choice of tokens that attend, follow the data."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hazardformer.models.transformer.passes import Rows
from hazardformer.models.transformer.tokens import Tokens

_EVENTS_TO_ATTEND, _MOST_ATTENDING = 300, 64
_ROWS_TO_SCREEN = 50_000


@dataclass(frozen=True)
class Size:
    """The width of a cause's state, its ramps, a number's thresholds, and an embedding's width.

    `boldness` is added to the log scales of effects that are not straight and proportional.
    """

    width: int
    ramps: int
    knots: int
    embedding: int
    boldness: float

    @classmethod
    def of(cls, events: float, causes: int, width: int | None, ramps: int | None) -> Self:
        """Grow with the events, in whatever is not given."""
        large = events > 12_000
        knots = 2 + (events > 2000) + large
        default_width, default_ramps = (6, 12) if large else (4, 8)
        boldness = min(math.log(max(events, 100) / 800), 0)
        return cls(
            width or default_width, ramps or default_ramps, knots, min(2 * causes, 8), boldness
        )


def attending(tokens: Tokens, rows: Rows, events: float) -> np.ndarray:
    """Choose the tokens that attend to each other: none on few events, and never too many.

    Their pairs grow as the square. So of many, those are taken whose columns, or the columns'
    distances from the mean, go most with the martingale residuals of a model without covariates.
    """
    if events < _EVENTS_TO_ATTEND or len(tokens) < 2:
        return np.arange(0)
    if len(tokens) <= _MOST_ATTENDING:
        return np.arange(len(tokens))
    x, exposure, cause, step, weight = (a[:: -(-len(a) // _ROWS_TO_SCREEN)] for a in rows)
    struck = weight[:, None] * (cause[:, None] == np.arange(1, cause.max() + 1))
    by_step = np.zeros((exposure.shape[1], struck.shape[1]))
    np.add.at(by_step, step, struck)
    hazard = by_step / (weight @ exposure + 1e-9)[:, None]
    residual = (struck - weight[:, None] * (exposure @ hazard)).astype(np.float32)
    evidence = np.zeros(x.shape[1])
    for form in (x, abs(x)):
        centred = form - form.mean(0)
        squared_z = (centred.T @ residual) ** 2 / (centred.T**2 @ residual**2 + 1e-9)
        evidence = np.maximum(evidence, squared_z.sum(1))
    count = np.bincount(tokens.owner)
    strength = np.bincount(tokens.owner, evidence - residual.shape[1]) / np.sqrt(count)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_ATTENDING])

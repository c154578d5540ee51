"""A fitted Cox or Fine-Gray model in the user's units, as tables to compute a risk from."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.explanation.contrasts import multiples, round_step
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import Category, Number

Term = tuple[dict[str, Any], np.ndarray]
FIELDS = ["covariate", "form", "level", "centre", "origin", "power"]
_ROWS = 10  # of the baseline, at least


def coefficients(model: LinearModel) -> pd.DataFrame:
    """Return each cause's `coefficient` of each term. With v the covariate's value, a term is

        linear    v - centre
        power     (z^power - 1) / power, where z = (v - origin) / (centre - origin)
        level     1 if v is `level`, and else 0
        missing   1 if v is missing, which makes its other terms 0

    All terms are 0 for the reference person, who has the median or commonest of everything.
    """
    encoder = model.preprocessor_.covariates
    ends = np.cumsum([column.width for column in encoder.columns])
    rows = [
        {"cause": cause, "covariate": column.name, **term, "coefficient": value}
        for column, effects in zip(
            encoder.columns, np.split(model.weights_["effects"], ends), strict=False
        )
        for term, values in _terms(column, effects)
        for cause, value in zip(model.causes_, values, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["cause", *FIELDS, "coefficient"], dtype=object)
    return table.astype(dict.fromkeys(["centre", "origin", "power", "coefficient"], float))


def baseline(model: LinearModel, horizons: Sequence[float]) -> pd.DataFrame:
    """Return the reference person's `cumulative_hazard` of each cause, and their `risk`.

    Times are round ones and the horizons. With delayed entry they span the model's own scale.
    """
    grid, columns = model.grid_, model.preprocessor_.covariates.columns
    end = grid.ends[-1] if model.delayed_entry else max(horizons)
    step = round_step((end - grid.start) / _ROWS / (1 + model.delayed_entry) or 1)
    times = multiples(step, grid.start - step / 2, end)
    if grid.discrete and (waves := grid.ends[grid.ends <= end]).size <= len(times):
        times = [grid.start, *waves]
    at = np.union1d(times, [] if model.delayed_entry else horizons)
    reference = model.preprocessor_.covariates.encode(np.array([[_usual(c) for c in columns]]))
    scaled = model.weights_["baseline"] * np.exp(reference @ model.weights_["effects"]).T
    totals = np.pad(scaled.cumsum(1), ((0, 0), (1, 0)))
    hazard = np.array(
        [
            np.interp(grid.position(at, k), np.arange(len(total)), total)
            for k, total in enumerate(totals, start=1)
        ]
    )
    risk = model.risk_from(np.diff(hazard, prepend=0))
    return pd.concat(
        pd.DataFrame({"cause": cause, "time": at, "cumulative_hazard": hazard[k], "risk": risk[k]})
        for k, cause in enumerate(model.causes_)
    )


def _usual(column: Number | Category) -> float:
    return column.fill if isinstance(column, Number) else column.levels.index(column.fill)


def _terms(column: Number | Category, effects: np.ndarray) -> Iterator[Term]:
    """Turn the effects (coded columns, causes) of one covariate into its terms."""

    def shift(value: float) -> np.ndarray:
        return np.diff(column.encode(np.array([_usual(column), value])))[:, 0] @ effects

    if isinstance(column, Number):
        yield from _number_terms(column, effects)
    else:
        for code, level in enumerate(column.levels):
            if level != column.fill:
                yield {"form": "level", "level": level}, shift(code)
    if column.marks_gaps:
        yield {"form": "missing"}, shift(np.nan)


def _number_terms(column: Number, effects: np.ndarray) -> Iterator[Term]:
    linear = {"form": "linear", "centre": column.fill}
    if column.linear is not None:
        yield linear, effects[1] / column.linear[1]
    if column.power == 1:
        yield linear, effects[0] / column.sd / column.unit
    elif effects[0].any():
        origin = column.low - column.unit
        factor = ((column.fill - origin) / column.unit) ** column.power / column.sd
        shape = {"centre": column.fill, "origin": origin, "power": column.power}
        yield {"form": "power", **shape}, effects[0] * factor

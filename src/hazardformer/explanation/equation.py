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
_FINER = 3  # how often a row of it may be split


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


def baseline_times(model: LinearModel, horizons: Sequence[float]) -> np.ndarray:
    """Return round times and the horizons, or with delayed entry round times on its own scale."""
    grid = model.grid_
    end = grid.ends[-1] if model.delayed_entry else max(horizons)
    step = round_step((end - grid.start) / _ROWS / (1 + model.delayed_entry) or 1)
    round_times = multiples(step, grid.start - step / 2, end)
    if grid.discrete and (waves := grid.ends[grid.ends <= end]).size <= len(round_times):
        round_times = [grid.start, *waves]
    times = np.union1d(round_times, [] if model.delayed_entry else horizons)
    for _ in range(_FINER):
        times = np.union1d(times, list(_between(model, times)))
    return times


def _between(model: LinearModel, times: np.ndarray) -> Iterator[float]:
    """Split each row that holds much of the risk: causes compete within it, at changing rates."""
    grid, exact = model.grid_, np.ones((len(model.causes_), len(times)), bool)
    total = baseline(model, times, exact).groupby("time")["risk"].sum().to_numpy()
    parts = _ROWS * np.diff(total) / (total[-1] or 1)
    for row in np.flatnonzero(parts > 2):
        low, high = times[row : row + 2]
        inside = multiples(round_step((high - low) / parts[row]), low, high)
        yield from np.intersect1d(inside, grid.ends) if grid.discrete else inside


def baseline(model: LinearModel, times: np.ndarray, exact: np.ndarray) -> pd.DataFrame:
    """Return the reference person's `cumulative_hazard` of each cause, and their `risk`.

    Between the times marked as `exact` (causes, times), the hazard is taken as constant.
    """
    encoder = model.preprocessor_.covariates
    reference = encoder.encode(np.array([[_usual(column) for column in encoder.columns]]))
    scaled = model.weights_["baseline"] * np.exp(reference @ model.weights_["effects"]).T
    hazard = np.empty(exact.shape)
    for k, knots in enumerate(times[marks] for marks in exact):
        total = np.append(0, scaled[k].cumsum())
        at_knots = np.interp(model.grid_.position(knots, k + 1), np.arange(len(total)), total)
        hazard[k] = np.interp(times, knots, at_knots)
    rows = zip(model.causes_, hazard, model.risk_from(np.diff(hazard, prepend=0)), strict=True)
    return pd.concat(
        pd.DataFrame({"cause": cause, "time": times, "cumulative_hazard": own, "risk": risk})
        for cause, own, risk in rows
    )


def _usual(column: Number | Category) -> float:
    """Return the reference person's value. A median is rounded, as it may be one person's."""
    if isinstance(column, Category):
        return column.levels.index(column.fill)
    rounded = round(column.fill, int(np.ceil(-np.log10(column.unit / 50))))
    return column.fill if column.binary else max(rounded, column.limits[0])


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
    centre = _usual(column)
    linear = {"form": "linear", "centre": centre}
    if column.linear is not None:
        yield linear, effects[1] / column.linear[1]
    if column.power == 1:
        yield linear, effects[0] / column.sd / column.unit
    elif effects[0].any():
        origin = column.low - column.unit
        factor = ((centre - origin) / column.unit) ** column.power / column.sd
        shape = {"centre": centre, "origin": origin, "power": column.power}
        yield {"form": "power", **shape}, effects[0] * factor

"""A fitted Cox or Fine-Gray model in the user's units, as tables to compute a risk from."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.explanation.contrasts import multiples, round_step
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import Category, Number

TermAndCoefficients = tuple[dict[str, Any], np.ndarray]
_NUMERIC_FIELDS = ["centre", "origin", "power", "lowest", "highest", "cut"]
FIELDS = ["covariate", "form", "level", *_NUMERIC_FIELDS]
_ROWS = 10  # of the baseline, at least
_MOST_SHARES = 2  # a row is split if it holds more than this many even shares of the risk
_SPLITS = 3  # how often a row may be split
_ROUNDING = 1 / 50  # of a number's unit: how closely the reference person has its median


def coefficients(model: LinearModel) -> pd.DataFrame:
    """Return each cause's `coefficient` of each term, and its standard error `se` if it is known.

    With v the covariate's value, and w that value held between the term's `lowest` and
    `highest`, the `form` of a term is one of::

        linear    w - centre
        power     (z^power - 1) / power, where z = (w - origin) / (centre - origin)
        log       ln(z), with z as above
        below     1 if v is below `cut`, and else 0
        above     1 if v is above `cut`
        level     1 if v is `level`
        missing   1 if v is missing, which makes its other terms 0

    All terms are 0 for the reference person, who has the median or commonest of everything.
    """
    rows = []
    causes = len(model.causes_)
    effects = _effects_and_spread(model)
    for column in model.preprocessor_.covariates.columns:
        own, effects = np.split(effects, [column.width])
        for term, values in _terms(column, own):
            estimates, *spread = values.reshape(-1, causes)
            errors = np.linalg.norm(spread, axis=0) if spread else np.full(causes, np.nan)
            rows += [
                {"cause": cause, "covariate": column.name, **term, "coefficient": value, "se": se}
                for cause, value, se in zip(model.causes_, estimates, errors, strict=True)
            ]
    table = pd.DataFrame(rows, columns=["cause", *FIELDS, "coefficient", "se"], dtype=object)
    return table.astype(dict.fromkeys([*_NUMERIC_FIELDS, "coefficient", "se"], float))


def _effects_and_spread(model: LinearModel) -> np.ndarray:
    """Return the effects (columns, causes), and beside them each row of their covariance's root.

    A coefficient is linear in the effects, so the same sums give its standard error.
    """
    effects = model.weights_["effects"]
    spread = model.weights_.get("spread", np.empty((0, *effects.T.shape)))
    return np.hstack([effects, *spread[..., : len(effects)].mT])


def baseline_times(model: LinearModel, horizons: Sequence[float]) -> np.ndarray:
    """Return round times and the horizons, or with delayed entry round times on its own scale."""
    grid = model.grid_
    end = grid.ends[-1] if model.delayed_entry else max(horizons)
    rows = 2 * _ROWS if model.delayed_entry else _ROWS  # each person passes only some of the ages
    step = round_step((end - grid.start) / rows or 1)
    round_times = multiples(step, grid.start - step / 2, end)
    waves = grid.ends[grid.ends <= end]
    if grid.discrete and len(waves) <= len(round_times):
        round_times = [grid.start, *waves]
    times = np.union1d(round_times, [] if model.delayed_entry else horizons)
    for _ in range(_SPLITS):
        times = np.union1d(times, list(_times_between(model, times)))
    return times


def _times_between(model: LinearModel, times: np.ndarray) -> Iterator[float]:
    """Split each row that holds much of the risk: causes compete within it, at changing rates."""
    grid = model.grid_
    all_exact = np.ones((len(model.causes_), len(times)), bool)
    total = baseline(model, times, all_exact).groupby("time")["risk"].sum().to_numpy()
    shares = _ROWS * np.diff(total) / (total[-1] or 1)
    for row in np.flatnonzero(shares > _MOST_SHARES):
        start, end = times[row : row + 2]
        inside = multiples(round_step((end - start) / shares[row]), start, end)
        yield from np.intersect1d(inside, grid.ends) if grid.discrete else inside


def baseline(model: LinearModel, times: np.ndarray, exact: np.ndarray) -> pd.DataFrame:
    """Return the reference person's `cumulative_hazard` of each cause, and their `risk`.

    Between the times marked as `exact` (causes, times), the hazard is taken as constant. A first
    time that is not exact has a cumulative hazard of 0.
    """
    encoder = model.preprocessor_.covariates
    reference = encoder.encode(np.array([[_reference_value(c) for c in encoder.columns]]))
    by_step = model.weights_["baseline"] * np.exp(reference @ model.weights_["effects"]).T
    hazard = np.empty(exact.shape)
    for k, is_exact in enumerate(exact):
        total = np.append(0, by_step[k].cumsum())
        positions = model.grid_.position(times[is_exact], k + 1)
        at_exact_times = np.interp(positions, np.arange(len(total)), total)
        known = {times[0]: 0.0} | dict(zip(times[is_exact], at_exact_times, strict=True))
        hazard[k] = np.interp(times, list(known), list(known.values()))
    risk = model.risk_from(np.diff(hazard, prepend=0))
    return pd.concat(
        pd.DataFrame(
            {"cause": cause, "time": times, "cumulative_hazard": hazard[k], "risk": risk[k]}
        )
        for k, cause in enumerate(model.causes_)
    )


def _reference_value(column: Number | Category) -> float:
    """Return the reference person's value. A median is rounded, as it may be one person's."""
    if isinstance(column, Category):
        return column.levels.index(column.fill)
    if column.binary:
        return column.fill
    # A logarithm's unit says nothing of the spread, but its standard deviation does.
    unit = column.unit if column.power else (column.fill - column.low + column.unit) * column.sd
    digits = int(np.ceil(-np.log10(_ROUNDING * unit)))
    return float(np.clip(round(column.fill, digits), column.low, column.high))


def _terms(column: Number | Category, effects: np.ndarray) -> Iterator[TermAndCoefficients]:
    """Turn the effects (coded columns, causes) of one covariate into its terms."""

    def against_reference(value: float) -> np.ndarray:
        coded = column.encode(np.array([_reference_value(column), value]))
        return np.diff(coded)[:, 0] @ effects

    if isinstance(column, Number):
        yield from _number_terms(column, effects)
    else:
        for code, level in enumerate(column.levels):
            if level != column.fill:
                yield {"form": "level", "level": level}, against_reference(code)
    if column.has_missing_indicator:
        yield {"form": "missing"}, against_reference(np.nan)


def _number_terms(column: Number, effects: np.ndarray) -> Iterator[TermAndCoefficients]:
    """Undo the coding that `Number` describes."""
    centre = _reference_value(column)
    lowest, highest = column.limits
    linear = {"form": "linear", "centre": centre, "lowest": lowest, "highest": highest}
    main_slope = effects[0] / column.sd / column.unit
    if column.linear is not None:
        yield linear, effects[1] / column.linear[1]
    if column.power == 1:
        yield linear, main_slope
    elif effects[0].any():
        origin = column.low - column.unit
        factor = ((centre - origin) / column.unit) ** column.power / column.sd
        form = "power" if column.power else "log"
        power = {"form": form, "origin": origin, "power": column.power, "lowest": column.low}
        yield linear | power, effects[0] * factor
        if lowest < column.low:  # below the training range, the curve goes on as a straight line
            yield linear | {"centre": column.low, "highest": column.low}, main_slope

    sides = {"below": column.outlier_below, "above": column.outlier_above}
    cuts = [{"form": side, "cut": cut} for side, cut in sides.items() if cut is not None]
    of_outliers = effects[np.array(column.roles) == "outlier"]
    yield from zip(cuts, 2 * of_outliers, strict=True)  # an indicator is coded as 0 or 2

"""One person's hazards and risks, and what raised or lowered them."""

from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import value
from hazardformer.common.errors import InputError
from hazardformer.common.labels import model_name
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import FAINT, LOWERS, RAISES, looks
from hazardformer.plotting.panels import Bars, Curves, Line

_BARS = 7


def person_plot(
    model: Any,
    X: pd.DataFrame,
    time: float | None,
    visits: pd.DataFrame | None,
    landmark: float | None,
    entry: Any,
) -> Plot:
    """Return a row of panels for each cause, with intervals if the model has them."""
    if len(X) != 1:
        raise InputError(f"Give one person to plot, such as X.iloc[[0]], and not {len(X):,}.")
    fitted, wording, at = model.preprocessor_, model.provenance_.wording, (visits, landmark)
    time = min(model.horizons_[-1], model.follow_up(landmark)) if time is None else time
    grid, origin = model.grid_, model._window([time], 1, landmark, None, entry).origin
    ends = grid.ends - (0 if origin is None else origin[0])
    first = np.searchsorted(ends, 0, "left" if entry is None else "right")
    last = np.searchsorted(ends, time)
    steps = np.arange(first, max(first, last) + 1).clip(max=len(ends) - 1)
    edges = np.array([0, *ends[first:last], time])
    times = np.unique(edges)
    # Steps differ in length, so a step's hazard is drawn as a rate.
    scale = 1000 if grid.widths.mean() > 20 else 100
    rate = scale / grid.widths[steps]
    hazards, risks = (
        [model.predict_hazard(X, *at)],
        [model.predict_risk(X, times, *at, entry=entry)],
    )
    if has_limits := model.has_intervals:
        hazards += model.predict_hazard_interval(X, *at)
        risks += model.predict_risk_interval(X, times, *at, entry=entry)
    name, values = model.name, _values(fitted, X, visits, landmark)
    label, look = model_name(name) + ", with its 95% interval" * has_limits, looks([name])[name]
    unit = f"person-{wording.time_unit}" if wording.time_unit else "units of time"
    panels: list[Curves | Bars] = []
    for k, cause in enumerate(model.causes_):
        hazard, *band = (np.pad(h[0, k, steps] * rate, (0, 1), "edge") for h in hazards)
        risk, *limits = (r[0, k] for r in risks)
        shares = model.explain(X, cause, time, *at, entry=entry)
        base, shares = np.ravel(shares.attrs["reference_risk"])[0], 100 * shares.iloc[0]
        top = shares[
            shares.abs().nlargest(_BARS if len(shares) > _BARS + 1 else _BARS + 1).index
        ].rename(lambda n: f"{n}{values.get(n, '')}")
        if len(shares) > len(top):
            top[f"{len(shares) - _BARS} others"] = shares.sum() - top.sum()
        lines = [
            Line(
                label,
                look,
                times,
                risk,
                tuple(limits) or None,
                "steps" if model.grid_.discrete else "line",
            ),
            Line("Reference person, of typical values", FAINT, [time], [base]),
        ]
        panels += [
            Curves(
                wording.title(cause),
                wording.time_axis,
                f"Hazard per {scale:,}\n{unit}",
                [Line(label, look, edges, hazard, tuple(band) or None, "steps")],
                y_range=(0, None),
            ),
            Curves(
                f"{risk[-1]:.1%} by {wording.time(time)}",
                wording.time_axis,
                "Risk",
                lines,
                None,
                "y",
                (0, None),
            ),
            Bars(
                f"Shift from {base:.1%}",
                "Percentage points",
                list(top.index),
                top.to_numpy(),
                [RAISES if share > 0 else LOWERS for share in top],
            ),
        ]
    return Plot("person", "", "", panels, row_height=1.9, stamp=fitted.stamp)


def _values(
    fitted: Any, X: pd.DataFrame, visits: pd.DataFrame | None, landmark: float | None
) -> dict[str, str]:
    """Return what to write after each covariate's name: the person's value."""
    row = fitted.baseline.check(fitted.tabulate(X, visits, landmark)[0]).astype(object).iloc[0]
    return {name: " (missing)" if pd.isna(x) else f" = {value(x)}" for name, x in row.items()}

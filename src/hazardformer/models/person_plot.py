"""The figure of one person: their hazards and risks, and what raised or lowered them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import value
from hazardformer.common.errors import InputError
from hazardformer.models.person_chart import largest_contributions, risk_curves
from hazardformer.models.person_history import history_panels, records_of
from hazardformer.models.query import Query
from hazardformer.models.window import Window
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import FAINT, LOWERS, RAISES, model_looks
from hazardformer.plotting.panels import Bars, Curves, Line
from hazardformer.survival.near_ties import elapsed

_LEVEL = 0.95
_LONG_STEP = 20  # steps this long are most likely in days, so a rate per 100 would be tiny


def person_figure(model: Any, person: Query, time: float | None) -> Plot:
    """Return three panels for each cause: the hazard, the risk, and the contributions to it.

    With a history, a fourth panel comes first: the risk as the person's records arrived.
    """
    if len(person.X) != 1:
        raise InputError(
            f"Give one person to plot, such as X.iloc[[0]], and not {len(person.X):,}."
        )
    person = replace(person, landmark=_one_landmark(model, person))
    if time is None:
        time = min(model.horizons_[-1], model.follow_up(person.landmark))
    labels = model.provenance_.labels
    history = {"visits": person.visits, "landmark": person.landmark, "entry": person.entry}
    edges, rates, per = _hazard_rates(model, person, time)
    times = np.unique(edges)
    risks = risk_curves(model, person.X, times, **history)

    name = model.traits().label
    if model.has_intervals:
        name += ", with its 95% interval"
    look = model_looks({model.name: model.traits()})[model.name]
    unit = f"person-{labels.time_unit}" if labels.time_unit else "units of time"
    kind: Any = "steps" if model.grid_.discrete else "line"
    panels: list[Curves | Bars] = []
    for cause, (rate, *rate_limits), (risk, *risk_limits), explained in zip(
        model.causes_, rates, risks, model.explanations_for(person, [time]), strict=True
    ):
        contributions = explained.iloc[0]
        reference_risk = risk[-1] - contributions.sum()
        hazard_line = Line(name, look, edges, rate, tuple(rate_limits) or None, "steps")
        risk_lines = [
            Line(name, look, times, risk, tuple(risk_limits) or None, kind),
            Line("Reference person, of typical values", FAINT, [time], [reference_risk]),
        ]
        risk_title = f"{risk[-1]:.1%} by {labels.time(time)}"
        rate_label = f"Hazard per {per:,}\n{unit}"
        axis = labels.time_axis
        panels += [
            Curves(labels.title(cause), axis, rate_label, [hazard_line], y_range=(0, None)),
            Curves(risk_title, axis, "Risk", risk_lines, percent="y", y_range=(0, None)),
            _bars(contributions, reference_risk, _bar_labels(model, person)),
        ]
    over_time = history_panels(model, person, time, name, look)
    if over_time:
        rows = zip(over_time, panels[2::3], panels[1::3], panels[::3], strict=True)
        panels = [panel for row in rows for panel in row]
    across = 2 if over_time else 3
    return Plot("person", "", "", panels, across, row_height=1.9, stamp=model.preprocessor_.stamp)


def _one_landmark(model: Any, person: Query) -> float | None:
    """Return the landmark as one number. By default it is the time of the last usable record."""
    fitted = model.preprocessor_
    if person.landmark is not None or len(fitted.landmarks) < 2:
        return fitted.resolve(None if person.landmark is None else np.ravel(person.landmark)[0])
    history = fitted.tabulate(person.X, person.visits, max(fitted.landmarks))[1]
    return float(max([min(fitted.landmarks), *records_of(history).index]))


def _hazard_rates(model: Any, person: Query, time: float) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the edges of the steps, the rates (causes, curves, edges), and what they are per.

    Steps differ in length, so each step's hazard is divided by its length.
    """
    ends = model.time_grid_
    widths = model.grid_.widths
    if model.delayed_entry:
        ends = ends - model._window_for(person, [time]).origin[0]
    offset = 0 if model.delayed_entry else model._clock_at(person.landmark)
    if offset:
        ends = elapsed(offset, ends)
        # Part of a step is left, but a wave holds the events of its whole length.
        widths = (widths if model.grid_.discrete else np.minimum(widths, ends))[ends > 0]
        ends = ends[ends > 0]
    first = np.searchsorted(ends, 0, "left" if person.entry is None else "right")
    last = np.searchsorted(ends, time)
    steps = np.arange(first, max(first, last) + 1).clip(max=len(ends) - 1)
    if offset:
        hazards = _hazards_between(model, person, ends[: steps[-1] + 1])
    else:
        hazards = [model.predict_hazard(person.X, person.visits, person.landmark)]
        if model.has_intervals:
            hazards += model.predict_hazard_interval(person.X, person.visits, person.landmark)
    per = 1000 if widths.mean() > _LONG_STEP else 100
    rates = np.concatenate(hazards).swapaxes(0, 1)[..., steps] * per / widths[steps]
    # A line of steps needs its last height twice.
    rates = np.concatenate([rates, rates[..., -1:]], axis=-1)
    return np.array([0, *ends[first:last], time]), rates, per


def _hazards_between(model: Any, person: Query, ends: np.ndarray) -> list[np.ndarray]:
    """Return the hazards, and any limits, in steps that end at these times since the landmark.

    Where the model's clock runs on past a landmark, its own steps do not start there.
    """
    window = replace(model._window_of_steps(person), times=ends)
    starts = replace(window, times=np.append(0, ends[:-1])).ends(slice(None))
    inputs = model._inputs_for(person)
    fit = model.fit_for(person.landmark)
    hazards = [window.step_hazards(fit._hazard(inputs), slice(None))]
    if model.has_intervals:
        hazards += fit._interval(inputs, window, Window.step_hazards, starts, _LEVEL)
    return hazards


def _bars(contributions: pd.Series, reference_risk: float, labels: dict[str, str]) -> Bars:
    largest = 100 * largest_contributions(contributions).rename(labels)
    colours = [RAISES if points > 0 else LOWERS for points in largest]
    title = f"Change from {reference_risk:.1%}"
    return Bars(title, "Percentage points", list(largest.index), largest.to_numpy(), colours)


def _bar_labels(model: Any, person: Query) -> dict[str, str]:
    """Label each covariate with the person's value."""
    fitted = model.preprocessor_
    table = fitted.tabulate(person.X, person.visits, person.landmark)[0]
    row = fitted.baseline.check(table).astype(object).iloc[0]
    return {
        name: f"{name} (missing)" if pd.isna(own) else f"{name} = {value(own)}"
        for name, own in row.items()
    }

"""What the calculator shows of one person's risks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from hazardformer.common.errors import range_unchecked
from hazardformer.common.labels import StudyLabels
from hazardformer.models.person_chart import largest_contributions
from hazardformer.plotting.panels import time_axis
from hazardformer.production.serving.contributions import contributions
from hazardformer.production.serving.empty_fields import (
    averaged_risks,
    empty_columns,
    with_typical_values,
)
from hazardformer.production.serving.people import CheckedPeople

_CURVE_POINTS = 100
_SMALLEST_SHOWN = 0.001  # risks have one decimal of a percent
_ROUND_STEPS = [1, 2, 5, 10]
_TICK_OVERSHOOT = 1.005  # keeps the tick "5" on an axis that ends at 1,825 days


class ContributionBar(NamedTuple):
    """A covariate's `share` of the risk, and the bar's `length` as a share of the longest."""

    name: str
    share: float
    length: float


@dataclass(frozen=True)
class SvgChart:
    """A curve and its band as SVG points, and tick labels by position, in a square of 100."""

    line: str
    band: str
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    x_label: str

    @classmethod
    def of(cls, times: np.ndarray, curves: np.ndarray, labels: StudyLabels, as_steps: bool) -> Self:
        """Draw the first of `curves` from the origin, and any others as the limits of its band."""
        x_label, unit = time_axis(labels, times[-1])
        times = np.append(0, times) / unit
        curves = np.pad(curves, [(0, 0), (1, 0)])
        if as_steps:
            times = times.repeat(2)[1:]
            curves = curves.repeat(2, axis=1)[:, :-1]

        highest = max(curves.max(), _SMALLEST_SHOWN)
        risk_ticks = MaxNLocator(4, steps=_ROUND_STEPS).tick_values(0, highest)
        if risk_ticks[-1] > 1:
            risk_ticks = [0, 0.25, 0.5, 0.75, 1]
        time_ticks = MaxNLocator(6, steps=_ROUND_STEPS).tick_values(0, times[-1])

        def x(time: float) -> float:
            return 100 * time / times[-1]

        def y(risk: float) -> float:
            return 100 - 100 * risk / risk_ticks[-1]

        def points(curve: np.ndarray) -> list[str]:
            return [f"{x(time):.2f},{y(risk):.2f}" for time, risk in zip(times, curve, strict=True)]

        band = points(curves[1]) + points(curves[2])[::-1] if len(curves) > 1 else []
        return cls(
            line=" ".join(points(curves[0])),
            band=" ".join(band),
            x_ticks={x(t): f"{t:,g}" for t in time_ticks if t <= times[-1] * _TICK_OVERSHOOT},
            y_ticks={y(risk): f"{100 * risk:g}%" for risk in risk_ticks},
            x_label=x_label,
        )


@dataclass(frozen=True)
class CauseResult:
    """One cause. `by_horizon` has a row for each horizon: the risk, and any limits."""

    name: str
    by_horizon: np.ndarray
    chart: SvgChart
    typical_risk: float
    bars: list[ContributionBar]


@dataclass(frozen=True)
class PersonResult:
    """`event_free` is the chance of no event by each horizon, and `empty` names empty fields."""

    horizons: list[str]
    causes: list[CauseResult]
    event_free: np.ndarray
    has_limits: bool
    empty: list[str]

    @classmethod
    def of(cls, person: CheckedPeople) -> Self:
        """Predict and explain the risks of one person."""
        model = person.model
        labels = model.provenance_.labels
        last = person.horizons[-1]
        as_steps = model.grid_.discrete and person.entry is None
        between = model.time_grid_ if as_steps else np.linspace(0, last, _CURVE_POINTS)
        times = np.union1d(between[(between > 0) & (between < last)], person.horizons)
        at_horizons = np.searchsorted(times, person.horizons)

        filled = with_typical_values(person)
        curves = averaged_risks(person, times)
        with range_unchecked():
            shares = contributions(filled, last)
        filled_risks = filled.risks(person.horizons)[0, :, -1]

        causes = []
        for k, cause in enumerate(model.causes_):
            causes.append(
                CauseResult(
                    name=labels.title(cause),
                    by_horizon=curves[:, k, at_horizons].T,
                    chart=SvgChart.of(times, curves[:, k], labels, as_steps),
                    typical_risk=filled_risks[k] - shares.iloc[k].sum(),
                    bars=_bars(shares.iloc[k], curves[0, k, -1] - filled_risks[k]),
                )
            )
        return cls(
            horizons=[labels.time(time) for time in person.horizons],
            causes=causes,
            event_free=1 - curves[0][:, at_horizons].sum(axis=0),
            has_limits=model.has_intervals,
            empty=[labels.column(column.name) for column in empty_columns(person)],
        )


def risk_as_percent(risk: float) -> str:
    """Write a risk, which is never shown as impossible or as certain."""
    if risk < _SMALLEST_SHOWN:
        return "<0.1%"
    if risk > 1 - _SMALLEST_SHOWN:
        return ">99.9%"
    return f"{risk:.1%}"


def _bars(shares: pd.Series, by_averaging: float) -> list[ContributionBar]:
    """Return the largest contributions, and what averaging over the empty fields added."""
    pairs = [*largest_contributions(shares).items(), ("Empty fields", by_averaging)]
    visible = [(str(name), share) for name, share in pairs if abs(share) >= _SMALLEST_SHOWN / 2]
    longest = max((abs(share) for _, share in visible), default=1)
    return [ContributionBar(name, share, abs(share) / longest) for name, share in visible]

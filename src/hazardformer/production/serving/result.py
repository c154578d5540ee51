"""What the calculator shows of one person's risks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from hazardformer.common.errors import range_unchecked
from hazardformer.common.labels import Wording
from hazardformer.models import IntervalModel
from hazardformer.production.serving.contributions import contributions
from hazardformer.production.serving.form import a_year
from hazardformer.production.serving.people import People

_POINTS = 100
_BARS = 7


class Bar(NamedTuple):
    """A covariate's `share` of the risk, and the bar's `length` against the longest."""

    name: str
    share: float
    length: float


@dataclass(frozen=True)
class Chart:
    """A curve and its band as SVG points, and ticks by their place, all in a square of 100."""

    line: str
    band: str
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    x_label: str

    @classmethod
    def of(cls, times: np.ndarray, curves: np.ndarray, wording: Wording, steps: bool) -> Self:
        """Draw the first of `curves`, and any others as the limits of its band."""
        x_label, year = wording.time_axis, a_year(wording)
        if times[-1] >= 3 * year:
            times, x_label = times / year, "Time (years)"
        if steps:
            times, curves = times.repeat(2)[1:], curves.repeat(2, axis=1)[:, :-1]
        risks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, max(curves.max(), 1e-3))
        risks = risks if risks[-1] <= 1 else [0, 0.25, 0.5, 0.75, 1]
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, times[-1])
        line, *limits = (
            [
                f"{100 * t / times[-1]:.2f},{100 - 100 * r / risks[-1]:.2f}"
                for t, r in zip(times, c, strict=True)
            ]
            for c in curves
        )
        return cls(
            " ".join(line),
            " ".join([*limits[0], *limits[1][::-1]]) if limits else "",
            {100 * t / times[-1]: f"{t:,g}" for t in ticks if t <= times[-1] * 1.005},
            {100 - 100 * r / risks[-1]: f"{100 * r:g}%" for r in risks},
            x_label,
        )


@dataclass(frozen=True)
class CauseResult:
    """`by_horizon` has a row for each horizon: the risk, and any limits."""

    name: str
    by_horizon: np.ndarray
    chart: Chart
    typical: float
    bars: list[Bar]


@dataclass(frozen=True)
class Result:
    """`event_free` is the chance of no event by each horizon."""

    horizons: list[str]
    causes: list[CauseResult]
    event_free: np.ndarray
    has_limits: bool

    @classmethod
    def of(cls, person: People) -> Self:
        model, last = person.model, person.horizons[-1]
        wording, steps = model.provenance_.wording, model.grid_.discrete and person.entry is None
        between = model.time_grid_ if steps else np.linspace(0, last, _POINTS)
        times = np.union1d(between[(between > 0) & (between < last)], person.horizons)
        with range_unchecked():
            curves, shares = [person.risks(times)], contributions(person, last)
            if isinstance(model, IntervalModel) and model.has_intervals:
                curves += model.predict_risk_interval(person.X, times, **person.at)
        by_cause, at = (
            np.concatenate(curves).swapaxes(0, 1),
            np.searchsorted(times, person.horizons),
        )
        causes = [
            CauseResult(
                wording.title(cause),
                own[:, at].T,
                Chart.of(np.append(0, times), np.pad(own, [(0, 0), (1, 0)]), wording, steps),
                own[0, -1] - shares.iloc[k].sum(),
                _bars(shares.iloc[k]),
            )
            for k, (cause, own) in enumerate(zip(model.causes_, by_cause, strict=True))
        ]
        horizons = [wording.time(time) for time in person.horizons]
        return cls(horizons, causes, 1 - by_cause[:, 0, at].sum(0), model.has_intervals)


def percent(risk: float) -> str:
    """Write a risk, which is never shown as none or as certain."""
    return "<0.1%" if risk < 0.001 else ">99.9%" if risk > 0.999 else f"{risk:.1%}"


def _bars(shares: pd.Series) -> list[Bar]:
    """Return the largest shares that show at one decimal, and the sum of the rest."""
    order = shares.abs().sort_values(ascending=False)
    top = shares[order.index[order >= 0.0005][:_BARS]]
    pairs = list(top.items())
    if abs(rest := shares.sum() - top.sum()) >= 0.0005:
        pairs.append(("All others", rest))
    longest = max((abs(share) for _, share in pairs), default=1)
    return [Bar(str(name), share, abs(share) / longest) for name, share in pairs]

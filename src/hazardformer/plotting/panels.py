"""The kinds of panel that figures are made of."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hazardformer.common.labels import IN_A_YEAR, Wording
from hazardformer.plotting.palette import FAINT, INK, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GUIDE: dict[str, Any] = {"color": FAINT.colour, "ls": FAINT.dash, "lw": 0.8}
_ROUND_RATIOS = (
    [1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 8, 9],
    [1, 1.25, 1.5, 2, 3, 4, 6, 8],
    [1, 1.5, 2, 3, 5, 7],
    [1, 2, 5],
    [1],
)
_FEWEST_YEARS = 3  # an axis in days, weeks or months changes to years if it is this long
_NOT_IN_XML = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Line:
    """`y` against `x`. Limits are a band, or whiskers on "points"."""

    label: str
    look: Look
    x: Any
    y: Any
    limits: tuple | None = None
    kind: Literal["line", "steps", "points"] = "line"

    def draw(self, axes: "Axes") -> None:
        colour, steps = self.look.colour, self.kind == "steps"
        axes.plot(
            self.x,
            self.y,
            label=f" {self.label}",  # a legend would drop a label that starts with an underscore
            color=colour,
            linestyle=self.look.dash,
            linewidth=self.look.width,
            marker="o" if self.kind == "points" or len(self.x) < 3 else None,
            markersize=2 * self.look.width,
            drawstyle="steps-post" if steps else "default",
            zorder=2 + self.look.layer,
        )
        if self.limits and self.kind == "points":
            axes.vlines(self.x, *self.limits, color=colour, linewidth=0.6, alpha=0.6)
        elif self.limits:
            band: dict[str, Any] = {"alpha": 0.13, "lw": 0, "step": "post" if steps else None}
            axes.fill_between(self.x, *self.limits, color=colour, **band)


@dataclass(frozen=True)
class Curves:
    """Lines, with a dotted `guide` at a height or along the diagonal.

    `at_risk` has, for each row to print beneath the axis, a cell for each of the `marks`. `spread`
    is a histogram along the axis: its edges and heights. The axis counts in steps of `x_unit`.
    """

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    guide: float | Literal["diagonal"] | None = None
    percent: str = ""  # the axes, of "xy", that show shares
    y_range: tuple[float | None, float | None] = (None, None)
    ratio: bool = False
    marks: Sequence[float] = ()
    at_risk: Mapping[str, Sequence[str]] = field(default_factory=dict)
    spread: tuple[np.ndarray, np.ndarray] | None = None
    x_unit: float = 1.0
    x_range: tuple[float | None, float | None] = (0, None)
    x_ticks: Mapping[float, str] | None = None

    @property
    def texts(self) -> list[str]:
        labels = [*(line.label for line in self.lines), *(self.x_ticks or {}).values()]
        return [self.title, self.x_label, self.y_label, *labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        from matplotlib import ticker

        _name(axes, max(letters, 26), self.title, self.x_label, self.y_label)
        for line in self.lines:
            replace(line, x=np.asarray(line.x) / self.x_unit).draw(axes)
        if self.guide == "diagonal":
            top = self.y_range[1] or min(max(axes.get_xlim()[1], axes.get_ylim()[1]), 1.01)
            axes.axline((0, 0), slope=1, **_GUIDE)
            axes.set(xlim=(0, top), ylim=(0, top), box_aspect=1)
        else:
            axes.set_xlim(*self.x_range)
            if self.guide is not None:
                axes.axhline(self.guide, **_GUIDE)
        if self.ratio:
            axes.set_yscale("log")
            axes.minorticks_off()
        axes.set_ylim(*self.y_range)
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_percent if name in self.percent else _number)
        if self.ratio:
            axes.set_yticks(_ratio_ticks(*axes.get_ylim()))
        if self.x_ticks:
            room = max(letters // len(self.x_ticks), 6)
            axes.set_xticks(list(self.x_ticks), [wrapped(t, room) for t in self.x_ticks.values()])
        if self.at_risk:
            self._count_beneath(axes)
        if self.spread:
            self._spread_beneath(axes, *self.spread)

    def _count_beneath(self, axes: "Axes") -> None:
        marks, place = np.divide(self.marks, self.x_unit), axes.get_xaxis_transform()
        axes.set_xticks(marks)
        beneath: dict[str, Any] = {"textcoords": "offset points", "va": "top"}
        for row, (label, cells) in enumerate(self.at_risk.items()):
            down, left = -32 - 10 * row, -6 - 2.4 * len(cells[0])
            for mark, cell in zip(marks, cells, strict=True):
                axes.annotate(cell, (mark, 0), (0, down), place, ha="center", **beneath)
            axes.annotate(label, (0, 0), (left, down), "axes fraction", ha="right", **beneath)

    def _spread_beneath(self, axes: "Axes", edges: np.ndarray, heights: np.ndarray) -> None:
        top = axes.get_ylim()[1]
        floor = -0.16 * top
        tops = floor * (1 - 0.9 * heights / heights.max())
        axes.stairs(tops, edges, baseline=floor, fill=True, color=self.lines[0].look.colour, lw=0)
        axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= top])
        axes.set_ylim(floor, top)
        axes.axhline(0, color="#bbbbbb", linewidth=0.4)


@dataclass(frozen=True)
class Bars:
    """Horizontal bars, from the top down."""

    title: str
    x_label: str
    labels: list[str]
    values: Any
    colours: str | list[str]

    @property
    def texts(self) -> list[str]:
        return [self.title, self.x_label, *self.labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        _name(axes, letters, self.title, self.x_label)
        labels = [wrapped(label, max(letters * 2 // 3, 30), 2) for label in self.labels]
        axes.barh(np.arange(len(labels)), self.values, 0.7, color=self.colours, tick_label=labels)
        axes.axvline(0, color="#222222", linewidth=0.6)
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)


@dataclass(frozen=True)
class Forest:
    """An estimate with its interval for each label, from the top down. NaN leaves a row empty."""

    title: str
    x_label: str
    labels: list[str]
    values: Any
    lower: Any
    upper: Any
    guide: float | None = None
    ratio: bool = False
    colour: str = INK.colour

    @property
    def texts(self) -> list[str]:
        return [self.title, self.x_label, *self.labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        _name(axes, letters, self.title, self.x_label)
        rows = np.arange(len(self.labels))
        axes.hlines(rows, self.lower, self.upper, color=self.colour, linewidth=1)
        axes.plot(self.values, rows, "s", color=self.colour, markersize=3.5)
        if self.guide is not None:
            axes.axvline(self.guide, **_GUIDE)
        axes.set_yticks(
            rows, [wrapped(label, max(letters * 3 // 5, 18), 2) for label in self.labels]
        )
        axes.set_ylim(len(rows) - 0.4, -0.6)
        if self.ratio:
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.set_xticks(_ratio_ticks(*axes.get_xlim(), most=5))
        else:
            axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(_number)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)


Panel = Curves | Bars | Forest


def _name(axes: "Axes", letters: int, title: str, x_label: str, y_label: str = "") -> None:
    axes.set(
        title=wrapped(title, letters),
        xlabel=wrapped(x_label, max(letters, 40)),
        ylabel=wrapped(y_label, 40),
    )


def wrapped(text: str, letters: int, lines: int = 3) -> str:
    """Break a text into a few lines, and cut off what does not fit. Control characters go."""
    text = _NOT_IN_XML.sub(" ", text)
    broken = (textwrap.wrap(part, letters, break_on_hyphens=False) for part in text.split("\n"))
    return "\n".join("\n".join(parts[:lines]) + "…" * (len(parts) > lines) for parts in broken)


def time_axis(labels: Wording, last: float) -> tuple[str, float]:
    """Return the label of a time axis that ends at `last`, and its unit in the cohort's time."""
    year = IN_A_YEAR.get(str(labels.time_unit).casefold(), np.inf)
    if last >= _FEWEST_YEARS * year:
        return "Time (years)", year
    return labels.time_axis, 1.0


def round_marks(first: float, last: float) -> np.ndarray:
    """Return up to eight round numbers in a range."""
    from matplotlib.ticker import MaxNLocator

    marks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(first, last)).round(12)
    return marks[(first <= marks) & (marks <= last)]


def _number(value: float, _: object) -> str:
    return f"{round(value, 12) + 0:,.8g}".replace("-", "\N{MINUS SIGN}")


def _percent(value: float, _: object) -> str:
    return f"{_number(100 * value, _)}%"


def _ratio_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Return the finest round ratios of which at `most` so many lie in the range."""
    for steps in _ROUND_RATIOS:
        ticks = np.outer(10.0 ** np.arange(-6, 7), steps).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) <= most:
            break
    return ticks.tolist()

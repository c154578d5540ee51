"""The kinds of panel that figures are made of."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hazardformer.common.labels import StudyLabels
from hazardformer.plotting.palette import FAINT, INK, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEADROOM = 1.08  # an axis reaches this many times its highest value
_GUIDE: dict[str, Any] = {"color": FAINT.colour, "ls": FAINT.dash, "lw": 0.8}
# Ticks for a log axis, from the finest to the coarsest.
_ROUND_RATIOS = (
    [1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 8, 9],
    [1, 1.25, 1.5, 2, 3, 4, 6, 8],
    [1, 1.5, 2, 3, 5, 7],
    [1, 2, 5],
    [1],
)
_FEWEST_YEARS = 3  # an axis in days, weeks or months changes to years if it is this long
# Where the numbers at risk stand, in points from the axis.
_AT_RISK_BELOW = 32
_AT_RISK_ROW = 10
_HALF_A_DIGIT = 2.4
_HISTOGRAM_HEIGHT = 0.16  # as a share of the panel's height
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
        """Add the line and its limits to a panel."""
        colour = self.look.colour
        steps = self.kind == "steps"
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
            zorder=2 if self.look.dash == "solid" else 3,  # a solid line would hide a dashed one
        )
        if self.limits and self.kind == "points":
            axes.vlines(self.x, *self.limits, color=colour, linewidth=0.6, alpha=0.6)
        elif self.limits:
            band: dict[str, Any] = {"alpha": 0.13, "lw": 0, "step": "post" if steps else None}
            axes.fill_between(self.x, *self.limits, color=colour, **band)


@dataclass(frozen=True)
class Curves:
    """A panel of lines.

    Attributes
    ----------
    guide : float, "diagonal" or None
        A dotted line, at this height or along the diagonal.
    percent : str
        The axes that show percentages: "x", "y" or "xy".
    ratio : bool
        Whether the y axis is on a log scale.
    marks, at_risk
        Times, and for each row to print below the axis, its number at risk at each of them.
    histogram : (edges, heights) or None
        Bars to draw below the lines.
    x_unit : float
        What x is divided by, such as 365.25 to show days as years.
    """

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    guide: float | Literal["diagonal"] | None = None
    percent: str = ""
    y_range: tuple[float | None, float | None] = (None, None)
    ratio: bool = False
    marks: Sequence[float] = ()
    at_risk: Mapping[str, Sequence[str]] = field(default_factory=dict)
    histogram: tuple[np.ndarray, np.ndarray] | None = None
    x_unit: float = 1.0
    x_range: tuple[float | None, float | None] = (0, None)
    x_ticks: Mapping[float, str] | None = None

    @property
    def texts(self) -> list[str]:
        """All the text, for which a font must be found."""
        labels = [*(line.label for line in self.lines), *(self.x_ticks or {}).values()]
        return [self.title, self.x_label, self.y_label, *labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        """Draw the panel, across which about so many `letters` fit."""
        from matplotlib import ticker

        _set_titles(axes, max(letters, 26), self.title, self.x_label, self.y_label)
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
            self._write_at_risk(axes)
        if self.histogram:
            self._draw_histogram(axes, *self.histogram)

    def _write_at_risk(self, axes: "Axes") -> None:
        marks = np.divide(self.marks, self.x_unit)
        place = axes.get_xaxis_transform()
        axes.set_xticks(marks)
        beneath: dict[str, Any] = {"textcoords": "offset points", "va": "top"}
        for row, (label, cells) in enumerate(self.at_risk.items()):
            down = -_AT_RISK_BELOW - _AT_RISK_ROW * row
            left = -_HALF_A_DIGIT * (len(cells[0]) + 2.5)
            for mark, cell in zip(marks, cells, strict=True):
                axes.annotate(cell, (mark, 0), (0, down), place, ha="center", **beneath)
            axes.annotate(label, (0, 0), (left, down), "axes fraction", ha="right", **beneath)

    def _draw_histogram(self, axes: "Axes", edges: np.ndarray, heights: np.ndarray) -> None:
        top = axes.get_ylim()[1]
        floor = -_HISTOGRAM_HEIGHT * top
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
        """All the text, for which a font must be found."""
        return [self.title, self.x_label, *self.labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        """Draw the panel, across which about so many `letters` fit."""
        _set_titles(axes, letters, self.title, self.x_label)
        labels = [wrapped(label, max(letters * 2 // 3, 30), 2) for label in self.labels]
        axes.barh(np.arange(len(labels)), self.values, height=0.7, color=self.colours or None)
        axes.set_yticks(np.arange(len(labels)), labels)
        axes.axvline(0, color=INK.colour, linewidth=0.6)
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
        """All the text, for which a font must be found."""
        return [self.title, self.x_label, *self.labels]

    def draw(self, axes: "Axes", letters: int) -> None:
        """Draw the panel, across which about so many `letters` fit."""
        _set_titles(axes, letters, self.title, self.x_label)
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


def _set_titles(axes: "Axes", letters: int, title: str, x_label: str, y_label: str = "") -> None:
    axes.set(
        title=wrapped(title, letters),
        xlabel=wrapped(x_label, max(letters, 40)),
        ylabel=wrapped(y_label, 40),
    )


def wrapped(text: str, letters: int, lines: int = 3) -> str:
    """Break a text into a few lines, and cut off the rest. Drop control characters."""
    text = _NOT_IN_XML.sub(" ", text)
    paragraphs = []
    for paragraph in text.split("\n"):
        parts = textwrap.wrap(paragraph, letters, break_on_hyphens=False)
        ending = "…" if len(parts) > lines else ""
        paragraphs.append("\n".join(parts[:lines]) + ending)
    return "\n".join(paragraphs)


def time_axis(labels: StudyLabels, last: float) -> tuple[str, float]:
    """Return the label of a time axis that ends at `last`, and its unit in the cohort's time."""
    if last >= _FEWEST_YEARS * labels.year:
        return "Time (years)", labels.year
    return labels.time_axis, 1.0


def round_marks(first: float, last: float) -> np.ndarray:
    """Return up to eight round numbers in a range."""
    from matplotlib.ticker import MaxNLocator

    marks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(first, last)).round(12)
    return marks[(first <= marks) & (marks <= last)]


def _number(value: float, _: object) -> str:
    """Write a tick. Adding 0 turns a negative zero into a plain one."""
    return f"{round(value, 12) + 0:,.8g}".replace("-", "\N{MINUS SIGN}")


def _percent(value: float, _: object) -> str:
    return f"{_number(100 * value, _)}%"


def _ratio_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Return the finest round ratios of which no more than `most` lie in the range."""
    for steps in _ROUND_RATIOS:
        ticks = np.outer(10.0 ** np.arange(-6, 7), steps).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if len(ticks) <= most:
            break
    return ticks.tolist()

"""The two kinds of panel that figures are made of."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hazardformer.plotting.palette import FAINT, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    `at_risk` maps the times to mark to the numbers to print beneath them.
    """

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    guide: float | Literal["diagonal"] | None = None
    percent: str = ""  # the axes, of "xy", that show shares
    y_range: tuple[float | None, float | None] = (None, None)
    ratio: bool = False
    at_risk: dict[float, int] | None = None

    @property
    def texts(self) -> list[str]:
        return [self.title, self.x_label, self.y_label, *(line.label for line in self.lines)]

    def draw(self, axes: "Axes", letters: int) -> None:
        from matplotlib import ticker

        axes.set(
            title=wrapped(self.title, max(letters, 26)), xlabel=self.x_label, ylabel=self.y_label
        )
        for line in self.lines:
            line.draw(axes)
        guide: dict[str, Any] = {"color": FAINT.colour, "ls": FAINT.dash, "lw": 0.8}
        if self.guide == "diagonal":
            top = min(max(axes.get_xlim()[1], axes.get_ylim()[1]), 1.01)
            axes.axline((0, 0), slope=1, **guide)
            axes.set(xlim=(0, top), ylim=(0, top))
        else:
            axes.set_xlim(left=0)
            if self.guide is not None:
                axes.axhline(self.guide, **guide)
        if self.ratio:
            axes.set_yscale("log")
            axes.minorticks_off()
        axes.set_ylim(*self.y_range)
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            axis.set_major_locator(ticker.MaxNLocator(4 if name == "x" else 5, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_percent if name in self.percent else _number)
        if self.ratio:
            axes.set_yticks(_ratio_ticks(*axes.get_ylim()))
        if self.at_risk:
            self._count_beneath(axes, self.at_risk)

    def _count_beneath(self, axes: "Axes", counts: dict[float, int]) -> None:
        axes.set_xticks(list(counts))
        beneath: dict[str, Any] = {"textcoords": "offset points", "va": "top"}
        for time, count in counts.items():
            place = axes.get_xaxis_transform()
            axes.annotate(f"{count:,}", (time, 0), (0, -34), place, ha="center", **beneath)
        axes.annotate("At risk", (0, 0), (-24, -34), "axes fraction", ha="right", **beneath)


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
        axes.set(title=wrapped(self.title, letters), xlabel=self.x_label)
        labels = [wrapped(label, max(letters * 2 // 3, 30), 2) for label in self.labels]
        axes.barh(np.arange(len(labels)), self.values, 0.7, color=self.colours, tick_label=labels)
        axes.axvline(0, color="#222222", linewidth=0.6)
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)


def wrapped(text: str, letters: int, lines: int = 3) -> str:
    """Break a text into a few lines, and cut off what does not fit."""
    broken = (textwrap.wrap(part, letters, break_on_hyphens=False) for part in text.split("\n"))
    return "\n".join("\n".join(parts[:lines]) + "…" * (len(parts) > lines) for parts in broken)


def _number(value: float, _: object) -> str:
    return f"{round(value, 12) + 0:,.8g}".replace("-", "\N{MINUS SIGN}")


def _percent(value: float, _: object) -> str:
    return f"{_number(100 * value, _)}%"


def _ratio_ticks(low: float, high: float) -> list[float]:
    """Return the finest round ratios of which at most six lie in the range."""
    for steps in ([1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 8, 9], [1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1]):
        ticks = np.outer(10.0 ** np.arange(-6, 7), steps).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) <= 6:
            break
    return ticks.tolist()

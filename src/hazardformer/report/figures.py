"""One kind of figure: a panel for each group of a tidy table, and a line or bars in each."""

import io
import warnings
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = {
    "transformer": "#d55e00",
    "cox": "#0072b2",
    "paper_transformer": "#e69f00",
    "deephit": "#009e73",
    "pydts": "#56b4e9",
    "aalen_johansen": "#999999",
    "truth": "#000000",
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hazardformer",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Plot:
    """`y` against `x`, with a line for each `series`, and a band from any `lower` and `upper`."""

    name: str
    caption: str
    data: pd.DataFrame
    x: str
    y: str
    panels: tuple[str, ...] = ("cause",)
    series: str = "model"
    kind: Literal["lines", "steps", "bars"] = "lines"
    diagonal: bool = False

    def svg(self, stamp: str = "") -> str:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        groups = list(self.data.groupby(list(self.panels), sort=False))
        across = min(len(groups), 3 if len(groups) != 4 else 2)
        down, text = -(-len(groups) // across), io.StringIO()
        names = self.data[self.series].unique() if self.series in self.data else []
        spare = cycle(["#cc79a7", *(c for name, c in _COLOURS.items() if name not in names)])
        colours = {name: _COLOURS.get(name) or next(spare) for name in names}
        with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # the reader's browser draws the text
            figure = Figure((3.4 * max(across, 2), 2.5 * down + 0.5), layout="constrained")
            lines: dict = {}
            for place, (keys, panel) in enumerate(groups, start=1):
                axes = figure.add_subplot(down, across, place)
                axes.set_title(", ".join(map(_label, self.panels, keys)), fontsize=9)
                lines |= self._draw(axes, panel, colours)
            if lines:
                figure.legend(
                    list(lines.values()),
                    list(lines),
                    loc="outside lower center",
                    ncols=min(len(lines), 2 * max(across, 2)),
                    frameon=False,
                )
            if stamp:
                figure.suptitle(f"{stamp.upper()} DATA", color="#b00020")
            figure.savefig(
                text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        return text.getvalue()

    def _draw(self, axes: "Axes", panel: pd.DataFrame, colours: dict) -> dict:
        if self.kind == "bars":
            axes.barh(
                np.arange(len(panel)),
                panel[self.x],
                color=colours[panel[self.series].iloc[0]],
                tick_label=panel[self.y].str[:30],
            )
            axes.invert_yaxis()
            return {}
        axes.set(xlabel=self.x.replace("_", " "), ylabel=self.y.replace("_", " "))
        if self.diagonal:
            axes.axline((0, 0), slope=1, color="#bbbbbb", linewidth=0.8, linestyle=":")
        lines, steps = {}, self.kind == "steps"
        for name, line in panel.groupby(self.series, sort=False) if colours else [(None, panel)]:
            colour = colours.get(name, _COLOURS["cox"])
            lines[name] = axes.plot(
                line[self.x],
                line[self.y],
                color=colour,
                marker="o" if len(line) <= 10 else None,
                markersize=3,
                linewidth=1.2,
                drawstyle="steps-post" if steps else "default",
            )[0]
            if "lower" in line and name not in ("paper_transformer", "deephit", "pydts"):
                axes.fill_between(
                    line[self.x],
                    line["lower"],
                    line["upper"],
                    color=colour,
                    alpha=0.12,
                    linewidth=0,
                    step="post" if steps else None,
                )
        return {str(name): line for name, line in lines.items() if name is not None}


def _label(column: str, value: object) -> str:
    shown = f"{value:g}" if isinstance(value, float) else str(value)
    return shown if column in ("model", "quantity") else f"{column} {shown}"

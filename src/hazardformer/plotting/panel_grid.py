"""Placing drawn panels in a grid. Their labels are measured once, for grids of any width."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from hazardformer.plotting.panels import wrapped

# Lengths are in inches.
_PAD = 0.06
_STAMP_HEIGHT = 0.25
_SMALLEST_PANEL = 0.5
_LONGEST_LEGEND_LABEL = 40  # letters
_LEGEND_LINE_LENGTH = 9  # letters: the sample of a line before its label
_LETTERS_AN_INCH = 17.5


class PanelGrid:
    """A figure's panels, with one legend beneath them and any `stamp` above."""

    def __init__(self, figure: Figure, stamp: str) -> None:
        self.figure = figure
        self._renderer = FigureCanvasAgg(figure).get_renderer()
        self._margins = np.array([self._margin(axes) for axes in figure.axes]) + _PAD
        self._stamp = figure.suptitle(f"{stamp.upper()} DATA", color="#b00020") if stamp else None

    def arrange(self, width: float, across: int, row_height: float) -> Figure:
        """Give all panels one size, and the figure the height that they need."""
        figure = self.figure
        count = len(self._margins)
        down = math.ceil(count / across)
        margins = np.pad(self._margins, ((0, down * across - count), (0, 0)))
        left, below, right, above = margins.T.reshape(4, down, across)
        # Each column takes its widest margins, and each row its highest.
        left, right = np.max([left, right], axis=1)
        below, above = np.max([below, above], axis=2)
        wide = max((width - left.sum() - right.sum()) / across, _SMALLEST_PANEL)
        high = max(row_height - (below + above).mean(), _SMALLEST_PANEL)
        starts = np.cumsum(left + wide + right) - right - wide
        ends = np.cumsum(above + high + below) + (_STAMP_HEIGHT if self._stamp else 0)
        height = ends[-1] + self._legend(width)
        figure.set_size_inches(width, height)
        if self._stamp:
            self._stamp.set_y(1 - _PAD / height)
        for place, axes in enumerate(figure.axes):
            row, column = divmod(place, across)
            x = starts[column]
            y = height - ends[row] + below[row]
            axes.set_position((x / width, y / height, wide / width, high / height))
        return figure

    def _margin(self, axes: Axes) -> np.ndarray:
        """Return the inches that labels take to the left, below, to the right and above."""
        figure = self.figure
        outer: Any = axes.get_tightbbox(self._renderer, for_layout_only=True)
        # Left to itself, each axis would measure its ticks again for every file.
        x = (axes.yaxis.label.get_position()[0] - axes.bbox.x0) / figure.dpi
        y = (axes.xaxis.label.get_position()[1] - axes.bbox.y0) / figure.dpi
        for axis, place, shift in ((axes.xaxis, (0.5, 0), (0, y)), (axes.yaxis, (0, 0.5), (x, 0))):
            moved = axes.transAxes + ScaledTranslation(shift[0], shift[1], figure.dpi_scale_trans)
            axis.set_label_coords(place[0], place[1], moved)
        return (outer.extents - axes.bbox.extents) * [-1, -1, 1, 1] / figure.dpi

    def _legend(self, width: float) -> float:
        """Name the lines of all panels once, and return the height that it takes."""
        self.figure.legends.clear()
        lines: dict[str, Any] = {}
        for axes in self.figure.axes:
            own = {str(line.get_label()): line for line in axes.lines}
            # The panel with the most lines decides the order of the legend.
            order = own | lines if len(own) > len(lines) else lines | own
            dashed = {label: line for label, line in lines.items() if line.get_ls() != "None"}
            lines = order | dashed  # show a model's line, and not its dots, where it has both
        # `Line` puts a space before its label, which tells it from matplotlib's own lines.
        labels = [label for label in lines if label.startswith(" ") and label.strip()]
        if not labels:
            return 0.0
        shown = [wrapped(label[1:], _LONGEST_LEGEND_LABEL) for label in labels]
        legend = self.figure.legend(
            [lines[label] for label in labels],
            [f" {label}" for label in shown],
            loc="lower center",
            ncols=_columns(shown, _LETTERS_AN_INCH * width),
            frameon=False,
            handletextpad=0.3,
            columnspacing=1.2,
            handlelength=2.6,
        )
        return legend.get_window_extent(self._renderer).height / self.figure.dpi + _PAD


def _columns(labels: list[str], room: float) -> int:
    """Return how many entries of a legend fit side by side."""
    lengths = (min(len(label), _LONGEST_LEGEND_LABEL) for label in labels)
    widths = sorted((length + _LEGEND_LINE_LENGTH for length in lengths), reverse=True)
    fit = max(sum(total <= room for total in accumulate(widths)), 1)
    return math.ceil(len(labels) / math.ceil(len(labels) / fit))

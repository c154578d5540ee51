"""A figure: panels in a grid as wide as a journal's page, and the files that it is saved as."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from hazardformer.plotting.fonts import fonts_for
from hazardformer.plotting.panels import Panel, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH, NARROW = 7.1, 3.2  # inches: 180 mm, and what a phone shows at a size to read
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hazardformer",
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # or labels measure shorter than a browser draws them
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # a fixed place spares measuring every label for it
    "figure.constrained_layout.h_pad": 0.07,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 2}},
}


@dataclass(frozen=True)
class Plot:
    """Panels, `across` to a row. `name` is that of its files, and `reading` says how to read it."""

    name: str
    caption: str
    reading: str
    panels: Sequence[Panel]
    across: int = 3
    row_height: float = 2.1
    stamp: str = ""

    def figure(self, width: float = WIDTH) -> "Figure":
        """Draw the figure. A notebook shows it as a picture."""
        from matplotlib.figure import Figure

        with self._style():
            across = min(self.across, len(self.panels)) if width == WIDTH else 1
            letters = int(96 * width / WIDTH)
            down = -(-len(self.panels) // across)
            figure = Figure((width, self.row_height * down + 0.3), layout="constrained")
            entries: dict[str, Any] = {}
            for place, panel in enumerate(self.panels, start=1):
                axes = figure.add_subplot(down, across, place)
                panel.draw(axes, letters // across)
                own = {str(line.get_label()): line for line in axes.lines}
                entries = own | entries if len(own) > len(entries) else entries | own
            labels = [label for label in entries if label.startswith(" ") and label.strip()]
            if labels:
                shown = [wrapped(label[1:], 40) for label in labels]
                figure.legend(
                    [entries[label] for label in labels],
                    [f" {label}" for label in shown],
                    loc="outside lower center",
                    ncols=_columns(shown, 1.3 * letters),
                    frameon=False,
                    handletextpad=0.3,
                    columnspacing=1.2,
                    handlelength=2.6,
                )
            if self.stamp:
                figure.suptitle(f"{self.stamp.upper()} DATA", color="#b00020")
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # laid out once, for every format
        figure._repr_png_ = partial(_picture, figure)  # type: ignore[attr-defined]
        return figure

    def files(self) -> dict[str, bytes]:
        """Return the figure as SVG, PDF and PNG, or SVG alone if no font here has its letters.

        Under `for_phone` is an SVG of the panels one below the other.
        """
        figure = self.figure()
        with self._style() as has_fonts:
            kinds = _FORMATS if has_fonts else ["svg"]
            files = {f"{self.name}.{kind}": _saved(figure, kind) for kind in kinds}
            return files | {self.for_phone: _saved(self.figure(NARROW), "svg")}

    @property
    def for_phone(self) -> str:
        return f"{self.name}.narrow.svg"

    @contextmanager
    def _style(self) -> Iterator[bool]:
        from matplotlib import style

        letters = frozenset("".join(text for panel in self.panels for text in panel.texts))
        families, complete = fonts_for(letters)
        # Journals want TrueType in a PDF, which not every other font can be embedded as.
        fonts = {
            "font.family": [*families, "sans-serif"],
            "pdf.fonttype": 3 if families[1:] else 42,
        }
        with style.context(["default", _STYLE | fonts]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's browser draws an SVG's text
            yield complete


def _columns(labels: list[str], room: float) -> int:
    """Return how many entries of a legend fit side by side."""
    widths = sorted((min(len(label), 40) + 9 for label in labels), reverse=True)
    fit = max(sum(total <= room for total in accumulate(widths)), 1)
    return math.ceil(len(labels) / math.ceil(len(labels) / fit))


def _saved(figure: "Figure", kind: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=kind, **_FORMATS[kind])
    return content.getvalue()


def _picture(figure: "Figure") -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=130)
    return content.getvalue()

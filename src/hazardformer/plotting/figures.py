"""A figure: panels in a grid as wide as a journal's page, and the files that it is saved as."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from hazardformer.plotting.fonts import fonts_for
from hazardformer.plotting.panels import Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hazardformer.plotting.panel_grid import PanelGrid

_PAGE_WIDTH = 7.1  # inches: the 180 mm of a journal's page
_PHONE_WIDTH = 3.2  # inches: what a phone shows at a readable size
_LETTERS_ACROSS_PAGE = 96
_LETTERS_ACROSS_PHONE = 43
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
    has_png: bool = True

    def figure(self) -> "Figure":
        """Draw the figure. A notebook shows it as a picture."""
        with self._style():
            figure = self._drawn().arrange(_PAGE_WIDTH, self._across, self.row_height)
        figure._repr_png_ = partial(_picture, figure)  # type: ignore[attr-defined]
        return figure

    def files(self) -> dict[str, bytes]:
        """Return the figure as SVG, PDF and any PNG, or SVG alone if no font has its letters.

        The file `for_phone` is an SVG with the panels one below the other.
        """
        with self._style() as has_fonts:
            layout = self._drawn()
            kinds = [k for k in _FORMATS if self.has_png or k != "png"] if has_fonts else ["svg"]
            figure = layout.arrange(_PAGE_WIDTH, self._across, self.row_height)
            files = {f"{self.name}.{kind}": _saved(figure, kind) for kind in kinds}
            files[self.for_phone] = _saved(layout.arrange(_PHONE_WIDTH, 1, self.row_height), "svg")
        return files

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to draw."""
        return not self.panels

    @property
    def for_phone(self) -> str:
        """The name of the file for narrow screens."""
        return f"{self.name}.narrow.svg"

    @property
    def _across(self) -> int:
        return min(self.across, len(self.panels))

    def _drawn(self) -> "PanelGrid":
        from matplotlib.figure import Figure

        from hazardformer.plotting.panel_grid import PanelGrid

        figure = Figure((_PHONE_WIDTH, self.row_height))
        letters = min(_LETTERS_ACROSS_PAGE // self._across, _LETTERS_ACROSS_PHONE)
        for panel in self.panels:
            # The smaller the axes are when measured, the further their last labels stick out.
            panel.draw(figure.add_axes((0.3, 0.3, 0.4, 0.4)), letters)
        return PanelGrid(figure, self.stamp)

    @contextmanager
    def _style(self) -> Iterator[bool]:
        from matplotlib import style

        letters = frozenset("".join(text for panel in self.panels for text in panel.texts))
        fonts, complete = fonts_for(letters)
        with style.context(["default", _STYLE | fonts]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's browser draws an SVG's text
            yield complete


def _saved(figure: "Figure", kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, **_FORMATS[kind])
    return content.getvalue()


def _picture(figure: "Figure") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()

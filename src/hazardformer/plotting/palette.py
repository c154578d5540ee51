"""How each model and cause looks. Colours are Okabe and Ito's, and Tol's, for colour-blind eyes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Look:
    """A colour, and a dash that tells the line apart in grey too."""

    colour: str
    dash: str | tuple = "solid"
    width: float = 1.0
    layer: int = 0


INK, FAINT = Look("#222222", width=1.3), Look("#777777", "dotted")
GRADES = {
    "Low": Look("#44aa99", width=1.3),
    "Middle": Look("#999933", "dashed", 1.3),
    "High": Look("#882255", "dashdot", 1.3),
}
RAISES, LOWERS = "#882255", "#44aa99"
_MODELS = {
    "transformer": Look("#d55e00", width=1.8, layer=1),
    "cox": Look("#0072b2", (0, (3, 2.5)), 1.3, layer=2),
    "unpenalised_cox": Look("#56b4e9"),
    "fine_gray": Look("#009e73", (0, (4, 1, 1, 1, 1, 1)), 1.3),
    "boosting": Look("#882255", (0, (6, 2)), 1.3),
    "paper_transformer": Look("#e69f00", (0, (1, 1))),
    "deephit": Look("#999933", (0, (5, 1, 1, 1))),
    "pydts": Look("#cc79a7", (0, (2, 2))),
    "aalen_johansen": Look("#888888"),
    "truth": Look("#222222", width=1.1, layer=3),
}
_MODELS |= {"candidate": _MODELS["transformer"], "in_use": _MODELS["cox"]}
_OTHERS = ("#332288", "#aa4499", "#117733", "#88ccee", "#999933", "#882255", "#44aa99", "#cc6677")
_DASHES = ("solid", "dashed", "dotted", "dashdot")


def looks(names: Iterable) -> dict:
    """Give our models their own look, and other names the next one free."""
    free = [Look(colour, dash, 1.4) for dash, colour in product(_DASHES, _OTHERS)]
    names = list(names)
    others = [name for name in names if name not in _MODELS]
    return {name: _MODELS.get(name) or free[others.index(name) % len(free)] for name in names}

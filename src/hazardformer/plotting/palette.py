"""Colours and dashes. The colours are Paul Tol's, which colour-blind readers can tell apart."""

from collections.abc import Mapping
from dataclasses import dataclass

from hazardformer.common.model_traits import ModelTraits


@dataclass(frozen=True)
class Look:
    """A line's colour and width, and a dash that tells it apart in a grey print too."""

    colour: str
    dash: str | tuple = "solid"
    width: float = 1.3


INK = Look("#222222")
FAINT = Look("#777777", "dotted", width=1.0)
GRADES = {
    "Low": Look("#44aa99"),
    "Middle": Look("#999933", "dashed"),
    "High": Look("#882255", "dashdot"),
}
RAISES = "#882255"
LOWERS = "#44aa99"
_COLOURS = ("#332288", "#aa4499", "#117733", "#88ccee", "#999933", "#882255", "#44aa99", "#cc6677")
# Dots are kept for guides and comparisons. With five dashes, 40 looks differ.
_DASHES: tuple[str | tuple, ...] = (
    "solid",
    "dashed",
    "dashdot",
    (0, (6, 1.5)),
    (0, (3, 1, 1, 1, 1, 1)),
)


def distinct_looks(count: int) -> list[Look]:
    """Return looks that differ in colour and in dash, so that a grey print tells them apart."""
    return [
        Look(_COLOURS[place % len(_COLOURS)], _DASHES[place % len(_DASHES)])
        for place in range(count)
    ]


def model_looks(models: Mapping[str, ModelTraits]) -> dict[str, Look]:
    """Give each model the look that it declares, or else the next one that is free."""
    free = iter(distinct_looks(len(models)))
    return {
        name: Look(traits.colour, traits.dash) if traits.colour else next(free)
        for name, traits in models.items()
    }

"""What may be shown to others: nothing about fewer people than the smallest cell."""

import numpy as np
from numpy.typing import ArrayLike

SMALLEST_CELL = 5


def is_small(counts: ArrayLike, smallest: int = SMALLEST_CELL) -> np.ndarray:
    """Mark the counts of some people, but too few to show."""
    counts = np.asarray(counts)
    return (counts > 0) & (counts < smallest)


def to_hide(counts: ArrayLike, smallest: int = SMALLEST_CELL) -> np.ndarray:
    """Mark the cells to hide, in a row or a table whose totals are known.

    Beside the small cells, the next smallest are hidden until no row or column has one hidden cell
    alone, or hidden cells with a small sum, which the totals would give away.
    """
    table = np.atleast_2d(counts)
    hidden = is_small(table, smallest)
    lines = [*zip(table, hidden, strict=True), *zip(table.T, hidden.T, strict=True)]
    while exposed := [line for line in lines if _is_exposed(*line, smallest)]:
        cells, marks = exposed[0]
        shown = np.flatnonzero(~marks & (cells > 0))
        marks[shown[cells[shown].argmin()] if len(shown) else slice(None)] = True
    return hidden.reshape(np.shape(counts))


def _is_exposed(cells: np.ndarray, hidden: np.ndarray, smallest: int) -> bool:
    return not hidden.all() and (hidden.sum() == 1 or bool(is_small(cells[hidden].sum(), smallest)))

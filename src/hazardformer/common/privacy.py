"""The arithmetic of disclosure control: which counts of people are too small to show.

`smallest` is the smallest number of people that may be shown. A count of 0 describes nobody, so
it may always be shown. The package `disclosure` applies these rules to all that a report shows.
"""

import numpy as np
from numpy.typing import ArrayLike

SMALLEST_CELL = 5  # the most common minimum in the rules of health data providers


def is_small(counts: ArrayLike, smallest: int = SMALLEST_CELL) -> np.ndarray:
    """Mark the counts that are above 0 and below `smallest`."""
    counts = np.asarray(counts)
    return (counts > 0) & (counts < smallest)


def to_hide(counts: ArrayLike, smallest: int = SMALLEST_CELL) -> np.ndarray:
    """Mark the cells to hide in a row or a table whose totals are known.

    Small cells are hidden (primary suppression). A total would reveal a cell that is the only
    hidden one in its row or column, or several hidden cells whose sum is small. So the next
    smallest cells are hidden too, until no such row or column is left (secondary suppression).
    More are hidden while the totals of several rows and columns together would reveal a cell.
    """
    table = np.atleast_2d(counts)
    hidden = is_small(table, smallest)
    # Each line is a view, so marking a cell in a row also marks it in its column.
    lines = [*zip(table, hidden, strict=True), *zip(table.T, hidden.T, strict=True)]
    while True:
        revealing = next((line for line in lines if _total_reveals(*line, smallest)), None)
        cells, marks = revealing or (table, hidden)
        candidates = ~marks if revealing else _cells_that_protect(hidden)
        if not candidates.any():
            return hidden.reshape(np.shape(counts))
        with_people = candidates & (cells > 0)
        if with_people.any():
            marks.flat[np.where(with_people, cells, np.inf).argmin()] = True
        else:
            marks |= candidates


def _cells_that_protect(hidden: np.ndarray) -> np.ndarray:
    """Mark the shown cells that could protect a hidden one which several totals reveal.

    Hidden cells link their rows and columns. A cell that is the only link between two sets of
    these (a bridge) follows from the totals of either set. Any other link between them protects it.
    """
    for row, column in np.argwhere(hidden) if min(hidden.shape) > 1 else []:
        others = hidden.copy()
        others[row, column] = False
        rows = np.arange(len(hidden)) == row
        columns = others[rows].any(axis=0)
        while (reached := others[:, columns].any(axis=1) & ~rows).any():
            rows |= reached
            columns = others[rows].any(axis=0)
        if not columns[column]:
            in_use = np.outer(hidden.any(axis=1), hidden.any(axis=0))
            return (rows[:, None] != columns) & in_use & ~hidden
    return np.zeros_like(hidden)


def _total_reveals(cells: np.ndarray, hidden: np.ndarray, smallest: int) -> bool:
    if hidden.all():
        return False
    return hidden.sum() == 1 or bool(is_small(cells[hidden].sum(), smallest))


def rounded(counts: ArrayLike, smallest: int) -> np.ndarray:
    """Round counts to multiples of `smallest`, so that no difference between them is small."""
    return smallest * np.round(np.asarray(counts) / smallest).astype(int)


def pool_small_groups(counts: np.ndarray, smallest: int) -> list[list[int]]:
    """Merge the two smallest groups until none is small. Return each pool's positions in `counts`.

    Groups without people are in no pool.
    """
    pools = [[position] for position in np.flatnonzero(counts).tolist()]
    while len(pools) > 1:
        first, second, *others = sorted(pools, key=lambda pool: counts[pool].sum())
        if counts[first].sum() >= smallest:
            break
        pools = [sorted(first + second), *others]
    return sorted(pools)


def points_to_keep(smallest: int, *running_counts: ArrayLike) -> np.ndarray:
    """Mark the points of a curve at which no count is small, nor its change since the last kept."""
    counts = np.column_stack(running_counts)
    kept = np.zeros(len(counts), bool)
    last_kept = np.zeros(counts.shape[1])
    for position, row in enumerate(counts):
        if not is_small([row, abs(row - last_kept)], smallest).any():
            kept[position] = True
            last_kept = row
    return kept


def counts_to_keep(smallest: int, counts: ArrayLike, already_shown: ArrayLike) -> np.ndarray:
    """Mark, in turn, the counts that differ by no small number from any shown or kept before."""
    shown = list(np.asarray(already_shown))
    kept = []
    for count in np.asarray(counts):
        keep = not is_small(abs(count - np.array(shown)), smallest).any()
        kept.append(keep)
        if keep:
            shown.append(count)
    return np.array(kept, bool)

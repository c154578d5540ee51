"""Finding values that cannot belong with the rest of their column, such as an age of 999."""

import numpy as np

_MOST = 0.05  # the share of a column that can be wild, on each side
_FEWEST_VALUES = 20


def wild_values(values: np.ndarray) -> np.ndarray:
    """Mark the values that lie beyond a void, on either side of the median.

    Going outwards, a void is a jump that more than doubles the distance from the median. A long
    tail needs a greater jump: the ratio of its 90th centile of distance to its 50th, up to 10.
    """
    seen = np.sort(values[~np.isnan(values)])
    if len(seen) < _FEWEST_VALUES or seen[0] == seen[-1]:
        return np.zeros(len(values), bool)
    centre = seen[len(seen) // 2]
    above, below = seen[seen > centre] - centre, centre - seen[seen < centre][::-1]
    # Among a few codes, such as 0, 1 and 3, one more step is no void.
    typical, most = np.quantile(np.append(above, below), 0.5, method="lower"), _MOST * len(seen)
    high, low = (_first_wild(side, typical, int(most)) for side in (above, below))
    with np.errstate(invalid="ignore"):  # R's NA is a NaN that signals
        return (values - centre >= high) | (centre - values >= low)


def _first_wild(distances: np.ndarray, typical: float, most: int) -> float:
    """Return the first of these sorted distances past a void, among the `most` farthest."""
    inner = distances[:-most]
    stretch = (
        inner[len(inner) * 9 // 10] / max(inner[len(inner) // 2], typical) if len(inner) else 0
    )
    before = np.maximum(np.append(0, distances[:-1]), typical)
    past = distances > np.clip(stretch, 2, 10) * before + typical
    return float(distances[-most:][past[-most:]].min(initial=np.inf))

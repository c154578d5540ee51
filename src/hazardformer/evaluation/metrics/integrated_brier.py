"""The integrated Brier score: one cause's Brier score, averaged over time.

By the trapezoid rule, from the first time scored, a, to the last, b::

    IBS = integral from a to b of Brier(t) dt / (b - a)

With one time it is the Brier score. It has that score's tie rule and assumptions.

References
----------
Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and comparison of prognostic
classification schemes for survival data. Statistics in Medicine 18:2529-2545.
"""

from collections.abc import Sequence

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Estimate


def time_shares(times: np.ndarray) -> np.ndarray:
    """Return the trapezoid weights that average a curve from the first time to the last."""
    widths = np.diff(times)
    if not len(widths):
        return np.ones(1)
    return (np.append(widths, 0) + np.append(0, widths)) / (2 * widths.sum())


class Integrals:
    """Running means over time, by cause and model. An array holds a value, then its influences."""

    def __init__(self, times: np.ndarray) -> None:
        self._shares = time_shares(times)
        self._sums: dict[tuple[int, str], np.ndarray] = {}

    def add(self, cause: int, step: int, scores: dict[str, Estimate]) -> None:
        """Take the models' Brier scores at one of the times."""
        for name, (value, influence) in scores.items():
            term = self._shares[step] * np.append(value, [] if influence is None else influence)
            self._sums[cause, name] = self._sums.get((cause, name), 0) + term

    def mean(self, causes: Sequence[int], name: str) -> Estimate:
        """Return a model's integrated score, averaged over these causes."""
        mean = np.mean([self._sums[cause, name] for cause in causes], axis=0)
        return Estimate(float(mean[0]), mean[1:] if len(mean) > 1 else None)


INTEGRATED_BRIER = Metric("integrated_brier", "lowest", (0, 1), wilson, digits=4)

"""The Brier score, averaged over time."""

from collections.abc import Sequence

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.sample import Estimate


def time_shares(times: np.ndarray) -> np.ndarray:
    """Return the trapezoid weights that average a curve from the first time to the last."""
    gaps = np.diff(times)
    return (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum()) if len(gaps) else np.ones(1)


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

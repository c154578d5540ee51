"""What the metrics of ranking share. Pairs form only within a fold, and equal risks count half.

Each metric is a weighted share of concordant pairs. A person's influence is the sum, over their
pairs, of the pair's weight times its score's distance from that share. Counts of pairs have two
rows: the weight of each person's partners who are ranked lower, and of them all.
"""

from collections.abc import Callable

import numpy as np

from hazardformer.evaluation.metric import Prediction
from hazardformer.evaluation.pairs import rank_against
from hazardformer.evaluation.sample import Sample, Undefined


def ranks(prediction: Prediction) -> np.ndarray:
    """Rank the risks within each fold."""
    rank = np.empty(len(prediction.risk), np.int32)
    cases = prediction.target.status > 0
    for rows in prediction.target.at.sample.folds:
        rank[rows] = rank_against(prediction.risk[rows], cases[rows])
    return rank


def by_fold(sample: Sample, count: Callable, *arrays: np.ndarray) -> np.ndarray:
    """Count pairs within each fold, by calling `count` on that fold's rows of the arrays."""
    counts = np.empty((2, sample.n))
    for rows in sample.folds:
        counts[0, rows], counts[1, rows] = count(*(array[rows] for array in arrays))
    return counts


def concordant_share(counts: np.ndarray) -> tuple[float, float]:
    """Return the share of the pairs that are concordant, and the weight of them all."""
    concordant, total = counts.sum(1)
    if not total:
        raise Undefined("there is no comparable pair of people")
    return float(min(concordant / total, 1)), float(total)


def surplus(counts: np.ndarray, expected: float) -> np.ndarray:
    """Return the weight of each person's partners ranked lower, beyond the share expected."""
    return counts[0] - expected * counts[1]

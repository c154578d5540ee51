"""Weighted counts of concordant pairs in n log n time, which every ranking metric reduces to."""

import numpy as np

from hazardformer.common.compiled import compiled


def rank_against(values: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Number the values from 0 upwards, so that each compares rightly with those of the cases.

    Every pair holds a case, so people with no case between them share a rank. Few ranks keep
    the counts below in the cache.
    """
    order = np.argsort(values)
    return np.asarray(_ranks(values[order], cases[order], order))


@compiled()
def _ranks(values: np.ndarray, cases: np.ndarray, order: np.ndarray) -> np.ndarray:
    rank, start, current = np.empty(len(values), np.int32), 0, 0
    while start < len(values):
        end, has_case = start, False
        while end < len(values) and values[end] == values[start]:
            has_case |= cases[end]
            end += 1
        for place in range(start, end):
            rank[order[place]] = current + has_case
        start, current = end, current + 2 * has_case
    return rank


@compiled()
def weight_below(rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each person, sum the weights of those ranked lower. Equal ranks count half."""
    at = np.zeros(rank.max() + 1)
    for i in range(len(rank)):
        at[rank[i]] += weight[i]
    return (np.cumsum(at) - at / 2)[rank]


@compiled()
def earlier_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, own_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each person `asked`, sum the weights in earlier groups: of lower ranks, and of all.

    Groups are runs of equal `group`, and `own_group` counts a person's own as earlier. Equal
    ranks count half. A tree holds the weights so far by rank, each node the sum of eight below
    it. That reads one cache line a level, where a binary tree would miss the cache far more.
    """
    n, top, levels = len(rank), rank.max(), 1
    while top >> 3 * levels:
        levels += 1
    starts = np.zeros(levels + 1, np.int64)
    for level in range(levels):
        starts[level + 1] = starts[level] + (top >> 3 * level | 7) + 1
    below, everyone, tree = np.zeros(n), np.zeros(n), np.zeros(starts[-1])
    total, added = 0.0, 0
    for i in range(n):
        if not asked[i]:
            continue
        while added < n and (own_group if group[added] == group[i] else added < i):
            if weight[added]:
                total += weight[added]
                for level in range(levels):
                    tree[starts[level] + (rank[added] >> 3 * level)] += weight[added]
            added += 1
        lower = tree[rank[i]] / 2
        for level in range(levels):
            node = starts[level] + (rank[i] >> 3 * level)
            for sibling in range(7):
                lower += tree[(node & -8) + sibling] * (sibling < node & 7)
        below[i], everyone[i] = lower, total
    return below, everyone


def later_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, own_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `earlier_below`, over later groups."""
    flipped = (array[::-1].copy() for array in (group, rank, weight, asked))
    below, everyone = earlier_below(*flipped, own_group)
    return below[::-1], everyone[::-1]

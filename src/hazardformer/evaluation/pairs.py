"""Weighted counts of concordant pairs in n log n time, which every ranking metric reduces to."""

import numpy as np
from numba import njit


def dense_rank(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0 upwards."""
    return np.asarray(_ranks(values, np.argsort(values)))


@njit(cache=True)
def _ranks(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    rank = np.zeros(len(values), np.int32)
    current = 0
    for place in range(1, len(order)):
        current += values[order[place]] != values[order[place - 1]]
        rank[order[place]] = current
    return rank


@njit(cache=True)
def weight_below(rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each person, sum the weights of those ranked lower. Equal ranks count half."""
    at = np.zeros(len(rank))
    for i in range(len(rank)):
        at[rank[i]] += weight[i]
    return (np.cumsum(at) - at / 2)[rank]


@njit(cache=True)
def earlier_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, own_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each person `asked`, sum the weights in earlier groups: of lower ranks, and of all.

    Groups are runs of equal `group`, and `own_group` counts a person's own as earlier. Equal
    ranks count half. A Fenwick tree holds the weights so far, by rank.
    """
    n = len(rank)
    below, everyone, tree, at = np.zeros(n), np.zeros(n), np.zeros(n + 1), np.zeros(n)
    total, added = 0.0, 0
    for i in range(n):
        if not asked[i]:
            continue
        while added < n and (own_group if group[added] == group[i] else added < i):
            if weight[added]:
                total += weight[added]
                at[rank[added]] += weight[added]
                node = rank[added] + 1
                while node <= n:
                    tree[node] += weight[added]
                    node += node & -node
            added += 1
        lower, node = at[rank[i]] / 2, np.int64(rank[i])
        while node:
            lower += tree[node]
            node &= node - 1
        below[i], everyone[i] = lower, total
    return below, everyone


def later_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, own_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `earlier_below`, over later groups."""
    flipped = (array[::-1].copy() for array in (group, rank, weight, asked))
    below, everyone = earlier_below(*flipped, own_group)
    return below[::-1], everyone[::-1]

"""Weighted counts of concordant pairs in n log n time, which every ranking metric reduces to."""

import numpy as np

from hazardformer.common.compiled import compiled

# Each node of the tree in `earlier_below` sums eight nodes, which fill one line of the cache.
_BITS = 3
_CHILDREN = 1 << _BITS


def rank_against(values: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Number the values from 0 upwards, so that each compares rightly with those of the cases.

    Every pair holds a case, so people with no case between them share a rank. Few ranks keep
    the counts below in the cache.
    """
    order = np.argsort(values)
    return np.asarray(_ranks(values[order], cases[order], order))


@compiled()
def _ranks(values: np.ndarray, cases: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Rank sorted values. A run of equal values that holds a case gets a rank of its own."""
    rank = np.empty(len(values), np.int32)
    start = 0
    current = 0
    while start < len(values):
        end = start
        has_case = False
        while end < len(values) and values[end] == values[start]:
            has_case |= cases[end]
            end += 1
        for place in range(start, end):
            rank[order[place]] = current + has_case
        current += 2 * has_case
        start = end
    return rank


@compiled()
def weight_below(rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each person, sum the weights of those ranked lower. Equal ranks count half."""
    at_rank = np.zeros(rank.max() + 1)
    for i in range(len(rank)):
        at_rank[rank[i]] += weight[i]
    return (np.cumsum(at_rank) - at_rank / 2)[rank]


@compiled()
def earlier_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, with_ties: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each person `asked`, sum the weights in earlier groups: of lower ranks, and of all.

    Groups are runs of equal `group`. With `with_ties`, a person's own group counts as earlier.
    Equal ranks count half. A tree holds the weights so far by rank: level 0 has one node for each
    rank, and each further level sums the nodes of the one before.
    """
    n = len(rank)
    top_rank = rank.max()
    levels = 1
    while top_rank >> (_BITS * levels):
        levels += 1
    level_start = np.zeros(levels + 1, np.int64)
    for level in range(levels):
        last_node = (top_rank >> (_BITS * level)) | (_CHILDREN - 1)
        level_start[level + 1] = level_start[level] + last_node + 1
    tree = np.zeros(level_start[-1])

    below = np.zeros(n)
    everyone = np.zeros(n)
    total = 0.0
    added = 0  # the people before this one are in the tree
    for i in range(n):
        if not asked[i]:
            continue
        while added < n and (with_ties if group[added] == group[i] else added < i):
            if weight[added]:
                total += weight[added]
                for level in range(levels):
                    tree[level_start[level] + (rank[added] >> (_BITS * level))] += weight[added]
            added += 1
        lower = tree[rank[i]] / 2
        for level in range(levels):
            node = level_start[level] + (rank[i] >> (_BITS * level))
            place = node & (_CHILDREN - 1)
            for sibling in range(_CHILDREN - 1):  # a loop of fixed length needs no branch
                lower += tree[node - place + sibling] * (sibling < place)
        below[i] = lower
        everyone[i] = total
    return below, everyone


def later_below(
    group: np.ndarray, rank: np.ndarray, weight: np.ndarray, asked: np.ndarray, with_ties: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `earlier_below`, over later groups."""
    flipped = (array[::-1].copy() for array in (group, rank, weight, asked))
    below, everyone = earlier_below(*flipped, with_ties)
    return below[::-1], everyone[::-1]

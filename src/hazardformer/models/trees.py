"""Summing LightGBM's trees for each person in every step.

LightGBM would walk a tree once for each step. The steps of one person mostly end in the same leaf,
so here they go down together, and part only where the tree splits on the step. Saved models can
also predict where LightGBM cannot be loaded.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

from hazardformer.common.compiled import compiled

# The bits of a split's `decision_type`, in LightGBM's text format.
_IS_CATEGORICAL = 1
_MISSING_GOES_LEFT = 2
_SAW_MISSING = 8  # otherwise a missing number counts as 0
_BITS_IN_A_WORD = 32


class Trees(NamedTuple):
    """The splits and leaves of all trees, in flat arrays.

    A root or a child is the number of a split or, if negative, the complement (~) of a leaf's.
    The `threshold` of a categorical split is its row of `left_levels`. A leaf is `constant` plus
    its terms, which start at `first_term`, or `plain` if the value of any term is missing.
    """

    roots: ndarray
    feature: ndarray
    threshold: ndarray
    decision: ndarray
    left: ndarray
    right: ndarray
    left_levels: ndarray
    plain: ndarray
    constant: ndarray
    first_term: ndarray
    term_feature: ndarray
    term_slope: ndarray

    @classmethod
    def parsed(cls, models: list[str]) -> Self:
        """Read the trees of some models, as `Booster.model_to_string` wrote them."""
        trees = [
            dict(line.partition("=")[::2] for line in tree.splitlines())
            for model in models
            for tree in model.partition("end of trees")[0].split("\nTree=")[1:]
        ]

        def numbers(key: str, kind: type = float) -> ndarray:
            return np.array(" ".join(tree.get(key, "") for tree in trees).split(), kind)

        leaves = numbers("num_leaves", int)
        first_leaf = leaves.cumsum() - leaves
        first_split = first_leaf - np.arange(len(trees))
        tree_of_split = np.arange(len(trees)).repeat(leaves - 1)

        def children(key: str) -> ndarray:
            own = numbers(key, int)
            return own + np.where(own < 0, -first_leaf[tree_of_split], first_split[tree_of_split])

        decision = numbers("decision_type", int)
        sets = numbers("num_cat", int)
        first_set = (sets.cumsum() - sets)[tree_of_split]
        is_linear = numbers("is_linear", int).repeat(leaves) == 1
        constant = numbers("leaf_value")
        constant[is_linear] = numbers("leaf_const")
        terms = np.zeros(len(constant) + 1, int)
        terms[1:][is_linear] = numbers("num_features", int)
        return cls(
            roots=np.where(leaves > 1, first_split, ~first_leaf),
            feature=numbers("split_feature", int),
            threshold=numbers("threshold") + first_set * (decision & _IS_CATEGORICAL),
            decision=decision,
            left=children("left_child"),
            right=children("right_child"),
            left_levels=_left_levels(trees),
            plain=numbers("leaf_value"),
            constant=constant,
            first_term=terms.cumsum(),
            term_feature=numbers("leaf_features", int),
            term_slope=numbers("leaf_coeff"),
        )


def _left_levels(trees: list[dict[str, str]]) -> ndarray:
    """Say whether each level goes left at each categorical split: (splits, levels)."""
    sets = []
    for tree in trees:
        words = np.array(tree.get("cat_threshold", "").split(), "<u4")
        sets += np.split(words, np.array(tree.get("cat_boundaries", "").split(), int))[1:-1]
    table = np.zeros((len(sets), _BITS_IN_A_WORD * max(map(len, sets), default=0)), bool)
    for row, words in zip(table, sets, strict=True):
        row[: _BITS_IN_A_WORD * len(words)] = np.unpackbits(words.view(np.uint8), bitorder="little")
    return table


@compiled(nogil=True)
def summed_leaves(trees: Trees, values: ndarray, times: ndarray) -> ndarray:
    """Return the sum over the trees (people, steps). The last feature is the step's rising time."""
    people, time_feature = values.shape
    steps = len(times)
    # A leaf adds a line over a run of steps. It is noted where the run starts, and where it ends.
    changes = np.zeros((people, steps + 1, 2))
    steps_left = np.searchsorted(times, trees.threshold, side="right")
    for root in trees.roots:
        for person in range(people):
            start = 0
            while start < steps:
                end = steps
                node = root
                while node >= 0:
                    if trees.feature[node] == time_feature:
                        goes_left = start < steps_left[node]
                        if goes_left:
                            end = min(end, int(steps_left[node]))
                    else:
                        value = values[person, trees.feature[node]]
                        decision = trees.decision[node]
                        if decision & _IS_CATEGORICAL:
                            known = 0 <= value < trees.left_levels.shape[1]
                            row = int(trees.threshold[node])
                            goes_left = known and trees.left_levels[row, int(value)]
                        elif not np.isnan(value):
                            goes_left = value <= trees.threshold[node]
                        elif decision & _SAW_MISSING:
                            goes_left = decision & _MISSING_GOES_LEFT > 0
                        else:
                            goes_left = trees.threshold[node] >= 0
                    node = trees.left[node] if goes_left else trees.right[node]

                leaf = ~node
                level = trees.constant[leaf]
                slope = 0.0
                for term in range(trees.first_term[leaf], trees.first_term[leaf + 1]):
                    if trees.term_feature[term] == time_feature:
                        slope = trees.term_slope[term]
                    else:
                        level += trees.term_slope[term] * values[person, trees.term_feature[term]]
                if np.isnan(level):
                    level = trees.plain[leaf]
                    slope = 0.0
                changes[person, start, 0] += level
                changes[person, start, 1] += slope
                changes[person, end, 0] -= level
                changes[person, end, 1] -= slope
                start = end

    sums = np.empty((people, steps))
    for person in range(people):
        own = changes[person, :steps]
        sums[person] = own[:, 0].cumsum() + own[:, 1].cumsum() * times
    return sums

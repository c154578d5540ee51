"""Differences between subgroups, and which of them reach the verdict."""

import numpy as np
import pandas as pd
import pytest

from hazardformer.validation.subgroup_differences import differences, is_clear


def aucs(values, lower, upper):
    table = pd.DataFrame({"value": values, "lower": lower, "upper": upper})
    return table.assign(cause=table.index, metric="auc")


def test_skewed_limits_give_newcombes_interval():
    # Newcombe 1998: 56 / 70 against 48 / 80, from the Wilson limits of each.
    scores = {"b": aucs([0.6], [0.4905], [0.7004]), "a": aucs([0.8], [0.6918], [0.8770])}
    found = differences("group", scores)[["value", "lower", "upper"]].to_numpy()
    np.testing.assert_allclose(found, [[0.2, 0.0524, 0.3339]], atol=1e-4)


def test_among_equal_subgroups_one_report_in_twenty_finds_a_difference():
    random = np.random.default_rng(0)
    found = []
    for first, second in random.normal(0.75, 0.03, (2, 2, 3000)):
        scores = {n: aucs(v, v - 0.0588, v + 0.0588) for n, v in (("a", first), ("b", second))}
        table = differences("group", scores)
        found += [is_clear(table[start : start + 10]).any() for start in range(0, 3000, 10)]
    assert np.mean(found) == pytest.approx(0.05, abs=0.025)


def test_a_certain_difference_that_is_tiny_does_not_count():
    scores = {"a": aucs([0.8, 0.8], 0.799, 0.801), "b": aucs([0.805, 0.85], [0.804, 0.849], 0.851)}
    assert is_clear(differences("group", scores)).tolist() == [False, True]
